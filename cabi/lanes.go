//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"unsafe"

	"github.com/reachwire/reachwire/cabi/internal/view"
	"github.com/reachwire/reachwire/wireup"
)

//export goSelectLanes
func goSelectLanes(handle C.reachwire_view_t, packed *C.const_byte, length C.size_t, errorMode C.uint32_t,
	out *C.reachwire_endpoint_t, message *C.char, size C.size_t,
) (status C.int) {
	defer enter().leave(&status)
	text := textAt(message, size)
	facts := views.Facts(view.Handle(handle))
	if facts == nil {
		return text.report(view.ErrClosed)
	}
	choice, err := facts.Select(borrow(unsafe.Pointer(packed), length, maxWorkerBytes), wireup.ErrorMode(errorMode))
	if err != nil {
		return text.report(err)
	}
	out.answer, out.lane_count = C.uint32_t(choice.Answer), C.uint32_t(len(choice.Lanes))
	for i, lane := range choice.Lanes {
		out.lanes[i] = C.reachwire_lane_t{
			iface: C.uint32_t(facts.NumberOf(lane.Local)), transport: C.uint32_t(lane.Local.Transport),
			remote_entry: C.uint32_t(lane.Entry), path: C.uint32_t(lane.Path),
			roles: C.uint32_t(lane.Roles), bandwidth: C.double(lane.Bandwidth),
		}
	}
	if choice.Why != nil && len(text) > 0 {
		text.write(choice.Why.Error())
	}
	return C.REACHWIRE_OK
}
