package ibscan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
)

func (r *reduction) reportDoubts() {
	for _, d := range r.scan.doubts {
		r.warn(fabric.ScanPartial, d.file, d.text+".")
	}
}

func (r *reduction) reportUnnamed() {
	if len(r.Unnamed) == 0 {
		return
	}
	lines, ends := make([]string, len(r.Unnamed)), make([]End, len(r.Unnamed))
	for i, p := range r.Unnamed {
		lines[i], ends[i] = fmt.Sprintf("%s on %s", p.GUID, p), p.end("")
	}
	subject := fmt.Sprintf("%d ports", len(lines))
	if len(lines) == 1 {
		subject = r.Unnamed[0].GUID.String()
	}
	r.warn(fabric.UnnamedAdapter, subject, "No host is named in the description of:\n  "+strings.Join(lines, "\n  "), ends...)
}

// firstOfRail returns the first port with the rail name of ports[i].
func firstOfRail(ports []Port, i int) int {
	for j := range i {
		if ports[j].Rail == ports[i].Rail && ports[i].Rail != "" {
			return j
		}
	}
	return i
}

// dropRepeatedAdapters keeps two machines of one name from joining their
// groups. Where most hosts repeat a device name, it says nothing and all stay.
func (r *reduction) dropRepeatedAdapters() {
	var suspects []*Host
	for i := range r.Hosts {
		for j := range r.Hosts[i].Ports {
			if firstOfRail(r.Hosts[i].Ports, j) != j {
				suspects = append(suspects, &r.Hosts[i])
				break
			}
		}
	}
	if 2*len(suspects) > len(r.Hosts) {
		return
	}
	for _, h := range suspects {
		var kept []Port
		var lines []string
		var ends []End
		for i, p := range h.Ports {
			if first := firstOfRail(h.Ports, i); first != i {
				lines = append(lines, fmt.Sprintf("%s is on %s, and again (%s) on %s", p.Rail, h.Ports[first], p.GUID, p))
				ends = append(ends, h.Ports[first].end(h.Name), p.end(h.Name))
			} else {
				kept = append(kept, p)
			}
		}
		h.Ports = kept
		r.warn(fabric.AdapterNamedTwice, h.Name, List("Two machines seem to have this name:", lines), ends...)
	}
}

// usualLinks returns the number of links that at least half of the hosts have, or 0.
func usualLinks(hosts []*Host) int {
	var counts [MaxHostPorts + 1]int
	for _, h := range hosts {
		counts[len(h.Ports)]++
	}
	for links := MaxHostPorts; links > 0; links-- {
		if 2*counts[links] >= len(hosts) {
			return links
		}
	}
	return 0
}

// inspectRails compares the cabling of each host with that of its group.
func (r *reduction) inspectRails() {
	all := make([]*Host, len(r.Hosts))
	for i := range all {
		all[i] = &r.Hosts[i]
	}
	fleetLinks := usualLinks(all)
	for _, g := range r.groups {
		if len(g.hosts) == 0 {
			continue
		}
		hosts := make([]*Host, len(g.hosts))
		for i, index := range g.hosts {
			hosts[i] = all[index]
		}
		links := usualLinks(hosts)
		rails := r.railsOf(g, hosts)
		r.reportSwappedRails(hosts, links, rails)
		r.reportMissingRails(hosts, links, fleetLinks, rails)
	}
}

// A railLeaf is a leaf on which most adapters have one name.
type railLeaf struct {
	leaf switchID
	rail string
	// common tells that at least half of the group's hosts are on it.
	common bool
}

func (r *reduction) railsOf(g *group, hosts []*Host) []railLeaf {
	names := make(map[switchID][]string, len(g.switches))
	for _, h := range hosts {
		for i := range h.Ports {
			names[h.Ports[i].leaf] = append(names[h.Ports[i].leaf], h.Ports[i].Rail)
		}
	}
	var rails []railLeaf
	for _, id := range g.switches {
		if rail, votes := commonest(names[id], func(name string) string { return name }); 2*votes > len(names[id]) && rail != "" {
			rails = append(rails, railLeaf{id, rail, 2*votes >= len(hosts)})
		}
	}
	// A group with more leaves than a host has ports has no rails to compare.
	if len(rails) > MaxHostPorts {
		return nil
	}
	return rails
}

func (r *reduction) reportSwappedRails(hosts []*Host, links int, rails []railLeaf) {
	for _, h := range hosts {
		var lines []string
		var ends []End
		for _, p := range h.Ports {
			at := slices.IndexFunc(rails, func(l railLeaf) bool { return l.leaf == p.leaf })
			if at < 0 || rails[at].rail == p.Rail && rails[at].common || 2*len(h.Ports) <= links {
				continue
			}
			if want := slices.IndexFunc(rails, func(l railLeaf) bool { return l.rail == p.Rail && l.common }); want >= 0 {
				lines = append(lines, fmt.Sprintf("%s is on %s, not on %s", p.Rail, p, r.switches[rails[want].leaf].name))
				ends = append(ends, p.end(h.Name))
			}
		}
		if len(lines) > 0 {
			r.warn(fabric.WrongLeaf, h.Name, "It is cabled otherwise than its peers:\n  "+strings.Join(lines, "\n  "), ends...)
		}
	}
}

func (r *reduction) reportMissingRails(hosts []*Host, groupLinks, fleetLinks int, rails []railLeaf) {
	// A group with half of the fleet's links or less is of another kind.
	links := groupLinks
	if 2*groupLinks > fleetLinks {
		links = max(groupLinks, fleetLinks)
	}
	var messages []string
	short := map[string][]string{}
	for _, h := range hosts {
		if len(h.Ports) >= links {
			continue
		}
		message := fmt.Sprintf("%d of the usual %d links are in the scan.", len(h.Ports), links)
		if len(h.Ports) == groupLinks {
			message += " Its whole group is short, so a leaf may be down."
		}
		for _, l := range rails {
			if l.common && !slices.ContainsFunc(h.Ports, func(p Port) bool { return p.leaf == l.leaf || p.Rail == l.rail }) {
				message += fmt.Sprintf("\n  no link to %s, where its peers have %s", r.switches[l.leaf].name, l.rail)
			}
		}
		if short[message] == nil {
			messages = append(messages, message)
		}
		short[message] = append(short[message], h.Name)
	}
	for _, message := range messages {
		r.warn(fabric.RailNotCabled, hostlist.Compress(short[message]), message).Hosts = short[message]
	}
}
