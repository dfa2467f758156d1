package health

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/internal/words"
)

const toolsFix = "Run reachwire health --tools as root on the host, or add the tool's saved output with --tool-output."

func (j *judge) congestion() {
	for _, p := range j.ports {
		want := p.device.want.Congestion
		switch {
		case !p.Active:
		case p.IsRoCE():
			j.roceCongestion(p, want)
		case p.isInfiniBand():
			j.ibCongestion(p, want)
		case p.lacksLinkLayer() && want.isSet():
			j.missing(p.Name, "the link layer", snapshotFix)
		}
	}
	if j.result.Status == Skipped && len(j.ports) > 0 {
		j.detail("the manifest expects nothing")
	}
}

// A setting is one fact of a port, and where it comes from.
type setting struct {
	name string
	// tool is the command that reads it, or empty if a file has it.
	tool string
	fix  string
}

// compare reports a setting, and judges it if the manifest has a value for it.
func compare[T comparable](j *judge, p port, s setting, got host.Fact[T], want *T) {
	value, ok := got.Get()
	if ok {
		j.detail("%s: %v", s.name, value)
	}
	switch {
	case want == nil:
	case !ok && s.tool == "":
		j.missing(p.Name, s.name, "Only NVIDIA's own driver shows ECN, and only root can read DCQCN parameters from debugfs. Elsewhere, leave the setting out of the manifest.")
	case !ok:
		j.toolMissing(p, s.name, s.tool)
	case value != *want:
		j.addAbout(s.name, Warning, fabric.QoSMismatch, p.Name, fmt.Sprintf("%s: %v; the manifest expects %v.", s.name, value, *want), s.fix)
	default:
		j.pass()
	}
}

func (j *judge) toolMissing(p port, fact, tool string) {
	if cause := p.readings.Failures[tool]; cause != "" {
		j.addAbout(fact, Unknown, fabric.MissingFacts, p.Name, fmt.Sprintf("Not known: %s (%s: %s).", fact, tool, cause),
			"Install "+tool+", and run as root. A virtual function may refuse such queries.")
		return
	}
	j.missing(p.Name, fact+", from "+tool, toolsFix)
}

// A priorityList prints a set of priorities.
type priorityList host.Priorities

func (l priorityList) members() []int {
	members := []int{}
	for priority := range 8 {
		if l&(1<<priority) != 0 {
			members = append(members, priority)
		}
	}
	return members
}

func (l priorityList) String() string {
	if l == 0 {
		return "none"
	}
	return join(l.members())
}

// comparePriorities is compare for a set, which unless exact may hold more than is wanted.
func (j *judge) comparePriorities(p port, s setting, got host.Fact[host.Priorities], want *[]int, exact bool) {
	var list host.Fact[priorityList]
	if set, ok := got.Get(); ok {
		list = host.Known(priorityList(set))
	}
	if want == nil {
		compare(j, p, s, list, nil)
		return
	}
	var wanted priorityList
	for _, priority := range *want {
		wanted |= 1 << priority
	}
	if set, ok := list.Get(); ok && !exact && wanted != 0 && set&wanted == wanted {
		wanted = set
	}
	compare(j, p, s, list, &wanted)
}

func (j *judge) roceCongestion(p port, want QoS) {
	r := p.readings
	// ECN on further priorities does no harm. PFC on them can stall other traffic.
	j.comparePriorities(p, setting{"ECN priorities", "", "Write 1 to /sys/class/net/INTERFACE/ecn/roce_np/enable/PRIORITY, and the same under roce_rp."}, r.ECN, want.ECN, false)
	j.comparePriorities(p, setting{"PFC priorities", "mlnx_qos", "Set them with mlnx_qos --pfc, or dcb pfc set."}, r.PFC, want.PFC, true)
	compare(j, p, setting{"Trust state", "mlnx_qos", "Set it with mlnx_qos --trust."}, r.Trust, want.Trust)
	compare(j, p, setting{"DSCP of CNPs", "", "Write it to /sys/class/net/INTERFACE/ecn/roce_np/cnp_dscp."}, r.CNPDSCP, want.CNPDSCP)
	compare(j, p, setting{"Adaptive routing", "mlxreg", "Set adaptive_routing_forced_en in the register ROCE_ACCL, with mlxreg."}, p.device.readings.AdaptiveRouting, want.AdaptiveRouting)
	for _, name := range slices.Sorted(maps.Keys(want.DCQCN)) {
		var got host.Fact[uint64]
		if value, ok := p.device.readings.DCQCN[name].Get(); ok {
			got = host.Known(value)
		}
		compare(j, p, setting{"DCQCN " + name, "", "Write it to /sys/kernel/debug/mlx5/PCI-ADDRESS/cc_params/."}, got, ptr.To(want.DCQCN[name]))
	}
}

func (j *judge) ibCongestion(p port, want QoS) {
	compare(j, p, setting{"Congestion control", "ibccquery", "Set congestion_control and cc_ca_cong_setting_control_map in the subnet manager."}, p.readings.CongestionControl, want.CongestionControl)
	if want.AdaptiveRouting != nil {
		j.addAbout("adaptive routing", Unknown, fabric.MissingFacts, p.Name, "InfiniBand adaptive routing cannot be determined from this host.",
			"Ask the switches or the subnet manager, and leave adaptive_routing out of the manifest for these ports.")
	} else {
		j.detail("InfiniBand adaptive routing cannot be determined from this host")
	}
	if p.readings.SLToVL != nil {
		j.detail("SL to VL: %v", []int(p.readings.SLToVL))
	}
	for _, level := range want.ServiceLevels {
		switch cause, known := serviceLevelFault(p.readings, level); {
		case cause != "":
			j.add(Critical, fabric.ServiceLevelLost, p.Name, fmt.Sprintf("SL %d is mapped to VL %d, %s.", level, p.readings.SLToVL[level], cause), "")
		case !known:
			j.toolMissing(p, "the virtual lanes", "smpquery")
		default:
			j.pass()
		}
	}
}

// serviceLevelFault says why a service level carries no data, and whether all that could stop it is known.
func serviceLevelFault(r *host.PortHealth, level int) (cause string, known bool) {
	const managementVL = 15
	if level >= len(r.SLToVL) {
		return "", false
	}
	switch lane := r.SLToVL[level]; {
	case lane == managementVL:
		return "so its packets are dropped", true
	case lane >= r.DataVLs.Or(managementVL):
		return "but the port has only " + words.Count(r.DataVLs.Or(0), "data lane"), true
	case r.DataVLs.Is(1): // One lane needs no arbitration.
		return "", true
	case r.ServedVLs != nil && !slices.Contains(r.ServedVLs, lane):
		return "which has no weight in either arbitration table", true
	}
	return "", r.DataVLs.IsKnown() && r.ServedVLs != nil
}
