package wireup

import (
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

// settings holds the UCX settings that bear on wireup. Times are in seconds,
// rates in bytes a second, and a float that is -1 stands for auto.
type settings struct {
	modules    allowList
	transports allowList
	devices    [deviceTypes]allowList
	maxDomains count // per component

	// These belong to an RDMA device, and so to all its transports.
	gidIndex, ggaGIDIndex count
	subnetPrefix          *ibaddr.SubnetPrefix
	ethPauseOn            bool
	mlx5DV, devx          ternary
	gpuDirect, gdaDMABuf  ternary
	gdaAdaptersPerGPU     count
	gdaMaxLatency         float64
	gdaChannels           count
	gdaRetainContext      bool

	tcpFamilies      []string
	tcpBridges       bool
	tcpPreferDefault bool
	tcpMaxBandwidth  float64

	posixProcLink      bool
	cmaInvalidate      bool
	mnnvl, cudaDMABuf  ternary
	cudaIPCSameProcess bool

	addressV2, addressDebugInfo, unified bool

	eagerRails, rndvRails, rmaRails   count
	multiLaneMaxRatio, multiPathRatio float64
	endpoints, processesPerNode       count
	protocols                         bool
	rndvScheme, atomicMode            string
	rndvThresholdIsInfinite           []bool // intra-node and inter-node
	keepaliveInterval                 float64
	allToAll, wireupViaAM             bool
	memtypeCopy                       bool
	rcache                            ternary
	// These two have a value each for phb, node and sys.
	distanceLatency, distanceBandwidth []float64

	ifaces map[reach.Transport]*ifaceSettings
}

// ifaceSettings holds what can be set for each transport.
type ifaceSettings struct {
	maxEndpoints count // auto is the transport's default

	pkey        count
	pathMTU     ibaddr.MTU // 0 is the default
	global      bool
	addressType string
	flidRoute   bool
	paths       count
	lidPathBits []int

	mode        reach.RoCEMode
	localSubnet bool
	prefixBits  count
	subnets     subnetFilter

	tagMatching   bool
	errorHandling bool
}

var defaultIfaceSettings = ifaceSettings{
	maxEndpoints: auto, pkey: auto, addressType: "auto", flidRoute: true, paths: auto, lidPathBits: []int{0}, prefixBits: auto,
}

var (
	distanceKeys             = []string{"phb", "node", "sys"}
	defaultDistanceLatency   = []float64{300e-9, 300e-9, 500e-9}
	defaultDistanceBandwidth = []float64{float64(auto), float64(auto), float64(auto)}
)

func defaultSettings() *settings {
	return &settings{
		maxDomains: auto,
		gidIndex:   auto, ggaGIDIndex: auto, ethPauseOn: true, gdaAdaptersPerGPU: auto, gdaMaxLatency: 300e-9, gdaChannels: 1,
		tcpFamilies: []string{"inet", "inet6"}, tcpPreferDefault: true, tcpMaxBandwidth: 2200 << 20,
		posixProcLink: true,
		eagerRails:    1, rndvRails: 2, rmaRails: 1, multiLaneMaxRatio: 4, multiPathRatio: float64(auto),
		endpoints: auto, processesPerNode: auto, protocols: true, rndvScheme: "auto", atomicMode: "guess",
		keepaliveInterval: 20, memtypeCopy: true,
		distanceLatency: defaultDistanceLatency, distanceBandwidth: defaultDistanceBandwidth,
	}
}

// iface returns a transport's own settings. The caller must not change them.
func (s *settings) iface(transport reach.Transport) *ifaceSettings {
	if own := s.ifaces[transport]; own != nil {
		return own
	}
	return &defaultIfaceSettings
}

// A setter parses a value into its field.
type setter[S any] func(into *S, value string) error

func field[S, T any](parse func(string) (T, error), at func(*S) *T) setter[S] {
	return func(into *S, value string) (err error) {
		*at(into), err = parse(value)
		return err
	}
}

// globalSetters has the settings that we model, by their name after UCX_.
var globalSetters = map[string]setter[settings]{
	"MODULES":           field(parseAllowList, func(s *settings) *allowList { return &s.modules }),
	"TLS":               field(parseAllowList, func(s *settings) *allowList { return &s.transports }),
	"NET_DEVICES":       field(parseAllowList, func(s *settings) *allowList { return &s.devices[netDevice] }),
	"SHM_DEVICES":       field(parseAllowList, func(s *settings) *allowList { return &s.devices[shmDevice] }),
	"ACC_DEVICES":       field(parseAllowList, func(s *settings) *allowList { return &s.devices[accDevice] }),
	"SELF_DEVICES":      field(parseAllowList, func(s *settings) *allowList { return &s.devices[selfDevice] }),
	"MAX_COMPONENT_MDS": field(parseCount, func(s *settings) *count { return &s.maxDomains }),

	"IB_GID_INDEX":               field(parseCount, func(s *settings) *count { return &s.gidIndex }),
	"GGA_GID_INDEX":              field(parseCount, func(s *settings) *count { return &s.ggaGIDIndex }),
	"IB_SUBNET_PREFIX":           field(parseSubnetPrefix, func(s *settings) **ibaddr.SubnetPrefix { return &s.subnetPrefix }),
	"IB_ETH_PAUSE_ON":            field(parseBool, func(s *settings) *bool { return &s.ethPauseOn }),
	"IB_MLX5_DV":                 field(parseTernary, func(s *settings) *ternary { return &s.mlx5DV }),
	"IB_MLX5_DEVX":               field(parseTernary, func(s *settings) *ternary { return &s.devx }),
	"IB_GPU_DIRECT_RDMA":         field(parseTernary, func(s *settings) *ternary { return &s.gpuDirect }),
	"IB_GDA_DMABUF_ENABLE":       field(parseTernary, func(s *settings) *ternary { return &s.gdaDMABuf }),
	"IB_GDA_MAX_HCA_PER_GPU":     field(parseCount, func(s *settings) *count { return &s.gdaAdaptersPerGPU }),
	"IB_GDA_MAX_SYS_LATENCY":     field(parseSeconds, func(s *settings) *float64 { return &s.gdaMaxLatency }),
	"IB_GDA_RETAIN_INACTIVE_CTX": field(parseBool, func(s *settings) *bool { return &s.gdaRetainContext }),
	"RC_GDA_NUM_CHANNELS":        field(parseCount, func(s *settings) *count { return &s.gdaChannels }),

	"TCP_AF_PRIO":        field(parseFamilies, func(s *settings) *[]string { return &s.tcpFamilies }),
	"TCP_BRIDGE_ENABLE":  field(parseBool, func(s *settings) *bool { return &s.tcpBridges }),
	"TCP_PREFER_DEFAULT": field(parseBool, func(s *settings) *bool { return &s.tcpPreferDefault }),
	"TCP_MAX_BW":         field(parseBandwidth, func(s *settings) *float64 { return &s.tcpMaxBandwidth }),

	"POSIX_USE_PROC_LINK":          field(parseBool, func(s *settings) *bool { return &s.posixProcLink }),
	"CMA_MEMORY_INVALIDATE":        field(parseBool, func(s *settings) *bool { return &s.cmaInvalidate }),
	"CUDA_COPY_DMABUF":             field(parseTernary, func(s *settings) *ternary { return &s.cudaDMABuf }),
	"CUDA_IPC_ENABLE_MNNVL":        field(parseTernary, func(s *settings) *ternary { return &s.mnnvl }),
	"CUDA_IPC_ENABLE_SAME_PROCESS": field(parseBool, func(s *settings) *bool { return &s.cudaIPCSameProcess }),

	"ADDRESS_VERSION":    field(parseAddressVersion, func(s *settings) *bool { return &s.addressV2 }),
	"ADDRESS_DEBUG_INFO": field(parseBool, func(s *settings) *bool { return &s.addressDebugInfo }),
	"UNIFIED_MODE":       field(parseBool, func(s *settings) *bool { return &s.unified }),

	"MAX_EAGER_RAILS":      field(parseCount, func(s *settings) *count { return &s.eagerRails }),
	"MAX_RNDV_RAILS":       field(parseCount, func(s *settings) *count { return &s.rndvRails }),
	"MAX_RMA_RAILS":        field(parseCount, func(s *settings) *count { return &s.rmaRails }),
	"MULTI_LANE_MAX_RATIO": field(parseFloat, func(s *settings) *float64 { return &s.multiLaneMaxRatio }),
	"MULTI_PATH_RATIO":     field(parseFloat, func(s *settings) *float64 { return &s.multiPathRatio }),
	"NUM_EPS":              field(parseCount, func(s *settings) *count { return &s.endpoints }),
	"NUM_PPN":              field(parseCount, func(s *settings) *count { return &s.processesPerNode }),
	"PROTO_ENABLE":         field(parseBool, func(s *settings) *bool { return &s.protocols }),
	"RNDV_SCHEME": field(named("auto", "get_zcopy", "put_zcopy", "get_ppln", "put_ppln", "am", "rkey_ptr"),
		func(s *settings) *string { return &s.rndvScheme }),
	"RNDV_THRESH": field(byKey(parseIsInfinite, []bool{false, false}, "intra", "inter"),
		func(s *settings) *[]bool { return &s.rndvThresholdIsInfinite }),
	"ATOMIC_MODE":         field(named("guess", "cpu", "device"), func(s *settings) *string { return &s.atomicMode }),
	"KEEPALIVE_INTERVAL":  field(parseSeconds, func(s *settings) *float64 { return &s.keepaliveInterval }),
	"CONNECT_ALL_TO_ALL":  field(parseBool, func(s *settings) *bool { return &s.allToAll }),
	"WIREUP_VIA_AM_LANE":  field(parseBool, func(s *settings) *bool { return &s.wireupViaAM }),
	"MEMTYPE_COPY_ENABLE": field(parseBool, func(s *settings) *bool { return &s.memtypeCopy }),
	"RCACHE_ENABLE":       field(parseTernary, func(s *settings) *ternary { return &s.rcache }),
	"DISTANCE_LAT": field(byKey(parseSeconds, defaultDistanceLatency, distanceKeys...),
		func(s *settings) *[]float64 { return &s.distanceLatency }),
	"DISTANCE_BW": field(byKey(parseBandwidth, defaultDistanceBandwidth, distanceKeys...),
		func(s *settings) *[]float64 { return &s.distanceBandwidth }),
}

// An ifaceSetter is a setting that can follow the prefix of each transport that it applies to.
type ifaceSetter struct {
	appliesTo func(reach.Transport) bool
	set       setter[ifaceSettings]
}

func anyTransport(reach.Transport) bool     { return true }
func hasTagMatching(t reach.Transport) bool { return t == reach.RCMlx5 || t == reach.DCMlx5 }
func isMM(t reach.Transport) bool           { return t == reach.SysV || t == reach.Posix || t == reach.XPMEM }

var isIB = reach.Transport.IsIB

var ifaceSetters = map[string]ifaceSetter{
	"MAX_NUM_EPS": {anyTransport, field(parseCount, func(s *ifaceSettings) *count { return &s.maxEndpoints })},
	"PKEY":        {isIB, field(parsePKey, func(s *ifaceSettings) *count { return &s.pkey })},
	"PATH_MTU":    {isIB, field(parsePathMTU, func(s *ifaceSettings) *ibaddr.MTU { return &s.pathMTU })},
	"IS_GLOBAL":   {isIB, field(parseBool, func(s *ifaceSettings) *bool { return &s.global })},
	"ADDR_TYPE": {isIB, field(named("auto", "ib_local", "ib_site_local", "ib_global", "eth"),
		func(s *ifaceSettings) *string { return &s.addressType })},
	"FLID_ROUTE":    {isIB, field(parseBool, func(s *ifaceSettings) *bool { return &s.flidRoute })},
	"NUM_PATHS":     {isIB, field(parseCount, func(s *ifaceSettings) *count { return &s.paths })},
	"LID_PATH_BITS": {isIB, field(parsePathBits, func(s *ifaceSettings) *[]int { return &s.lidPathBits })},
	"ROCE_REACHABILITY_MODE": {isIB, field(oneOf[reach.RoCEMode]("route", "local_subnet", "all"),
		func(s *ifaceSettings) *reach.RoCEMode { return &s.mode })},
	"ROCE_LOCAL_SUBNET":      {isIB, field(parseBool, func(s *ifaceSettings) *bool { return &s.localSubnet })},
	"ROCE_SUBNET_PREFIX_LEN": {isIB, field(parseCount, func(s *ifaceSettings) *count { return &s.prefixBits })},
	"ROCE_SUBNETS":           {isIB, field(parseSubnetFilter, func(s *ifaceSettings) *subnetFilter { return &s.subnets })},
	"TM_ENABLE":              {hasTagMatching, field(parseBool, func(s *ifaceSettings) *bool { return &s.tagMatching })},
	"ERROR_HANDLING":         {isMM, field(parseBool, func(s *ifaceSettings) *bool { return &s.errorHandling })},
}

// unmodelled names the settings that can change UCX's lanes or verdicts, and that we do not model.
var unmodelled = strings.Fields(`
	TOPO_PRIO SELECT_DISTANCE_MD SINGLE_NET_DEVICE MAX_HCA_PER_GPU DYNAMIC_TL_SWITCH_INTERVAL
	SELF_NUM_DEVICES IB_DEVICE_SPECS IB_PCI_BW IB_INDIRECT_ATOMIC IB_ODP_MEM_TYPES TCP_PUT_ENABLE TCP_TX_SEG_SIZE
	POSIX_DIR DC_MLX5_TX_POLICY CUDA_IPC_ENABLE_GET_ZCOPY`)

// unmodelledByTransport is the same for those that follow a transport's prefix.
var unmodelledByTransport = []string{"BW", "LAT", "OVERHEAD", "SEG_SIZE"}

func parseSubnetPrefix(value string) (*ibaddr.SubnetPrefix, error) {
	if value == "" {
		return nil, nil
	}
	prefix := new(ibaddr.SubnetPrefix)
	return prefix, prefix.UnmarshalText([]byte(value))
}

func parseIsInfinite(size string) (bool, error) { return strings.EqualFold(size, "inf"), nil }

func (s *settings) hasRendezvous() bool {
	return s.rndvThresholdIsInfinite == nil || !s.rndvThresholdIsInfinite[0] || !s.rndvThresholdIsInfinite[1]
}

func parseFamilies(value string) ([]string, error) {
	families := strings.Split(strings.ToLower(value), ",")
	for _, family := range families {
		if _, err := named("inet", "inet6")(family); err != nil {
			return nil, err
		}
	}
	return families, nil
}

func parseAddressVersion(value string) (v2 bool, err error) {
	version, err := named("v1", "v2")(value)
	return version == "v2", err
}

func parsePathMTU(value string) (ibaddr.MTU, error) {
	position, err := oneOf[ibaddr.MTU]("default", "512", "1024", "2048", "4096")(value)
	if position == 0 {
		return 0, err
	}
	return ibaddr.MTU256 + position, nil
}
