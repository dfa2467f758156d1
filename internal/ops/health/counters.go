package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
)

// A tally collects the counters of one port that share a finding.
type tally struct {
	// waiting counts those that need an earlier sample, and have none.
	judged, waiting           int
	fresh, reset, unsupported []string
	// losses says by how much each counter of lost packets rose. One loss moves several, so they share a finding.
	losses  []string
	lossFix string
	failed  map[string][]string
}

func (j *judge) counters() {
	for _, p := range j.ports {
		var t tally
		j.counterSet(p, &t, p.readings.Counters, false)
		j.counterSet(p, &t, p.readings.DriverCounters, true)
		if t.losses != nil {
			j.addAbout("loss", Warning, fabric.CounterIncrease, p.Name, join(t.losses)+".", t.lossFix)
		}
		j.counterGaps(p, &t)
		j.keepBaselines(p.key)
	}
	for _, name := range slices.Sorted(maps.Keys(j.Manifest.Counters)) {
		if !j.Manifest.Counters[name].Ignore && j.result.Status == OK && !slices.ContainsFunc(j.ports, func(p port) bool { return p.has(name) }) {
			j.addAbout(name, Unknown, fabric.CounterUnreadable, "", fmt.Sprintf("The manifest has a limit for %s, which no port has.", name),
				"Spell it as the file in the port's counters/ or hw_counters/ is spelt.")
		}
	}
}

func (p port) has(counter string) bool {
	_, standard := p.readings.Counters[counter]
	_, driver := p.readings.DriverCounters[counter]
	return standard || driver
}

func (j *judge) counterSet(p port, t *tally, counters host.Counters, driver bool) {
	// Most counters are only metrics, and sorting them all would be most of a monitor's work here.
	var names []string
	for name, reading := range counters {
		_, hasRule := rules[name]
		limit, hasLimit := j.Manifest.Counters[name]
		if !limit.Ignore && (hasRule || hasLimit || reading.Failure() != "") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		reading, rule, stored := counters[name], rules[name], name
		if driver {
			rule.bits, stored = 0, "hw/"+name
		}
		limit, hasLimit := j.Manifest.Counters[name]
		judged := hasLimit || rule.fix != ""
		value, ok := reading.Get()
		switch {
		case reading.Failure() != "":
			if t.failed == nil {
				t.failed = map[string][]string{}
			}
			t.failed[reading.Failure()] = append(t.failed[reading.Failure()], name)
		case !ok && p.device.isVirtual() && !hasLimit:
			// The link's counters belong to the physical function.
		case !ok && judged:
			t.unsupported = append(t.unsupported, name)
		case ok && rule.isSaturated(value) && !judged:
			j.addAbout(name, OK, fabric.CounterSaturated, p.Name, fmt.Sprintf("%s is full. It counts %s, not errors, and may have filled long ago.", name, countedBy(name)), resetFix)
		case ok && rule.isSaturated(value):
			j.addAbout(name, Warning, fabric.CounterSaturated, p.Name,
				fmt.Sprintf("%s is saturated at %d: it can show no further increase.", name, value), resetFix)
		}
		if !judged {
			continue
		}
		switch c, ok := j.track(p.key, stored, reading); {
		case !ok:
		case c.compared && rule.usual > 0 && !hasLimit:
			if t.count(name, c); c.perHour > float64(rule.usual) {
				t.losses, t.lossFix = append(t.losses, fmt.Sprintf("%s rose by %d %s", name, c.rise, c.period())), rule.fix
			}
		case hasLimit || rule.usual == 0:
			t.count(name, c)
			j.counter(p, name, c, rule, limit)
		case c.reset || j.NeedEarlier:
			t.count(name, c)
		default:
			t.waiting++
		}
	}
}

const resetFix = "Reset the counters, and see whether it rises again:\n  perfquery -R -C DEVICE -P PORT"

func countedBy(counter string) string {
	if counter == "port_xmit_wait" {
		return "congestion"
	}
	return "traffic"
}

func (t *tally) count(name string, c change) {
	t.judged++
	if c.reset {
		t.reset = append(t.reset, name)
	} else if !c.compared {
		t.fresh = append(t.fresh, name)
	}
}

func (j *judge) counter(p port, name string, c change, rule rule, limit Limit) {
	report := func(status Status, code fabric.Code, fix, format string, args ...any) {
		j.addAbout(name, status, code, p.Name, name+fmt.Sprintf(format, args...), fix)
	}
	fix := cmp.Or(rule.fix, "Look up the counter in the driver's manual.")
	perHour := cmp.Or(limit.PerHour, rule.perHour)
	switch {
	case perHour != nil && c.perHour > float64(*perHour):
		report(Critical, fabric.CounterIncrease, fix, " rose by %d %s; the limit is %d an hour.", c.rise, c.period(), *perHour)
	case limit.Lifetime != nil && c.value > *limit.Lifetime:
		report(Critical, fabric.CounterLifetime, fix, " is %d, a lifetime count; the limit is %d.", c.value, *limit.Lifetime)
	case c.perHour > float64(limit.Tolerate) && perHour != nil:
		report(Warning, fabric.CounterIncrease, fix, " rose by %d %s; more than %d an hour is critical.", c.rise, c.period(), *perHour)
	case c.perHour > float64(limit.Tolerate):
		report(Warning, fabric.CounterIncrease, fix, " rose by %d %s.", c.rise, c.period())
	case !c.compared && c.value > limit.Tolerate && !rule.isSaturated(c.value):
		report(Warning, fabric.CounterLifetime, fix+" To see first whether it still rises, use --state or --window.",
			" is %d, a lifetime count: the errors may be old.", c.value)
	}
}

// counterGaps reports what the port's counters could not tell.
func (j *judge) counterGaps(p port, t *tally) {
	const few = 3
	for _, cause := range slices.Sorted(maps.Keys(t.failed)) {
		j.add(Unknown, fabric.CounterUnreadable, p.Name, fmt.Sprintf("Cannot read %s: %s.", joinFirst(t.failed[cause], few), cause), "")
	}
	switch {
	case len(t.unsupported) > 0:
		j.add(Unknown, fabric.CounterUnreadable, p.Name, fmt.Sprintf("The device does not support %s (N/A).", joinFirst(t.unsupported, few)),
			"Read them at the switch port. To accept the device, ignore them in the manifest, or use --skip counters.")
	case t.judged > 0:
		j.pass()
	case t.waiting > 0:
		j.detail("counters of lost packets need an earlier sample")
	case len(t.failed) == 0 && p.device.isVirtual() && j.host.Health.Device(p.Adapter.Name) != nil:
		j.detail("a virtual function has none of the link's counters")
	case len(t.failed) == 0:
		j.add(Unknown, fabric.CounterUnreadable, p.Name, "There are no error counters to judge.", snapshotFix+" If the device has none, use --skip counters.")
	}

	gap := OK
	if j.NeedEarlier {
		gap = Unknown
	}
	if j.NeedEarlier && t.judged > 0 {
		if lost := j.lostCounters(p); lost != nil {
			j.add(Unknown, fabric.CounterUnreadable, p.Name, fmt.Sprintf("The baseline has %s, and this sample does not.", joinFirst(lost, few)), snapshotFix)
		}
	}
	if len(t.reset) > 0 {
		j.add(gap, fabric.CounterReset, p.Name, fmt.Sprintf("Reset since the earlier sample, so the increase is lost: %s.", joinFirst(t.reset, few)), "")
	}
	switch {
	case t.judged == 0:
	case len(t.fresh) == 0:
		j.detail("increases in the past hour")
	case j.Earlier != nil && j.past != j.Earlier:
		j.add(gap, fabric.NoBaseline, p.Name, "The earlier sample is not from earlier in this boot, so lifetime counts were judged.", "")
	case j.NeedEarlier:
		j.add(gap, fabric.NoBaseline, p.Name, "The baseline lacks this port's counters, so lifetime counts were judged.", "")
	default:
		j.detail("lifetime counts, for want of an earlier sample")
	}
}

// lostCounters returns those that the earlier sample had and the port lacks, in order.
func (j *judge) lostCounters(p port) (lost []string) {
	for stored := range j.before(p.key).Counters {
		if name := strings.TrimPrefix(stored, "hw/"); !p.has(name) {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return lost
}
