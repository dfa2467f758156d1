// Package wireuptest lets a Go test ask which lanes UCX would choose between two
// hosts, without UCX or RDMA hardware. Describe the hosts with [New] or [Load],
// change one thing, and assert on [Scenario.Lanes]:
//
//	s := wireuptest.New(wireuptest.Cluster{Rails: 2}).Env("UCX_TLS=rc")
//	s.B.PortDown("mlx5_0:1")
//	s.Lanes().WantRole(t, wireup.RoleAM, "rc_mlx5 mlx5_0:1 -> mlx5_1:1")
//
// A mistake in a description, such as a port that does not exist, fails every
// assertion on it.
package wireuptest

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Network is a way to join the hosts' adapters.
type Network uint8

const (
	// InfiniBand is one subnet with the default prefix and P_Key.
	InfiniBand = Network(hostgen.InfiniBand)
	// InfiniBandRails has a subnet for each rail.
	InfiniBandRails = Network(hostgen.InfiniBandRails)
	// FlatRoCE has every port in 10.0.0.0/8.
	FlatRoCE = Network(hostgen.FlatRoCE)
	// RoutedRoCE gives each port a /31, a route to its rail's 10.RAIL.0.0/16,
	// and a route to 10.0.0.0/8 for the other rails.
	RoutedRoCE = Network(hostgen.RoutedRoCE)
	// IsolatedRoCE is RoutedRoCE without the routes between rails.
	IsolatedRoCE = Network(hostgen.IsolatedRoCE)
)

// A Cluster describes alike, healthy hosts; the zero Cluster is eight-rail
// InfiniBand. Without a Shape, each host has two NUMA nodes, eth0 for management, and a
// ConnectX-7 at 400 Gb/s for each rail: mlx5_0 and so on, with netdevs rail0
// and so on for RoCE.
type Cluster struct {
	Network Network
	// Rails is at most 16, and 8 if zero.
	Rails int
	// GPUs, at most 16, are spread evenly over the adapters' PCI switches.
	GPUs int
	// Shape replaces Rails and GPUs with a vendor's machine, whose rails the Network joins.
	Shape Shape
}

// Host returns one of the cluster's hosts, named node00000 and so on. It panics
// beyond 32,000 hosts, or the 49,150 ports of one InfiniBand subnet.
func (c Cluster) Host(index int) *host.Host {
	return c.generator().Host(index)
}

// A Scenario is two processes that run UCX. Its methods change both, and return it.
type Scenario struct {
	A, B *Side
	// Request has the error mode, and any predicates of one's own.
	Request wireup.Request
}

// New returns a scenario on hosts 0 and 1 of a cluster.
func New(cluster Cluster) *Scenario { return Between(cluster.Host(0), cluster.Host(1)) }

// Between returns a scenario on copies of two hosts, which may be the same one.
func Between(a, b *host.Host) *Scenario {
	return &Scenario{A: &Side{Host: a.Clone(), Options: wireup.Options{PID: 1}}, B: &Side{Host: b.Clone(), Options: wireup.Options{PID: 2}}}
}

// Load returns a scenario on real hosts. A path is a snapshot, a file of tool
// output, or a capture's folder or archive.
func Load(pathA, pathB string) *Scenario {
	s := Between(new(host.Host), new(host.Host))
	for side, path := range map[*Side]string{s.A: pathA, s.B: pathB} {
		if loaded, err := capture.Open(path); err != nil {
			side.err = err
		} else {
			side.Host = loaded.Host
		}
	}
	return s
}

// Env sets UCX_NAME=VALUE settings.
func (s *Scenario) Env(assignments ...string) *Scenario {
	s.A.Env(assignments...)
	s.B.Env(assignments...)
	return s
}

// UCX pins the version: "1.20.1", or "next".
func (s *Scenario) UCX(version string) *Scenario {
	s.A.UCX(version)
	s.B.UCX(version)
	return s
}

// Features says what the application asks UCX for. The default is tag.
func (s *Scenario) Features(features wireup.Features) *Scenario {
	s.A.Options.Features, s.B.Options.Features = features, features
	return s
}

// GDAPolicy replaces the version's rule for rc_gda.
func (s *Scenario) GDAPolicy(policy reach.GDAPolicy) *Scenario {
	s.A.Options.GDAPolicy, s.B.Options.GDAPolicy = policy, policy
	return s
}

// Reversed returns the scenario in which B connects to A. It shares the sides with s.
func (s *Scenario) Reversed() *Scenario { return &Scenario{A: s.B, B: s.A, Request: s.Request} }

// Lanes returns what UCX on A chooses in order to reach B.
func (s *Scenario) Lanes() *Result {
	a, errA := s.A.open("A")
	b, errB := s.B.open("B")
	if a == nil || b == nil {
		return &Result{Err: errors.Join(errA, errB), invalid: true}
	}
	if err := errors.Join(errA, errB); err != nil {
		return &Result{Err: err}
	}
	request := s.Request
	request.Trace = true
	own, _ := ucx.WorkerOf(a)
	theirs, _ := ucx.WorkerOf(b)
	endpoint, err := own.Connect(theirs, request)
	if err != nil {
		return &Result{Err: err}
	}
	return &Result{Endpoint: endpoint, lanes: ucx.LanesOf(a, b, endpoint)}
}

// open returns no process if the description is at fault, and not UCX.
func (s *Side) open(name string) (*stack.Process, error) {
	if s.err != nil {
		return nil, fmt.Errorf("side %s: %w", name, s.err)
	}
	process, err := ucx.Open(ports.Read(name, s.Host.Clone()), s.Options)
	if err != nil {
		return nil, fmt.Errorf("side %s: %w", name, err)
	}
	worker, err := ucx.WorkerOf(process)
	if err != nil {
		return process, fmt.Errorf("side %s: %w", name, err)
	}
	for _, setting := range worker.Ignored {
		if _, own := s.Options.Env[setting.Name]; own {
			return nil, fmt.Errorf("side %s: %s %s", name, setting.Name, setting.Why)
		}
	}
	return process, nil
}
