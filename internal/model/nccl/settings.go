package nccl

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
)

// The variables that findings and fixes name.
const (
	HCA          = "NCCL_IB_HCA"
	GIDIndex     = "NCCL_IB_GID_INDEX"
	RoCEVersion  = "NCCL_IB_ROCE_VERSION_NUM"
	AddrFamily   = "NCCL_IB_ADDR_FAMILY"
	AddrRange    = "NCCL_IB_ADDR_RANGE"
	PKeyIndex    = "NCCL_IB_PKEY"
	PKeyValue    = "NCCL_IB_PKEY_VALUE"
	IBDisable    = "NCCL_IB_DISABLE"
	MergeNICs    = "NCCL_IB_MERGE_NICS"
	Net          = "NCCL_NET"
	SocketIfname = "NCCL_SOCKET_IFNAME"
	SocketFamily = "NCCL_SOCKET_FAMILY"
	CrossNIC     = "NCCL_CROSS_NIC"
	PXNDisable   = "NCCL_PXN_DISABLE"
	IntraDisable = "NCCL_NET_DISABLE_INTRA"
	GDRLevel     = "NCCL_NET_GDR_LEVEL"
	HostID       = "NCCL_HOSTID"

	VisibleDevices = "CUDA_VISIBLE_DEVICES"

	sendPXNLevel = "NCCL_P2P_PXN_LEVEL"
	p2pLevel     = "NCCL_P2P_LEVEL"
	p2pDisable   = "NCCL_P2P_DISABLE"
)

// Env holds NCCL_* variables, and CUDA_VISIBLE_DEVICES.
type Env map[string]string

// settings holds the variables that bear on what NCCL connects, as it reads them.
type settings struct {
	adapters, interfaces nameFilter
	// socketFamily is AF_INET, AF_INET6, or any other text for both.
	socketFamily string
	// net is the network that is asked for, in lower case, or "".
	net        string
	ibDisabled bool
	byPCIOrder bool

	// gidIndex is negative if NCCL is to choose.
	gidIndex, flidGIDIndex int
	roceVersion            int
	wantsIPv6              bool
	// addresses is invalid if any will do.
	addresses netip.Prefix
	pkeyIndex int
	// pkey is 0 if the index counts.
	pkey ibaddr.PKey

	merges, mergesVFs bool
	mergeLevel        Distance
	queuePairs        int

	crossNIC    int
	pxnDisabled bool
	sendPXN     int
	noNVLink    bool
	// netInside lets GPUs of one host talk over the network.
	netInside bool
	gdrLevel  Distance
	dmaBuf    bool
}

// modelled names the variables that the model reads.
var modelled = []string{
	HCA, GIDIndex, RoCEVersion, AddrFamily, AddrRange, PKeyIndex, PKeyValue, IBDisable, MergeNICs, Net, SocketIfname,
	SocketFamily, CrossNIC, PXNDisable, IntraDisable, GDRLevel, "NCCL_DMABUF_ENABLE", "NCCL_IB_DEVICE_PCI_ORDER", "NCCL_IB_MERGE_VFS",
	"NCCL_IB_QPS_PER_CONNECTION", "NCCL_IB_ROUTABLE_FLID_GID_INDEX", "NCCL_NET_GDR_C2C", "NCCL_NET_MERGE_LEVEL",
	p2pDisable, p2pLevel, sendPXNLevel, VisibleDevices,
}

// BearsOn reports whether a variable can change what NCCL connects, whether or not the model follows it.
func BearsOn(name string) bool {
	_, listed := unmodelled[name]
	return listed || slices.Contains(modelled, name)
}

// unmodelled holds the variables that change what NCCL connects in a way that the model does not follow, with the
// value, if any, that changes nothing.
var unmodelled = map[string]string{
	"NCCL_ALGO": "", "NCCL_COLLNET_ENABLE": "0", "NCCL_COMM_ID": "", "NCCL_GRAPH_FILE": "", HostID: "",
	"NCCL_IB_DATA_DIRECT": "0", "NCCL_IB_RAIL_POLICY": "", "NCCL_IB_RESILIENCY_PORT_FAILOVER": "0",
	"NCCL_IB_SORT_MERGE_NICS": "", "NCCL_IB_SUBNET_AWARE_ROUTING": "0", "NCCL_IGNORE_NET_MISMATCH": "1",
	"NCCL_MAX_CTAS": "", "NCCL_MAX_NCHANNELS": "", "NCCL_MAX_NRINGS": "", "NCCL_NETDEVS_POLICY": "AUTO",
	"NCCL_NET_FORCE_MERGE": "", "NCCL_NET_MERGE_POLICY": "ALL", "NCCL_NET_PLUGIN": "none", "NCCL_OOB_NET_ENABLE": "0",
	"NCCL_SHM_DISABLE": "0", "NCCL_TOPO_FILE": "",
}

// Unmodelled returns the names of the variables that change what NCCL connects, and that the model does not follow.
func (e Env) Unmodelled() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		harmless, listed := unmodelled[name]
		switch value := e[name]; {
		case value == "":
		case listed && !strings.EqualFold(value, harmless),
			name == Net && e.NamesPlugin(),
			name == HCA && railOrPlane.MatchString(value):
			names = append(names, name)
		}
	}
	return names
}

// NamesPlugin reports whether the settings ask for a network that NCCL itself does not have.
func (e Env) NamesPlugin() bool {
	return e[Net] != "" && !strings.EqualFold(e[Net], string(IB)) && !strings.EqualFold(e[Net], string(Socket))
}

var railOrPlane = regexp.MustCompile(`:[^,]*:`)

func (e Env) read(version Version) settings {
	number := func(name string, usual int) int {
		if version >= ignoresWords && !leadingNumber.MatchString(e[name]) {
			return usual
		}
		return e.number(name, usual)
	}
	s := settings{
		adapters: parseFilter(e[HCA]), socketFamily: e[SocketFamily], net: strings.ToLower(e[Net]),
		ibDisabled: number(IBDisable, 0) != 0,
		byPCIOrder: version >= sortsByPCIAddress && number("NCCL_IB_DEVICE_PCI_ORDER", 1) != 0,

		gidIndex: number(GIDIndex, -1), flidGIDIndex: number("NCCL_IB_ROUTABLE_FLID_GID_INDEX", 1),
		roceVersion: number(RoCEVersion, 2), wantsIPv6: e[AddrFamily] == "AF_INET6", pkeyIndex: number(PKeyIndex, 0),

		merges: version >= mergesPorts && number(MergeNICs, 1) != 0, mergesVFs: number("NCCL_IB_MERGE_VFS", 1) != 0,
		mergeLevel: sameCard, queuePairs: min(max(number("NCCL_IB_QPS_PER_CONNECTION", 1), 1), 128),

		crossNIC: number(CrossNIC, 2), pxnDisabled: number(PXNDisable, 0) == 1, sendPXN: number(sendPXNLevel, 2),
		noNVLink:  number(p2pDisable, 0) == 1 || e.level(p2pLevel, SomeBridges) == nowhere,
		netInside: number(IntraDisable, 0) != 1,
		dmaBuf:    number("NCCL_DMABUF_ENABLE", 1) != 0,
	}
	// A name of one letter is taken for none.
	if len(e[SocketIfname]) > 1 {
		s.interfaces = parseFilter(e[SocketIfname])
	}
	if version < choosesGID {
		s.gidIndex = number(GIDIndex, 0)
	}
	if addresses, err := netip.ParsePrefix(e[AddrRange]); err == nil && addresses.Addr().Is6() == s.wantsIPv6 && addresses.Bits() > 0 {
		s.addresses = addresses
	}
	if version >= findsPKeyByValue {
		s.pkey = ibaddr.PKey(max(number(PKeyValue, 0), 0))
	}
	if name, set := e["NCCL_NET_MERGE_LEVEL"]; set && version >= mergesByDistance {
		s.mergeLevel = max(Distance(slices.Index(distanceNames, name)), nowhere)
	}
	if s.gdrLevel = e.level(GDRLevel, SomeBridges); e[GDRLevel] == "" && version >= directOverC2C && number("NCCL_NET_GDR_C2C", 1) != 0 {
		s.gdrLevel = ThroughGrace
	}
	return s
}

var leadingNumber = regexp.MustCompile(`^\s*([-+]?(?:0[xX][[:xdigit:]]+|0[0-7]*|\d+))`)

// number reads as much of a value as C's strtoll does, so a word is 0.
func (e Env) number(name string, usual int) int {
	if e[name] == "" {
		return usual
	}
	digits := leadingNumber.FindStringSubmatch(e[name])
	if digits == nil {
		return 0
	}
	value, err := strconv.ParseInt(digits[1], 0, 64)
	if err != nil {
		return usual
	}
	return int(int32(value))
}

// level reads a distance by its name, or by the number that early releases had for it.
func (e Env) level(name string, usual Distance) Distance {
	switch text := e[name]; {
	case text == "NVL", text == "NVB", text == "C2C":
		return sameCard
	case text != "PORT" && slices.Contains(distanceNames, text):
		return Distance(slices.Index(distanceNames, text))
	case text != "" && '0' <= text[0] && text[0] <= '9':
		return []Distance{nowhere, OneBridge, SomeBridges, ThroughCPU, AcrossNUMA}[min(max(e.number(name, 0), 0), 4)]
	}
	return usual
}

// A nameFilter is a list of adapters or interfaces: prefixes, or after = whole names; after ^, those to leave out.
type nameFilter struct {
	set, excludes, exact bool
	entries              []filterEntry
}

type filterEntry struct {
	name string
	port int
}

const (
	anyPort = -1
	// maxPorts is how many ports NCCL takes, and how many entries of a list it reads.
	maxPorts = 32
)

var leadingDecimal = regexp.MustCompile(`^\s*[-+]?\d{1,9}`)

func parseFilter(text string) nameFilter {
	f := nameFilter{set: text != ""}
	text, f.excludes = strings.CutPrefix(text, "^")
	text, f.exact = strings.CutPrefix(text, "=")
	for entry := range strings.SplitSeq(text, ",") {
		name, rest, _ := strings.Cut(entry, ":")
		port := anyPort
		if rest != "" && rest[0] != ':' {
			port, _ = strconv.Atoi(strings.TrimSpace(leadingDecimal.FindString(rest))) // no digits are 0, as in atoi
		}
		if name != "" && len(f.entries) < maxPorts {
			f.entries = append(f.entries, filterEntry{name, port})
		}
	}
	return f
}

func (f nameFilter) takes(name string, port int) bool {
	listed := len(f.entries) == 0 || slices.ContainsFunc(f.entries, func(e filterEntry) bool { return f.matches(e, name, port) })
	return listed != f.excludes
}

func (f nameFilter) matches(e filterEntry, name string, port int) bool {
	return (name == e.name || !f.exact && strings.HasPrefix(name, e.name)) && (e.port == port || e.port == anyPort || port == anyPort)
}
