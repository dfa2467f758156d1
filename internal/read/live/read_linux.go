package live

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/environ"
	"github.com/reachwire/reachwire/internal/read/sysctl"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// verbsPatience is how long all devices together have to answer.
const verbsPatience = 10 * time.Second

// A machine is a Result in the making.
type machine struct {
	Result
	process process
}

func (m *machine) warnf(format string, args ...any) {
	m.Warnings = append(m.Warnings, fmt.Sprintf(format, args...))
}

func read(options Options) (Result, error) {
	p, err := findProcess(options)
	if err != nil {
		return Result{}, err
	}
	return readAs(p), nil
}

func readAs(p process) Result {
	m := machine{process: p}
	files := os.DirFS(p.root)
	root := tree.New(files)
	m.readSystem(files)
	m.Host.Process, _ = capture.ReadProcess(os.DirFS(p.dir))
	m.readName(root)
	environ.Read(m.Host, p.environ)
	p.readUCX(root, &m.Host.UCX)
	p.readNCCL(root, &m.Host.NCCL)
	m.readGPUs(root)
	m.readVerbs(root)
	if err := p.inNamespace("net", m.readNetwork); err != nil {
		m.warnf("the process has a network namespace of its own, which only root can enter (%v): its interfaces and routes are unknown", err)
		m.Host.Netdevs = nil
		maps.DeleteFunc(m.Host.Sysctls, func(name, _ string) bool { return strings.HasPrefix(name, "net/") })
	}
	return m.Result
}

func (m *machine) readName(root tree.Node) {
	// /proc shows the host name of whoever reads it.
	m.Host.Name = host.Fact[string]{}
	err := m.process.inNamespace("uts", func() {
		if name, err := os.Hostname(); err == nil && name != "" {
			m.Host.Name = host.Known(name)
		}
	})
	if name := root.Text("etc/hostname"); err != nil && name != "" {
		m.Host.Name = host.Known(name)
	}
	m.Host.Pod = m.process.pod(root, m.Host.Name.Or(""))
}

// readNetwork runs in the process's network namespace.
func (m *machine) readNetwork() {
	h, n := m.Host, network{dump: dumpKernel}
	h.Sysctls = sysctl.Read(tree.New(os.DirFS("/proc/sys")))
	netdevs, err := n.links()
	if err != nil {
		m.warnf("netlink does not answer (%v): addresses and routes are unknown", err)
		return
	}
	for i := range netdevs {
		// Sysfs shows the namespace in which it was mounted, where a name may mean another interface.
		if link, seen := &netdevs[i], h.Netdev(netdevs[i].Name); seen != nil && seen.Index == link.Index && seen.MAC.Or("") == link.MAC.Or("") {
			link.Speed, link.BondPorts, link.PCI = seen.Speed, seen.BondPorts, seen.PCI
			link.BondMode, link.BondLinkUp = seen.BondMode, seen.BondLinkUp
		}
	}
	h.Netdevs = netdevs
	check := func(what string, err error) {
		if err != nil {
			m.warnf("the %s are unknown: %v", what, err)
		}
	}
	check("addresses", n.addAddresses(netdevs))
	h.Neighbours, err = n.neighbours()
	check("neighbours", err)
	for _, f := range []struct {
		family  uint8
		name    string
		routing *host.Routing
	}{{unix.AF_INET, "IPv4", &h.IPv4}, {unix.AF_INET6, "IPv6", &h.IPv6}} {
		if f.routing.Routes, err = n.routes(f.family); err == nil {
			f.routing.Coverage = host.AllTables
		}
		check(f.name+" routes", err)
		// A kernel built without rules has none to tell of.
		if f.routing.Rules, err = n.rules(f.family); !errors.Is(err, unix.EAFNOSUPPORT) && !errors.Is(err, unix.EOPNOTSUPP) {
			check(f.name+" rules", err)
		}
	}
}

type verbsAnswer struct {
	device *host.Device
	facts  host.Device
	err    error
}

// readVerbs asks all devices at once, so that one whose firmware hangs holds up no other.
func (m *machine) readVerbs(root tree.Node) {
	nodes, whole := verbsNodes(root)
	answers, waiting := make(chan verbsAnswer, len(m.Host.Devices)), map[string]bool{}
	for i := range m.Host.Devices {
		d := &m.Host.Devices[i]
		if nodes[d.Name] == "" {
			if whole {
				d.Accessible = host.Known(false)
			}
			continue
		}
		node := strings.TrimSuffix(m.process.root, "/") + "/dev/infiniband/" + nodes[d.Name]
		if d.Accessible = accessible(node, m.Host.Process.UID); d.Accessible.Is(false) {
			continue
		}
		driver, ports := d.PCI.Driver.Or(""), make([]int, len(d.Ports))
		for j, port := range d.Ports {
			ports[j] = port.Number
		}
		waiting[d.Name] = true
		go func() {
			facts, err := queryVerbs(node, driver, ports)
			answers <- verbsAnswer{d, facts, err}
		}()
	}
	deadline := time.NewTimer(verbsPatience)
	defer deadline.Stop()
	for len(waiting) > 0 {
		select {
		case answer := <-answers:
			delete(waiting, answer.device.Name)
			m.takeVerbs(answer)
		case <-deadline.C:
			m.warnf("no answer in %v from %s", verbsPatience, strings.Join(slices.Sorted(maps.Keys(waiting)), ", "))
			return
		}
	}
}

func (m *machine) takeVerbs(answer verbsAnswer) {
	d, facts := answer.device, answer.facts
	switch {
	case errors.Is(answer.err, errCannotOpen) && m.process.isSelf:
		d.Accessible = host.Known(false)
	case answer.err != nil:
		m.warnf("%s does not tell its MTU and capabilities: %v", d.Name, answer.err)
	}
	if facts.PartID.IsKnown() {
		d.VendorOUI, d.PartID, d.SRQ = facts.VendorOUI, facts.PartID, facts.SRQ
		d.TagMatching, d.DeviceMemory = facts.TagMatching, facts.DeviceMemory
		d.DEVX, d.DC, d.LAG = facts.DEVX, facts.DC, facts.LAG
	}
	for _, port := range facts.Ports {
		own := d.Port(port.Number)
		own.ActiveMTU, own.GRHRequired = port.ActiveMTU, port.GRHRequired
	}
}
