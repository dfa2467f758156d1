// Package scangen writes made-up fabrics as ibnetdiscover would, for tests and benchmarks.
package scangen

import (
	"fmt"
	"slices"
	"strings"
)

// A Node is a switch or a one-port adapter.
type Node struct {
	Description string
	guid        uint64
	isSwitch    bool
	// ports[0] is port 1. An unplugged port has no peer.
	ports []port
}

type port struct {
	peer     *Node
	peerPort int
	rate     string
}

// A Fabric is one subnet. The zero value is empty.
type Fabric struct {
	// Nodes are written in this order.
	Nodes []*Node
	// Subnet keeps the GUIDs of different fabrics apart.
	Subnet uint8
}

// UsualRate is that of every cable unless it is set.
const UsualRate = "4xNDR"

func (f *Fabric) add(description string, isSwitch bool) *Node {
	n := &Node{Description: description, isSwitch: isSwitch, guid: 0x0002c903<<32 | uint64(f.Subnet)<<28 | uint64(len(f.Nodes)+1)<<4}
	f.Nodes = append(f.Nodes, n)
	return n
}

// Switch adds a switch, cabled to those above it.
func (f *Fabric) Switch(description string, above ...*Node) *Node {
	n := f.add(description, true)
	for _, parent := range above {
		Cable(n, parent, UsualRate)
	}
	return n
}

// Adapter adds an adapter on a switch.
func (f *Fabric) Adapter(description string, on *Node) *Node {
	n := f.add(description, false)
	Cable(n, on, UsualRate)
	return n
}

// Host adds an adapter mlx5_N on each leaf.
func (f *Fabric) Host(name string, leaves ...*Node) {
	for rail, leaf := range leaves {
		f.Adapter(fmt.Sprintf("%s mlx5_%d", name, rail), leaf)
	}
}

// Find returns the first node with that description, or nil.
func (f *Fabric) Find(description string) *Node {
	for _, n := range f.Nodes {
		if n.Description == description {
			return n
		}
	}
	return nil
}

// Cable joins the next free ports of two different nodes.
func Cable(a, b *Node, rate string) {
	a.ports = append(a.ports, port{b, len(b.ports) + 1, rate})
	b.ports = append(b.ports, port{a, len(a.ports), rate})
}

// Ports returns how many ports the node has.
func (n *Node) Ports() int { return len(n.ports) }

// Unplug removes the cable of a port. A node without cables leaves the scan.
func (n *Node) Unplug(number int) {
	if p := n.ports[number-1]; p.peer != nil {
		p.peer.ports[p.peerPort-1], n.ports[number-1] = port{}, port{}
	}
}

// SetRate changes the rate of a port's cable.
func (n *Node) SetRate(number int, rate string) {
	p := &n.ports[number-1]
	p.rate, p.peer.ports[p.peerPort-1].rate = rate, rate
}

// MoveTo plugs an adapter into another switch.
func (n *Node) MoveTo(leaf *Node) {
	n.Unplug(1)
	n.ports = nil
	Cable(n, leaf, UsualRate)
}

func (n *Node) cabled() bool {
	for _, p := range n.ports {
		if p.peer != nil {
			return true
		}
	}
	return false
}

func (n *Node) lid() uint64 { return n.guid>>4&0xffffff%49151 + 1 }

func (n *Node) name() string {
	if n.isSwitch {
		return fmt.Sprintf(`"S-%016x"`, n.guid)
	}
	return fmt.Sprintf(`"H-%016x"`, n.guid)
}

func (n *Node) portName(number int) string {
	if n.isSwitch {
		return fmt.Sprintf("[%d]", number)
	}
	return fmt.Sprintf("[%d](%x) ", number, n.guid+1)
}

// Records returns the default form, which has the switches first.
func (f *Fabric) Records() string {
	var text strings.Builder
	text.WriteString("#\n# Topology file: generated on Mon Jan  5 09:00:00 2026\n#\n")
	switches := slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool { return !n.isSwitch })
	adapters := slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool { return n.isSwitch })
	for _, n := range append(switches, adapters...) {
		if !n.cabled() {
			continue
		}
		fmt.Fprintf(&text, "\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=%#x\n", n.guid)
		own := ""
		if n.isSwitch {
			fmt.Fprintf(&text, "switchguid=%#x(%[1]x)\nSwitch\t%d %s\t\t# \"%s\" enhanced port 0 lid %d lmc 0\n", n.guid, len(n.ports), n.name(), n.Description, n.lid())
		} else {
			fmt.Fprintf(&text, "caguid=%#x\nCa\t1 %s\t\t# \"%s\"\n", n.guid, n.name(), n.Description)
			own = fmt.Sprintf("lid %d lmc 0 ", n.lid())
		}
		for i, p := range n.ports {
			if p.peer != nil {
				fmt.Fprintf(&text, "%s\t%s%s\t\t# %s\"%s\" lid %d %s\n", n.portName(i+1), p.peer.name(), p.peer.portName(p.peerPort), own, p.peer.Description, p.peer.lid(), p.rate)
			}
		}
	}
	return text.String()
}

func (n *Node) end(number int) string {
	if n.isSwitch {
		return fmt.Sprintf("SW %5d %2d 0x%016x", n.lid(), number, n.guid)
	}
	return fmt.Sprintf("CA %5d %2d 0x%016x", n.lid(), number, n.guid+1)
}

// PortLines returns the form of ibnetdiscover -p.
func (f *Fabric) PortLines() string {
	var text strings.Builder
	for _, n := range f.Nodes {
		for number := len(n.ports); number > 0 && n.cabled(); number-- {
			if p := n.ports[number-1]; p.peer == nil {
				fmt.Fprintf(&text, "%s 4x SDR %36s'%s'\n", n.end(number), "", n.Description)
			} else {
				fmt.Fprintf(&text, "%s %s - %s ( '%s' - '%s' )\n", n.end(number), strings.Replace(p.rate, "x", "x ", 1), p.peer.end(p.peerPort), n.Description, p.peer.Description)
			}
		}
	}
	return text.String()
}

// LinkInfo returns what iblinkinfo prints, with --line or without.
func (f *Fabric) LinkInfo(oneLine bool) string {
	signals := strings.NewReplacer("xNDR", "X 106.25 Gbps", "xHDR", "X 53.125 Gbps", "xFDR10", "X 10.0 Gbps (FDR10)")
	portGUID := func(n *Node) string {
		if n.isSwitch {
			return fmt.Sprintf("0x%016x ", n.guid)
		}
		return fmt.Sprintf("0x%016x ", n.guid+1)
	}
	var text strings.Builder
	for _, n := range f.Nodes {
		lead := "      "
		switch {
		case !n.cabled():
			continue
		case oneLine:
			lead = fmt.Sprintf("%s\"%30s\" ", portGUID(n), n.Description)
		case n.isSwitch:
			fmt.Fprintf(&text, "Switch: %s%s:\n", portGUID(n), n.Description)
		default:
			fmt.Fprintf(&text, "CA: %s:\n", n.Description)
			lead += portGUID(n)
		}
		for i, p := range n.ports {
			fmt.Fprintf(&text, "%s%6d %4d[  ] ==( ", lead, n.lid(), i+1)
			if p.peer == nil {
				text.WriteString("               Down/ Polling)==>             [  ] \"\" ( )\n")
				continue
			}
			fmt.Fprintf(&text, "%s Active/  LinkUp)==>  ", signals.Replace(p.rate))
			if oneLine {
				text.WriteString(portGUID(p.peer))
			}
			fmt.Fprintf(&text, "%6d %4d[  ] \"%s\" ( )\n", p.peer.lid(), p.peerPort, p.peer.Description)
		}
	}
	return text.String()
}

// A Shape describes a rail-optimised fat tree. With no cores it has one pod.
type Shape struct {
	Cores, Pods int
	// Spines and Groups are per pod. Each group has a leaf for each rail.
	Spines, Groups, Rails int
	// Hosts are per group, and named gpu00001, gpu00002, ...
	Hosts int
}

// Build returns the fabric. Switches are named core1, spine1 and leaf1-0, which is group 1, rail 0.
func (s Shape) Build() *Fabric {
	f := &Fabric{}
	cores := make([]*Node, s.Cores)
	for i := range cores {
		cores[i] = f.Switch(fmt.Sprint("core", i+1))
	}
	for pod := range max(s.Pods, 1) {
		spines := make([]*Node, s.Spines)
		for i := range spines {
			spines[i] = f.Switch(fmt.Sprint("spine", pod*s.Spines+i+1))
		}
		for i, core := range cores {
			Cable(spines[i%s.Spines], core, UsualRate)
		}
		for group := pod * s.Groups; group < (pod+1)*s.Groups; group++ {
			leaves := make([]*Node, s.Rails)
			for rail := range leaves {
				leaves[rail] = f.Switch(fmt.Sprintf("leaf%d-%d", group+1, rail), spines...)
			}
			for host := range s.Hosts {
				f.Host(fmt.Sprintf("gpu%05d", group*s.Hosts+host+1), leaves...)
			}
		}
	}
	return f
}
