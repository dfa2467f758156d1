package topology

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/read/source"
)

var snapshotStart = regexp.MustCompile(`"reachwire"\s*:\s*\d`)

// ReadFolder reads the NVLink domains of the hosts in a folder of snapshots, pastes or captures.
func ReadFolder(path string) (*Source, error) { return readFleet(path, nil, path) }

// readSnapshots reads a stream of snapshots, as "reachwire matrix" takes it.
func readSnapshots(name string, input io.Reader) (*Source, error) {
	return readFleet(name, input, source.Stdin)
}

func readFleet(name string, stream io.Reader, arg string) (*Source, error) {
	s := &Source{name: name}
	var broken, split []string
	// A node may run several pods, each with a snapshot.
	seen := map[string]int{}
	err := source.Fleet{Stdin: stream}.Read([]string{arg}, func(e source.Entry) error {
		place := origin{e.Source, e.Line}
		if stream != nil {
			place.source = name
		}
		if e.Err != nil {
			broken = append(broken, place.String()+strings.TrimPrefix(e.Err.Error(), e.Origin))
			return nil //nolint:nilerr // It becomes a finding, and the other hosts are still read.
		}
		machine := cmp.Or(e.Host.Pod.Or(host.Pod{}).Node, e.Host.Name.Or(e.Alias))
		if err := hostlist.CheckName(machine); err != nil {
			broken = append(broken, fmt.Sprintf("%s: %v", place, err))
			return nil
		}
		if _, known := seen[machine]; !known {
			seen[machine], s.machines = len(s.machines), append(s.machines, snapshotHost{name: machine, origin: place})
		}
		m := &s.machines[seen[machine]]
		for _, gpu := range e.Host.GPUs {
			if domain := gpu.NVLinkDomain.Or(""); domain != "" && len(domain) <= inventory.MaxIDLength && !slices.Contains(m.domains, domain) {
				if m.domains = append(m.domains, domain); len(m.domains) == 2 {
					split = append(split, machine)
				}
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(s.machines) == 0 && len(broken) > 0:
		return nil, fmt.Errorf("%s", broken[0])
	case len(broken) > 0:
		s.findings = append(s.findings, finding(fabric.HostLeftOut, fabric.Warning, name, "These are not the snapshots of named hosts:\n  %s", strings.Join(broken, "\n  ")))
	}
	s.findings = append(s.findings, aboutHosts(fabric.NoDomain, fabric.Warning, split, "Its GPUs are in different NVLink domains, so no block can hold it.")...)
	return s.unlessEmpty()
}

// A snapshotHost is a machine, with the NVLink domains of its GPUs.
type snapshotHost struct {
	name    string
	domains []string
	origin  origin
}

// addSnapshots adds the hosts of all snapshots, and returns their levels as an inventory.
func (b *builder) addSnapshots(sources []*Source) (*inventory.Inventory, error) {
	all := &inventory.Inventory{Levels: []string{Domain}}
	for _, s := range sources {
		// Each source is a list of its own, so that two may name one host.
		list := &inventory.Inventory{}
		for _, m := range s.machines {
			g := inventory.Group{Hosts: []string{m.name}}
			// Adapters' descriptions and inventories mostly lack the DNS domain.
			short, _, _ := strings.Cut(m.name, ".")
			if _, known := b.index[m.name]; !known {
				if i, known := b.index[short]; known && b.listedBy[i].source != list {
					g.Hosts[0] = short
				}
			}
			if len(m.domains) == 1 {
				g.Accelerator = map[string]string{Domain: m.domains[0]}
			}
			if err := b.addGroup(list, g, m.origin); err != nil {
				return nil, err
			}
			all.Groups = append(all.Groups, g)
		}
	}
	return all, nil
}
