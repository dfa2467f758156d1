package hostlist

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACellIsNoSentence(t *testing.T) {
	for _, cell := range []string{
		"gpu01 to gpu04", "gpu01 TO 04", "gpu01 through gpu04", "gpu01, and gpu02", "gpu[01-04] spare", "gpu 01", "gpu01 - gpu04",
		"gpu01-gpu04", "login,r1-n01-r1-n04", "gpu01..gpu04", "gpu01...04",
	} {
		_, err := ExpandCell(cell)
		assert.Error(t, err, cell)
	}
	for cell, count := range map[string]int{
		"gpu01 gpu04": 2, "gpu[01, 03-04] cpu[1-2]": 5, "login, gpu01": 2, "login\ngpu01": 2, "ada bob": 2, "rack01-04": 1, "r1-n2": 1, "a1-a[2]": 1, "10.0.0.1": 1,
	} {
		names, err := ExpandCell(cell)
		assert.NoError(t, err, cell)
		assert.Len(t, names, count, cell)
	}
}
