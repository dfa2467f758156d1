//go:build linux && cgo

// Cabi is the Go core of libreachwire. Its exports translate between the structs
// of reachwire.h and the library's values, and decide nothing. Callers reach them
// through the C files in front/, and make/cabi.mk puts the two together.
package main

// #cgo CFLAGS: -Wall -Werror
// #include "core.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"weak"

	"github.com/reachwire/reachwire/cabi/internal/view"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/wireup"
)

func main() {}

func init() {
	// A guest must not start a thread for each core of a large node, nor keep 4 MiB of garbage.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(20)
}

// unused points weakly to an object that the next collection frees.
var unused atomic.Pointer[weak.Pointer[[64]byte]]

//export goHasCollected
func goHasCollected() C.int {
	if last := unused.Load(); last != nil && last.Value() != nil {
		return 0
	}
	next := weak.Make(new([64]byte))
	unused.Store(&next)
	return 1
}

// A failure is an error that has its own status.
type failure struct {
	status C.int
	error
}

func failf(status C.int, format string, args ...any) error {
	return failure{status, fmt.Errorf(format, args...)}
}

func statusOf(err error) C.int {
	if own, ok := errs.As[failure](err); ok {
		return own.status
	}
	switch {
	case err == nil:
		return C.REACHWIRE_OK
	case errors.Is(err, view.ErrClosed):
		return C.REACHWIRE_ERR_HANDLE
	case errors.Is(err, view.ErrTooMany):
		return C.REACHWIRE_ERR_LIMIT
	case errors.Is(err, view.ErrNoHost), errors.Is(err, view.ErrNotUCX):
		return C.REACHWIRE_ERR_UNSUPPORTED
	case errors.As(err, new(*wireup.SettingError)):
		return C.REACHWIRE_ERR_SETTING
	case errors.As(err, new(*wireup.InitError)):
		return C.REACHWIRE_ERR_UCX_INIT
	}
	return C.REACHWIRE_ERR_MALFORMED
}

// A guard keeps panics on this side of the boundary. Every export begins with
//
//	defer enter().leave(&status)
type guard struct{}

func enter() guard {
	debug.SetPanicOnFault(true)
	return guard{}
}

func (guard) leave(status *C.int) {
	switch recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*status = C.REACHWIRE_ERR_FAULT
	default:
		*status = C.REACHWIRE_ERR_INTERNAL
	}
}
