package ibscan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// Options say how to name adapters, and which to use.
type Options struct {
	Names NameMap
	// HostPattern finds the host in a description: its first group, or all of
	// the match. A second group is the device.
	HostPattern *regexp.Regexp
	// Host and Adapter select. Nil selects all.
	Host    func(name string) bool
	Adapter func(device string, port int) bool
}

// A Layout is a scan as a tree.
type Layout struct {
	// Hosts are in natural order.
	Hosts []Host
	// Unselected hosts were refused by Options.Host. Detached hosts have no
	// selected adapter on a switch.
	Unselected, Detached []string
	// Groups gives, for each switch of the tree, the IDs of the groups that it
	// is in. A switch is listed by name, by description and by GUID.
	Groups map[string][]string
	// Switches gives the names of each group's switches, by the group's ID.
	Switches map[string][]string
	// Unnamed holds the ports of unnamed adapters.
	Unnamed  []Port
	Findings []fabric.Finding

	ends map[findingKey][]End
}

type findingKey struct {
	code    fabric.Code
	subject string
}

// An End is a place to look at: a switch, with its port and what is on that if they are known.
type End struct {
	Switch string
	Port   uint8
	// Host and Adapter are empty for a cable between switches.
	Host, Adapter string
}

func (e End) String() string {
	text := e.Switch
	if e.Port != 0 {
		text += fmt.Sprintf(" port %d", e.Port)
	}
	if e.Adapter != "" {
		text = strings.TrimSpace(e.Host+" "+e.Adapter) + " on " + text
	}
	return text
}

func (p Port) end(host string) End { return End{p.Switch, p.SwitchPort, host, p.Adapter()} }

// EndsOf returns the ends of the cables that a finding is about: the scan's own, or another that names adapters.
func (l *Layout) EndsOf(f fabric.Finding) []End {
	if ends, known := l.ends[findingKey{f.Code, f.Subject}]; known {
		return ends
	}
	var ends []End
	for _, device := range f.Devices {
		if i, found := slices.BinarySearchFunc(l.Hosts, device.Host, func(h Host, name string) int { return hostlist.Compare(h.Name, name) }); found {
			for _, p := range l.Hosts[i].Ports {
				if p.Adapter() == device.Name {
					ends = append(ends, p.end(device.Host))
				}
			}
		}
	}
	return ends
}

// A Host is a machine with its place in the tree.
type Host struct {
	Name string
	// Fabric holds group IDs, closest first. Hosts of one group share the slice.
	Fabric []string
	Ports  []Port
}

// A Port is an adapter's port and the switch port that it is cabled to.
type Port struct {
	// Rail is the device's name, with the port number unless that is 1.
	Rail string
	GUID GUID
	// Switch is a switch's name, and Group the ID of its tier-0 group, if it has one.
	Switch, Group string
	SwitchPort    uint8

	leaf switchID
	rate rate
}

func (p Port) String() string { return fmt.Sprintf("%s port %d", p.Switch, p.SwitchPort) }

// Adapter names the host's end of the cable.
func (p Port) Adapter() string {
	if p.Rail == "" {
		return "adapter " + p.GUID.String()
	}
	return p.Rail
}

// A switchID is an index into reduction.switches, which are in the order of
// their names, so that nothing depends on the order of the scan.
type switchID int32

type switchInfo struct {
	name, description string
	guid              GUID
	node              nodeID
	// neighbours are the other switches that it is cabled to, each once.
	neighbours []switchID
	// hosts counts the selected hosts on it.
	hosts int
	// leafGroup holds its hosts, and group the switch itself. They differ for a spine with hosts.
	leafGroup, group *group
}

type reduction struct {
	Layout
	scan     *Scan
	options  Options
	switches []switchInfo
	// switchOf maps the scan's switch nodes.
	switchOf []switchID
	groups   []*group
	// homes holds a leaf of each host's own group.
	homes []switchID
}

// Reduce places the selected hosts in a tree, and reports what looks wrong.
func (s *Scan) Reduce(options Options) (*Layout, error) {
	r := &reduction{scan: s, options: options, Layout: Layout{ends: map[findingKey][]End{}}}
	r.collectSwitches()
	if err := r.collectHosts(); err != nil {
		return nil, err
	}
	r.reportDoubts()
	r.dropRepeatedAdapters()
	r.groupLeaves()
	r.climb()
	r.writePaths()
	r.inspectUplinks()
	r.inspectRates()
	r.inspectRails()
	r.reportUnnamed()
	return &r.Layout, nil
}

func (r *reduction) describe(n *node, portGUID GUID) string {
	if len(r.options.Names) == 0 {
		return n.description
	}
	return cmp.Or(r.options.Names[portGUID], r.options.Names[n.guid], n.description)
}

func (r *reduction) collectSwitches() {
	nodes := r.scan.nodes
	for id := range nodes {
		if n := &nodes[id]; n.kind == switchNode {
			r.switches = append(r.switches, switchInfo{description: r.describe(n, n.guid), guid: n.guid, node: nodeID(id)})
		}
	}
	r.nameSwitches()
	slices.SortFunc(r.switches, func(a, b switchInfo) int { return hostlist.Compare(a.name, b.name) })
	r.switchOf = make([]switchID, len(nodes))
	for i := range r.switchOf {
		r.switchOf[i] = -1
	}
	for i, s := range r.switches {
		r.switchOf[s.node] = switchID(i)
	}
	for _, c := range r.scan.cables {
		if a, b := r.switchOf[c.ends[0].node], r.switchOf[c.ends[1].node]; a >= 0 && b >= 0 && a != b {
			r.switches[a].neighbours = append(r.switches[a].neighbours, b)
			r.switches[b].neighbours = append(r.switches[b].neighbours, a)
		}
	}
	for i := range r.switches {
		s := &r.switches[i]
		slices.Sort(s.neighbours)
		s.neighbours = slices.Compact(s.neighbours)
	}
}

// A roster gathers the hosts that the adapters name.
type roster struct {
	hosts []Host
	index map[string]int
}

func (r *roster) host(name string) *Host {
	i, known := r.index[name]
	if !known {
		i = len(r.hosts)
		r.index[name] = i
		r.hosts = append(r.hosts, Host{Name: name})
	}
	return &r.hosts[i]
}

func (r *reduction) collectHosts() error {
	all := roster{index: map[string]int{}}
	for i, c := range r.scan.cables {
		for side, e := range c.ends {
			if r.scan.nodes[e.node].kind != adapterNode {
				continue
			}
			if err := r.addPort(&all, int32(i), e, c.ends[1-side]); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(all.hosts, func(a, b Host) int { return hostlist.Compare(a.Name, b.Name) })
	r.Hosts = all.hosts[:0]
	for _, h := range all.hosts {
		switch {
		case r.options.Host != nil && !r.options.Host(h.Name):
			r.Unselected = append(r.Unselected, h.Name)
		case len(h.Ports) == 0:
			r.Detached = append(r.Detached, h.Name)
		default:
			slices.SortFunc(h.Ports, comparePorts)
			r.Hosts = append(r.Hosts, h)
		}
	}
	slices.SortFunc(r.Unnamed, comparePorts)
	return nil
}

func comparePorts(a, b Port) int {
	return cmp.Or(cmp.Compare(a.leaf, b.leaf), cmp.Compare(a.SwitchPort, b.SwitchPort))
}

func (r *reduction) addPort(all *roster, index int32, own, peer end) error {
	c, n := &r.scan.cables[index], &r.scan.nodes[own.node]
	if isAggregationNode(n.description) {
		return nil
	}
	name, device := splitDescription(r.describe(n, c.portGUID), r.options.HostPattern)
	port := Port{Rail: device, GUID: n.guid, SwitchPort: peer.port, leaf: r.switchOf[peer.node], rate: c.rate}
	if port.leaf >= 0 {
		port.Switch = r.switches[port.leaf].name
	}
	if name == "" {
		if port.leaf >= 0 {
			r.Unnamed = append(r.Unnamed, port)
		}
		return nil
	}
	h := all.host(name)
	if port.leaf < 0 || r.options.Adapter != nil && !r.options.Adapter(device, int(own.port)) {
		return nil
	}
	if device != "" && own.port != 1 {
		port.Rail += ":" + strconv.Itoa(int(own.port))
	}
	if len(h.Ports) == MaxHostPorts {
		return fmt.Errorf("%s: more than %d adapters are named %q, which cannot be one host; say where the name is with --host-pattern",
			r.scan.place(own.node, c.line), MaxHostPorts, name)
	}
	if len(h.Ports) == 1 {
		h.Ports = slices.Grow(h.Ports, usualRails-1)
	}
	h.Ports = append(h.Ports, port)
	return nil
}

// warn adds a finding about the ends of some cables. The result is valid until the next call.
func (r *reduction) warn(code fabric.Code, subject, message string, ends ...End) *fabric.Finding {
	entry, _ := code.Entry()
	f := fabric.Finding{Code: code, Severity: fabric.Warning, Subject: subject, Message: message, Fix: entry.Fix}
	for _, e := range ends {
		if e.Host != "" {
			f.Hosts, f.Devices = append(f.Hosts, e.Host), append(f.Devices, fabric.Device{Host: e.Host, Name: e.Adapter})
		}
	}
	slices.SortFunc(f.Hosts, hostlist.Compare)
	f.Hosts = slices.Compact(f.Hosts)
	key := findingKey{code, subject}
	r.Findings, r.ends[key] = append(r.Findings, f), append(r.ends[key], ends...)
	return &r.Findings[len(r.Findings)-1]
}
