package pair

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

const peerName = "the peer"

var errWireNeedsHosts = errors.New("the wire alone cannot be judged from an address: it takes the facts of both hosts")

// CheckWorker checks one direction, towards the worker address that a running
// peer published. The error is about an address that cannot be read.
func CheckWorker(a *Side, packed []byte, options Options) (*Report, error) {
	if options.WireOnly {
		return nil, errWireNeedsHosts
	}
	if options.Require == GDA {
		a = a.withDeviceFeature()
	}
	peer, err := a.worker.PeerAt(packed)
	if err != nil {
		return nil, err
	}
	b := &Side{name: peerName}
	for i := range peer.Address.Entries {
		b.resources = append(b.resources, publishedResource(&peer.Address.Entries[i]))
	}
	t := &trial{a: a, b: b, options: options, directions: []direction{{from: a, to: b, peer: peer, remotes: b.resources}}}
	if a.failure != nil {
		t.directions[0].err = a.failure
	}
	var sameMachine bool
	for _, own := range a.resources {
		for _, theirs := range b.resources {
			if own.Transport == reach.SysV && theirs.Transport == reach.SysV && a.machine.BootID.IsKnown() {
				b.elsewhere = own.Reaches(theirs, reach.NetworkScope).Reason == reach.DifferentHost
				sameMachine = !b.elsewhere
			}
		}
	}
	if t.require = options.Require; t.require == Default {
		t.require = Any
		if !sameMachine && (a.mayHaveRDMA() || b.mayHaveRDMA()) && a.worker.AllowsRDMA() {
			t.require = RDMA
		}
	}
	t.decide()
	return t.report(), nil
}

// publishedResource is as much of a resource as an entry of an address shows.
func publishedResource(entry *address.Entry) *wireup.Resource {
	r := &wireup.Resource{Device: wireup.Describe(entry), GPU: int(entry.Device)}
	r.DeviceAddress, r.IfaceAddress = entry.DeviceAddress, entry.IfaceAddress
	for _, transport := range reach.Transports() {
		if address.ChecksumOf(transport.String()) == entry.Transport {
			r.Transport = transport
		}
	}
	if port, err := ibaddr.Parse(entry.DeviceAddress); err == nil && r.Transport.IsIB() {
		if r.IB.Address = port; port.LinkLayer() == ibaddr.Ethernet {
			r.IP = port.IP()
		}
	} else if r.Transport == reach.TCP {
		if r.IP, err = netip.ParseAddr(r.Device); err != nil {
			r.IP = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	return r
}

// CheckDevice checks one direction, towards the packed device address of one
// InfiniBand or RoCE port. An address names no transport, so no lanes are chosen:
// the verdict is yes if UCX accepts the port from one of A's, and the wire agrees.
// With [GDA], every GPU of A must also reach the port over rc_gda.
func CheckDevice(a *Side, packed []byte, options Options) (*Report, error) {
	if options.WireOnly {
		return nil, errWireNeedsHosts
	}
	// UCX has a verdict on invalid flags, but none on an address that ends too soon.
	if _, err := ibaddr.Parse(packed); err != nil && (len(packed) == 0 || len(packed) < ibaddr.Flags(packed[0]).Size()) {
		return nil, err
	}
	require := RDMA
	if options.Require == GDA {
		a, require = a.withDeviceFeature(), GDA
	}
	b := &Side{name: peerName, onePort: true}
	for _, transport := range reach.Transports() {
		if transport.IsIB() && transport != reach.GGAMlx5 {
			b.resources = append(b.resources, publishedResource(&address.Entry{Transport: address.ChecksumOf(transport.String()), DeviceAddress: packed}))
		}
	}
	t := &trial{a: a, b: b, options: options, require: require, directions: []direction{{from: a, to: b}}}
	if a.failure != nil {
		t.directions[0].err = a.failure
	}
	t.decideByPaths()
	report := t.report()
	if parsed, err := ibaddr.Parse(packed); err == nil {
		for _, oddity := range parsed.Oddities() {
			var f findings
			f.add(fabric.Warning, peerName, wire.Note{Code: fabric.MalformedAddress, Message: fmt.Sprint("its address has ", oddity)})
			report.Findings = append(report.Findings, f.list...)
		}
		fabric.SortBySeverity(report.Findings)
	}
	return report, nil
}

// decideByPaths takes the best path that UCX accepts for the only lane.
func (t *trial) decideByPaths() {
	o := &outcome{wire: reach.Unreachable}
	t.best, t.worst, t.connects, t.verdict = o, o, reach.Unreachable, reach.Unreachable
	if t.a.mayHide(reach.RCVerbs) {
		t.connects, t.verdict = reach.Unknown, reach.Unknown
	}
	rank := map[reach.Answer]int{reach.Unknown: 1, reach.Reachable: 2}
	for _, p := range t.allPaths() {
		ucx := p.ucx.Answer()
		if !carriesRDMA(p.local) || ucx == reach.Unreachable {
			continue
		}
		answer := p.wire.Answer
		if rank[ucx] < rank[answer] {
			answer = ucx
		}
		if rank[ucx] > rank[t.connects] {
			t.connects = ucx
		}
		if o.lanes == nil || rank[answer] > rank[o.wire] {
			p.roles = 1 << wireup.RoleAM
			o.connects, o.lanes, o.wire = true, []lane{p.lane}, answer
		}
	}
	if rank[o.wire] > rank[t.verdict] {
		t.verdict = o.wire
	}
	if t.require == GDA {
		o.gpus = t.gpuPairs()
		answer := t.gdaAnswer(o.gpus)
		if answer == reach.Unreachable && t.a.mayHide(reach.RCVerbs) {
			answer = reach.Unknown
		}
		if rank[answer] < rank[t.verdict] {
			t.verdict = answer
		}
	}
}
