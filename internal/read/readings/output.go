package readings

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// An Output is what one tool printed. Command is empty if saved text does not show it.
type Output struct {
	Command []string
	Lines   []string
	// Line is where it starts in saved text.
	Line int
}

func (o Output) tool() string {
	if len(o.Command) == 0 {
		return ""
	}
	return path.Base(o.Command[0])
}

// option returns the value of the first of these flags that the command has.
func (o Output) option(flags ...string) string {
	for _, flag := range flags {
		if value := after(o.Command, flag); value != "" {
			return value
		}
		for _, word := range o.Command {
			if value, ok := strings.CutPrefix(word, flag); ok && value != "" && (value[0] == '=' || len(flag) == 2) {
				return strings.TrimPrefix(value, "=")
			}
		}
	}
	return ""
}

// target returns the argument of sminfo, which names a subnet manager other than the port's own.
func (o Output) target() string {
	withValue := []string{"-C", "-P", "-t", "-y", "--Ca", "--Port", "--timeout", "--m_key"}
	for i := 1; i < len(o.Command); i++ {
		if !strings.HasPrefix(o.Command[i], "-") && !slices.Contains(withValue, o.Command[i-1]) {
			return o.Command[i]
		}
	}
	return ""
}

// complaint returns the line that best says why a tool gave no fact.
func (o Output) complaint() string {
	for _, line := range slices.Backward(o.Lines) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "[exit ") {
			return fmt.Sprintf("%.120s", line)
		}
	}
	return "no output"
}

// Apply adds to h what the tools printed, and returns how many of the outputs told it anything.
// An output about a port that h lacks is an error, and the others are still applied.
func Apply(h *host.Host, outputs []Output) (used int, err error) {
	for _, o := range outputs {
		for _, apply := range []func(*host.Host, Output) (bool, error){applyInfiniBand, applyQoS, applyAdaptiveRouting, applyQueuePairs} {
			if ok, problem := apply(h, o); problem != nil && err == nil {
				err = fmt.Errorf("line %d: %w", o.Line, problem)
			} else if ok {
				used++
			}
		}
	}
	return used, err
}

type place struct {
	device *host.Device
	port   *host.Port
}

func placesWhere(h *host.Host, match func(place) bool) (found []place) {
	for d := range h.Devices {
		for p := range h.Devices[d].Ports {
			if at := (place{&h.Devices[d], &h.Devices[d].Ports[p]}); match(at) {
				found = append(found, at)
			}
		}
	}
	return found
}

func (p place) readings(h *host.Host) *host.PortHealth {
	return portOf(h, p.device.Name, p.port.Number)
}

func fail(r *host.PortHealth, tool string, o Output) {
	if r.Failures == nil {
		r.Failures = map[string]string{}
	}
	r.Failures[tool] = o.complaint()
}

// applyInfiniBand reads the tools of infiniband-diags. Like them, it takes the first active port unless told otherwise.
func applyInfiniBand(h *host.Host, o Output) (bool, error) {
	device, number := o.option("-C", "--Ca"), o.option("-P", "--Port")
	places := placesWhere(h, func(at place) bool {
		return at.port.LinkLayer.Or(ibaddr.InfiniBand) == ibaddr.InfiniBand && (device == "" || device == at.device.Name) &&
			(number == strconv.Itoa(at.port.Number) || (number == "" && at.port.State.Or(host.PortActive) == host.PortActive))
	})
	var (
		r   host.PortHealth
		lid host.Fact[ibaddr.LID]
	)
	if len(places) > 0 {
		lid = places[0].port.LID
		if old := h.Health.Device(places[0].device.Name).Port(places[0].port.Number); old != nil {
			r = *old
		}
	}
	told := applySM(&r, o)
	told = applyLanes(&r, o, lid) || told
	if tool := o.tool(); !told && (tool == "sminfo" || tool == "smpquery" || tool == "ibccquery" || (tool == "saquery" && o.hasWord("smir", "sminforecord"))) {
		if tool != "sminfo" || o.target() == "" {
			fail(&r, tool, o)
		}
		told = true
	}
	switch {
	case !told:
		return false, nil
	case len(places) == 0:
		return false, fmt.Errorf("the host has no active InfiniBand port %s", strings.Trim(device+":"+number, ":"))
	}
	r.Number = places[0].port.Number
	*places[0].readings(h) = r
	return true, nil
}

func (o Output) hasWord(wanted ...string) bool {
	return slices.ContainsFunc(o.Command, func(word string) bool { return slices.Contains(wanted, strings.ToLower(word)) })
}

func applySM(r *host.PortHealth, o Output) bool {
	managers, answers, unanswered := parseSMRecords(o.Lines), parseSMInfo(o.Lines), queryUnanswered(o.Lines)
	if managers != nil {
		r.Managers = managers
	}
	target := ""
	if o.tool() == "sminfo" {
		target = o.target()
	}
	if target == "" && len(answers) > 0 {
		r.Master = host.Known(answers[0])
	} else if target == "" && unanswered {
		r.Master = host.Absent[host.SubnetManager]()
	}
	// What a manager says of itself is newer than the master's list.
	for i := range r.Managers {
		listed := &r.Managers[i]
		if n, ok := number(target, 0xffff); ok && unanswered && listed.LID == ibaddr.LID(n) {
			listed.State = host.SMSilent
		}
		if a := slices.IndexFunc(answers, func(m host.SubnetManager) bool { return m.GUID == listed.GUID }); a >= 0 {
			*listed = answers[a]
		}
	}
	return managers != nil || len(answers) > 0 || unanswered
}

// set stores a fact if it is known, and reports whether it was.
func set[T comparable](into *host.Fact[T], fact host.Fact[T]) bool {
	if fact.IsKnown() {
		*into = fact
	}
	return fact.IsKnown()
}

func applyLanes(r *host.PortHealth, o Output, lid host.Fact[ibaddr.LID]) bool {
	told := set(&r.DataVLs, parseDataVLs(ownTable(o.Lines, "port", lid)))
	told = set(&r.CongestionControl, parseCongestionControl(ownTable(o.Lines, "cacongestionsetting", lid))) || told
	if lanes := parseSLToVL(ownTable(o.Lines, "sl2vl", lid)); lanes != nil {
		r.SLToVL, told = lanes, true
	}
	if served := parseServedVLs(ownTable(o.Lines, "vlarbitration", lid)); served != nil {
		r.ServedVLs, told = served, true
	}
	return told
}

// rocePorts returns the ports that a command names, or the only one if it names none.
func rocePorts(h *host.Host, name, example string, match func(place) bool) ([]place, error) {
	places := placesWhere(h, func(at place) bool { return at.port.LinkLayer.Is(ibaddr.Ethernet) && (name == "" || match(at)) })
	switch {
	case len(places) == 0:
		return nil, fmt.Errorf("the host has no RoCE port %s", name)
	case name == "" && len(places) > 1:
		return nil, fmt.Errorf("which port is this about? Put the command above its output: $ %s", example)
	}
	return places, nil
}

func applyQoS(h *host.Host, o Output) (bool, error) {
	pfc, trust := parsePFC(o.Lines), parseTrust(o.Lines)
	if !pfc.IsKnown() && !trust.IsKnown() && o.tool() != "mlnx_qos" {
		return false, nil
	}
	netdev := o.option("-i", "--interface", "dev")
	places, err := rocePorts(h, netdev, "mlnx_qos -i eth2", func(at place) bool { return at.port.Netdev.Is(netdev) })
	for _, at := range places {
		r := at.readings(h)
		set(&r.PFC, pfc)
		if !set(&r.Trust, trust) && o.tool() == "mlnx_qos" {
			fail(r, "mlnx_qos", o)
		}
	}
	return err == nil, err
}

func applyAdaptiveRouting(h *host.Host, o Output) (bool, error) {
	forced := parseAdaptiveRouting(o.Lines)
	if !forced.IsKnown() && (o.tool() != "mlxreg" || !o.hasWord("roce_accl")) {
		return false, nil
	}
	name := o.option("-d", "--device")
	places, err := rocePorts(h, name, "mlxreg -d mlx5_0 --reg_name ROCE_ACCL --get", func(at place) bool {
		return at.device.Name == name || at.device.PCI.Address.Is(name) || at.device.PCI.Address.Is("0000:"+name)
	})
	for _, at := range places {
		if !set(&deviceOf(h, at.device.Name).AdaptiveRouting, forced) {
			fail(at.readings(h), "mlxreg", o)
		}
	}
	return err == nil, err
}

func applyQueuePairs(h *host.Host, o Output) (told bool, err error) {
	for name, qps := range parseQueuePairs(o.Lines) {
		if h.Device(name) == nil {
			err = fmt.Errorf("the host has no device %.40q", name)
			continue
		}
		deviceOf(h, name).QueuePairs, told = qps, true
	}
	return told, err
}
