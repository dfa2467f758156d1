package joblog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/hostlist"
)

const maxPeersShown = 100

// A Peer is a host, or else an address, that errors point at.
type Peer struct {
	// Host and Ports are empty unless a [Fleet] has exactly one host with the address.
	Host  string   `json:"host,omitzero"`
	Ports []string `json:"ports"`
	// Addresses are as in the log: "10.0.0.7", "LID 12", a GID or a host name.
	Addresses []string `json:"addresses"`
	// Candidates names the hosts that share the address, if there are several.
	Candidates []string `json:"candidates,omitzero"`
	Errors     int      `json:"errors"`
	// From holds some of the hosts that printed those errors.
	From []string `json:"from"`
}

// Name returns the host's name, or else its address.
func (p Peer) Name() string { return cmp.Or(p.Host, p.Addresses[0]) }

// A Fleet finds a log's peers among hosts. It keeps only the hosts that the log names.
type Fleet struct {
	log *Log
	// wanted holds the peers' addresses in one spelling, and owners who has them.
	wanted    map[string]bool
	owners    map[string][]owner
	witnesses map[string]bool
	hosts     map[string]*member
}

type member struct {
	name string
	*host.Host
}

// An owner is a host that has an address, and the port that has it, if any.
type owner struct {
	*member
	port  string
	smLID host.Fact[ibaddr.LID]
}

// Fleet returns an empty fleet for the peers of what has been read.
func (l *Log) Fleet() *Fleet {
	f := &Fleet{log: l, wanted: map[string]bool{}, owners: map[string][]owner{}, witnesses: map[string]bool{}, hosts: map[string]*member{}}
	for _, b := range l.blames {
		f.wanted[canonical(b.text)] = true
		if b.source != "" {
			f.wanted[canonical(b.source)] = true
		}
	}
	for _, name := range l.hosts.list {
		f.witnesses[canonical(name)] = true
	}
	return f
}

// canonical spells an IP address or a GID in one way, and a host name without its domain.
func canonical(text string) string {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().String()
	}
	name, _, _ := strings.Cut(strings.ToLower(text), ".")
	return name
}

// Add offers a host to the fleet, under the name by which the report should call it.
func (f *Fleet) Add(name string, h *host.Host) {
	m := &member{name, h}
	own := func(key string, o owner) {
		o.member = m
		if f.witnesses[key] && f.hosts[key] == nil {
			f.hosts[key] = m
		}
		if f.wanted[key] && !slices.ContainsFunc(f.owners[key], func(other owner) bool { return other.name == name }) {
			f.owners[key] = append(f.owners[key], o)
		}
	}
	for _, d := range h.Devices {
		for _, p := range d.Ports {
			o := owner{port: d.Name + ":" + strconv.Itoa(p.Number), smLID: p.SMLID}
			for _, entry := range p.GIDs {
				own(entry.GID.IP().String(), o)
			}
			if lid := p.LID.Or(0); lid.IsUnicast() && !p.LinkLayer.Is(ibaddr.Ethernet) {
				for path := range 1 << min(p.LMC.Or(0), 7) {
					own(strconv.Itoa(int(lid)+path), o)
				}
			}
		}
	}
	for _, n := range h.Netdevs {
		for _, prefix := range slices.Concat(n.IPv4, n.IPv6) {
			if !prefix.Addr().IsLoopback() {
				own(prefix.Addr().String(), owner{port: n.Name})
			}
		}
	}
	for _, alias := range []string{name, h.Name.Or(""), h.Pod.Or(host.Pod{}).Name} {
		if alias != "" {
			own(canonical(alias), owner{})
		}
	}
}

// resolve returns who has the address. Rails with subnet managers of their own
// reuse LIDs, so there the witness's own port narrows it down.
func (f *Fleet) resolve(b *blame) []owner {
	if f == nil {
		return nil
	}
	owners := f.owners[canonical(b.text)]
	if len(owners) < 2 || !isLID(b.text) {
		return owners
	}
	device, _, _ := strings.Cut(f.log.devices.name(int(b.seen[0].device)), ":")
	from := f.hosts[canonical(f.log.hosts.name(int(b.seen[0].host)))]
	narrow := func(keep func(owner) bool) {
		if kept := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool { return !keep(o) }); len(kept) > 0 {
			owners = kept
		}
	}
	if from != nil && from.Device(device) != nil {
		narrow(func(o owner) bool {
			return slices.ContainsFunc(from.Device(device).Ports, func(p host.Port) bool { return p.SMLID == o.smLID })
		})
	}
	narrow(func(o owner) bool { return strings.HasPrefix(o.port, device+":") })
	return owners
}

func isLID(text string) bool { return text == leadingDigits(text) }

// peers ranks the peers, with the addresses of one host joined.
func (l *Log) peers(f *Fleet) []Peer {
	peers := []Peer{}
	byName := map[string]int{}
	for _, b := range l.rankedBlames() {
		text, port := keep(b.text), keep(b.device)
		if isLID(text) {
			text = "LID " + text
		}
		var peer Peer
		if owners := f.resolve(b.blame); len(owners) == 1 {
			peer.Host, port = owners[0].name, cmp.Or(port, owners[0].port)
		} else {
			for _, o := range owners[:min(len(owners), maxDevices)] {
				peer.Candidates = append(peer.Candidates, o.name)
			}
		}
		i, seen := byName[cmp.Or(peer.Host, text)]
		if !seen {
			peer.Ports, peer.From = []string{}, []string{}
			i, byName[cmp.Or(peer.Host, text)], peers = len(peers), len(peers), append(peers, peer)
		}
		p := &peers[i]
		p.Errors += b.count
		p.Addresses, p.Ports = withExample(p.Addresses, text), withExample(p.Ports, port)
		for _, w := range b.witnesses() {
			p.From = withExample(p.From, l.hosts.name(int(w.host)))
		}
	}
	slices.SortStableFunc(peers, func(a, b Peer) int { return b.Errors - a.Errors })
	return peers
}

func withExample(list []string, name string) []string {
	if name == "" || len(list) >= maxDevices || slices.Contains(list, name) {
		return list
	}
	list = append(list, name)
	slices.SortFunc(list, hostlist.Compare)
	return list
}

// suspectPeer names the peer that most errors point at, if several hosts agree.
func suspectPeer(peers []Peer) (fabric.Finding, bool) {
	total := 0
	for _, p := range peers {
		total += p.Errors
	}
	if len(peers) == 0 || len(peers[0].From) < 2 || peers[0].Errors*2 <= total {
		return fabric.Finding{}, false
	}
	fix := "Read that host's own output, and run reachwire health on it."
	if peers[0].Host == "" {
		fix = "Add --hosts with the job's snapshots to learn whose address it is. " + fix
	}
	return fabric.Finding{
		Code: fabric.SuspectPeer, Severity: fabric.Warning, Subject: peers[0].Name(), Fix: fix,
		Message: fmt.Sprintf("%d of the %d errors that name a peer point at this one, from several hosts.", peers[0].Errors, total),
	}, true
}
