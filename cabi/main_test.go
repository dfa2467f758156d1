//go:build linux && cgo

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPanicBecomesAStatus(t *testing.T) {
	status := statusOf(nil)
	func() {
		defer enter().leave(&status)
		panic("a bug")
	}()
	assert.Equal(t, constantsOf(t, "reachwire.h")["ERR_INTERNAL"], int(status))
}
