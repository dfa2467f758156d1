// Package fleetgen builds fleets with planted faults. The same plan always gives the same fleet.
package fleetgen

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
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
	// Traits make the hosts differ, in this order.
	Traits []Trait
}

// A Fleet makes the hosts of a plan, one at a time.
type Fleet struct {
	Plan
	// Planted holds the names of the hosts of each of the plan's faults.
	Planted [][]string
	victims map[int]victim
	subnets func() map[string][]netip.Prefix
}

// A victim has a fault, on a rail if it is about one. A duplicate takes its value from the twin.
type victim struct {
	fault      Fault
	rail, twin int
}

// New plants a plan's faults.
func New(plan Plan) (*Fleet, error) {
	plan.Cluster = plan.Sized()
	if err := plan.check(); err != nil {
		return nil, err
	}
	f := &Fleet{Plan: plan, victims: map[int]victim{}}
	f.subnets = sync.OnceValue(f.findSubnets)
	random := rand.New(rand.NewPCG(plan.Seed, 0))
	free := random.Perm(plan.Hosts)
	for _, fault := range plan.Faults {
		if !fault.Fits(plan.Cluster) {
			return nil, fmt.Errorf("the fault %s does not fit those hosts", fault)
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
	const mostPerLeaf = 250
	switch err := p.Check(p.Hosts); {
	case err != nil:
		return err
	case p.PerLeaf != 0 && p.Shape != "":
		return errors.New("leaves with subnets of their own are only for hosts without a shape")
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
		f.plant(h, v)
	}
	random := rand.New(rand.NewPCG(f.Seed, uint64(index)+1))
	for _, trait := range f.Traits {
		trait.apply(&oddity{h, random, f, index})
	}
	return h
}

// plant shows a fault only the devices that it is about, and then puts the others back among them.
func (f *Fleet) plant(h *host.Host, v victim) {
	ports := f.Ports(v.fault.role())
	chosen := func(d host.Device) bool { return slices.Contains(ports, d.Name+":1") }
	all, twin := h.Devices, f.healthy(v.twin)
	h.Devices, twin.Devices = group.Where(all, chosen), group.Where(twin.Devices, chosen)
	faults[v.fault].plant(&site{Host: h, rail: v.rail, twin: twin})
	var merged host.List[host.Device]
	for _, device := range all {
		if !chosen(device) {
			merged = append(merged, device)
		} else if changed := h.Device(device.Name); changed != nil {
			merged = append(merged, *changed)
		}
	}
	h.Devices = merged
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
