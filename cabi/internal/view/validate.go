package view

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// Validate finds the entries that UCX would unpack, and then read past the end of.
func Validate(worker *address.Address) error {
	for i := range worker.Entries {
		entry := &worker.Entries[i]
		if err := validateParts(TransportOf(entry), entry.DeviceAddress, entry.IfaceAddress); err != nil {
			return fmt.Errorf("entry %d (%v): %w", i, entry.Transport, err)
		}
	}
	return nil
}

// TransportOf returns an entry's transport, or zero for one that reachwire does not know.
func TransportOf(entry *address.Entry) reach.Transport {
	transport, _ := reach.TransportNamed(entry.Transport.String())
	return transport
}

// validateParts asks the transport's own predicate whether an interface with these addresses could read them.
func validateParts(transport reach.Transport, device, iface []byte) error {
	self := reach.Iface{Transport: transport, DeviceAddress: device, IfaceAddress: iface}
	switch verdict := self.Check(device, iface, reach.NetworkScope); verdict.Reason {
	case reach.DeviceAddressTooShort, reach.IfaceAddressTooShort, reach.InvalidFlags:
		return errors.New(verdict.Why())
	case reach.AddressUnknown:
		return fmt.Errorf("the device address %q is none that %v writes", fmt.Sprintf("%x", device), transport)
	}
	return nil
}
