package fabric

// The codes of a fleet. [Code.Entry] explains each.
const (
	FleetSplit         Code = "fleet-split"
	FleetSettings      Code = "fleet-settings"
	MixedFleet         Code = "mixed-fleet"
	DuplicateLID       Code = "duplicate-lid"
	DuplicateGUID      Code = "duplicate-guid"
	DuplicateBootID    Code = "duplicate-boot-id"
	RailMissing        Code = "rail-missing"
	GPUMissing         Code = "gpu-missing"
	RailsSwapped       Code = "rails-swapped"
	OddSpeed           Code = "odd-speed"
	OddFirmware        Code = "odd-firmware"
	OddGIDIndex        Code = "odd-gid-index"
	OddUCXVersion      Code = "odd-ucx-version"
	HostGivenTwice     Code = "host-given-twice"
	NoSnapshot         Code = "no-snapshot"
	UnreadableSnapshot Code = "unreadable-snapshot"
)

var fleetCodes = []Entry{
	{
		Code:    FleetSplit,
		Summary: "The fleet has islands: sets of hosts that work inside, but not across.",
		Cause:   "They are in different partitions or subnets, or lack routes to each other. A job works if it stays on one island.",
		Fix:     "Mend the cause that the errors name, or keep each job on one island with a partition or a constraint.",
	},
	{
		Code:    FleetSettings,
		Summary: "One set of settings, on every host, lets more of the fleet work together.",
		Cause:   "It was found for one pair, and then simulated on all. It goes around the faults, and leaves them there.",
		Fix:     "Export the settings in the job's script.",
	},
	{
		Code:    MixedFleet,
		Summary: "The fleet has more than one sort of host.",
		Cause:   "So many hosts share a difference that it is taken to be meant, and none of them is blamed for it.",
		Fix:     "Nothing, if that is meant. To compare like with like, judge each sort alone.",
	},
	{
		Code:    DuplicateLID,
		Summary: "Ports of different hosts have one LID in one subnet.",
		Cause:   "A subnet manager never gives a LID twice. Either a port has kept a stale one, or the hosts are on separate fabrics that share a prefix.",
		Fix:     "Check the cabling, and have the subnet manager sweep again (opensm --reassign_lids). Give separate fabrics prefixes of their own.",
	},
	{
		Code:    DuplicateGUID,
		Summary: "Adapters of different hosts have one GUID.",
		Cause:   "Firmware was burnt with a copied GUID, or virtual functions were given the same one. A subnet manager sets up only one of them.",
		Fix:     "Give each its own: flint -d DEVICE --guid GUID sg, or for a virtual function ip link set DEV vf N node_guid GUID port_guid GUID.",
	},
	{
		Code:    DuplicateBootID,
		Summary: "Different hosts have one boot id.",
		Cause:   "They are clones of a running machine. UCX takes them for one machine, and tries shared memory between them unless UCX_TLS=^sm.",
		Fix:     "Reboot the clones.",
	},
	{
		Code:    RailMissing,
		Summary: "A host has fewer RDMA ports than the others.",
		Cause:   "An adapter has died or has no driver, or was not passed into the container. Pairs still connect, but a collective runs at this host's pace, or fails where it pins a GPU to that rail.",
		Fix:     "Look for the adapter in lspci and dmesg, and reseat or replace it.",
	},
	{
		Code:    GPUMissing,
		Summary: "A host has fewer GPUs than the others.",
		Cause:   "A GPU has fallen off the bus, has no driver, or was not passed into the container. A job that wants them all cannot start there.",
		Fix:     "Look for the GPU in nvidia-smi, lspci and dmesg (Xid 79), and reset or replace it.",
	},
	{
		Code:    RailsSwapped,
		Summary: "A host's ports are on each other's rails.",
		Cause:   "Cables or addresses are swapped. Traffic between like-numbered GPUs then crosses rails, which is slow where it is possible at all.",
		Fix:     "Swap the cables back or, on RoCE, the addresses.",
	},
	{
		Code:    OddSpeed,
		Summary: "A port runs at another rate than the same port of the other hosts.",
		Cause:   "The link has trained with fewer or slower lanes. A collective runs at the pace of its slowest link.",
		Fix:     "Reseat or replace the cable, and check the speed of the switch port.",
	},
	{
		Code:    OddFirmware,
		Summary: "An adapter has other firmware than the same adapter of the other hosts.",
		Cause:   "It was replaced, or missed an update.",
		Fix:     "Install the fleet's version (mlxfwmanager), and reset the adapter.",
	},
	{
		Code:    OddGIDIndex,
		Summary: "The GID that UCX picks has another index than on the other hosts.",
		Cause:   "An address was added or removed since boot. UCX finds the GID, but a job that pins UCX_IB_GID_INDEX or NCCL_IB_GID_INDEX gets the wrong one.",
		Fix:     "Do not pin the index, or remove the extra address and take the interface down and up.",
	},
	{
		Code:    OddUCXVersion,
		Summary: "A host has another UCX release than the others.",
		Cause:   "Releases can talk to each other, but their defaults and their reachability rules differ.",
		Fix:     "Install the fleet's release.",
	},
	{
		Code:    HostGivenTwice,
		Summary: "Two snapshots have one host name.",
		Cause:   "A source was named twice, several tasks ran on one node, or two machines have the same name.",
		Fix:     "Collect one snapshot for each host (srun --ntasks-per-node=1), and give each machine a name of its own.",
	},
	{
		Code:    NoSnapshot,
		Summary: "A host that was expected has no snapshot.",
		Cause:   "It is down, did not answer in time, lacks the command, or calls itself by another name.",
		Fix:     "Run reachwire snapshot on it, or leave it out of the job.",
	},
	{
		Code:    UnreadableSnapshot,
		Summary: "A part of the input could not be judged.",
		Cause:   "A line is cut or is no snapshot, a host's UCX settings are invalid, or snapshots were redacted under different keys. The rest is judged, but the fleet is not called reachable.",
		Fix:     "Collect those snapshots again.",
	},
}
