package ucxrelease

import "slices"

// A Version has two decimal digits each for minor and patch: 1_20_01 is 1.20.1.
type Version = uint32

// A row says what changed in a release.
type row struct {
	since Version
	// recorded is the release under testdata/ucx that is held for it.
	recorded Version
	changes  func(*Rules)
	// brings names what earlier releases do not know.
	brings []Name
}

// A Name is a setting, a transport, a member of the alias ib, or an adapter model.
type Name struct {
	kind byte
	text string
	id   uint32
}

// Setting names a setting without UCX_ and, if each transport has it, without its prefix.
func Setting(name string) Name { return Name{kind: 's', text: name} }

// Transport names a transport.
func Transport(name string) Name { return Name{kind: 't', text: name} }

// InIBAlias names a transport as a member of the alias ib.
func InIBAlias(name string) Name { return Name{kind: 'a', text: name} }

// Card names a Mellanox adapter by its PCI device id. Earlier releases drive it through plain verbs.
func Card(id uint32) Name { return Name{kind: 'c', id: id} }

var table = []row{
	{since: 1_14_00, recorded: 1_16_00, changes: func(r *Rules) {
		r.RoCERoute, r.MostLanes, r.SelfBandwidth = RouteSpecific, 16, 6911
	}},
	{since: 1_14_01, recorded: 1_16_00, brings: []Name{Card(0xa2dc)}},
	{since: 1_15_00, recorded: 1_16_00, changes: func(r *Rules) {
		r.FlushKeyNeedsDEVX, r.MeanMemoryDistance, r.SelfBandwidth = true, true, 19360
	}},
	{since: 1_16_00, recorded: 1_16_00, changes: func(r *Rules) {
		r.RoutesByFLID, r.PacksRelease, r.PacksInterfaceID, r.DeviceMemory = true, true, true, true
		r.SortsNetdevs, r.SkipsBridges, r.ProtocolsDefault = true, true, true
	}, brings: []Name{Setting("FLID_ROUTE"), Setting("TCP_BRIDGE_ENABLE")}},
	{since: 1_17_00, recorded: 1_17_00, changes: func(r *Rules) {
		r.DCSixteenReads, r.RoutableGID, r.ChecksSRQ, r.NodeDistance = true, true, true, true
		r.CapsByDistance, r.ExtraPath = true, true
	}, brings: []Name{Transport("ze_copy")}},
	{since: 1_18_00, recorded: 1_18_01, changes: func(r *Rules) {
		r.MNNVL, r.SkipsEmptyGIDs, r.Mlx5Module, r.DistanceSettings = true, true, true, true
		r.MostLanes, r.RendezvousOnDemand, r.AMBWBesideAM, r.LocalityByInterNode = 64, true, true, true
	}, brings: []Name{
		Card(4131), Setting("ROCE_SUBNETS"), Setting("DISTANCE_BW"), Setting("DISTANCE_LAT"), Setting("CUDA_IPC_ENABLE_MNNVL"),
	}},
	{since: 1_19_00, recorded: 1_19_01, changes: func(r *Rules) {
		r.ChecksRoCE, r.IBAliasHasAux, r.StripesByBandwidth, r.MostDomains = true, true, true, 16
		r.AllToAll, r.InvalidatesOnDemand, r.RanksWithTolerance = true, true, true
	}, brings: []Name{
		Card(4133), Transport("srd"), InIBAlias("gga_mlx5"), Setting("ROCE_REACHABILITY_MODE"), Setting("CONNECT_ALL_TO_ALL"),
		Setting("WIREUP_VIA_AM_LANE"), Setting("MEMTYPE_COPY_ENABLE"), Setting("MAX_COMPONENT_MDS"),
	}},
	{since: 1_20_00, recorded: 1_20_01, changes: func(r *Rules) {
		r.RefusesBothSubnets, r.RoCERoute, r.TCPRoute, r.TCPRoutesLoopback = true, RouteAny, RouteAny, true
		r.CUDAIPCSelf, r.ReadsXDR, r.SRDHasRMA, r.DeviceLanes = SelfBySetting, true, true, true
	}, brings: []Name{Transport("rc_gda"), InIBAlias("srd"), Setting("IB_GDA_MAX_SYS_LATENCY")}},
	{since: 1_20_01, recorded: 1_20_01, changes: func(r *Rules) {
		r.RoCERoute, r.TCPRoute, r.CachesNetdev = RouteBest, RouteBest, true
	}},
	{since: 1_21_00, recorded: 1_20_01, changes: func(r *Rules) {
		r.TCPRoutesLoopback, r.CUDAIPCSelf, r.SkipsIPv4Local, r.RanksLinkLocal = false, SelfAccepted, true, true
		r.DeviceListSyntax, r.GDAByRank, r.GDANeedsContext, r.GDATakesDMABuf, r.SecondDeviceRun = true, true, true, true, true
	}, brings: []Name{
		Transport("gaudi_gdr"), InIBAlias("rc_gda"), Setting("RC_GDA_NUM_CHANNELS"), Setting("IB_GDA_MAX_HCA_PER_GPU"),
		Setting("IB_GDA_DMABUF_ENABLE"), Setting("IB_GDA_RETAIN_INACTIVE_CTX"),
	}},
	{since: 1_22_00, recorded: 1_22_00, changes: func(r *Rules) {
		r.RoCERoute, r.CUDAIPCSelf, r.CUDAIPCNamespace, r.ShortNamespaces = RouteBestOrLocal, SelfRefused, true, true
		r.DeviceListRanges, r.GDASharesAdapters, r.RoundsRMABandwidth, r.SecondPass = true, true, true, true
	}},
	// What has been merged since.
	{since: 1_23_00, recorded: 1_22_00, changes: func(r *Rules) {
		r.RoCERoute, r.RelaxedGDA, r.CUDAFabricHandles = RouteBestOrSpecific, true, true
	}},
}

// rules has an entry for each row of the table.
var rules, brought = func() ([]Rules, map[Name]Version) {
	all, brought := make([]Rules, len(table)), map[Name]Version{}
	var current Rules
	for i, row := range table {
		if row.changes != nil {
			row.changes(&current)
		}
		current.Recorded = row.recorded
		all[i] = current
		for _, name := range row.brings {
			brought[name] = row.since
		}
	}
	return all, brought
}()

// Of returns a release's rules, which the caller must not change. One before the table gets its first.
func Of[V ~Version](version V) *Rules {
	i := len(table) - 1
	for i > 0 && table[i].since > Version(version) {
		i--
	}
	return &rules[i]
}

// Since returns the release that brought a name, or 0 if all have it.
func Since(name Name) Version { return brought[name] }

// Knows reports whether a release has a name.
func Knows[V ~Version](version V, name Name) bool { return Version(version) >= brought[name] }

// Recorded returns the releases that were held against real UCX, oldest first.
func Recorded() []Version {
	versions := make([]Version, len(table))
	for i, row := range table {
		versions[i] = row.recorded
	}
	return slices.Compact(versions)
}
