package fabric

// The codes of a pair of hosts. [Code.Entry] explains each.
const (
	LinkLayerMismatch     Code = "link-layer-mismatch"
	SubnetMismatch        Code = "subnet-mismatch"
	PKeyMismatch          Code = "pkey-mismatch"
	PKeyBothLimited       Code = "pkey-both-limited"
	RoCEVersionMismatch   Code = "roce-version-mismatch"
	AddressFamilyMismatch Code = "address-family-mismatch"
	NoRoute               Code = "no-route"
	OneWayRoute           Code = "one-way-route"
	IPSubnetMismatch      Code = "ip-subnet-mismatch"
	PortDown              Code = "port-down"
	NoSubnetManager       Code = "no-subnet-manager"
	NoUsableGID           Code = "no-usable-gid"
	GIDIndexInvalid       Code = "gid-index-invalid"
	MTUMismatch           Code = "mtu-mismatch"
	DeviceNotFound        Code = "device-not-found"
	TransportNotAvailable Code = "transport-not-available"
	DifferentHost         Code = "different-host"
	NamespaceMismatch     Code = "namespace-mismatch"
	SameSubnetMultiNIC    Code = "same-subnet-multi-nic"
	SeparateFabrics       Code = "separate-fabrics"
	TCPFallback           Code = "tcp-fallback"
	GDAUnchecked          Code = "gda-unchecked"
	MissingFacts          Code = "missing-facts"
	Assumption            Code = "assumption"
	GDARefused            Code = "gda-refused"
	GDAChannelMismatch    Code = "gda-channel-mismatch"
	GDANotReady           Code = "gda-not-ready"
	NoGPUDirect           Code = "no-gpudirect"
	RouteNotUsed          Code = "route-not-used"
	UCXRefusesWorkingPath Code = "ucx-refuses-working-path"
	VLANMismatch          Code = "vlan-mismatch"
	LinkLocalGID          Code = "link-local-gid"
	DuplicateAddress      Code = "duplicate-address"
	ManagementNIC         Code = "management-nic"
	IdleRail              Code = "idle-rail"
	TCPLane               Code = "tcp-lane"
	CapabilityMismatch    Code = "capability-mismatch"
	MalformedAddress      Code = "malformed-address"
	InitFails             Code = "init-fails"
	SettingIgnored        Code = "setting-ignored"
	NVLinkDomainMismatch  Code = "nvlink-domain-mismatch"
	DefaultRouteOnly      Code = "default-route-only"
	ConflictingFacts      Code = "conflicting-facts"
)

var pairCodes = []Entry{
	{
		Code:    LinkLayerMismatch,
		Summary: "One port is InfiniBand and the other is Ethernet.",
		Cause:   "InfiniBand and RoCE ports cannot talk to each other. Dual-mode adapters can be set to either, and hosts often have some of each.",
		Fix:     "Pick ports of one kind (UCX_NET_DEVICES, NCCL_IB_HCA), or change the port's mode (mlxconfig, LINK_TYPE_P1).",
	},
	{
		Code:    SubnetMismatch,
		Summary: "The ports are in InfiniBand subnets with different prefixes.",
		Cause:   "UCX crosses subnets only if both ports have a floating LID (FLID) and UCX_IB_FLID_ROUTE is on.",
		Fix:     "Use ports of one subnet, or have the subnet managers assign FLIDs and join the subnets with a router.",
	},
	{
		Code:    PKeyMismatch,
		Summary: "The ports use different InfiniBand partitions.",
		Cause:   "A job gives each port one P_Key: UCX the first full membership in its table, NCCL the first entry. Sharing another partition does not help by itself.",
		Fix:     "Add both ports to one partition in the subnet manager. If the tables already share one, choose it: UCX_IB_PKEY takes the key without its top bit, and NCCL_IB_PKEY its index.",
	},
	{
		Code:    PKeyBothLimited,
		Summary: "Both ports are limited members of their partition.",
		Cause:   "A limited member (P_Key without bit 0x8000) can talk only to full members. This holds even for two processes on one port.",
		Fix:     "Make the ports full members in the subnet manager's partition file, or choose another partition (UCX_IB_PKEY, NCCL_IB_PKEY).",
	},
	{
		Code:    RoCEVersionMismatch,
		Summary: "One port uses a RoCE v1 GID and the other a RoCE v2 GID.",
		Cause:   "The two versions frame packets differently. UCX prefers v2, so a card that has only v1, or a pinned GID index, sets the hosts apart.",
		Fix:     "Choose GIDs of one version on each host (UCX_IB_GID_INDEX, NCCL_IB_GID_INDEX). show_gids lists them.",
	},
	{
		Code:    AddressFamilyMismatch,
		Summary: "One side uses IPv4 and the other IPv6.",
		Cause:   "A RoCE port uses one GID for all peers, and a tcp interface one address. A port without an IPv4 address falls back to IPv6, often link-local.",
		Fix:     "Give both interfaces an address of one family, or choose the family (UCX_IB_GID_INDEX and UCX_TCP_AF_PRIO, NCCL_IB_ADDR_FAMILY and NCCL_SOCKET_FAMILY).",
	},
	{
		Code:    NoRoute,
		Summary: "The interface has no route to the peer's address.",
		Cause:   "UCX accepts a RoCE v2 or tcp peer only if the interface that owns the local address has a route to it. From 1.20.1 that route must be as specific as any other interface's.",
		Fix:     "Add a route to the peer's subnet on that interface, on both hosts, or use ports that share a subnet.",
	},
	{
		Code:    OneWayRoute,
		Summary: "One host has a route to the other, but there is none back.",
		Cause:   "UCX looks only at its own host's routes, so one side connects and then waits. RDMA needs both directions.",
		Fix:     "Add the return route on the host that lacks it.",
	},
	{
		Code:    IPSubnetMismatch,
		Summary: "The RoCE addresses are in different IP subnets, and UCX was told to stay in its own.",
		Cause:   "UCX_IB_ROCE_LOCAL_SUBNET=y or UCX_IB_ROCE_REACHABILITY_MODE=local_subnet compares the leading bits of the two addresses and ignores routes.",
		Fix:     "If the subnets are routed, use UCX_IB_ROCE_REACHABILITY_MODE=route. Otherwise use ports of one subnet.",
	},
	{
		Code:    PortDown,
		Summary: "A port or a network interface has no link.",
		Cause:   "UCX uses only Active ports and running interfaces, and leaves others out without a message.",
		Fix:     "Check the cable and the switch port. On Ethernet, bring the interface up (ip link set DEV up).",
	},
	{
		Code:    NoSubnetManager,
		Summary: "An InfiniBand port has a link, but no subnet manager has configured it.",
		Cause:   "The port stays Initializing, without a LID, until a subnet manager sweeps it.",
		Fix:     "If sminfo on another host shows a subnet manager, check that the cable leads to its fabric. Otherwise start one: opensm -g PORT_GUID, or the one in the switch.",
	},
	{
		Code:    NoUsableGID,
		Summary: "An active port has no GID that the job can use.",
		Cause:   "RoCE GIDs come from interfaces in the process's own network namespace, so a container without one sees an empty table. UCX also drops a port whose GID 0 is empty, unless UCX_IB_GID_INDEX names another.",
		Fix:     "Give the port an interface with an IP address in this namespace, or use the host's network. If the table is only sparse, name an entry (UCX_IB_GID_INDEX, NCCL_IB_GID_INDEX).",
	},
	{
		Code:    GIDIndexInvalid,
		Summary: "UCX_IB_GID_INDEX or NCCL_IB_GID_INDEX names an empty slot.",
		Cause:   "GID indexes differ between hosts and move after link events and reboots. UCX drops a port whose pinned slot is empty, and NCCL fails to connect on it.",
		Fix:     "Unset the index, or set it for each host.",
	},
	{
		Code:    MTUMismatch,
		Summary: "The ports have different MTUs.",
		Cause:   "UCX does not negotiate an MTU. An RC lane takes the peer's unless that is 4096; DC and UD keep their own. Small messages pass and large ones stall.",
		Fix:     "Give both interfaces, and their switch ports, one MTU.",
	},
	{
		Code:    DeviceNotFound,
		Summary: "A device that the settings name, or that the job needs, is not there.",
		Cause:   "The name is misspelt, differs between hosts, or belongs to a device whose /dev/infiniband file the process cannot open. UCX only warns, and NCCL goes on without it.",
		Fix:     "Correct UCX_NET_DEVICES (ucx_info -d lists the names) or NCCL_IB_HCA, or pass the device into the container.",
	},
	{
		Code:    TransportNotAvailable,
		Summary: "The hosts have no suitable transport in common.",
		Cause:   "UCX_TLS leaves none, the UCX build lacks verbs support, or the adapters differ: rc_verbs does not pair with rc_mlx5. RC also needs UD or tcp to set up a connection.",
		Fix:     "Widen UCX_TLS, or install a UCX that was built with verbs.",
	},
	{
		Code:    DifferentHost,
		Summary: "The transport works only inside one machine.",
		Cause:   "Shared memory and GPU IPC compare the machines' boot ids. Between machines this is normal, and matters only if nothing else is allowed.",
		Fix:     "Allow a network transport in UCX_TLS.",
	},
	{
		Code:    NamespaceMismatch,
		Summary: "Two processes on one machine are in different namespaces.",
		Cause:   "Shared memory needs one IPC namespace; posix and cma also need one PID namespace, and loopback tcp one network namespace.",
		Fix:     "Share the namespaces (hostIPC and hostPID, or --ipc=host --pid=host), or allow a network transport.",
	},
	{
		Code:    SameSubnetMultiNIC,
		Summary: "Several RDMA interfaces of one host are in one IP subnet.",
		Cause:   "Linux answers ARP for any of its addresses on any interface, so a peer may learn the wrong adapter's MAC address. It shows later as timeouts.",
		Fix:     "Give each interface its own subnet, or a routing table and rule each with arp_ignore=1 and arp_announce=2.",
	},
	{
		Code:    SeparateFabrics,
		Summary: "The ports share a subnet prefix but are on different fabrics.",
		Cause:   "Nearly every InfiniBand fabric uses fe80::, and UCX compares nothing else. It then pairs ports that no cable joins, and the job hangs.",
		Fix:     "Give each fabric its own subnet_prefix in the subnet manager, or keep the job on one fabric (UCX_NET_DEVICES, NCCL_IB_HCA).",
	},
	{
		Code:    TCPFallback,
		Summary: "The hosts have RDMA devices, but the data travels over TCP.",
		Cause:   "When no RDMA lane is possible UCX and NCCL use TCP without a message, at a fraction of the bandwidth.",
		Fix:     "Remove the cause that is reported with it. UCX_TLS=^tcp or NCCL_NET=IB turns the fall-back into an error.",
	},
	{
		Code:    GDAUnchecked,
		Summary: "UCX accepts an rc_gda peer that the wire cannot reach.",
		Cause:   "In UCX 1.20 to 1.22.0 rc_gda calls every peer reachable. On RoCE creating the endpoint then fails; on InfiniBand the GPU's operations do.",
		Fix:     "Route between the rails, or keep communicating GPUs on one rail with UCX_NET_DEVICES.",
	},
	{
		Code:    MissingFacts,
		Summary: "The input lacks a fact that could change the answer.",
		Cause:   "reachwire does not guess where hosts differ in practice.",
		Fix:     "Add the output of the command that the finding names, or take a snapshot with reachwire snapshot.",
	},
	{
		Code:    Assumption,
		Summary: "A fact was missing, and the value that nearly every site has was used.",
		Cause:   "Pasted output seldom shows P_Keys, subnet prefixes, adapter capabilities or further routing tables.",
		Fix:     "Nothing, if it holds. reachwire snapshot records the fact.",
	},
	{
		Code:    GDARefused,
		Summary: "UCX refuses an rc_gda path that the wire would carry.",
		Cause:   "Under the plain IB check another GPU's adapter has a more specific route, so this GPU's own adapter is refused. A GPU cannot use the other one.",
		Fix:     "Give each adapter routes to the other rails that are as specific as any on the host, or use a UCX with the relaxed route check.",
	},
	{
		Code:    GDAChannelMismatch,
		Summary: "The hosts have different numbers of rc_gda channels.",
		Cause:   "UCX does not compare UCX_RC_GDA_NUM_CHANNELS. The side with more reads past the end of the peer's address.",
		Fix:     "Set UCX_RC_GDA_NUM_CHANNELS to one value on both hosts.",
	},
	{
		Code:    GDANotReady,
		Summary: "A GPU has no rc_gda device.",
		Cause:   "rc_gda needs an mlx5 adapter for each GPU, the driver option PeerMappingOverride=1, and dma-buf or nvidia_peermem. UCX_TLS and UCX_NET_DEVICES must allow it by its own names.",
		Fix:     "Supply what the finding names.",
	},
	{
		Code:    NoGPUDirect,
		Summary: "The adapters cannot reach GPU memory.",
		Cause:   "Without nvidia_peermem or dma-buf, GPU buffers are copied through host memory.",
		Fix:     "Run modprobe nvidia_peermem (on EFA, efa_nv_peermem), or install NVIDIA's open kernel modules.",
	},
	{
		Code:    RouteNotUsed,
		Summary: "UCX sees a route that the kernel would not use.",
		Cause:   "UCX merges all routing tables and ignores rules, VRFs and link state.",
		Fix:     "Add the rule that selects the table, move the route, or bring the link up.",
	},
	{
		Code:    UCXRefusesWorkingPath,
		Summary: "UCX refuses a path that the wire would carry.",
		Cause:   "UCX does not see multipath routes, wants the most specific route on the host whatever the rules say, and gives each port one GID and one P_Key.",
		Fix:     "Use the settings that the check proves, or add a plain route on the interface.",
	},
	{
		Code:    VLANMismatch,
		Summary: "The addresses share an IP subnet but are on different VLANs.",
		Cause:   "The VLAN is not part of a UCX address. UCX accepts the peer, and the kernel then gets no ARP answer.",
		Fix:     "Use one VLAN id on both hosts, or route between the VLANs.",
	},
	{
		Code:    LinkLocalGID,
		Summary: "A RoCE port uses a GID that cannot be routed.",
		Cause:   "Link-local and RoCE v1 GIDs work inside one Ethernet segment only. A job gets one when the interface has no IP address, or when its GID index is pinned to one.",
		Fix:     "Give the interface an IP address, and use its RoCE v2 GID.",
	},
	{
		Code:    DuplicateAddress,
		Summary: "Two different ports have one LID, GUID or IP address.",
		Cause:   "Packets for one of them go to the other, or never leave the host. Cloned configuration and bridges such as docker0 are the usual causes.",
		Fix:     "Give each port its own address, or keep the job off that interface (UCX_NET_DEVICES, NCCL_IB_HCA, NCCL_SOCKET_IFNAME).",
	},
	{
		Code:    ManagementNIC,
		Summary: "A lane uses an interface that does not look meant for data.",
		Cause:   "UCX takes any interface that is up, including management ports and container bridges.",
		Fix:     "Name the data ports in UCX_NET_DEVICES or NCCL_IB_HCA.",
	},
	{
		Code:    IdleRail,
		Summary: "An active RDMA port carries none of the data.",
		Cause:   "Its peer is unreachable, the settings hide it, or it is much slower than the others.",
		Fix:     "Remove the cause that is reported with it.",
	},
	{
		Code:    TCPLane,
		Summary: "A TCP lane stands beside the RDMA lanes.",
		Cause:   "UCX may send part of a large message over it, which then sets the pace.",
		Fix:     "Leave tcp out of UCX_TLS, or its interfaces out of UCX_NET_DEVICES.",
	},
	{
		Code:    CapabilityMismatch,
		Summary: "The two ends of a transport are set up differently.",
		Cause:   "Hardware tag matching is on at one end only, the adapters speak different DC versions, or the transport needs both ends on one adapter.",
		Fix:     "Use the same UCX_RC_TM_ENABLE on both hosts, or another transport.",
	},
	{
		Code:    MalformedAddress,
		Summary: "A peer's address cannot be read.",
		Cause:   "It was cut short or damaged, or only one side runs with UCX_UNIFIED_MODE=y. UCX checks no lengths, and may crash on it.",
		Fix:     "Check how the address travels between the processes, and set UCX_UNIFIED_MODE alike on both.",
	},
	{
		Code:    InitFails,
		Summary: "UCX or NCCL would not start on this host.",
		Cause:   "A port that cannot be opened fails the whole worker: no GID matches UCX_IB_ROCE_SUBNETS, or the P_Key table lacks UCX_IB_PKEY. NCCL needs an interface with an address, and one release on all hosts.",
		Fix:     "Correct the setting that the finding names, or keep the job off that port (UCX_NET_DEVICES, NCCL_IB_HCA).",
	},
	{
		Code:    SettingIgnored,
		Summary: "A setting is misspelt, belongs to another stack, or changes the stack in a way that reachwire does not model.",
		Cause:   "UCX and NCCL ignore names that they do not know. A setting that is not modelled may make the real program differ from this answer.",
		Fix:     "Correct the name, choose its stack with --stack, or confirm the answer on the hosts.",
	},
	{
		Code:    NVLinkDomainMismatch,
		Summary: "The GPUs are in different multi-node NVLink domains.",
		Cause:   "cuda_ipc accepts any peer that has multi-node NVLink, and never compares the domains.",
		Fix:     "Place the job in one domain, or set UCX_CUDA_IPC_ENABLE_MNNVL=n.",
	},
	{
		Code:    DefaultRouteOnly,
		Summary: "Only a default route leads to the peer's RoCE address.",
		Cause:   "A default route matches every address, so UCX accepts peers on networks that its gateway does not reach. The job then hangs.",
		Fix:     "Confirm that the gateway routes to the peer (ping -I DEV PEER), and add a specific route.",
	},
	{
		Code:    ConflictingFacts,
		Summary: "Two parts of the input disagree about one host.",
		Cause:   "They were taken at different times, or on different hosts.",
		Fix:     "Collect the host's facts again in one go, best with reachwire snapshot.",
	},
}
