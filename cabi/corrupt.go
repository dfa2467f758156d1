//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"unsafe"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
)

// A damage is a copy of the caller's reachwire_damage_t.
type damage struct {
	isWorker                 bool
	seed, skip               uint64
	healthy, local, unrouted string
}

type preparedDamage struct {
	damage
	*fuzz.Corrupter
}

// lastDamage spares a loop over one worker's variants from listing them all in each call.
var lastDamage atomic.Pointer[preparedDamage]

//export goCorrupt
func goCorrupt(in *C.reachwire_damage_t, number C.uint32_t, out *C.reachwire_variant_t, packed *C.uint8_t, capacity C.size_t,
	length *C.size_t, message *C.char, size C.size_t,
) (status C.int) {
	defer enter().leave(&status)
	corrupter, err := corrupterOf(in)
	if err != nil {
		return textAt(message, size).report(err)
	}
	v, ok := corrupter.At(int(number))
	if !ok {
		return textAt(message, size).report(failf(C.REACHWIRE_ERR_ARGUMENT,
			"there is no variant %d: the corruptions that are not skipped have %d", number, corrupter.Systematic()))
	}
	if *length = C.size_t(len(v.Address)); *length > capacity {
		return C.REACHWIRE_ERR_SHORT_BUFFER
	}
	copy(borrow(unsafe.Pointer(packed), capacity, maxWorkerBytes), v.Address)
	out.corruption, out.outcome, out.rule = C.uint32_t(v.Corruption), C.uint32_t(v.Outcome), C.uint32_t(v.Rule)
	out.systematic = C.uint64_t(corrupter.Systematic())
	for _, entry := range v.Unusable {
		out.unusable[entry/64] |= 1 << (entry % 64)
	}
	writeText(out.change[:], v.Change)
	return C.REACHWIRE_OK
}

func corrupterOf(in *C.reachwire_damage_t) (*fuzz.Corrupter, error) {
	unrouted, err := goString(in.unrouted)
	if err != nil {
		return nil, err
	}
	d := damage{
		isWorker: in.is_worker != 0, seed: uint64(in.seed), skip: uint64(in.skip), unrouted: unrouted,
		healthy: string(borrow(in.healthy, in.healthy_length, maxWorkerBytes)), local: string(borrow(in.local, in.local_length, maxPartBytes)),
	}
	if last := lastDamage.Load(); last != nil && last.damage == d {
		return last.Corrupter, nil
	}
	corrupter, err := d.prepare()
	if err == nil {
		lastDamage.Store(&preparedDamage{d, corrupter})
	}
	return corrupter, err
}

func (d damage) prepare() (_ *fuzz.Corrupter, err error) {
	options := fuzz.Options{Seed: d.seed}
	for _, corruption := range fuzz.Corruptions() {
		if d.skip>>corruption&1 != 0 {
			options.Skip = append(options.Skip, corruption)
		}
	}
	if d.unrouted != "" {
		if options.Unrouted, err = netip.ParseAddr(d.unrouted); err != nil {
			return nil, fmt.Errorf("unrouted: %.60q is not an IP address", d.unrouted)
		}
	}
	if d.local != "" {
		port, err := ibaddr.Parse([]byte(d.local))
		if err != nil {
			return nil, fmt.Errorf("local: %w", err)
		}
		options.Local = []ibaddr.Address{port}
	}
	if d.isWorker {
		return fuzz.Worker([]byte(d.healthy), options)
	}
	return fuzz.Device([]byte(d.healthy), options)
}
