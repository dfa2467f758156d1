// Package live reads a [host.Host] from the machine that it runs on.
package live

import (
	"os"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/host/internal/ucxconf"
)

// Options says whose view of the machine to take.
type Options struct {
	// Environ is this process's environment, as NAME=VALUE.
	Environ []string
	// PID names another process, whose settings, affinity and namespaces count instead.
	PID int
}

// A Result is the machine's facts.
type Result struct {
	Host *host.Host
	// Warnings says what could not be read, and is therefore unknown.
	Warnings []string
}

// Read takes a snapshot of this machine.
func Read(options Options) (Result, error) {
	h := capture.ReadSystem(os.DirFS("/"))
	h.UCX.Env = ucxconf.Env(options.Environ)
	return Result{Host: h}, nil
}
