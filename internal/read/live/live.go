// Package live reads a [host.Host] from the machine that it runs on, which must
// be Linux. It needs no root, runs no program and loads no library.
package live

import "github.com/reachwire/reachwire/host"

// Options says whose view of the machine to take.
type Options struct {
	// Environ is this process's environment, as NAME=VALUE. Only the settings of UCX and
	// NCCL and the visible GPUs are kept. Others help to find the libraries and to name a pod.
	Environ []string
	// PID names another process, whose environment, affinity, namespaces and files count instead.
	PID int
}

// A Result is the machine's facts.
type Result struct {
	Host *host.Host
	// Warnings says what could not be read, and is therefore unknown.
	Warnings []string
}

// Read takes a snapshot of this machine. A read that blocks, as on an adapter
// whose firmware hangs, costs its fact and a warning.
func Read(options Options) (Result, error) { return read(options) }
