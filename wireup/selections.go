package wireup

import "github.com/reachwire/reachwire/reach"

// Selections says what a worker's settings make it choose by. Hosts that differ
// only in the other things get the same lanes.
type Selections struct {
	// Address is the value of an IP address or a subnet prefix, and Name that of a device.
	Address, Name bool
	// Identity is which of two workers has the lower UUID.
	Identity bool
	// GID says that the settings choose a port's GID, or which GIDs it accepts.
	GID bool
}

// Selections returns what the worker chooses by.
func (w *Worker) Selections() Selections {
	s := w.settings
	selects := Selections{Address: s.subnetPrefix != nil, Identity: s.allToAll, GID: s.gidIndex != auto}
	for _, devices := range s.devices {
		selects.Name = selects.Name || len(devices.names) > 0
	}
	for _, own := range s.ifaces {
		selects.Address = selects.Address || own.subnets.restricted || own.localSubnet || own.mode == reach.ModeLocalSubnet
		selects.GID = selects.GID || own.subnets.restricted || own.mode != defaultIfaceSettings.mode
	}
	return selects
}
