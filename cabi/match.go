//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"unsafe"

	"github.com/reachwire/reachwire/cabi/internal/view"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/reach"
)

//export goExport
func goExport(handle C.reachwire_view_t, out *C.uint8_t, capacity C.size_t, length *C.size_t) (status C.int) {
	defer enter().leave(&status)
	facts := views.Facts(view.Handle(handle))
	if facts == nil {
		return C.REACHWIRE_ERR_HANDLE
	}
	packed, err := facts.Export()
	if *length = C.size_t(len(packed)); *length > capacity {
		return C.REACHWIRE_ERR_SHORT_BUFFER
	}
	copy(borrow(unsafe.Pointer(out), capacity, maxWorkerBytes), packed)
	return statusOf(err)
}

//export goMatch
func goMatch(handle C.reachwire_view_t, isWorker C.int, peer *C.const_byte, length C.size_t, out *C.reachwire_opinion_t,
	rails *C.reachwire_rail_t, capacity C.size_t, message *C.char, size C.size_t,
) (status C.int) {
	defer enter().leave(&status)
	return giveOpinion(handle, out, unsafe.Slice(rails, capacity), textAt(message, size), func(facts *view.Facts) (view.Opinion, error) {
		packed := borrow(unsafe.Pointer(peer), length, maxWorkerBytes)
		if isWorker != 0 {
			return facts.MatchWorker(packed)
		}
		return facts.Match(packed)
	})
}

//export goCheckWire
func goCheckWire(handle C.reachwire_view_t, number C.uint32_t, device *C.const_char, own, peer *C.const_peer,
	out *C.reachwire_opinion_t, message *C.char, size C.size_t,
) (status C.int) {
	defer enter().leave(&status)
	return giveOpinion(handle, out, nil, textAt(message, size), func(facts *view.Facts) (view.Opinion, error) {
		transport := reach.Transport(number)
		if C.uint32_t(transport) != number || (!transport.IsIB() && transport != reach.TCP) {
			return view.Opinion{}, failf(C.REACHWIRE_ERR_ARGUMENT, "transport %d is neither RDMA nor tcp", number)
		}
		name, err := goString(device)
		if err != nil {
			return view.Opinion{}, err
		}
		return facts.OnWire(transport, name, borrow(own.device_address, own.device_length, maxPartBytes), borrow(peer.device_address, peer.device_length, maxPartBytes))
	})
}

func giveOpinion(handle C.reachwire_view_t, out *C.reachwire_opinion_t, rails []C.reachwire_rail_t, text textBuffer,
	ask func(*view.Facts) (view.Opinion, error),
) C.int {
	facts := views.Facts(view.Handle(handle))
	if facts == nil {
		return text.report(view.ErrClosed)
	}
	opinion, err := ask(facts)
	if err != nil {
		return text.report(err)
	}
	out.answer, out.rail_count = C.uint32_t(opinion.Answer), C.uint32_t(min(len(rails), len(opinion.Rails)))
	writeText(out.code[:], string(opinion.Code))
	for i := range out.rail_count {
		rails[i] = railOf(opinion.Rails[i])
	}
	return text.report(nil, opinion.Why)
}

func railOf(rail stack.Rail) C.reachwire_rail_t {
	out := C.reachwire_rail_t{local: portOf(rail.Local), remote: portOf(rail.Remote), dlid: C.uint16_t(rail.DLID()), path_mtu: C.uint8_t(rail.MTU())}
	if rail.IsGlobal() {
		out.is_global = 1
	}
	return out
}
