package pair

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
)

// explainLimits warns of what slows or stops RDMA on one host, whatever its peer.
func (e *explanation) explainLimits() {
	for _, p := range e.sides() {
		if p.Has(wire.RDMA) {
			e.explainMemlock(p)
			e.explainACS(p)
		}
	}
}

// explainMemlock is only a warning, since the job's limit and capabilities may differ from those that were seen.
func (e *explanation) explainMemlock(p *stack.Process) {
	// Linux's own defaults are far below this, and those that follow a server's memory far above.
	const enough = 1 << 30
	if limit, limited := p.Host.Process.Memlock.Get(); limited && limit < enough && !p.Host.Process.MemlockExempt.Is(true) {
		e.Add(fabric.Warning, cause.New(fabric.MemlockLimit, "ulimit -l is %d KiB, and RDMA locks its queues and buffers in memory", limit>>10).In(p.Place()))
	}
}

func (e *explanation) explainACS(p *stack.Process) {
	redirecting := group.Where(p.Host.Bridges, func(b host.Bridge) bool { return b.Redirects })
	if redirecting == nil {
		return
	}
	var between []string
	var unplaced bool
	for _, port := range e.computePorts(p) {
		for _, gpu := range p.Host.GPUsOn(port) {
			for _, bridge := range redirecting {
				overGPU, overAdapter := isAbove(bridge, gpu.PCI), isAbove(bridge, port.Adapter.PCI)
				// Traffic between the two turns round below a bridge that is above both.
				if unplaced = unplaced || !overGPU.IsKnown() || !overAdapter.IsKnown(); overGPU.IsKnown() && overAdapter.IsKnown() && overGPU != overAdapter {
					between = append(between, bridge.Address)
				}
			}
		}
	}
	var c cause.Cause
	switch {
	case between != nil:
		c = cause.New(fabric.ACSEnabled, "ACS sends the traffic between GPUs and their adapters through the CPU, at %s", words.List(group.Distinct(between)))
	case unplaced:
		c = cause.New(fabric.ACSEnabled, "ACS is on at %s, which may lie between a GPU and its adapter; the whole of lspci -vvv shows where", words.Count(len(redirecting), "bridge"))
	default:
		return
	}
	if p.Host.IOMMU.Is(host.IOMMUTranslated) {
		c = c.Fixf("%v\nThe IOMMU translates addresses here, and so turns ACS on at each boot: use iommu=pt, or turn it off.", c.Remedy())
	}
	e.Add(fabric.Warning, c.In(p.Place()))
}

// isAbove says whether a bridge lies between a PCI function and the CPU.
func isAbove(bridge host.Bridge, pci host.PCI) host.Fact[bool] {
	if path, known := pci.Path.Get(); known && bridge.Address != "" {
		return host.Known(slices.Contains(strings.Split(path, "/"), bridge.Address))
	}
	domain, rest, _ := strings.Cut(pci.Address.Or(""), ":")
	digits, _, _ := strings.Cut(rest, ":")
	bus, err := strconv.ParseUint(digits, 16, 8)
	if err != nil || !bridge.FirstBus.IsKnown() || !bridge.LastBus.IsKnown() {
		return host.Fact[bool]{}
	}
	return host.Known(strings.HasPrefix(bridge.Address, domain+":") && bridge.FirstBus.Or(0) <= uint8(bus) && uint8(bus) <= bridge.LastBus.Or(0))
}
