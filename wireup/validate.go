package wireup

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// TransportOf returns an entry's transport, or zero for one that reachwire does not know.
func TransportOf(entry *address.Entry) reach.Transport {
	transport, _ := reach.TransportNamed(entry.Transport.String())
	return transport
}

// Validate refuses a device and an iface address that the transport cannot
// read. UCX unpacks a worker address that holds them, and then reads past their end.
func Validate(transport reach.Transport, device, iface []byte) error {
	// The transport's own predicate knows what it reads. Even where rc_gda's reads nothing, connecting does.
	self := reach.Iface{Transport: transport, DeviceAddress: device, IfaceAddress: iface, IB: reach.IBPort{GDAPolicy: reach.GDAIB}}
	switch verdict := self.Check(device, iface, reach.NetworkScope); verdict.Reason {
	case reach.DeviceAddressTooShort, reach.IfaceAddressTooShort, reach.InvalidFlags:
		return errors.New(verdict.Why())
	case reach.AddressUnknown:
		return fmt.Errorf("the device address %q is none that %v writes", fmt.Sprintf("%x", device), transport)
	}
	return nil
}
