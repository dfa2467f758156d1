// Package fleetgen builds fleets with planted faults. The same plan always gives the same fleet.
package fleetgen

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// A Plan describes a fleet.
type Plan struct {
	hostgen.Cluster
	Hosts int
	// PerLeaf, if not 0, gives each so many hosts subnets of their own, with a router
	// between them: one for management and, on routed RoCE, one for each rail.
	PerLeaf int
	// Seed chooses the hosts on which Faults are planted. No host gets two.
	Seed   uint64
	Faults []Fault
}

// A Fleet makes the hosts of a plan, one at a time.
type Fleet struct {
	Plan
	// Planted holds the names of the hosts of each of the plan's faults.
	Planted [][]string
	victims map[int]victim
}

// A victim has a fault, on a rail if it is about one. A duplicate takes its value from the twin.
type victim struct {
	fault      Fault
	rail, twin int
}

// New plants a plan's faults.
func New(plan Plan) (*Fleet, error) {
	if plan.Rails == 0 {
		plan.Rails = 8
	}
	if err := plan.check(); err != nil {
		return nil, err
	}
	f := &Fleet{Plan: plan, victims: map[int]victim{}}
	random := rand.New(rand.NewPCG(plan.Seed, 0))
	free := random.Perm(plan.Hosts)
	for _, fault := range plan.Faults {
		if !fault.Fits(plan.Cluster) {
			return nil, fmt.Errorf("the fault %s does not fit that network", fault)
		}
		kind := faults[fault]
		if len(free) < kind.hosts {
			return nil, fmt.Errorf("%d hosts are too few for these faults", plan.Hosts)
		}
		chosen, rail := slices.Sorted(slices.Values(free[:kind.hosts])), random.IntN(plan.Rails)
		free = free[kind.hosts:]
		var names []string
		for _, index := range chosen {
			names, f.victims[index] = append(names, Name(index)), victim{fault, rail, chosen[0]}
		}
		f.Planted = append(f.Planted, names)
	}
	return f, nil
}

func (p Plan) check() error {
	const mostLIDs, mostPerLeaf = 49_150, 250
	switch {
	case p.Hosts < 1 || p.Hosts > hostgen.MaxHosts:
		return fmt.Errorf("a fleet has 1 to %d hosts", hostgen.MaxHosts)
	case p.Rails < 1 || p.Rails > hostgen.MaxRails || p.GPUs < 0 || p.GPUs > hostgen.MaxGPUs:
		return fmt.Errorf("a host has 1 to %d rails and at most %d GPUs", hostgen.MaxRails, hostgen.MaxGPUs)
	case p.Network == hostgen.InfiniBand && p.Hosts*p.Rails > mostLIDs:
		return fmt.Errorf("one InfiniBand subnet ends at %d ports: give each rail its own", mostLIDs)
	case p.PerLeaf < 0 || p.PerLeaf > mostPerLeaf || (p.PerLeaf > 0 && p.leaf(p.Hosts-1).last() >= 1<<16):
		return fmt.Errorf("a leaf has at most %d hosts, and the leaves' subnets have to fit in a /16", mostPerLeaf)
	}
	return nil
}

// Name returns the name of the host with that index.
func Name(index int) string { return fmt.Sprintf("node%05d", index) }

func (f *Fleet) healthy(index int) *host.Host {
	h := f.Cluster.Host(index)
	if f.PerLeaf > 0 {
		f.moveToLeaf(h, index)
	}
	return h
}

// Host returns the host with that index. It can be called concurrently.
func (f *Fleet) Host(index int) *host.Host {
	h := f.healthy(index)
	if v, has := f.victims[index]; has {
		faults[v.fault].plant(&site{Host: h, rail: v.rail, twin: f.healthy(v.twin)})
	}
	return h
}

// Write writes each host's snapshot on a line.
func (f *Fleet) Write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<20)
	for index := range f.Hosts {
		if err := host.Encode(out, f.Host(index)); err != nil {
			return err
		}
	}
	return out.Flush()
}
