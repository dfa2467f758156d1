//go:build !linux

package readings

import (
	"errors"

	"github.com/reachwire/reachwire/host"
)

// KernelQPs needs Linux.
func KernelQPs() (map[string]*host.QPs, error) { return nil, errors.ErrUnsupported }
