package joblog

import "github.com/reachwire/reachwire/fabric"

// A kind is a cause as a log can show it.
type kind struct {
	code   fabric.Code
	weight weight
	// says is the finding's first sentence. fix replaces that of the code's manual entry.
	// In both, {host}, {device} and {peer} stand for examples from the log.
	says, fix string
}

// A weight says what a kind means for the verdict.
type weight uint8

const (
	// remark is a warning.
	remark weight = iota
	// suspect is a warning, and the error if the job failed and nothing else says why.
	suspect
	// harm is an error on a connection that was set up.
	harm
	// fatal is an error that stops a connection.
	fatal
	// echo is fatal, but only repeats what another error, if there is one, says better.
	echo
)

const (
	compareHosts = "Take a snapshot of both hosts, and compare them:\n  reachwire check A.json B.json"
	probePeer    = "On {host}, ping {peer} from the netdev of {device}:\n  ping -I NETDEV {peer}\n" +
		"Rails that are not routed to each other need UCX_IB_ROCE_LOCAL_SUBNET=y or NCCL_CROSS_NIC=0.\n" + compareHosts
)

func refusal(code fabric.Code, because string) *kind {
	return &kind{code: code, weight: fatal, says: "UCX refused the peer: " + because}
}

// Why UCX chose no transport.
var (
	linkLayers    = refusal(fabric.LinkLayerMismatch, "one port is InfiniBand and the other RoCE.")
	subnets       = refusal(fabric.SubnetMismatch, "the InfiniBand subnet prefixes differ.")
	partitions    = refusal(fabric.PKeyMismatch, "the ports are in different partitions.")
	bothLimited   = refusal(fabric.PKeyBothLimited, "both ports are limited members of their partition.")
	roceVersions  = refusal(fabric.RoCEVersionMismatch, "the two GIDs are of different RoCE versions.")
	families      = refusal(fabric.AddressFamilyMismatch, "one side chose IPv4 and the other IPv6.")
	noRoute       = refusal(fabric.NoRoute, "it saw no route to it on the interface that it chose.")
	ipSubnets     = refusal(fabric.IPSubnetMismatch, "it was told to stay inside the port's IP subnet.")
	namespaces    = refusal(fabric.NamespaceMismatch, "it is on the same host, but in another namespace.")
	capabilities  = refusal(fabric.CapabilityMismatch, "the two adapters differ in a capability that both need.")
	badAddress    = refusal(fabric.MalformedAddress, "its address cannot be read.")
	badLocalGID   = refusal(fabric.NoUsableGID, "the local GID has no usable interface.")
	otherHost     = refusal(fabric.DifferentHost, "it is on another host, and only shared memory could be tried.")
	peerLacks     = refusal(fabric.TransportNotAvailable, "it offers none of this side's transports that are fit for the job.")
	onlyLocal     = &kind{fabric.TransportNotAvailable, fatal, "This process has no network transport that is fit for the job.", ""}
	onlyLocalToo  = &kind{fabric.TransportNotAvailable, remark, "This process has no network transport that is fit for the job.", ""}
	noReasonGiven = &kind{
		fabric.MissingFacts, fatal, "UCX refused the peer, and before 1.20 it prints the same words for every cause.",
		compareHosts + "\nUCX 1.20 and later print the reason.",
	}
	reasonCut = &kind{
		fabric.MissingFacts, fatal, "UCX refused the peer, but its list of reasons ends before that of any RDMA port.",
		"Run again with UCX_TLS=ib, so that the list holds only RDMA ports.\n" + compareHosts,
	}
	reasonUnknown = &kind{fabric.MissingFacts, fatal, "UCX refused the peer, for a reason that reachwire does not know.", compareHosts}
)

// What a process found on its own host.
var (
	noDevice     = &kind{fabric.DeviceNotFound, suspect, "UCX_NET_DEVICES names a device that UCX does not have.", ""}
	noRDMADevice = &kind{
		fabric.DeviceNotFound, suspect, "UCX_NET_DEVICES names a device that UCX does not have, and UCX sees no usable RDMA port at all.",
		"Where the job runs, check that ibv_devinfo shows an active port with a GID, and that ucx_info -d lists it. Or:\n  reachwire health",
	}
	noTransport      = &kind{fabric.TransportNotAvailable, suspect, "UCX_TLS names an RDMA transport that UCX does not have: the build has no verbs, or no port is usable.", ""}
	noOtherTransport = &kind{fabric.TransportNotAvailable, remark, "UCX_TLS names a transport that UCX does not have.", "Remove it from UCX_TLS, or use a build of UCX that has it."}
	nothingUsable    = &kind{fabric.TransportNotAvailable, fatal, "UCX did not start: its settings leave no transport on any usable device.", ""}
	emptyGIDSlot     = &kind{fabric.NoUsableGID, suspect, "UCX dropped a port that has no usable GID.", ""}
	pinnedGIDSlot    = &kind{fabric.GIDIndexInvalid, suspect, "UCX dropped a port: UCX_IB_GID_INDEX names an empty slot of its GID table.", ""}
	noGIDInSubnets   = &kind{fabric.NoUsableGID, fatal, "No GID of the port passes UCX_IB_ROCE_SUBNETS.", "Compare UCX_IB_ROCE_SUBNETS with the addresses that show_gids prints."}
	noPKey           = &kind{
		fabric.PKeyMismatch, fatal, "The port's own P_Key table lacks the partition that UCX wants.",
		"Set UCX_IB_PKEY to a partition that the table holds, without the top bit, or add the port to one in the subnet manager:\n" +
			"  grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*",
	}
	badSetting    = &kind{fabric.InitFails, fatal, "UCX did not start: it rejects a setting.", "Correct the setting; ucx_info -c -f describes each."}
	unusedSetting = &kind{fabric.SettingIgnored, remark, "UCX did not use a setting.", "Check its spelling, and that this UCX has the transport to which it belongs."}
	gdaNotReady   = &kind{fabric.GDANotReady, suspect, "UCX left out rc_gda, since the NVIDIA driver is not set up for it.", ""}
	noDeviceLane  = &kind{
		fabric.TransportNotAvailable, fatal, "A GPU-initiated transfer found no rc_gda lane.",
		"Check that ucx_info -d lists rc_gda on both hosts. With UCX_LOG_LEVEL=diag, UCX names what the NVIDIA driver lacks.",
	}
	noRegistration    = &kind{fabric.RegistrationFailed, harm, "The kernel refused to register memory.", ""}
	deviceLacksMemory = &kind{fabric.RegistrationFailed, suspect, "UCX dropped a device, since it could not lock the memory for a queue.", ""}
	queueLacksMemory  = &kind{fabric.RegistrationFailed, fatal, "The kernel refused to lock the memory for a queue.", ""}
	queueRefused      = &kind{
		fabric.MissingFacts, fatal, "The adapter refused to create a queue. The log does not say why; most often it is the limit on locked memory.",
		"Check that ulimit -l prints unlimited inside the job, and read dmesg on {host}.",
	}
	cannotOpen = &kind{
		fabric.DeviceNotFound, suspect, "An RDMA device is listed, but cannot be opened.",
		"Where the job runs, check that /dev/infiniband/uverbs* exists and can be written. A container must be given those devices.",
	}
	noRNIC        = &kind{fabric.DeviceNotFound, fatal, "Mooncake could open no RDMA device.", "Where the job runs, check that ibv_devinfo shows an active port, and show_gids a GID for it."}
	mooncakeNoGID = &kind{fabric.NoUsableGID, suspect, "Mooncake dropped a port for want of a GID.", "Where the job runs, set MC_GID_INDEX to a RoCE v2 entry that show_gids prints for that port."}
	noIBGDA       = &kind{
		fabric.GDANotReady, remark, "NVSHMEM could not start its IBGDA transport.",
		"It needs an mlx5 adapter, nvidia_peermem or dma-buf, and the NVIDIA driver option PeerMappingOverride=1. NVSHMEM_DEBUG=INFO says which it lacks.",
	}
	deviceNotEnabled = &kind{
		fabric.DeviceNotFound, suspect, "The connection's address belongs to a device that UCX_NET_DEVICES leaves out.",
		"Add that device to UCX_NET_DEVICES, or connect to an address of one that it names.",
	}
	portEvent    = &kind{fabric.PortDown, remark, "A port went down while the job ran.", "Run reachwire health on {host}, and check the cable and the switch port."}
	ncclNoDevice = &kind{fabric.DeviceNotFound, suspect, "NCCL found no usable RDMA device.", "Where the job runs, check that ibv_devinfo shows an active port, and that NCCL_IB_HCA matches its name."}
)

// What went wrong after a lane was accepted.
var (
	noNeighbour = &kind{
		fabric.MissingFacts, fatal, "The kernel got no ARP or neighbour answer from the peer or its gateway. " +
			"The log cannot tell separate rails from a VLAN, cable or ARP fault.", probePeer,
	}
	kernelNoRoute = &kind{fabric.NoRoute, fatal, "The kernel has no route to the peer from the interface of the local GID.", ""}
	kernelRefused = &kind{fabric.MissingFacts, fatal, "The kernel refused the path to the peer. The log does not say why.", compareHosts}
	gidGone       = &kind{fabric.NoUsableGID, fatal, "The kernel cannot use the local GID: its slot is empty, or its address is gone.", ""}
	foreignNetdev = &kind{
		fabric.NamespaceMismatch, remark, "\"No such device\" most often means that the netdev of the local GID is in another network namespace.",
		"Run show_gids and ip addr inside the container. Give it the RDMA netdev, or the host's network.",
	}
	linkLocalPeer = &kind{fabric.LinkLocalGID, remark, "The peer chose a link-local GID, which suggests that its port has no IP address.", ""}
	silentPeer    = &kind{
		fabric.MissingFacts, fatal, "The peer did not answer, and nothing shows that it ever had. No cause follows from that.",
		"Check that the peer's process was alive. " + compareHosts,
	}
	lostPeer = &kind{
		fabric.MissingFacts, harm, "The peer stopped answering on a queue pair that had been working. " +
			"Its process may have ended, or a link may have failed or dropped packets.",
		"Look for an earlier error in the peer's output, then run this on both hosts:\n  reachwire health",
	}
	badCompletion = &kind{fabric.CompletionError, harm, "An RDMA operation failed.", ""}
	bridgeAddress = &kind{
		fabric.ManagementNIC, fatal, "UCX's tcp chose a container bridge, whose address both hosts own, so it connected to its own host.",
		"Name the real interfaces in UCX_NET_DEVICES.",
	}
	ncclBridge = &kind{
		fabric.ManagementNIC, fatal, "NCCL chose a container bridge for its sockets, whose address every host owns.",
		"Name the real interface in NCCL_SOCKET_IFNAME.",
	}
	ncclLinkLayers = &kind{fabric.LinkLayerMismatch, fatal, "NCCL paired an InfiniBand port with a RoCE one.", "Name only ports of one link layer in NCCL_IB_HCA. This lists those that can be paired:\n  reachwire check --wire-only A.json B.json"}
	socketNoRoute  = &kind{fabric.NoRoute, fatal, "The kernel has no route to the peer's TCP address.", ""}
	noListener     = &kind{fabric.MissingFacts, echo, "No connection manager reached the server's address.", "Check that the server listens on {peer}, and that {host} can ping it.\n" + compareHosts}
	rdmacmFailed   = &kind{fabric.MissingFacts, remark, "The RDMA connection manager did not reach the peer.", "Connect to an IP address of the peer's RDMA port. rping tries that path alone."}
	tcpFailed      = &kind{fabric.MissingFacts, fatal, "A TCP connection failed. The peer may have ended, or a firewall or a route may be in the way.", compareHosts}
	userNamespaces = &kind{
		fabric.NamespaceMismatch, fatal, "A process may not open its peer's memory. Most often the two are in different user namespaces, which UCX does not check.",
		"Run the ranks of a host in one user namespace. Or set UCX_POSIX_USE_PROC_LINK=n and UCX_TLS=^cma.",
	}
	statusOnly = &kind{
		fabric.MissingFacts, echo, "A connection failed, but the log has only its status and not the cause.",
		"Run again with UCX_LOG_LEVEL=diag, and keep standard output, where UCX writes.\n" + compareHosts,
	}
	backendFailed = &kind{fabric.UnexplainedError, remark, "NIXL reports that its backend failed.", "Run again with UCX_LOG_LEVEL=diag, and keep standard output, where UCX writes."}
	unexplained   = &kind{fabric.UnexplainedError, remark, "The log has errors that reachwire does not know.", ""}
	aborted       = &kind{fabric.UnexplainedError, harm, "UCX aborted the process, for a reason that reachwire does not know.", ""}
	lanesDiffer   = &kind{
		fabric.MissingFacts, fatal, "UCX gave up on a connection, since the lanes that the two sides chose do not match. The log does not say why.",
		"Give both sides the same UCX version, UCX_TLS and UCX_NET_DEVICES.\n" + compareHosts,
	}
)

// What the lanes show.
var (
	tcpFallback = &kind{
		fabric.TCPFallback, harm, "Data between hosts travels over TCP and not RDMA. The log does not say why RDMA lost.",
		"Run again with UCX_TLS=^tcp, which turns the fall-back into an error that names the reason.\n" + compareHosts,
	}
	tcpAsked      = &kind{fabric.TCPFallback, remark, "Data between hosts travels over TCP, since UCX_TLS allows no RDMA transport.", "To use RDMA, add rc to UCX_TLS, or unset it."}
	tcpToSomePeer = &kind{fabric.TCPFallback, remark, "A connection has only TCP lanes. This UCX does not say whether its peer is on another host.", tcpFallback.fix}
	ncclSockets   = &kind{
		fabric.TCPFallback, harm, "NCCL sends data between hosts over sockets and not RDMA.",
		"Unless NCCL_IB_DISABLE is set on purpose, run this with snapshots of two of the hosts:\n  reachwire check --wire-only A.json B.json",
	}
	ncclSocketsAsked = &kind{fabric.TCPFallback, remark, "NCCL sends data between hosts over sockets, since NCCL_IB_DISABLE is set.", "To use RDMA, unset NCCL_IB_DISABLE."}
	gdaLane          = &kind{fabric.GDAUnchecked, remark, "A lane uses rc_gda, which up to UCX 1.22.0 calls every peer reachable.", "With snapshots of both hosts:\n  reachwire check --require gda A.json B.json"}
)
