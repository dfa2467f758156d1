package view

import (
	"fmt"

	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

// Validate finds the entries that UCX would unpack, and then read past the end of.
func Validate(worker *address.Address) error {
	for i := range worker.Entries {
		entry := &worker.Entries[i]
		if err := wireup.Validate(wireup.TransportOf(entry), entry.DeviceAddress, entry.IfaceAddress); err != nil {
			return fmt.Errorf("entry %d (%v): %w", i, entry.Transport, err)
		}
	}
	return nil
}
