//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"math"
	"unsafe"

	"github.com/reachwire/reachwire/cabi/internal/view"
	"github.com/reachwire/reachwire/reach"
)

//export goCheck
func goCheck(handle C.reachwire_view_t, number, scope C.uint32_t, first *C.const_peer, count C.size_t, out *C.reachwire_verdict_t) (status C.int) {
	defer enter().leave(&status)
	facts := views.Facts(view.Handle(handle))
	switch {
	case facts == nil:
		return C.REACHWIRE_ERR_HANDLE
	case !facts.HasVerdicts():
		return C.REACHWIRE_ERR_UNSUPPORTED
	case int(number) >= len(facts.Ifaces) || facts.Ifaces[number].Gone:
		return C.REACHWIRE_ERR_NO_IFACE
	}
	return checkAll(&facts.Ifaces[number], reach.Scope(scope), unsafe.Slice(first, count), unsafe.Slice(out, count))
}

func checkAll(iface *view.Iface, scope reach.Scope, peers []C.reachwire_peer_t, verdicts []C.reachwire_verdict_t) C.int {
	verdicts = verdicts[:len(peers)]
	for i := range peers {
		peer := &peers[i]
		if !isWhole(peer) {
			return C.REACHWIRE_ERR_ARGUMENT
		}
		if device, address := partsOf(peer); iface.YesStands && iface.Decide(device, address, scope) == reach.OK {
			verdicts[i] = C.reachwire_verdict_t{answer: C.REACHWIRE_YES, reason: C.REACHWIRE_REASON_OK}
		} else {
			checkInFull(iface, scope, &peers[i], &verdicts[i])
		}
	}
	return C.REACHWIRE_OK
}

func checkInFull(iface *view.Iface, scope reach.Scope, peer *C.reachwire_peer_t, out *C.reachwire_verdict_t) {
	device, address := partsOf(peer)
	verdict := iface.Temper(iface.Check(device, address, scope))
	out.answer, out.reason, out.detail = C.uint16_t(verdict.Reason.Answer()), C.uint16_t(verdict.Reason), C.uint32_t(verdict.Detail)
	out.local[0], out.local[1] = C.uint64_t(verdict.Local.Hi), C.uint64_t(verdict.Local.Lo)
	out.remote[0], out.remote[1] = C.uint64_t(verdict.Remote.Hi), C.uint64_t(verdict.Remote.Lo)
}

func partsOf(peer *C.reachwire_peer_t) (device, iface []byte) {
	return borrow(peer.device_address, peer.device_length, maxPartBytes), borrow(peer.iface_address, peer.iface_length, maxPartBytes)
}

func isWhole(peer *C.reachwire_peer_t) bool {
	return (peer.device_address != nil || peer.device_length == 0) && (peer.iface_address != nil || peer.iface_length == 0)
}

//export goVerdictText
func goVerdictText(in *C.const_verdict, text *C.char, size C.size_t, length *C.size_t) (status C.int) {
	defer enter().leave(&status)
	if in.reason > math.MaxUint8 || in.detail > math.MaxUint16 {
		return C.REACHWIRE_ERR_ARGUMENT
	}
	sentence := reach.Verdict{
		Reason: reach.Reason(in.reason), Detail: uint16(in.detail),
		Local:  reach.Value{Hi: uint64(in.local[0]), Lo: uint64(in.local[1])},
		Remote: reach.Value{Hi: uint64(in.remote[0]), Lo: uint64(in.remote[1])},
	}.String()
	if length != nil {
		*length = C.size_t(len(sentence))
	}
	if !textAt(text, size).write(sentence) {
		return C.REACHWIRE_ERR_SHORT_BUFFER
	}
	return C.REACHWIRE_OK
}
