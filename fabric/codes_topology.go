package fabric

// The codes of a cluster's topology. [Code.Entry] explains each.
const (
	ScanPartial       Code = "scan-partial"
	CableNarrow       Code = "cable-narrow"
	CableSlow         Code = "cable-slow"
	UplinkMissing     Code = "uplink-missing"
	RailNotCabled     Code = "rail-not-cabled"
	WrongLeaf         Code = "wrong-leaf"
	SharedLeaf        Code = "shared-leaf"
	UnnamedAdapter    Code = "unnamed-adapter"
	AdapterNamedTwice Code = "adapter-named-twice"
	SeparateIslands   Code = "separate-islands"
	HostAbsent        Code = "host-absent"
	HostUnexpected    Code = "host-unexpected"
	HostMisplaced     Code = "host-misplaced"
	HostLeftOut       Code = "host-left-out"
	NoFabricPosition  Code = "no-fabric-position"
	NoDomain          Code = "no-domain"
	LevelMissing      Code = "level-missing"
	ColumnIsLevel     Code = "column-is-level"
	BlockSizesChosen  Code = "block-sizes-chosen"
	BlocksNotStable   Code = "blocks-not-stable"
	BlocksReduced     Code = "blocks-reduced"
	StaleLabel        Code = "stale-label"
	RetiredLabel      Code = "retired-label"
)

var topologyCodes = []Entry{
	{
		Code:    ScanPartial,
		Summary: "The fabric scan may lack switches or hosts.",
		Cause:   "The scanning tool reported errors, or some cables appear from one end only. What lies behind a port that did not answer is not in the scan.",
		Fix:     "Scan again. If the errors stay, check the ports on the paths that they name.",
	},
	{
		Code:    CableNarrow,
		Summary: "A link uses fewer lanes than the like links of its switch.",
		Cause:   "A link that cannot train all its lanes comes up on fewer. It stays Active, and sets the pace of every collective that crosses it.",
		Fix:     "Reseat or replace the cable, then reset the port with ibportstate.",
	},
	{
		Code:    CableSlow,
		Summary: "A link runs at a lower speed than the like links of its switch.",
		Cause:   "The cable or the adapter is of an older generation, or the link fell back after errors.",
		Fix:     "Compare the supported and active speeds with ibportstate, and replace the cable if both ends can do more.",
	},
	{
		Code:    UplinkMissing,
		Summary: "A switch has fewer cables to the tier above than its peers.",
		Cause:   "A cable between switches is down, or was never plugged in. Every host is still reachable, but all traffic that leaves the switch shares the uplinks that are left.",
		Fix:     "Find the switch's ports that are down with iblinkinfo --down, and reseat or replace their cables.",
	},
	{
		Code:    RailNotCabled,
		Summary: "A host has fewer links in the scan than its peers.",
		Cause:   "An adapter or a cable is down. If a whole group lacks one rail, its leaf switch is down.",
		Fix:     "Run reachwire health on the host, and check the cable and the leaf of the missing rail.",
	},
	{
		Code:    WrongLeaf,
		Summary: "An adapter is cabled to another leaf than the same adapter of its peers.",
		Cause:   "Cables were swapped between rails or racks. Traffic of that rail then crosses the spines.",
		Fix:     "Move the cable. If the host is meant to be on both leaves, leave it out with --hosts.",
	},
	{
		Code:    SharedLeaf,
		Summary: "One leaf joins hosts that are otherwise on different leaves.",
		Cause:   "Leaves that share hosts form one group, so a storage leaf that serves every rack hides the racks.",
		Fix:     "Select the compute adapters with --adapters.",
	},
	{
		Code:    UnnamedAdapter,
		Summary: "An adapter's description does not name a host.",
		Cause:   "It still has the factory text, or was set before the host had its name. The host is missing from the topology unless another of its adapters is named.",
		Fix:     "Run rdma-ndd on the host, or name the GUID in a file for --name-map.",
	},
	{
		Code:    AdapterNamedTwice,
		Summary: "Two adapters have the same host and device name.",
		Cause:   "A machine was cloned or renamed, and its adapters kept the old description. Only the first is used.",
		Fix:     "Restart rdma-ndd on the machine with the wrong name, or name the GUID in a file for --name-map.",
	},
	{
		Code:    SeparateIslands,
		Summary: "The hosts have no switch in common.",
		Cause:   "They are on separate subnets, the cables between them are down, or the input lacks the outer tier. Slurm does not let a job span separate trees.",
		Fix:     "Nothing, if the fabrics are meant to be separate. Otherwise check the uplinks, or add the common switch to the inventory.",
	},
	{
		Code:    HostAbsent,
		Summary: "A host that was expected or selected is not there.",
		Cause:   "It is off, its links are down, its adapters are unnamed, or the sources spell its name differently.",
		Fix:     "Check the host and its cables. --host-pattern and --name-map change how a scan's names are read.",
	},
	{
		Code:    HostUnexpected,
		Summary: "A host is not in the inventory given to --expect.",
		Cause:   "It is new or renamed, or is not a compute host.",
		Fix:     "Add it to the inventory, or leave it out with --hosts.",
	},
	{
		Code:    HostMisplaced,
		Summary: "A host is on another switch, or in another domain, than the inventory says.",
		Cause:   "It was cabled or racked differently from the plan.",
		Fix:     "Move the cable, or correct the inventory.",
	},
	{
		Code:    HostLeftOut,
		Summary: "A host of the input is not in the output.",
		Cause:   "It was not selected, could not be read, has no selected adapter on a switch, has no Kubernetes node of its name, or is in a block that an older Slurm refuses.",
		Fix:     "Nothing, if that is meant. The finding gives the reason.",
	},
	{
		Code:    NoFabricPosition,
		Summary: "No source says which switch a host is on.",
		Cause:   "It is not in the scan, or lacks the labels. In a Slurm tree such hosts share a separate switch named unplaced.",
		Fix:     "Add the host to a source, or leave it out with --hosts.",
	},
	{
		Code:    NoDomain,
		Summary: "A host has no accelerator domain, and so is in no block.",
		Cause:   "It has no multi-node NVLink, or its label or inventory cell is empty. It still appears in the tree.",
		Fix:     "Give it a domain, or keep it in a partition that uses the tree.",
	},
	{
		Code:    LevelMissing,
		Summary: "A host lacks an accelerator level that others have.",
		Cause:   "Its labels or inventory cells are incomplete. It gets a group of its own at that level, so that no job is promised more than is known.",
		Fix:     "Add the missing level.",
	},
	{
		Code:    ColumnIsLevel,
		Summary: "A column of a CSV inventory is read as an accelerator level.",
		Cause:   "Levels may have any name, so each column that is not a host, a tier, a slot or a note is one. A column of owners or serial numbers would split the domains.",
		Fix:     "Name the levels with --levels, innermost first. Other columns are then ignored.",
	},
	{
		Code:    BlockSizesChosen,
		Summary: "Block sizes were inferred, or some stand for no level.",
		Cause:   "A size that is not given comes from the largest group of its level, and changes when that group does. A size without a level groups neighbours in the file.",
		Fix:     "Give the planned sizes with --block-sizes.",
	},
	{
		Code:    BlocksNotStable,
		Summary: "Blocks have no slots, so they move when a rack comes or goes.",
		Cause:   "Slurm forms larger blocks by position in the file. Without slots, racks are sorted by name and the empty blocks come last.",
		Fix:     "Give each rack a slot in the inventory, or take it from the rack's number with --slot-from-name.",
	},
	{
		Code:    BlocksReduced,
		Summary: "The block file is simpler than the topology, so that an older Slurm starts with it.",
		Cause:   "slurmctld before 25.05 exits at a block that is empty or below the base size. Without those, larger blocks cannot follow the domains when a rack or a host is missing.",
		Fix:     "With Slurm 25.05 or later, add --slurm 25.05. Otherwise add the missing hosts to a source.",
	},
	{
		Code:    StaleLabel,
		Summary: "The cluster has topology labels or NFD objects that the sources of this run do not give.",
		Cause:   "Other sources wrote them, or the node, its domain or the keys have changed since. --apply changes only what its sources describe.",
		Fix:     "Nothing, if other sources keep them true. If these sources are the whole cluster, remove them with --prune.",
	},
	{
		Code:    RetiredLabel,
		Summary: "Nodes have topology labels under keys that Topograph has retired.",
		Cause:   "An earlier tool or configuration wrote them. This run does not update them, so they mislead whatever still reads them.",
		Fix:     "Once nothing reads or writes them, remove them with --prune. To keep them true, name them in --tier-keys and --level-keys.",
	},
}
