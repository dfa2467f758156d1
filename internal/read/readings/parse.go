package readings

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ptr"
)

// words splits a line in lower case at white space, commas and the bars of tables.
func words(line string) []string {
	return strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return strings.ContainsRune(" \t\r\u00a0,|", r) })
}

// after returns the word that follows key, or "".
func after(words []string, key string) string {
	if i := slices.Index(words, key); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// number reads a decimal or 0x number up to most.
func number(text string, most int) (int, bool) {
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 31)
	return int(n), err == nil && int(n) <= most
}

func numbers(texts []string, most int) (all []int, ok bool) {
	for _, text := range texts {
		n, ok := number(text, most)
		if !ok {
			return nil, false
		}
		all = append(all, n)
	}
	return all, len(all) > 0
}

// dotted splits "Priority......14" and "OperVLs:....VL0-7", in lower case.
func dotted(line string) (key, value string) {
	key, value, _ = strings.Cut(strings.ToLower(strings.TrimSpace(line)), ".")
	return strings.TrimSuffix(key, ":"), strings.TrimLeft(value, ".")
}

func dottedValue(lines []string, wanted string) string {
	for _, line := range lines {
		if key, value := dotted(line); key == wanted {
			return value
		}
	}
	return ""
}

func parseManager(lid, guid, priority, state string) (host.SubnetManager, bool) {
	states := []host.SMState{host.SMNotActive, host.SMDiscovering, host.SMStandby, host.SMMaster}
	l, okLID := number(lid, 0xffff)
	g, err := ibaddr.ParseGUID(guid)
	p, okPriority := number(priority, 15)
	s, okState := number(state, len(states)-1)
	if !okLID || err != nil || !okPriority || !okState {
		return host.SubnetManager{}, false
	}
	return host.SubnetManager{LID: ibaddr.LID(l), GUID: g, Priority: p, State: states[s]}, true
}

func parseSMInfo(lines []string) (answers []host.SubnetManager) {
	for _, line := range lines {
		if w := words(line); slices.Contains(w, "sminfo:") {
			if manager, ok := parseManager(after(w, "lid"), after(w, "guid"), after(w, "priority"), after(w, "state")); ok {
				answers = append(answers, manager)
			}
		}
	}
	return answers
}

// queryUnanswered tells a query that was sent from one that could not be, for want of a device or permission.
func queryUnanswered(lines []string) bool {
	text := strings.ToLower(strings.Join(lines, "\n"))
	return strings.Contains(text, "sminfo: iberror: failed: query") && !strings.Contains(text, "send failed")
}

// parseSMRecords returns nil if any record is cut: a shorter list would pass for a whole one.
func parseSMRecords(lines []string) (managers []host.SubnetManager) {
	var starts []int
	for i, line := range lines {
		if after(words(line), "sminforecord") == "dump:" {
			starts = append(starts, i)
		}
	}
	starts = append(starts, len(lines))
	for i := range len(starts) - 1 {
		record := lines[starts[i]:starts[i+1]]
		manager, ok := parseManager(dottedValue(record, "lid"), dottedValue(record, "guid"), dottedValue(record, "priority"), dottedValue(record, "smstate"))
		if !ok {
			return nil
		}
		managers = append(managers, manager)
	}
	return managers
}

// ownTable returns the lines below a heading of smpquery or ibccquery, if the
// query went to the port itself: by the empty directed route, or by its LID.
func ownTable(lines []string, heading string, lid host.Fact[ibaddr.LID]) []string {
	for i, line := range lines {
		w := words(line)
		if len(w) < 3 || w[0] != "#" || strings.TrimSuffix(w[1], ":") != heading {
			continue
		}
		_, route, _ := strings.Cut(strings.ToLower(line), "dlid 65535; ")
		route, _, _ = strings.Cut(strings.TrimSpace(route), " ")
		if n, ok := number(after(w, "lid"), 0xffff); route == "0" || (ok && lid.Or(ibaddr.LID(n)) == ibaddr.LID(n)) {
			return lines[i+1:]
		}
	}
	return nil
}

func parseSLToVL(lines []string) []int {
	const levels = 16
	for _, line := range lines {
		if w := words(line); len(w) == 5+levels && w[0] == "ports:" {
			lanes, _ := numbers(w[5:], 15)
			return lanes
		}
	}
	return nil
}

// parseServedVLs reads both arbitration tables. Each is a row of lanes above a row of weights.
func parseServedVLs(lines []string) []int {
	var lanes []int
	served, tables := []int{}, 0
	for _, line := range lines {
		switch w := words(strings.ReplaceAll(line, ":", " ")); {
		case len(w) > 1 && w[0] == "vl":
			lanes, _ = numbers(w[1:], 15)
		case len(w) > 1 && w[0] == "weight":
			weights, ok := numbers(w[1:], 255)
			if !ok || len(weights) != len(lanes) {
				return nil
			}
			for i, weight := range weights {
				if weight > 0 && !slices.Contains(served, lanes[i]) {
					served = append(served, lanes[i])
				}
			}
			if tables++; tables == 2 {
				slices.Sort(served)
				return served
			}
		}
	}
	return nil
}

// parseDataVLs reads OperVLs: VL0, VL0-1, VL0-3, VL0-7 or VL0-14.
func parseDataVLs(lines []string) host.Fact[int] {
	if last, ok := strings.CutPrefix(dottedValue(lines, "opervls"), "vl"); ok {
		if n, ok := number(strings.TrimPrefix(last, "0-"), 14); ok {
			return host.Known(n + 1)
		}
	}
	return host.Fact[int]{}
}

func parseCongestionControl(lines []string) host.Fact[bool] {
	if levels, ok := number(dottedValue(lines, "control_map"), 0xffff); ok {
		return host.Known(levels != 0)
	}
	return host.Fact[bool]{}
}

// parsePFC reads the row "enabled" below mlnx_qos's "PFC configuration:", or dcb's "prio-pfc 0:off 1:on ...".
func parsePFC(lines []string) host.Fact[host.Priorities] {
	inTable := false
	for _, line := range lines {
		w := words(line)
		inTable = inTable || after(w, "pfc") == "configuration:"
		if isRow := len(w) == 9 && (w[0] == "prio-pfc" || (inTable && w[0] == "enabled")); !isRow {
			continue
		}
		var enabled host.Priorities
		for priority, cell := range w[1:] {
			switch strings.TrimPrefix(cell, strconv.Itoa(priority)+":") {
			case "1", "on":
				enabled |= 1 << priority
			case "0", "off":
			default:
				return host.Fact[host.Priorities]{}
			}
		}
		return host.Known(enabled)
	}
	return host.Fact[host.Priorities]{}
}

func parseTrust(lines []string) host.Fact[string] {
	for _, line := range lines {
		w := words(line)
		if state := after(w, "state:"); after(w, "priority") == "trust" && (state == "dscp" || state == "pcp") {
			return host.Known(state)
		}
	}
	return host.Fact[string]{}
}

func parseAdaptiveRouting(lines []string) host.Fact[bool] {
	for _, line := range lines {
		if forced, ok := number(after(words(line), "adaptive_routing_forced_en"), 1); ok {
			return host.Known(forced == 1)
		}
	}
	return host.Fact[bool]{}
}

// parseQueuePairs reads rdma resource show qp, as text or as JSON.
func parseQueuePairs(lines []string) map[string]*host.QueuePairs {
	type row struct {
		Ifname, State, Comm string
		LQPN                *uint32
		PID                 int
	}
	var rows []row
	if json.Unmarshal([]byte(strings.Join(lines, "\n")), &rows) != nil {
		rows = nil
	}
	for _, line := range lines {
		w := strings.Fields(line)
		if n, ok := number(after(w, "lqpn"), 1<<24); ok && w[0] == "link" {
			device, _, _ := strings.Cut(w[1], "/")
			pid, _ := number(after(w, "pid"), 1<<30)
			rows = append(rows, row{device, after(w, "state"), strings.Trim(after(w, "comm"), "[]"), ptr.To(uint32(n)), pid})
		}
	}
	byDevice := map[string]*host.QueuePairs{}
	for _, r := range rows {
		state := host.QPState(strings.ToUpper(r.State))
		if r.LQPN == nil || !slices.Contains(host.QPStates(), state) {
			continue
		}
		if byDevice[r.Ifname] == nil {
			byDevice[r.Ifname] = &host.QueuePairs{}
		}
		byDevice[r.Ifname].Add(host.QP{Number: *r.LQPN, State: state, PID: r.PID, Owner: r.Comm})
	}
	return byDevice
}
