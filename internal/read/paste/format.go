package paste

import "slices"

// A tool is a kind of output. A line is offered to their formats in this order.
type tool uint8

const (
	anyTool tool = iota
	devinfo
	ibstat
	ibstatus
	showGIDs
	rdmaLink
	rdmaDev
	ibdev2netdev
	devices
	ipLinks
	ifconfig
	ipRules
	ipNeighbours
	routeTable
	ipRoutes
	ucxInfo
	settings
	ncclVersion
	gpuTopology
	gpuQuery
	limits
	iommu
	lspci
	hostname
	files
	toolCount
)

// A format is all that the parser knows of one kind of output.
type format struct {
	// programs print it. If they also print other things, asks tells by a command's arguments.
	programs []string
	asks     func(*invocation) bool
	// common says that the programs' names are common words, which count only at the start of a command.
	common bool

	// read reports whether it understood a line. close runs at the end of a section, and finish at the end of the text.
	read   func(*parser, []string) bool
	close  func(*parser, *section)
	finish func(*parser)

	// starts holds the words with which the lines that matter begin, to tell a cut line from prose.
	starts []string
	// row is set if its lines are long enough to get wrapped.
	row *rowShape
	// blocks says that a heading stands above several lines of details.
	blocks bool
	// network says that each network namespace has its own.
	network bool
	// bare says that its output can be a bare value, which only the command right above it explains.
	bare bool
	// silence says that no output means an empty list.
	silence bool
}

var (
	formats [toolCount]format
	// toolsOf holds, by program, what it can print.
	toolsOf = map[string][]tool{}
)

// The readers use the table, so it cannot be a variable's initial value.
func init() {
	formats = [toolCount]format{
		devinfo: {
			programs: []string{"ibv_devinfo"}, read: (*parser).readAdapter, close: (*parser).closeAdapters,
			starts: []string{"hca_id:", "port:", "GID["}, row: &gidFieldRow, blocks: true,
		},
		// readAdapter reads these two as well, since the three tools share their fields.
		ibstat:   {programs: []string{"ibstat"}, close: (*parser).closeAdapters, starts: []string{"CA", "Port"}, blocks: true},
		ibstatus: {programs: []string{"ibstatus"}, close: (*parser).closeAdapters, starts: []string{"Infiniband"}, row: &gidFieldRow, blocks: true},
		showGIDs: {programs: []string{"show_gids", "show_gids.sh"}, read: (*parser).readGIDTable, close: (*parser).closeGIDTable, row: &gidRow},
		rdmaLink: {
			programs: []string{"rdma"}, asks: rdmaShows("link"), read: (*parser).readRDMALink, close: (*parser).closeDeviceList,
			starts: []string{"link"}, row: &rdmaRow,
		},
		rdmaDev: {programs: []string{"rdma"}, asks: rdmaShows("dev"), read: (*parser).readRDMADev, close: (*parser).closeDeviceList, row: &rdmaRow},
		ibdev2netdev: {
			programs: []string{"ibdev2netdev"}, read: (*parser).readNetdevOfPort, close: (*parser).closeDeviceList,
			starts: []string{"mlx5_"}, row: &netdevOfPortRow,
		},
		devices: {programs: []string{"ibv_devices"}, read: (*parser).readVerbsDevice, close: (*parser).closeDeviceList},
		ipLinks: {
			programs: []string{"ip"}, asks: ipShows(ipLinks), read: (*parser).readLink, close: (*parser).closeLinks, finish: (*parser).finishNetdevs,
			starts: []string{"inet6", "link/ether", "link/infiniband", "link/loopback", "valid_lft", "altname"}, row: &linkRow, blocks: true, network: true,
		},
		ifconfig: {
			programs: []string{"ifconfig"}, read: (*parser).readIfconfig, close: (*parser).closeLinks,
			starts: []string{"inet6", "ether"}, row: &ifconfigRow, blocks: true, network: true,
		},
		ipRules: {programs: []string{"ip"}, asks: ipShows(ipRules), read: (*parser).readRule, close: (*parser).closeRules, row: &ruleRow, network: true},
		ipNeighbours: {
			programs: []string{"ip"}, asks: ipShows(ipNeighbours), read: (*parser).readNeighbour, close: (*parser).closeNeighbours,
			row: &neighbourRow, network: true, silence: true,
		},
		routeTable: {
			programs: []string{"route", "netstat"}, asks: showsRouteTable, read: (*parser).readRouteTable, close: (*parser).closeRoutes,
			row: &routeTableRow, network: true,
		},
		ipRoutes: {
			programs: []string{"ip"}, asks: ipShows(ipRoutes), read: (*parser).readRoute, close: (*parser).closeRoutes, finish: (*parser).finishRoutes,
			starts: []string{"default", "local", "broadcast", "unreachable", "blackhole", "prohibit", "multicast", "nexthop", "fe80::", "fd00:", "ff00::"},
			row:    &routeRow, network: true, silence: true,
		},
		ucxInfo: {
			programs: []string{"ucx_info"}, read: (*parser).readUCXInfo, close: (*parser).closeUCXInfo, finish: (*parser).finishUCX,
			starts: []string{"#"}, row: &configureRow,
		},
		settings: {
			programs: []string{"env", "printenv"}, asks: func(c *invocation) bool { return len(c.args) == 0 }, common: true, bare: true,
			read: (*parser).readSetting, close: (*parser).closeSettings, finish: (*parser).finishSettings, row: &rowShape{},
		},
		ncclVersion: {read: (*parser).readNCCLVersion},
		gpuTopology: {
			programs: []string{"nvidia-smi"}, asks: func(c *invocation) bool { return !queriesGPUs(c) },
			read: (*parser).readGPU, close: (*parser).closeGPUs, finish: (*parser).finishGPUs, row: &matrixRow,
		},
		gpuQuery: {programs: []string{"nvidia-smi"}, asks: queriesGPUs, read: (*parser).readGPUQuery, close: (*parser).closeGPUs, row: &gpuQueryRow},
		limits:   {programs: []string{"ulimit"}, read: (*parser).readLimit, bare: true},
		iommu:    {read: (*parser).readIOMMU, finish: (*parser).finishIOMMU, row: &kernelOptionsRow},
		lspci:    {programs: []string{"lspci"}, read: (*parser).readPCI, close: (*parser).closePCI, row: &pciRow},
		hostname: {programs: []string{"hostname"}, asks: showsHostname, read: (*parser).readHostname, bare: true},
		files: {
			programs: []string{"cat", "grep", "egrep", "sysctl"}, asks: readsFiles, read: (*parser).readFiles, close: (*parser).closeFiles,
			starts: []string{"/sys/class/", "/proc/sys/"}, row: &fileRow, bare: true,
		},
	}
	for kind, f := range formats {
		for _, program := range f.programs {
			toolsOf[program] = append(toolsOf[program], tool(kind))
		}
	}
}

// toolOf returns what a command prints.
func toolOf(c *invocation) tool {
	tools := toolsOf[c.program]
	i := slices.IndexFunc(tools, func(kind tool) bool {
		f := &formats[kind]
		return (c.leads || !f.common) && (f.asks == nil || f.asks(c))
	})
	if i < 0 {
		return anyTool
	}
	return tools[i]
}

func (p *parser) readOutput(words []string) bool {
	for kind := range formats {
		if read := formats[kind].read; read != nil && len(words) > 0 && read(p, words) {
			return true
		}
	}
	return false
}
