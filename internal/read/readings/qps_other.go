//go:build !linux

package readings

import (
	"errors"

	"github.com/reachwire/reachwire/host"
)

// KernelQueuePairs needs Linux.
func KernelQueuePairs() (map[string]*host.QueuePairs, error) { return nil, errors.ErrUnsupported }
