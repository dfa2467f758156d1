//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// No parser reads further than this, so a length that lies cannot overflow a slice.
const (
	maxPartBytes   = 255 // a device or iface address
	maxWorkerBytes = 16 << 20
	maxTextBytes   = 16 << 20
)

// maxStringBytes is Linux's own limit on an environment variable.
const maxStringBytes = 128 << 10

// borrow returns the caller's bytes, which must not be kept.
func borrow(start unsafe.Pointer, length, most C.size_t) []byte {
	if start == nil {
		return nil
	}
	return (*[1 << 30]byte)(start)[:min(length, most):min(length, most)]
}

// goString copies a C string. NULL is the empty one.
func goString(text *C.char) (string, error) {
	if text == nil {
		return "", nil
	}
	start := unsafe.Pointer(text)
	for length := range maxStringBytes + 1 {
		if *(*byte)(unsafe.Add(start, length)) == 0 {
			return string(unsafe.Slice((*byte)(start), length)), nil
		}
	}
	return "", failf(C.REACHWIRE_ERR_LIMIT, "a string is longer than the limit of %d KiB", maxStringBytes>>10)
}

// A textBuffer is the caller's room for a terminated string.
type textBuffer []byte

func textAt(start *C.char, size C.size_t) textBuffer {
	return borrow(unsafe.Pointer(start), size, maxTextBytes)
}

// write stores as many whole characters as fit, on one line that is safe to print.
func (b textBuffer) write(text string) (fits bool) {
	if len(b) == 0 {
		return false
	}
	text = strings.Map(printable, text)
	end := min(len(text), len(b)-1)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	b[copy(b, text[:end])] = 0
	return end == len(text)
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return '?'
}

// report writes the error, or else the remarks, and returns the status.
func (b textBuffer) report(err error, remarks ...string) C.int {
	switch {
	case len(b) == 0:
	case err != nil:
		b.write(err.Error())
	default:
		b.write(strings.Join(remarks, "; "))
	}
	return statusOf(err)
}

// writeText fills a member of a struct.
func writeText(member []C.char, text string) { textAt(&member[0], C.size_t(len(member))).write(text) }
