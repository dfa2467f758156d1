//go:build linux && cgo

package main

import (
	"debug/elf"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGuard(t *testing.T) {
	ucx := compile(t, "testdata/fake_ucx.c", "-shared", "-fPIC")
	plugin := compile(t, "testdata/guarded.c", ucx, "-shared", "-fPIC", "-O1")
	for name, program := range map[string]string{
		"linked":           compile(t, "testdata/guarded.c", ucx, "-O1"),
		"loaded by a host": compile(t, "testdata/load_local.c", fmt.Sprintf("-DPLUGIN=%q", plugin), "-ldl"),
	} {
		t.Run(name, func(t *testing.T) {
			runCases(t, program, "LD_PRELOAD="+prefix+"/lib/libreachwire-guard.so", "REACHWIRE_GUARD=")
		})
	}
}

func TestGuardExportsOnlyUCXsNames(t *testing.T) {
	needs(t)
	library, err := elf.Open(prefix + "/lib/libreachwire-guard.so")
	require.NoError(t, err)
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, globalNames(symbols))
	for _, name := range globalNames(symbols) {
		assert.Regexp(t, `^uc[pt]_`, name)
	}
}
