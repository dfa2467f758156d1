package wireup

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// TransportOf returns an entry's transport, or zero for one that reachwire does not know.
func TransportOf(entry *address.Entry) reach.Transport {
	return transportOf(entry)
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

// ValidateWorker refuses a worker address that UCX unpacks, and that can then crash ucp_ep_create.
// One bad entry is enough, because the reader's settings decide which entries get lanes.
func ValidateWorker(worker *address.Address) error {
	for i := range worker.Entries {
		entry := &worker.Entries[i]
		if err := validateEntry(entry); err != nil {
			return fmt.Errorf("entry %d (%v): %w", i, entry.Transport, err)
		}
	}
	return nil
}

func validateEntry(entry *address.Entry) error {
	transport := TransportOf(entry)
	if err := Validate(transport, entry.DeviceAddress, entry.IfaceAddress); err != nil {
		return err
	}
	if need := bytesToConnect(transport, entry.IfaceAddress); len(entry.IfaceAddress) < need {
		return fmt.Errorf("the iface address has %d bytes, and connecting reads %d", len(entry.IfaceAddress), need)
	}
	if transport.IsIB() {
		if err := validatePort(entry.DeviceAddress); err != nil {
			return err
		}
	}
	return validateNumbers(entry)
}

// bytesToConnect returns how much of an iface address uct_ep_create reads, where that is more than the predicate does.
func bytesToConnect(transport reach.Transport, iface []byte) int {
	const tcpPort, queuePair, dcTarget, flushKey, segmentID = 2, 3, 5, 2, 8
	const dcHasFlushKey, posixByPIDOrName = 1 << 3, 3 << 6
	switch transport {
	case reach.TCP:
		return tcpPort
	case reach.UDVerbs, reach.UDMlx5, reach.SRD:
		return queuePair
	case reach.DCMlx5:
		if len(iface) >= dcTarget && iface[dcTarget-1]&dcHasFlushKey != 0 {
			return dcTarget + flushKey
		}
		return dcTarget
	case reach.Posix:
		// Any other segment is a file, in the folder whose name follows as a C string.
		if len(iface) >= segmentID && iface[segmentID-1]&posixByPIDOrName == 0 && bytes.IndexByte(iface[segmentID:], 0) < 0 {
			return len(iface) + 1
		}
	}
	return 0
}

// validatePort refuses the values on which uct_ib_iface_fill_ah_attr_from_gid_lid and uct_ib_mtu_value abort.
func validatePort(device []byte) error {
	port, err := ibaddr.Parse(device)
	hasGID := port.LinkLayer() == ibaddr.Ethernet || port.Flags&ibaddr.FlagInterfaceID != 0
	switch {
	case err != nil:
		return err
	case hasGID && port.GID.InterfaceID() == 0:
		return fmt.Errorf("the lower half of GID %v is zero", port.GID)
	case port.Flags&ibaddr.FlagPathMTU != 0 && (port.PathMTU < ibaddr.MTU256 || port.PathMTU > ibaddr.MTU4096):
		return fmt.Errorf("path MTU code %d is none of verbs' five", uint8(port.PathMTU))
	}
	return nil
}

// validateNumbers refuses what UCX uses unchecked: as an index into its stack, as a size, or in a score.
func validateNumbers(entry *address.Entry) error {
	const maxDomains = 64
	// UCX aborts if its memory keys do not fit one segment. No real one is below UD's at an MTU of 256, as format v2 rounds it.
	const leastSegment = 192
	isSize := func(value float64) bool { return value >= 0 && value <= math.MaxFloat32 }
	switch {
	case entry.MD >= maxDomains:
		return fmt.Errorf("memory domain %d is beyond UCX's %d", entry.MD, maxDomains)
	case entry.Paths == 0:
		return errors.New("the path count is zero")
	case entry.Flags&address.AMSync != 0 && entry.SegmentSize < leastSegment:
		return fmt.Errorf("it takes active messages, and its segment size is %d, below %d", entry.SegmentSize, leastSegment)
	case !isSize(entry.Overhead) || !isSize(entry.Latency) || !isSize(entry.Bandwidth):
		return fmt.Errorf("overhead %g, latency %g and bandwidth %g must be finite and not negative", entry.Overhead, entry.Latency, entry.Bandwidth)
	}
	return nil
}
