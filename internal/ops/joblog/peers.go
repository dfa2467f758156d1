package joblog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/hostlist"
	ncclmodel "github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/ops/fleet"
)

const maxPeersShown = 100

// A Peer is a host, or else an address, that errors point at.
type Peer struct {
	// Host is set if exactly one host has the address, by the log's own word or in a [Fleet]. Ports are those that failed.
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
	// all holds every host in little room, for a log that names no pair.
	all fleet.Fleet
	// stack, if set, is the one under which the hosts are judged, in place of that which the log shows.
	stack pair.Stack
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

// Fleet returns an empty fleet for the peers of what has been read. stack may be empty.
func (l *Log) Fleet(stack pair.Stack) *Fleet {
	f := &Fleet{log: l, stack: stack, wanted: map[string]bool{}, owners: map[string][]owner{}, witnesses: map[string]bool{}, hosts: map[string]*member{}}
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

// Add offers a host to the fleet, under the name by which the report should call it. origin says where it came from.
func (f *Fleet) Add(name, origin string, h *host.Host) {
	// A job often brings its own NCCL, so the log knows the release better than a snapshot does.
	if _, err := ncclmodel.ParseVersion(f.log.ncclVersion); err == nil {
		inJob := *h
		inJob.NCCL.Version, h = host.Known(f.log.ncclVersion), &inJob
	}
	f.all.Add(name, origin, h)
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

// AddBroken notes a host that could not be read, so that the fleet is not called reachable.
func (f *Fleet) AddBroken(name string, err error) { f.all.AddBroken(name, err) }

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

// failedPort returns the peer's port that errors are about, or "". An address by which the ranks found each other
// does not tell it. Then it is the port on the rail of the one device that all the errors name.
func (f *Fleet) failedPort(b *blame, peer owner) string {
	if b.device != "" {
		return keep(b.device)
	}
	if !b.hostOnly {
		return peer.port
	}
	device := b.seen[0].device
	name, _ := cutByte(f.log.devices.name(int(device)), ':')
	if peer.Device(name) == nil || slices.ContainsFunc(b.witnesses(), func(w witness) bool { return w.device != device }) {
		return ""
	}
	return f.log.devices.name(int(device))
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
			peer.Host, port = owners[0].name, f.failedPort(b.blame, owners[0])
		} else if len(owners) == 0 {
			peer.Host = l.owners[b.text]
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
	worst := peers[0]
	if worst.Host == "" {
		fix = "Add --hosts with the job's snapshots to learn whose address it is. " + fix
	}
	finding := fabric.Finding{
		Code: fabric.SuspectPeer, Severity: fabric.Warning, Subject: worst.Name(), Fix: fix, Culprit: worst.Host,
		Message: fmt.Sprintf("%d of the %d errors that name a peer point at this one, from several hosts.", worst.Errors, total),
	}
	if worst.Host != "" {
		finding.Hosts = []string{worst.Host}
		for _, port := range worst.Ports {
			finding.Devices = append(finding.Devices, fabric.Device{Host: worst.Host, Name: port})
		}
	}
	if len(finding.Devices) == 1 {
		finding.Subject += " " + worst.Ports[0]
	}
	return finding, true
}
