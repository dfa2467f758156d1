package wire

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A Gap is a missing fact of one host, and the command that supplies it.
type Gap struct{ Fact, Command string }

// The gaps that any program can have.
var (
	GapDevices = Gap{"its RDMA devices", "ibv_devinfo -v"}
	GapNetdevs = Gap{"its interfaces and addresses", "ip addr"}

	gapState      = Gap{"the state and link layer of its ports", "ibv_devinfo -v"}
	gapGIDs       = Gap{"the GIDs of its ports, with their RoCE versions", "show_gids"}
	gapGIDNetdevs = Gap{"the interfaces of its GIDs, which may be in another network namespace", gapGIDs.Command}
	gapPKeys      = Gap{"the P_Keys of its ports", "grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*"}
	gapOtherPKeys = Gap{"the rest of its ports' P_Key tables", gapPKeys.Command}
	gapPrefix     = Gap{"the subnet prefix of its ports", "rdma link"}
	gapRoutes     = Gap{"its routes", "ip route show table all; ip rule"}
	gapRoutes6    = Gap{"its IPv6 routes", "ip -6 route show table all; ip -6 rule"}
)

// hasSomePKeys reports whether the end's P_Key is from a table that is shown in part, and so is not the assumed default.
func (e End) hasSomePKeys() bool {
	return e.Port != nil && e.Doubts&^e.Port.Doubts&ports.AssumedPKey != 0
}

// routing returns that of the end's address, or nil if it needs none.
func (e End) routing() *ports.Routing {
	if !e.IP.IsValid() || e.IP.IsLoopback() {
		return nil
	}
	return e.Host.Routing(e.IP)
}

// Gaps lists what is missing about one host's ends. What both hosts lack is taken to be the usual, and is no gap.
func Gaps(ends, peers []End) []Gap {
	var shared ports.Doubt
	for _, peer := range peers {
		shared |= peer.Doubts
	}
	if slices.ContainsFunc(peers, End.hasSomePKeys) {
		shared &^= ports.AssumedPKey
	}
	var gaps []Gap
	note := func(missing bool, gap Gap) {
		if missing && !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	for _, e := range ends {
		rdma := e.Medium == RDMA
		note(rdma && e.Doubts&(ports.DoubtActive|ports.DoubtLinkLayer) != 0, gapState)
		note(rdma && e.Doubts&ports.DoubtAddress != 0, gapGIDs)
		note(e.hasSomePKeys(), gapOtherPKeys)
		note(!e.hasSomePKeys() && (e.Doubts&ports.DoubtPartition != 0 || e.Doubts&^shared&ports.AssumedPKey != 0), gapPKeys)
		note(e.Doubts&^shared&ports.AssumedPrefix != 0, gapPrefix)
		note(!rdma && e.Doubts != 0, GapNetdevs)
		if routing := e.routing(); routing != nil {
			note(routing.Knowledge == ports.SomeRoutes && e.IP.Is4(), gapRoutes)
			note(routing.Knowledge == ports.SomeRoutes && e.IP.Is6(), gapRoutes6)
			unplaced := e.Netdev == "" && e.Doubts&ports.DoubtAddress == 0
			note(unplaced && e.Host.HidesNetdevs(), GapNetdevs)
			note(unplaced && !e.Host.HidesNetdevs(), gapGIDNetdevs)
		}
	}
	return gaps
}

// assumptions holds what is taken for granted about an end, where the facts do not show it.
var assumptions = []struct {
	holds   func(End) bool
	command string
	text    string
}{
	{func(e End) bool { return e.knowsRoutes(ports.MainTableOnly) }, gapRoutes.Command, "there are no routing tables beside the main one"},
	{func(e End) bool { return e.knowsRoutes(ports.SomeRoutes) }, gapRoutes.Command, "no route that is not shown overrides those that are, or that the addresses imply"},
	{End.lacksRules, gapRoutes.Command, "no routing rule diverts or forbids the traffic"},
	{func(e End) bool { r := e.routing(); return r != nil && r.Facts.RulesPartial }, gapRoutes.Command, "no rule that is not shown comes before those that are"},
	{func(e End) bool { return e.Doubts&ports.AssumedPKey != 0 && !e.hasSomePKeys() }, gapPKeys.Command, "the P_Key is the default, " + ibaddr.DefaultPKey.String()},
	{End.hasSomePKeys, gapPKeys.Command, "no P_Key that is not shown is a full member, which would be preferred"},
	{func(e End) bool { return e.Doubts&ports.AssumedPrefix != 0 }, gapPrefix.Command, "the subnet prefix is the default, fe80::"},
	{func(e End) bool { return e.Doubts&ports.AssumedGIDs != 0 }, gapGIDs.Command, "each port has a RoCE v2 GID for its interface's IPv4 address"},
	{func(e End) bool { return e.Doubts&ports.AssumedMTU != 0 }, "ibv_devinfo", "the ports' MTUs agree"},
	{func(e End) bool {
		return e.Port != nil && e.Doubts&ports.AssumedMTU == 0 && !e.Port.Facts.ActiveMTU.IsKnown()
	}, "ibv_devinfo", "each RoCE port's MTU follows from its interface's"},
	{func(e End) bool { return e.Port != nil && e.Port.Adapter.Accessible.IsUnknown() }, "", "the job may open the devices in /dev/infiniband"},
	{End.mayBeIWARP, "ibv_devinfo", "the adapters are in RoCE mode, not iWARP"},
	{End.mayLackCarrier, GapNetdevs.Command, "the interface of each GID has a carrier"},
	{func(e End) bool { return e.Port != nil && e.Host.DevicesPartial }, "ibv_devinfo", "the job uses only the RDMA devices that are shown"},
}

func (e End) lacksRules() bool {
	return (e.knowsRoutes(ports.AllRoutes) || e.knowsRoutes(ports.MainTableOnly)) && e.routing().Facts.Rules.IsUnknown()
}

func (e End) mayBeIWARP() bool {
	return e.Port != nil && e.LinkLayer == ibaddr.Ethernet && e.Port.Adapter.NodeType.IsUnknown() &&
		!slices.Contains([]adapters.Family{adapters.Mlx4, adapters.Mlx5, adapters.SoftRoCE}, adapters.Of(e.Port.Adapter).Family)
}

func (e End) mayLackCarrier() bool {
	if e.Port == nil {
		return false
	}
	netdev := e.Host.Netdev(e.Netdev)
	return netdev != nil && (netdev.Running.IsUnknown() || netdev.Up.IsUnknown())
}

func (e End) knowsRoutes(knowledge ports.RouteKnowledge) bool {
	routing := e.routing()
	return routing != nil && e.Doubts&ports.DoubtAddress == 0 && routing.Knowledge == knowledge
}

// Assumptions returns what is taken for granted about some ends, with the devices concerned.
func Assumptions(ends []End) (causes []cause.Cause) {
	for _, assumed := range assumptions {
		if concerned := group.Where(ends, assumed.holds); concerned != nil {
			causes = append(causes, cause.Assume(assumed.command, "%s", assumed.text).In(group.Distinct(group.Map(concerned, End.Place))...))
		}
	}
	return causes
}

// Missing returns the cause that names some gaps of one host. It has no place yet.
func Missing(gaps ...Gap) cause.Cause {
	facts, commands := group.Map(gaps, func(g Gap) string { return g.Fact }), group.Map(gaps, func(g Gap) string { return g.Command })
	return cause.New(fabric.MissingFacts, "the input does not show %s", strings.Join(group.Distinct(facts), "; nor ")).
		Fixf("Run reachwire snapshot there, or add the output of:\n  %s", strings.Join(group.Distinct(commands), "\n  "))
}
