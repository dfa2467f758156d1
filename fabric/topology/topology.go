// Package topology says which hosts are close, in the terms of Slurm and
// Kubernetes. [Read] takes a fabric scan, node labels, snapshots or an inventory,
// [Build] combines them, and the methods of [Topology] write the result.
//
// A host has two hierarchies, and neither is ever filled from the other: its
// fabric tiers, and its accelerator levels such as the NVLink domain.
package topology

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// The two usual levels. Others may be inside or above them.
const (
	// Domain is the NVLink domain.
	Domain = inventory.Domain
	// SubDomain is a part of one, such as a rack.
	SubDomain = inventory.SubDomain
)

// A Host is a machine and its place. Hosts in one place share their slice and maps.
type Host struct {
	Name string `json:"name"`
	// Fabric holds switch IDs, closest first. Its length may differ between hosts.
	Fabric []string `json:"fabric"`
	// Accelerator holds IDs by level name. An ID is scoped by those of the outer levels.
	Accelerator map[string]string `json:"accelerator"`
	// Slots holds, by level name, the position from 1 inside the next outer level.
	Slots map[string]int `json:"slots,omitempty"`

	origin origin
}

// An origin is the place in a source that an error can point to.
type origin struct {
	source string
	line   int
}

func (o origin) String() string {
	if o.line == 0 {
		return o.source
	}
	return fmt.Sprintf("%s:%d", o.source, o.line)
}

// errorf returns an error that starts with where the host was listed.
func (h *Host) errorf(format string, args ...any) error {
	if h.origin.source == "" {
		return fmt.Errorf("host %s: %w", h.Name, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s: %w", h.origin, fmt.Errorf(format, args...))
}

// A Topology is a cluster's hosts with their places.
type Topology struct {
	// Levels names the accelerator levels, innermost first.
	Levels []string
	Hosts  []Host
	// Findings are what the sources revealed.
	Findings []fabric.Finding

	options Options
	// sourceLevels are the levels that the sources give, also those that Options.DomainSource drops.
	sourceLevels []string
	// slurm holds the topologies of the file of Slurm's whose blocks are kept.
	slurm     []*inventory.SlurmTopology
	oneSource bool
	// scan is nil unless a scan was a source.
	scan      *ibscan.Layout
	selection *selector
	// unselected holds, in lower case, the hosts that the selection left out.
	unselected map[string]bool
}

// An Output is a file for a scheduler, and what the user should know about it.
type Output struct {
	Text     []byte
	Findings []fabric.Finding
}

var (
	errNoHosts   = errors.New("the topology has no hosts")
	errNoFabric  = errors.New("no host has a fabric position; add a scan, an inventory with tiers, or --read-tiers for node labels")
	errNoDomains = errors.New("no host has an accelerator domain; add snapshots, an inventory or node labels with domains (a scan shows none)")
)

// checked returns the hosts in natural order, or why they cannot be written.
// Build's results always pass, but a Topology may also be made by hand.
func (t *Topology) checked() ([]Host, error) {
	if t == nil || len(t.Hosts) == 0 {
		return nil, errNoHosts
	}
	hosts := t.Hosts
	if !slices.IsSortedFunc(hosts, compareHosts) {
		hosts = slices.SortedFunc(slices.Values(hosts), compareHosts)
	}
	for i := range hosts {
		h := &hosts[i]
		if err := hostlist.CheckName(h.Name); err != nil {
			return nil, err
		}
		if i > 0 && h.Name == hosts[i-1].Name {
			return nil, fmt.Errorf("host %s is listed twice", h.Name)
		}
		if slices.Contains(h.Fabric, "") {
			return nil, h.errorf("a switch ID is empty")
		}
	}
	return hosts, nil
}

func compareHosts(a, b Host) int { return hostlist.Compare(a.Name, b.Name) }

// finding returns a finding with its code's usual fix.
func finding(code fabric.Code, severity fabric.Severity, subject, format string, args ...any) fabric.Finding {
	entry, _ := code.Entry()
	return fabric.Finding{Code: code, Severity: severity, Subject: subject, Message: fmt.Sprintf(format, args...), Fix: entry.Fix}
}

// aboutHosts returns one finding for all the hosts, or none if there are none.
func aboutHosts(code fabric.Code, severity fabric.Severity, names []string, format string, args ...any) []fabric.Finding {
	if len(names) == 0 {
		return nil
	}
	f := finding(code, severity, hostlist.Compress(names), format, args...)
	f.Hosts = slices.Compact(slices.SortedFunc(slices.Values(names), hostlist.Compare))
	return []fabric.Finding{f}
}
