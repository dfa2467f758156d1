package ports

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/group"
)

// A Role is what a port is for.
type Role string

// The roles.
const (
	// Compute ports carry jobs' data.
	Compute Role = "compute"
	// Storage stands for storage or any other network beside the compute fabric.
	Storage    Role = "storage"
	Management Role = "management"
	// Internal ports lead nowhere outside the machine.
	Internal Role = "internal"
	Unused   Role = "unused"
)

// A Basis says how firm a role is.
type Basis uint8

// The bases, weakest first.
const (
	// Guessed is a port that may as well have no cable on purpose.
	Guessed Basis = iota
	// Inferred goes by how the host's ports compare.
	Inferred
	// Shown is by the hardware: what the adapter is, or which GPU it serves.
	Shown
	// Named is by the site.
	Named
)

// A Purpose is a port's role and the reason for it.
type Purpose struct {
	Role  Role
	Basis Basis
	Why   string
}

// Purpose returns what a port is for, by the host's own facts.
func (h *Host) Purpose(port *Port) Purpose { return h.purposes[port.Index] }

// PurposeBeside also learns from a peer, which may be nil. A port that is down, slow or miscabled here looks like
// no compute port, and on a host that has lost its compute adapters the others look like them. The peer's twin tells.
func (h *Host) PurposeBeside(port *Port, peer *Host) Purpose {
	own := h.Purpose(port)
	if peer == nil || own.Basis > Inferred {
		return own
	}
	if own.Role == Compute && len(h.GPUs) > 0 && len(h.GPUs) == len(peer.GPUs) && len(h.physical) < len(peer.physical) {
		for _, twin := range peer.physical {
			theirs := peer.Purpose(twin)
			if address := port.Adapter.PCI.Address; address.IsKnown() && address == twin.Adapter.PCI.Address && modelOf(twin) == modelOf(port) && theirs.Basis >= Shown && theirs.Role != Compute {
				return Purpose{theirs.Role, Inferred, "the other host has the same adapter there, and other compute ports"}
			}
		}
	}
	if own.Role == Management || (own.Role == Compute && own.Basis == Inferred) {
		return own
	}
	if twin := h.twinOf(port, peer); twin != nil && twin.Active && peer.Purpose(twin).Role == Compute && modelOf(twin) == modelOf(port) {
		return Purpose{Compute, Inferred, "the other host uses the same port for compute"}
	}
	return own
}

// twinOf returns the peer's port in the same place among the physical ones, if the two hosts have equally many.
func (h *Host) twinOf(port *Port, peer *Host) *Port {
	if i := slices.Index(h.physical, port); i >= 0 && len(h.physical) == len(peer.physical) {
		return peer.physical[i]
	}
	return nil
}

// WithRole returns the ports that have a role by the host's own facts.
func (h *Host) WithRole(role Role) []*Port {
	return group.Where(h.Ports, func(p *Port) bool { return h.Purpose(p).Role == role })
}

// assignRoles takes the compute ports from the first source that shows them: the site, the GPUs, the rates.
func (h *Host) assignRoles(named Pattern) {
	h.purposes = make([]Purpose, len(h.Ports))
	h.physical = group.Where(h.Ports, func(p *Port) bool { return !p.Adapter.PCI.VirtualFunction.Is(true) })
	var open []*Port
	given := h.fastestGiven()
	// Outside a pod, virtual functions are there to be handed on, unless the host has no other address on their network.
	physicalRates := map[ibaddr.LinkLayer]float64{}
	for _, port := range h.physical {
		if gids := port.RankedGIDs(); port.Active && !h.Pod.IsKnown() && h.isGiven(port) && len(gids) > 0 && (port.LinkLayer != ibaddr.Ethernet || RankOf(gids[0]) <= RoutableIPv6) {
			physicalRates[port.LinkLayer] = max(physicalRates[port.LinkLayer], port.Facts.Rate.Or(0))
		}
	}
	for _, port := range h.Ports {
		if named.Matches(port) {
			h.assign(Purpose{Compute, Named, "it is named as one"}, port)
		} else if purpose, settled := h.evidentPurpose(port, given); settled {
			h.assign(purpose, port)
		} else if rate, has := physicalRates[port.LinkLayer]; has && port.Adapter.PCI.VirtualFunction.Is(true) && rate >= port.Facts.Rate.Or(0) {
			h.assign(Purpose{Unused, Shown, "it is a virtual function beside the physical ones"}, port)
		} else {
			open = append(open, port)
		}
	}
	basis, why := Named, "it is not named as a compute port"
	if h.NamesCompute = named != nil; !h.NamesCompute {
		if basis, why = Shown, "the GPUs have other adapters on their PCI switches"; !h.assignByGPUs(open) {
			basis, why = Inferred, h.assignByRate(open)
		}
	}
	for _, port := range open {
		switch {
		case h.Purpose(port).Role != "":
		case !port.Active && !h.wasSetUp(port):
			h.assign(Purpose{Unused, basis, "it has no link and no address"}, port)
		case h.hasDefaultRoute(port):
			h.assign(Purpose{Management, basis, "it has the default route, and " + why}, port)
		default:
			h.assign(Purpose{Storage, basis, why}, port)
		}
	}
}

func (h *Host) assign(purpose Purpose, ports ...*Port) {
	for _, port := range ports {
		h.purposes[port.Index] = purpose
	}
}

// nvSwitchBoards are the board ids of the ConnectX functions through which HGX B200 and B300 manage their NVSwitches.
var nvSwitchBoards = []string{"MT_0000001121", "NVD0000000079"}

// evidentPurpose knows the ports that can never be compute ports. given is the rate of
// the fastest port that a container was given, or negative outside one.
func (h *Host) evidentPurpose(port *Port, given float64) (purpose Purpose, settled bool) {
	adapter := port.Adapter
	switch {
	case adapter.ManagesSwitch || slices.Contains(nvSwitchBoards, adapter.BoardID.Or("")):
		return Purpose{Internal, Shown, "it manages the machine's NVSwitches"}, true
	case adapter.NoVerbs || strings.HasPrefix(adapter.Name, "smi"):
		return Purpose{Internal, Shown, "it serves only the subnet management of its adapter"}, true
	case port.IsSwitchdev() && (port.Facts.Number > 1 || (given >= 0 && !h.isGiven(port))):
		return Purpose{Internal, Shown, "it belongs to the adapter's embedded switch"}, true
	case given >= port.Facts.Rate.Or(0) && !h.isGiven(port):
		return Purpose{Unused, Shown, "it was not given to this namespace"}, true
	}
	return purpose, false
}

// IsSwitchdev reports whether the port is of an adapter in switchdev mode.
// It also goes by the ports: no card has more than two, but in switchdev mode mlx5 shows one for each vport.
func (p *Port) IsSwitchdev() bool {
	return p.Adapter.Switchdev || (p.LinkLayer == ibaddr.Ethernet && len(p.Adapter.Ports) > 2)
}

// isGiven reports whether this process could address the port, were it up.
func (h *Host) isGiven(port *Port) bool {
	if port.Adapter.Accessible.Is(false) {
		return false
	}
	own := func(e host.GIDEntry) bool { return !h.IsForeign(e.Netdev.Or("")) }
	return port.LinkLayer != ibaddr.Ethernet || port.SomeGIDs || slices.ContainsFunc(port.GIDs, own) || (!port.Active && !h.IsForeign(port.Netdev()) && port.Netdev() != "")
}

// fastestGiven returns the best rate among a pod's ports, or a host's virtual functions. It is negative if there is none.
func (h *Host) fastestGiven() float64 {
	fastest := -1.0
	for _, port := range h.Ports {
		if port.Active && (h.Pod.IsKnown() || port.Adapter.PCI.VirtualFunction.Is(true)) && h.isGiven(port) {
			fastest = max(fastest, port.Facts.Rate.Or(0))
		}
	}
	return fastest
}

// netdevsOf returns a port's interface, and the bond and VLANs above it.
func (h *Host) netdevsOf(port *Port) []string {
	names := []string{port.Netdev()}
	if netdev := h.Netdev(port.Netdev()); netdev != nil {
		names = append(names, netdev.Master.Or(""))
	}
	for _, entry := range port.GIDs {
		names = append(names, entry.Netdev.Or(""))
	}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func (h *Host) hasDefaultRoute(port *Port) bool {
	return slices.ContainsFunc(h.netdevsOf(port), func(netdev string) bool {
		return slices.ContainsFunc(h.v4.On(netdev), func(r *host.Route) bool { return r.Dst.Bits() == 0 && r.Table == host.TableMain })
	})
}

// wasSetUp reports whether a port that is not active shows that it is meant to be: by a link, a LID or an address.
func (h *Host) wasSetUp(port *Port) bool {
	if port.State() != NoLink || (port.LinkLayer == ibaddr.InfiniBand && port.Facts.LID.Or(0).IsUnicast()) {
		return true
	}
	return slices.ContainsFunc(h.netdevsOf(port), func(name string) bool {
		netdev := h.Netdev(name)
		return len(h.Subnets(name)) > 0 || (netdev != nil && netdev.Master.IsKnown())
	})
}

// A model is a kind of port, whatever its state.
type model struct {
	link  ibaddr.LinkLayer
	part  uint32
	board string
}

func modelOf(port *Port) model {
	return model{port.LinkLayer, adapters.PartID(port.Adapter).Or(0), port.Adapter.BoardID.Or("")}
}

// largest returns the group with the highest score, the first of equals.
func largest[K comparable](ports []*Port, key func(*Port) K, score func([]*Port) float64) (best []*Port) {
	for _, alike := range group.By(ports, key) {
		if best == nil || score(alike) > score(best) {
			best = alike
		}
	}
	return best
}

func isActive(port *Port) bool { return port.Active }

// topRate returns the rate of the fastest active port, or 0.
func topRate(ports []*Port) (rate float64) {
	for _, port := range group.Where(ports, isActive) {
		rate = max(rate, port.Facts.Rate.Or(0))
	}
	return rate
}
