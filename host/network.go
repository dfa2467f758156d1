package host

import "net/netip"

// A Netdev is a network interface.
type Netdev struct {
	Name  string    `json:"name"`
	Index Fact[int] `json:"index,omitzero"`
	// Type is the hardware type as ip prints it: ether, infiniband, loopback.
	Type Fact[string] `json:"type,omitzero"`
	// Kind is the driver of a virtual interface: vlan, bond, bridge, veth,
	// macvlan, vrf. It is absent on a physical one.
	Kind Fact[string] `json:"kind,omitzero"`
	MAC  Fact[string] `json:"mac,omitzero"`
	MTU  Fact[int]    `json:"mtu,omitzero"`
	// Speed is in Mb/s, and absent where the driver reports none.
	Speed Fact[int] `json:"speed,omitzero"`
	// Up is the administrative state. Running says that it is operational too.
	Up      Fact[bool] `json:"up,omitzero"`
	Running Fact[bool] `json:"running,omitzero"`

	// Parent is the interface below a VLAN or macvlan; if41 and the like name
	// one in another namespace. Master is its bond, bridge or VRF.
	Parent    Fact[string] `json:"parent,omitzero"`
	Master    Fact[string] `json:"master,omitzero"`
	VLAN      Fact[int]    `json:"vlan,omitzero"`
	VRFTable  Fact[Table]  `json:"vrf_table,omitzero"`
	BondPorts Fact[int]    `json:"bond_ports,omitzero"`
	// BondMode is a bond's mode as the kernel names it: 802.3ad, active-backup, balance-xor.
	BondMode Fact[string] `json:"bond_mode,omitzero"`
	// BondLinkUp says of a bond's member whether the bond finds its link up.
	BondLinkUp Fact[bool] `json:"bond_link_up,omitzero"`

	PCI PCI `json:"pci,omitzero"`

	// IPv4 and IPv6 hold its addresses with their prefix lengths, in the kernel's order.
	IPv4 List[netip.Prefix] `json:"ipv4,omitzero"`
	IPv6 List[netip.Prefix] `json:"ipv6,omitzero"`
}

// Routing holds the routes and rules of one address family.
type Routing struct {
	Routes   List[Route] `json:"routes,omitzero"`
	Coverage Coverage    `json:"coverage,omitzero"`
	// Rules are in the order of their priorities.
	Rules        List[Rule] `json:"rules,omitzero"`
	RulesPartial bool       `json:"rules_partial,omitzero"`
}

// A Coverage says how much of the kernel's routes a list holds.
type Coverage string

// The coverages. An empty one is read as AllTables.
const (
	AllTables Coverage = "all"
	// MainTable is the whole main table, and perhaps routes of others.
	MainTable Coverage = "main"
	// SomeRoutes is a list that was filtered or cut: any route may be missing.
	SomeRoutes Coverage = "some"
)

// A Table names a routing table, by its number or by the name that ip prints.
type Table string

// The kernel's own tables. TableMain is empty, since ip does not name it.
const (
	TableMain    Table = ""
	TableLocal   Table = "local"
	TableDefault Table = "default"
)

// A RouteType is a route's type as ip prints it: broadcast, multicast, anycast,
// throw, or one of the constants.
type RouteType string

// The route types that decide whether a packet leaves.
const (
	RouteUnicast     RouteType = ""
	RouteLocal       RouteType = "local"
	RouteUnreachable RouteType = "unreachable"
	RouteBlackhole   RouteType = "blackhole"
	RouteProhibit    RouteType = "prohibit"
	RouteThrow       RouteType = "throw"
)

// A Route is one line of ip route. A default route has a prefix of length 0.
type Route struct {
	Dst   netip.Prefix `json:"dst"`
	Type  RouteType    `json:"type,omitzero"`
	Table Table        `json:"table,omitzero"`
	// Dev and Gateway are empty in a multipath route, which has NextHops.
	Dev      string     `json:"dev,omitzero"`
	Gateway  netip.Addr `json:"gateway,omitzero"`
	NextHops []NextHop  `json:"nexthops,omitzero"`
	Source   netip.Addr `json:"src,omitzero"`
	Metric   uint32     `json:"metric,omitzero"`
	LinkDown bool       `json:"linkdown,omitzero"`
}

// A NextHop is one path of a multipath route.
type NextHop struct {
	Dev      string     `json:"dev"`
	Gateway  netip.Addr `json:"gateway,omitzero"`
	LinkDown bool       `json:"linkdown,omitzero"`
}

// A Rule is one line of ip rule. Selectors that are zero match everything.
type Rule struct {
	Priority uint32       `json:"priority"`
	Not      bool         `json:"not,omitzero"`
	From     netip.Prefix `json:"from,omitzero"`
	To       netip.Prefix `json:"to,omitzero"`
	InDev    string       `json:"iif,omitzero"`
	OutDev   string       `json:"oif,omitzero"`
	// Other holds the selectors and actions that have no field here, in ip's
	// words: fwmark 0x1, goto 200, suppress_prefixlength 0.
	Other string `json:"other,omitzero"`

	// A rule looks up Table, or with L3MDev the table of the interface's VRF,
	// unless it has an Action: unreachable, blackhole or prohibit.
	Table  Table     `json:"table,omitzero"`
	L3MDev bool      `json:"l3mdev,omitzero"`
	Action RouteType `json:"action,omitzero"`
}

// A Neighbour is one line of ip neigh.
type Neighbour struct {
	IP  netip.Addr `json:"ip"`
	Dev string     `json:"dev"`
	MAC string     `json:"mac,omitzero"`
	// State is in ip's words: REACHABLE, STALE, FAILED, INCOMPLETE.
	State string `json:"state,omitzero"`
}
