package nccl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A NIC is a port that NCCL takes, with the slots that it chooses in the port's tables.
type NIC struct {
	*ports.Port
	// GIDIndex is [ports.UnknownGIDIndex] if the facts do not show it.
	GIDIndex int
	// GID is nil if that slot is empty, or not shown.
	GID *host.GIDEntry
	// PKeyIndex is [NoPKeyIndex] if the table lacks the P_Key that NCCL_IB_PKEY_VALUE names.
	PKeyIndex int
	// PKey is absent if that slot is empty.
	PKey host.Fact[ibaddr.PKey]

	version Version
}

// NoPKeyIndex stands for a P_Key that is not in the table.
const NoPKeyIndex = -1

// Selects reports whether NCCL_IB_HCA lets NCCL take a port.
func (n *Node) Selects(port *ports.Port) bool {
	return n.settings.adapters.takes(port.Adapter.Name, port.Facts.Number)
}

// Unmatched returns the entries of NCCL_IB_HCA that ask for a port that the host does not have.
func (n *Node) Unmatched() (entries []string) {
	f := n.settings.adapters
	for _, e := range f.entries {
		if f.excludes || slices.ContainsFunc(n.Host.Ports, func(p *ports.Port) bool { return f.matches(e, p.Adapter.Name, p.Facts.Number) }) {
			continue
		}
		if e.port != anyPort {
			e.name += ":" + strconv.Itoa(e.port)
		}
		entries = append(entries, e.name)
	}
	return entries
}

// CanUse reports whether NCCL takes a port, unless its settings say otherwise.
func CanUse(port *ports.Port) bool {
	return port.Active && port.LinkLayer != ibaddr.Unspecified && !ports.IsEFA(port.Adapter) &&
		!port.Adapter.NoVerbs && !port.Adapter.Accessible.Is(false)
}

func (n *Node) findNICs() (nics []*NIC) {
	for _, port := range n.Host.Ports {
		if CanUse(port) && n.Selects(port) && len(nics) < maxPorts {
			nics = append(nics, n.nicOn(port))
		}
	}
	if n.settings.byPCIOrder && !slices.ContainsFunc(nics, func(nic *NIC) bool { return nic.Adapter.PCI.Address.IsUnknown() }) {
		const last = "~"
		slices.SortStableFunc(nics, func(a, b *NIC) int {
			return strings.Compare(a.Adapter.PCI.Address.Or(last), b.Adapter.PCI.Address.Or(last))
		})
	}
	return nics
}

// nicOn returns what NCCL chooses on a port.
func (n *Node) nicOn(port *ports.Port) *NIC {
	nic := &NIC{Port: port, version: n.Version}
	switch flid := port.GIDAt(n.settings.flidGIDIndex); {
	case port.LinkLayer == ibaddr.Ethernet && n.settings.gidIndex >= 0:
		nic.GIDIndex = n.settings.gidIndex
	case port.LinkLayer == ibaddr.Ethernet:
		nic.GIDIndex = n.settings.chooseRoCEGID(port)
	case n.Version < routesByFLID:
		nic.GIDIndex = max(n.settings.gidIndex, 0)
	case flid != nil && flid.GID.Prefix().FLID() != 0:
		nic.GIDIndex = flid.Index
	}
	nic.GID = port.GIDAt(nic.GIDIndex)
	nic.PKeyIndex, nic.PKey = n.settings.choosePKey(port)
	return nic
}

// chooseRoCEGID gives the result of ncclIbGetGidIndex, which starts from slot 0 and lets each later slot challenge it.
func (s *settings) chooseRoCEGID(port *ports.Port) int {
	best, next := host.GIDEntry{}, 1
	if first := port.GIDAt(0); first != nil {
		best = *first
	}
	challenge := func(entry host.GIDEntry) {
		if s.prefers(entry, best) {
			best = entry
		}
	}
	for _, entry := range port.GIDs {
		if entry.Index > next && !port.SomeGIDs {
			challenge(host.GIDEntry{Index: next})
		}
		if entry.Index != 0 {
			challenge(entry)
			next = entry.Index + 1
		}
	}
	switch settled := isRoutable(best.GID) && s.wants(best.GID) && roceNumber(best) == s.roceVersion; {
	case !port.SomeGIDs:
		challenge(host.GIDEntry{Index: next})
	case !settled:
		// A slot that is not shown could win.
		return ports.UnknownGIDIndex
	}
	return best.Index
}

// prefers reports whether a later entry replaces the best so far. The right address family wins even in an empty slot.
func (s *settings) prefers(later, best host.GIDEntry) bool {
	switch {
	case !s.wants(later.GID):
		return false
	case later.GID.IsIPv4() != best.GID.IsIPv4():
		return true
	}
	return isRoutable(later.GID) && roceNumber(later) == s.roceVersion && (roceNumber(best) != s.roceVersion || !isRoutable(best.GID))
}

func (s *settings) wants(gid ibaddr.GID) bool {
	return gid.IsIPv4() != s.wantsIPv6 && (!s.addresses.IsValid() || s.addresses.Contains(gid.IP()))
}

func isRoutable(gid ibaddr.GID) bool {
	return gid != ibaddr.GID{} && gid.Prefix() != ibaddr.DefaultPrefix
}

func roceNumber(entry host.GIDEntry) int {
	switch {
	case entry.Version.Is(ibaddr.RoCEv1):
		return 1
	case entry.Version.Is(ibaddr.RoCEv2):
		return 2
	}
	return 0
}

func (s *settings) choosePKey(port *ports.Port) (int, host.Fact[ibaddr.PKey]) {
	table, whole := port.Facts.PKeys, !port.Facts.PKeys.IsUnknown() && !port.Facts.PKeysPartial
	if port.LinkLayer == ibaddr.Ethernet {
		table, whole = []host.PKeyEntry{{PKey: ibaddr.DefaultPKey}}, true
	}
	index, found := s.pkeyIndex, func(e host.PKeyEntry) bool { return e.Index == s.pkeyIndex && e.PKey.Partition() != 0 }
	if s.pkey != 0 {
		index, found = NoPKeyIndex, func(e host.PKeyEntry) bool { return e.PKey.Partition() == s.pkey.Partition() }
	}
	switch i := slices.IndexFunc(table, found); {
	case i >= 0:
		return table[i].Index, host.Known(table[i].PKey)
	case whole:
		return index, host.Absent[ibaddr.PKey]()
	}
	return index, host.Fact[ibaddr.PKey]{}
}

// UsesGID reports whether the NIC addresses a peer by GID. On InfiniBand only the last 16 bits of a prefix tell subnets apart.
func (nic *NIC) UsesGID(peer *NIC) bool {
	if peer.LinkLayer == ibaddr.Ethernet || (nic.version >= honoursGRHRequired && nic.Facts.GRHRequired.Is(true)) {
		return true
	}
	return nic.version >= routesByFLID && nic.GID != nil && peer.GID != nil && uint16(nic.GID.GID.Prefix()) != uint16(peer.GID.GID.Prefix())
}
