package joblog

import "github.com/reachwire/reachwire/fabric"

// A kind is a cause as a log can show it. This file has those that several programs share.
type kind struct {
	code      fabric.Code
	weight    weight
	vagueness vagueness
	// says is the finding's first sentence. fix replaces that of the code's manual entry.
	// Both may hold the placeholders of [judgement.placeholders].
	says, fix string
	// explains is set for a warning that can be why something failed, and needs for a failure that does not say why.
	explains, needs topic
}

func newKind(code fabric.Code, w weight, says, fix string) *kind {
	return &kind{code: code, weight: w, says: says, fix: fix}
}

func (k *kind) explaining(t topic) *kind { k.explains = t; return k }
func (k *kind) needing(t topic) *kind    { k.needs = t; return k }
func (k *kind) as(v vagueness) *kind     { k.vagueness = v; return k }

// A weight says what a kind means for the verdict.
type weight uint8

const (
	// note is no finding, but a fact that others are judged by.
	note weight = iota
	// hint is a suspect that is left out if its stack connected all the same.
	hint
	// remark is a warning, and slow one about speed.
	remark
	slow
	// suspect is a warning, and an error if it explains a failure.
	suspect
	// degraded is an error about speed.
	degraded
	// doubt is a warning that rules out an all-clear.
	doubt
	// harm is an error that a connection which was set up can have.
	harm
	// halt is an error that stops a process, and proves nothing about its peers.
	halt
	// fatal is an error that stops a connection.
	fatal
)

// A vagueness orders errors by how much they say. One is left out where another says it better.
type vagueness uint8

const (
	exact vagueness = iota
	// general lacks the errno that chooses among the kinds of its code.
	general
	// secondary is a library's own trouble, which another error often brings about.
	secondary
	// echo says that a connection failed, and aftermath that the job then broke.
	echo
	aftermath
	// unknown is an error of a known program that no message fits, and status the code that it returned.
	unknown
	status
	// foreign is an error of another program, and trace the heading of a stack trace.
	foreign
	trace
)

// A topic is a way to fail that several things can cause.
type topic uint8

const (
	noPort topic = 1 << iota
	noAnswer
	noGPUDirect
	noGPULane
	noLockedMemory

	anyTopic = ^topic(0)
)

const (
	compareHosts = "Take a snapshot of both hosts, and compare them:\n  {check} A.json B.json"
	probePeer    = "On {host}, ping {peer} from the netdev of {device}:\n  ping -I NETDEV {peer}\n" +
		"Rails that are not routed to each other need {rails}.\n" + compareHosts
	logMore         = "{debug} prints what led up to it."
	raiseMemlock    = "Make ulimit -l print unlimited inside the job (docker: --ulimit memlock=-1; Kubernetes: the IPC_LOCK capability)."
	enableGPUDirect = "Run modprobe nvidia_peermem, or install NVIDIA's open kernel modules, which offer dma-buf."
	listDevices     = "Where the job runs, check that ibv_devinfo shows an active port, and that {devices} matches its name."
	readEarlier     = "Look for an earlier error in the output of every rank."
)

// What a process found on its own host.
var (
	noVerbsLibrary = newKind(fabric.VerbsLibraryMissing, hint, "{program} cannot load libibverbs, so it sees no RDMA device.", "").explaining(noPort)
	noDeviceFound  = newKind(fabric.DeviceNotFound, hint, "{program} found no usable RDMA device.", listDevices).explaining(noPort)
	noDeviceAtAll  = newKind(fabric.DeviceNotFound, fatal, "{program} cannot go on, since it found no usable RDMA device.", listDevices).needing(noPort)
	noKernelVerbs  = newKind(fabric.DeviceNotFound, suspect, "libibverbs cannot list the RDMA devices.",
		"On the host, load the driver and ib_uverbs. Where the job runs, /sys/class/infiniband_verbs must then list the adapter.").explaining(noPort)
	cannotOpen = newKind(fabric.DeviceNotFound, suspect, "An RDMA device is listed, but cannot be opened.",
		"Where the job runs, check that /dev/infiniband/uverbs* exists and can be written. A container must be given those devices.").explaining(noPort).as(general)
	outOfDoorbells = newKind(fabric.ResourceExhausted, halt, "An RDMA device cannot be opened for want of memory. With many processes on a host, the adapter has run out of doorbell (UAR) pages.",
		"Raise PF_LOG_BAR_SIZE (for a virtual function, VF_LOG_BAR_SIZE) with mlxconfig and reboot, or open fewer devices in each process with {devices}.")
	cannotQuery = newKind(fabric.DeviceNotFound, doubt, "An RDMA device did not answer a question about itself or its ports.",
		"Check that ibv_devinfo -v works for {device}, and read dmesg on {host}.").explaining(noPort)
	noGID = newKind(fabric.NoUsableGID, suspect, "{program} found no usable GID on a port.",
		"Give the port's interface an IP address where the job runs. Then set {gid} to a RoCE v2 entry that show_gids prints for it.").explaining(noPort | noAnswer)
	pinnedGID = newKind(fabric.GIDIndexInvalid, fatal, "{gid} names a slot of the GID table that is empty or does not exist.",
		"Unset {gid}, or set it for each host to a RoCE v2 entry that show_gids prints.")
	peerMemoryMissing = newKind(fabric.NoGPUDirect, suspect, "{program} found that the adapters cannot reach GPU memory.", enableGPUDirect).explaining(noPort | noGPUDirect | noGPULane)
	badSetting        = newKind(fabric.InitFails, fatal, "{program} did not start: it rejects a setting.", "Correct or unset the setting that the line names.")
	unsupported       = newKind(fabric.CapabilityMismatch, halt, "{program} was asked for something that the adapter, its driver or this build does not offer.",
		"Do without the option that asks for it, or use an adapter and a build that have it.").as(secondary)
	portEvent  = newKind(fabric.PortDown, suspect, "A port went down.", "Run reachwire health on {host}, and check the cable and the switch port.").explaining(noAnswer)
	gidChanged = newKind(fabric.NoUsableGID, hint, "A port's GID table changed while the job ran, which breaks the connections that used an entry that went.",
		"Find what adds or removes addresses on the port's interface, such as DHCP, NetworkManager or another pod.").explaining(noAnswer)
	adapterFault = newKind(fabric.AdapterFault, halt, "An adapter reported a fatal error.", "")
)

// What a process ran out of, or could not create.
var (
	noRegistration = newKind(fabric.RegistrationFailed, harm, "Memory could not be registered. The log does not have the kernel's reason.",
		"For host memory, check that ulimit -l prints unlimited inside the job. For GPU memory, check nvidia_peermem or dma-buf.").needing(noLockedMemory | noGPUDirect).as(general)
	overMemlock = newKind(fabric.RegistrationFailed, harm, "The kernel refused to lock the memory that was to be registered.",
		raiseMemlock+" If it does already, the adapter's tables are full: register fewer or smaller regions, or use huge pages.")
	cannotPin = newKind(fabric.RegistrationFailed, harm, "The kernel could not pin the pages that were to be registered. The limit on locked memory gives another error.",
		"For GPU memory, load nvidia_peermem or use dma-buf, and take expandable_segments out of PYTORCH_CUDA_ALLOC_CONF. Host memory must be mapped and writable over its whole length.").needing(noGPUDirect)
	badRegistration = newKind(fabric.RegistrationFailed, harm, "The driver rejected the region that was to be registered.",
		"Compare its length with max_mr_size in ibv_devinfo -v. GPU memory needs nvidia_peermem, or dma-buf in the kernel, the GPU's driver and the adapter's.").needing(noGPUDirect)
	queueLacksMemory = newKind(fabric.RegistrationFailed, fatal, "The kernel refused to lock the memory for a queue.", raiseMemlock)
	queueInvalid     = newKind(fabric.CapabilityMismatch, fatal, "The driver rejected a queue of that type or size.",
		"Compare the queue sizes with the limits in ibv_devinfo -v, and leave adapters of other makes out with {devices}. The provider library must fit the kernel's driver.")
	queueRefused = newKind(fabric.MissingFacts, fatal, "The adapter refused to create a queue or to get it ready. The log does not say why.",
		"Check that ulimit -l prints unlimited inside the job, and read dmesg on {host}.").needing(noLockedMemory).as(secondary)
	tooManyFiles     = newKind(fabric.ResourceExhausted, halt, "The process ran out of file descriptors.", "Raise ulimit -n inside the job.")
	outOfMemory      = newKind(fabric.ResourceExhausted, halt, "{program} could not allocate memory or another resource.", "Check the job's memory limit, free GPU memory, and ulimit -l.").as(secondary)
	sharedMemoryFull = newKind(fabric.SharedMemoryFull, halt, "{program} could not get shared memory: /dev/shm or its like is full.", "")
	noSharedSegment  = newKind(fabric.NamespaceMismatch, halt, "A process cannot attach the shared memory of another on its host.",
		"Give the ranks of a host one /dev/shm and IPC namespace. Under systemd, set RemoveIPC=no in logind.conf.").as(secondary)
	gpuCallFailed = newKind(fabric.InitFails, halt, "A call to the GPU's driver failed while {program} was setting up.",
		"Check nvidia-smi where the job runs, the GPU's free memory, and that the driver is recent enough for the program.").as(secondary)
	misused = newKind(fabric.InitFails, halt, "{program} was called with wrong arguments or in the wrong state. That is no fault of the network.",
		readEarlier+" If there is none, it is a bug in the program or the library.").as(secondary)
	notStarted = newKind(fabric.InitFails, halt, "A part of {program} did not start.", logMore).needing(anyTopic).as(echo)
)

// What went wrong on the way to a peer.
var (
	noNeighbour = newKind(fabric.MissingFacts, fatal, "The kernel got no ARP or neighbour answer from the peer or its gateway. "+
		"The log cannot tell separate rails from a VLAN, cable or ARP fault.", probePeer).needing(noAnswer)
	kernelNoRoute = newKind(fabric.NoRoute, fatal, "The kernel has no route to the peer from the interface of the local GID.", "")
	kernelRefused = newKind(fabric.MissingFacts, fatal, "The kernel refused the path to the peer. The log does not say why.", compareHosts).needing(noAnswer).as(general)
	gidGone       = newKind(fabric.NoUsableGID, fatal, "The kernel cannot use the local GID: its slot is empty, or its address is gone.", noGID.fix)
	foreignNetdev = newKind(fabric.NamespaceMismatch, remark, "\"No such device\" most often means that the netdev of the local GID is in another network namespace.",
		"Run show_gids and ip addr inside the container. Give it the RDMA netdev, or the host's network.")
	linkLocalPeer = newKind(fabric.LinkLocalGID, remark, "The peer chose a link-local GID, which no router forwards. Its port may have no IP address.",
		"Give the interface an IP address, and set {gid} to a RoCE v2 entry with that address.")
	familiesDiffer = newKind(fabric.AddressFamilyMismatch, fatal, "One side chose an IPv4 GID and the other an IPv6 one.",
		"Set {gid} on each host to GIDs of one family (show_gids lists them).")
	silentPeer = newKind(fabric.MissingFacts, fatal, "The peer did not answer, and nothing shows that it ever had. No cause follows from that.",
		"Check that the peer's process was alive. "+compareHosts).needing(noAnswer)
	lostPeer = newKind(fabric.MissingFacts, harm, "The peer stopped answering on a queue pair that had been working. "+
		"Its process may have ended, or a link may have failed or dropped packets.",
		"Look for an earlier error in the peer's output, then run this on both hosts:\n  reachwire health").needing(noAnswer)
	badCompletion   = newKind(fabric.CompletionError, harm, "An RDMA operation failed.", "")
	queueBroke      = newKind(fabric.MissingFacts, halt, "A queue could not be posted to or polled. That follows another error, here or on the peer.", readEarlier).needing(noAnswer).as(aftermath)
	flushed         = newKind(fabric.MissingFacts, doubt, "A queue returned its work undone, as it does after an error or when it is closed.", readEarlier).as(aftermath)
	cmFailed        = newKind(fabric.MissingFacts, fatal, "The RDMA connection manager did not reach the peer.", "Connect to an IP address of the peer's RDMA port, on which its server listens. rping tries that path alone.").needing(noPort | noAnswer).as(general)
	cmRejected      = newKind(fabric.MissingFacts, fatal, "The peer's RDMA connection manager answered, and refused the connection.", "Check that the server runs, and listens on that address and port through rdma_cm.")
	cmNoDevice      = newKind(fabric.DeviceNotFound, fatal, "The RDMA connection manager has no RDMA device for that IP address.", "Use the addresses of the RDMA ports' interfaces (ibdev2netdev lists them). A container also needs /dev/infiniband/rdma_cm.")
	bridgeAddress   = newKind(fabric.ManagementNIC, fatal, "{program} chose a container bridge, whose address every host owns, so it connected to its own host.", "Name the real interfaces in {sockets}.")
	socketNoRoute   = newKind(fabric.NoRoute, fatal, "The kernel has no route to the peer's TCP address.", "Name in {sockets} an interface over which the hosts reach each other, or add a route.")
	tcpFailed       = newKind(fabric.MissingFacts, fatal, "A TCP connection failed. The peer may have ended, or a firewall or a route may be in the way.", "Check that the peer's process was alive, and that {sockets} names an interface on which the hosts accept every TCP port.\n"+compareHosts)
	cannotListen    = newKind(fabric.InitFails, fatal, "{program} could not open or set up a socket on its own host.", "Check that the address belongs to this host, and that no other process holds the port (ss -ltnp).").as(general)
	noInterface     = newKind(fabric.DeviceNotFound, fatal, "{program} found no network interface for its sockets.", "Set {sockets} to an interface that is up and has an address where the job runs.")
	badPeerName     = newKind(fabric.InitFails, fatal, "{program} cannot use an address that it was given: it is malformed, of another family, or does not resolve.", "Correct the address, and check that getent hosts resolves the name on every host.")
	peersDisagree   = newKind(fabric.MissingFacts, fatal, "The two sides of a connection do not agree on what they exchange.", "Give all ranks the same version, settings and kind of adapters, and check that no other job uses the same address and port.").as(general)
	peerClosed      = newKind(fabric.MissingFacts, halt, "A peer closed its connection. Most often its process had ended.", "Look for an earlier error in the output of {peer}, and for the kernel's out-of-memory killer in its dmesg.").needing(noAnswer).as(aftermath)
	cleanupFailed   = newKind(fabric.MissingFacts, doubt, "{program} could not release a resource. That most often follows another error.", readEarlier).as(aftermath)
	statusOnly      = newKind(fabric.MissingFacts, fatal, "A connection of {program} failed. The log has only its status, and not the cause.", logMore+"\n"+compareHosts).needing(anyTopic).as(echo)
	unexplained     = newKind(fabric.UnexplainedError, doubt, "{program} reports errors that reachwire does not know.", "Read the line quoted. "+logMore).as(unknown)
	failureReturned = newKind(fabric.UnexplainedError, doubt, "{program} returned an error to its caller. The log does not show the cause.", readEarlier+" "+logMore).needing(noGPUDirect).as(status)
)
