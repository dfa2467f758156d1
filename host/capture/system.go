package capture

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/environ"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/read/sysctl"
	"github.com/reachwire/reachwire/internal/read/tree"
	"github.com/reachwire/reachwire/internal/read/ucxconf"
)

const (
	confFile, ncclConfFile = "ucx.conf", "nccl.conf"
	// maxProcBytes bounds the longer files of /proc: cpuinfo, modules, environ.
	maxProcBytes = 8 << 20
)

// ReadSystem reads only the sys/, proc/, etc/ and dev/ of a machine's own root,
// or of a whole copy of it. What is not there is taken not to exist.
func ReadSystem(fsys fs.FS) *host.Host {
	h, hint := readSystem(tree.New(fsys), false)
	r := reader{views: []*host.Host{h}, hints: []*host.Host{hint}}
	result, _ := r.finish(nil)
	return result.Host
}

// readSystem returns what the files say, and what their absence suggests. A
// sampled tree, such as a sosreport's, has only chosen files, and its gaps suggest nothing.
func readSystem(root tree.Node, sampled bool) (h, hint *host.Host) {
	h, hint = &host.Host{}, &host.Host{}
	sys, proc := root.At("sys"), root.At("proc")

	h.Name = word(cmp.Or(proc.Text("sys/kernel/hostname"), root.Text("etc/hostname")))
	h.BootID = word(proc.Text("sys/kernel/random/boot_id"))
	h.MachineID = word(root.Text("etc/machine-id"))
	h.Product = word(cmp.Or(sys.Text("devices/virtual/dmi/id/product_name"), sys.Text("class/dmi/id/product_name")))
	h.Process = readProcess(proc.At("self"))
	if variables, err := proc.At("self/environ").Read(maxProcBytes); err == nil {
		environ.Read(h, strings.Split(string(variables), "\x00"))
	}
	if own, system := root.At(ncclConfFile), root.At("etc/"+ncclConfFile); own.Exists() || system.Exists() {
		h.NCCL.Conf = environ.NCCLConf(longText(own), longText(system))
	}
	h.CPU = readCPU(longText(proc.At("cpuinfo")))
	h.NUMA = readNUMA(sys.At("devices/system/node"))
	h.Sysctls = sysctl.Read(proc.At("sys"))
	h.UCX.Conf = ucxconf.Read(root.At("etc/ucx/"+confFile), root.At("usr/etc/ucx/"+confFile), root.At(confFile))

	h.Netdevs = readNetdevs(sys.At("class/net"), proc)
	h.Devices = readDevices(root, sampled)
	h.NetdevsPartial, h.DevicesPartial = sampled && h.Netdevs != nil, sampled && h.Devices != nil
	h.Health = readings.FromTree(root, h)
	var sawEveryFunction bool
	h.GPUs, sawEveryFunction = readGPUs(sys, proc)
	h.GPUDirect = readGPUDirect(sys, proc, sampled)
	readPCIe(h, sys, proc, sampled)
	if sampled {
		return h, hint
	}

	if dev := root.At("dev"); isWholeDev(dev) {
		h.UCX.KernelModules = slices.DeleteFunc([]string{"knem", "xpmem", "gdrdrv"}, func(name string) bool { return !dev.At(name).Exists() })
	}
	// The class appears with the first RDMA driver. An IPoIB interface shows that it was only left out.
	classes := sys.At("class").Names()
	if len(classes) > 0 && !slices.Contains(classes, "infiniband") &&
		!slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.Type.Is("infiniband") }) {
		hint.Devices = host.List[host.Device]{}
	}
	if sawEveryFunction {
		hint.GPUs = host.List[host.GPU]{}
	}
	return h, hint
}

// isWholeDev tells a machine's /dev from a folder with a few chosen entries.
func isWholeDev(dev tree.Node) bool { return dev.At("null").Exists() }

func longText(file tree.Node) string {
	data, err := file.Read(maxProcBytes)
	if err != nil {
		return ""
	}
	return string(data)
}

// ReadProcess reads a process's directory of /proc: its namespaces, user, affinity and
// locked-memory limit, and its UCX_* variables, which are nil if they cannot be read.
func ReadProcess(dir fs.FS) (host.Process, map[string]string) {
	var h host.Host
	root := tree.New(dir)
	if variables, err := root.At("environ").Read(maxProcBytes); err == nil {
		environ.Read(&h, strings.Split(string(variables), "\x00"))
	}
	return readProcess(root), h.UCX.Env
}

func readProcess(dir tree.Node) (p host.Process) {
	namespace := func(kind string) host.Fact[host.NamespaceID] {
		text := cmp.Or(dir.Link("ns/"+kind), dir.Text("ns/"+kind))
		return number[host.NamespaceID](strings.TrimSuffix(strings.TrimPrefix(text, kind+":["), "]"))
	}
	p.NetNS, p.IPCNS, p.PIDNS, p.UserNS = namespace("net"), namespace("ipc"), namespace("pid"), namespace("user")
	status := dir.Text("status")
	if ids := strings.Fields(field(status, "Uid", ":")); len(ids) > 1 {
		const effective = 1
		p.UID = number[uint32](ids[effective])
	}
	p.Affinity = cpuList(field(status, "Cpus_allowed_list", ":"))
	if limit := strings.Fields(field(dir.Text("limits"), "Max locked", " memory ")); len(limit) > 0 {
		if p.Memlock = number[uint64](limit[0]); limit[0] == "unlimited" {
			p.Memlock = host.Absent[uint64]()
		}
	}
	const ipcLock, firstUserNamespace = 1 << 14, 0xeffffffd
	capabilities, known := number[uint64]("0x" + field(status, "CapEff", ":")).Get()
	if has := capabilities&ipcLock != 0; known && (!has || p.UserNS.IsKnown()) {
		p.MemlockExempt = host.Known(has && p.UserNS.Is(firstUserNamespace))
	}
	return p
}

func cpuList(text string) host.Fact[host.CPUList] {
	if text == "" || strings.Trim(text, "0123456789,-") != "" {
		return host.Fact[host.CPUList]{}
	}
	return host.Known(host.CPUList(text))
}

func readNUMA(dir tree.Node) (nodes host.List[host.NUMANode]) {
	for _, id := range numberedNames(dir.Names(), "node") {
		home := dir.At(id.name)
		node := host.NUMANode{ID: id.number, CPUs: cpuList(home.Text("cpulist"))}
		// A node of memory alone, such as a GPU's, has an empty line.
		if data, _ := home.At("cpulist").Read(tree.MaxAttributeBytes); string(data) == "\n" {
			node.CPUs = host.Absent[host.CPUList]()
		}
		for text := range strings.FieldsSeq(home.Text("distance")) {
			distance, ok := number[int](text).Get()
			if !ok {
				node.Distances = nil
				break
			}
			node.Distances = append(node.Distances, distance)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

type numberedName struct {
	name   string
	number int
}

// numberedNames returns the names that are a prefix and a number, in the order of the numbers.
func numberedNames(names []string, prefix string) (found []numberedName) {
	for _, name := range names {
		digits, ok := strings.CutPrefix(name, prefix)
		if n, isNumber := number[int](digits).Get(); ok && isNumber && (digits == "0" || digits[0] != '0') {
			found = append(found, numberedName{name, n})
		}
	}
	slices.SortFunc(found, func(a, b numberedName) int { return cmp.Compare(a.number, b.number) })
	return found
}
