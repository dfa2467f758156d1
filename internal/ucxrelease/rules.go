// Package ucxrelease holds what differs between UCX releases. Packages reach
// and wireup ask for a release's [Rules], and compare no version numbers.
package ucxrelease

// Rules say how one release behaves. Each zero value is that of 1.14.
type Rules struct {
	// Recorded is the nearest release that was held against real UCX.
	Recorded Version

	// Reachability.
	RefusesBothSubnets bool // an address with both subnet flags is invalid
	RoutesByFLID       bool
	ChecksRoCE         bool // RoCE peers are checked in every mode, not only in local_subnet
	RoCERoute          RouteRule
	TCPRoute           RouteRule
	TCPRoutesLoopback  bool // a loopback peer needs a route too, to the first bytes of its system id
	RelaxedGDA         bool // rc_gda checks its peers
	MNNVL              bool // cuda_ipc reaches other hosts
	CUDAIPCSelf        SelfRule
	CUDAIPCNamespace   bool // cuda_ipc publishes its PID namespace
	CUDAFabricHandles  bool // cuda_ipc refuses another PID namespace unless both have fabric handles

	// Addresses.
	ShortNamespaces   bool // a namespace takes 4 bytes, not 8
	PacksRelease      bool
	PacksInterfaceID  bool // in a local IB address too
	DCSixteenReads    bool
	FlushKeyNeedsDEVX bool
	DeviceMemory      bool // an IB memory domain allocates the adapter's memory

	// Resources.
	SortsNetdevs      bool
	SkipsBridges      bool
	SkipsIPv4Local    bool // tcp passes over 169.254.0.0/16
	RoutableGID       bool // GID 1 is preferred if it has an FLID
	SkipsEmptyGIDs    bool // a GID without an interface id is no GID
	RanksLinkLocal    bool // a link-local GID comes after other IPv6 ones
	CachesNetdev      bool // a GID's netdev is cached by PCI function
	ChecksSRQ         bool // RC is left out on an adapter without shared receive queues
	Mlx5Module        bool // the mlx5 transports are a module, and follow the verbs ones
	ReadsXDR          bool
	DeviceListSyntax  bool // a device list takes a leading ^, and adapters without a port
	DeviceListRanges  bool
	IBAliasHasAux     bool // ^ib removes UD as an auxiliary too
	ProtocolsDefault  bool // UCX_PROTO_ENABLE is y
	MostDomains       int  // the default of UCX_MAX_COMPONENT_MDS, or 0 for no limit
	GDAByRank         bool // a GPU gets its nearest adapters, not all within a latency
	GDASharesAdapters bool // it gets adapters/GPUs of them, not one
	GDANeedsContext   bool
	GDATakesDMABuf    bool

	// Attributes.
	SelfBandwidth      float64 // MiB/s
	MeanMemoryDistance bool    // the whole NUMA distance counts, and for every PCI device
	SRDHasRMA          bool    // and figures of its own, not UD's
	NodeDistance       bool    // another root complex on one NUMA node is nearer than another node
	DistanceSettings   bool

	// Lane selection. A rule that says "both" holds only if the peer's release has it too.
	MostLanes           int  // the lesser of both
	CapsByDistance      bool // both: the distance to the GPU caps a lane's bandwidth
	ExtraPath           bool // both: rendezvous keeps off a DC am lane's path
	AllToAll            bool // both
	RendezvousOnDemand  bool // there are no rma_bw lanes if the settings rule out their use
	AMBWBesideAM        bool // with protocols, the am lane is not the first am_bw lane by right
	LocalityByInterNode bool // a lane is intra-node if its transport cannot leave the host, not if it is shared memory
	InvalidatesOnDemand bool // the error modes need invalidation only while rendezvous is on
	RanksWithTolerance  bool
	DeviceLanes         bool
	SecondDeviceRun     bool
	RoundsRMABandwidth  bool // towards a v2 address
	StripesByBandwidth  bool // a protocol takes the lanes with most bandwidth, not the first ones
	SecondPass          bool
}

// A RouteRule is the route that a release demands to a peer.
type RouteRule uint8

// The rules.
const (
	RouteUnchecked      RouteRule = iota
	RouteSpecific                 // any on the interface, but not a default one
	RouteAny                      // a default one too; for tcp, if the peer allows it
	RouteBest                     // the host's best is on the interface
	RouteBestOrLocal              // or the address is the host's own
	RouteBestOrSpecific           // or the interface has a specific one
)

// A SelfRule says whether cuda_ipc reaches its own process.
type SelfRule uint8

// The rules.
const (
	SelfRefused SelfRule = iota
	SelfBySetting
	SelfAccepted
)
