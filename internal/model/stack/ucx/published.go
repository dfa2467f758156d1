package ucx

import (
	"errors"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

var errNotUCX = errors.New("only UCX can be judged from an address: another stack takes the facts of both hosts")

// WorkerAt returns the peer that published a worker address, as a process sees it.
func WorkerAt(p *stack.Process, packed []byte) (*stack.Process, error) {
	own, isUCX := p.Model.(*model)
	if !isUCX {
		return nil, errNotUCX
	}
	published, err := own.worker.PeerAt(packed)
	if err != nil {
		return nil, err
	}
	peer := newModel(&stack.Process{AllowsRDMA: true})
	peer.published = published
	for i := range published.Address.Entries {
		peer.addEntry(&published.Address.Entries[i])
	}
	// The address of sysv has the machine's id.
	elsewhere := false
	for _, local := range own.resources {
		for _, remote := range peer.resources {
			if local.Transport == reach.SysV && remote.Transport == reach.SysV && p.Host.BootID.IsKnown() {
				elsewhere = local.Reaches(remote, reach.NetworkScope).Reason == reach.DifferentHost
				peer.Beside = !elsewhere
			}
		}
	}
	for _, iface := range peer.Ifaces {
		iface.Elsewhere = elsewhere
	}
	return peer.Process, nil
}

// PortAt returns the peer that published the device address of one port, with every transport that it may have there.
func PortAt(p *stack.Process, packed []byte) (*stack.Process, error) {
	if _, isUCX := p.Model.(*model); !isUCX {
		return nil, errNotUCX
	}
	// UCX has a verdict on invalid flags, but none on an address that ends too soon.
	if _, err := ibaddr.Parse(packed); err != nil && (len(packed) == 0 || len(packed) < ibaddr.Flags(packed[0]).Size()) {
		return nil, err
	}
	peer := newModel(&stack.Process{AllowsRDMA: true})
	for _, transport := range reach.Transports() {
		if transport.IsIB() && transport != reach.GGAMlx5 {
			peer.addEntry(&address.Entry{Transport: address.ChecksumOf(transport.String()), DeviceAddress: packed})
		}
	}
	return peer.Process, nil
}

func (m *model) addEntry(entry *address.Entry) {
	r := resourceAt(entry)
	m.add(r, EndOf(nil, r))
}

func (m *model) isOnePort() bool { return m.worker == nil && m.published == nil }

// chooseTowardsPort takes, of the paths that UCX accepts, the one that the wire likes best: an address names no transport.
func (m *model) chooseTowardsPort(port *model, hopeful bool) stack.Choice {
	c, best := stack.Choice{Meets: reach.Reachable}, reach.Unreachable
	for _, local := range m.Ifaces {
		for _, remote := range port.Ifaces {
			if !local.Carries(wire.RDMA) || local.Transport != remote.Transport {
				continue
			}
			accepted := m.Accepts(local, remote).Answer
			if c.Undecided = c.Undecided || accepted == reach.Unknown; accepted == reach.Unreachable || (accepted == reach.Unknown && !hopeful) {
				continue
			}
			if answer := stack.Wire(local, remote).Answer; !c.Connects || answer.Worse(best) != answer {
				c.Connects, best = true, answer
				c.Lanes = []stack.Lane{{Path: stack.Path{Local: local, Remote: remote}, Data: true, Lead: true}}
			}
		}
	}
	return c
}
