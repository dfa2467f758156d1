//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"unsafe"

	"github.com/reachwire/reachwire/cabi/internal/view"
)

var views view.Table

//export goOpen
func goOpen(config *C.reachwire_config_t, out *C.reachwire_view_t, message *C.char, size C.size_t) (status C.int) {
	defer enter().leave(&status)
	text := textAt(message, size)
	facts, err := factsFrom(config)
	if err != nil {
		return text.report(err)
	}
	handle, err := views.Open(facts)
	*out = C.reachwire_view_t(handle)
	return text.report(err, facts.Remarks...)
}

//export goRefresh
func goRefresh(handle C.reachwire_view_t, config *C.reachwire_config_t, message *C.char, size C.size_t) (status C.int) {
	defer enter().leave(&status)
	var remarks []string
	err := views.Refresh(view.Handle(handle), func() (*view.Facts, error) {
		facts, err := factsFrom(config)
		if err == nil {
			remarks = facts.Remarks
		}
		return facts, err
	})
	return textAt(message, size).report(err, remarks...)
}

//export goClose
func goClose(handle C.reachwire_view_t) (status C.int) {
	defer enter().leave(&status)
	return statusOf(views.Close(view.Handle(handle)))
}

//export goGetIface
func goGetIface(handle C.reachwire_view_t, number C.uint32_t, out *C.reachwire_iface_t) (status C.int) {
	defer enter().leave(&status)
	facts := views.Facts(view.Handle(handle))
	switch {
	case facts == nil:
		return C.REACHWIRE_ERR_HANDLE
	case int(number) >= len(facts.Ifaces):
		return C.REACHWIRE_ERR_NO_IFACE
	}
	iface := &facts.Ifaces[number]
	out.transport = C.uint32_t(iface.Transport)
	if iface.Gone {
		out.is_gone = 1
	}
	writeText(out.device[:], iface.Device)
	if iface.End.Port != nil {
		out.port = portOf(iface.End)
	}
	room := unsafe.Slice((*byte)(&out.device_address[0]), len(out.device_address))
	out.device_length = C.uint32_t(copy(room, iface.DeviceAddress))
	return C.REACHWIRE_OK
}

//export goFindIface
func goFindIface(handle C.reachwire_view_t, transport C.uint32_t, device *C.const_char, out *C.uint32_t) (status C.int) {
	defer enter().leave(&status)
	facts := views.Facts(view.Handle(handle))
	if facts == nil {
		return C.REACHWIRE_ERR_HANDLE
	}
	name, err := goString(device)
	if err != nil {
		return statusOf(err)
	}
	for number := range facts.Ifaces {
		iface := &facts.Ifaces[number]
		if !iface.Gone && C.uint32_t(iface.Transport) == transport && (device == nil || iface.Device == name) {
			*out = C.uint32_t(number)
			return C.REACHWIRE_OK
		}
	}
	return C.REACHWIRE_ERR_NO_IFACE
}
