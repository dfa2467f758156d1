package paste

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

var (
	ruleRow = rowShape{
		keys:  []string{"from", "to", "iif", "oif", "lookup", "proto", "fwmark", "goto", "tos", "uidrange", "ipproto", "sport", "dport", "suppress_prefixlength"},
		flags: []string{"unreachable", "blackhole", "prohibit", "[detached]"},
	}
	neighbourRow = rowShape{keys: []string{"dev", "lladdr"}, flags: append([]string{"router"}, neighbourStates...)}
)

// readRule reads "32765: [not] from 10.0.0.0/24 ... lookup 100".
func (p *parser) readRule(words []string) bool {
	if head, glued, ok := strings.Cut(words[0], ":"); ok && (glued == "from" || glued == "not") {
		words = append([]string{head + ":", glued}, words[1:]...)
	}
	priority, ok := numbered(words[0])
	if !ok || len(words) < 3 || words[1] != "from" && (words[1] != "not" || words[2] != "from") {
		return false
	}
	rule, whole := parseRule(words[1:])
	rule.Priority = uint32(priority)
	s := p.open(ipRules)
	if n := len(s.routes.rules); n > 0 && s.routes.rules[n-1].Priority > rule.Priority {
		s = p.restart(ipRules)
	}
	if !whole || p.elided {
		s.cut = true
		return false
	}
	s.routes.rules = append(s.routes.rules, rule)
	const kernelsMain = 32766
	p.hold(last(words), priority < kernelsMain, func(whole bool) {
		if !whole {
			s.routes.rules = s.routes.rules[:len(s.routes.rules)-1]
		}
	})
	return true
}

// parseRule reports false if the words end before the rule's action.
func parseRule(words []string) (rule host.Rule, whole bool) {
	var other []string
	valid := true
	selector := func(word string) netip.Prefix {
		prefix, ok := parsePrefix(word)
		valid = valid && (ok || word == "all")
		if !ok {
			return netip.Prefix{}
		}
		return prefix
	}
	for i := 0; i < len(words); i++ {
		word, value := words[i], after(words[i:], words[i])
		switch word {
		case "not":
			rule.Not = true
			continue
		case "[detached]":
			continue
		case "unreachable", "blackhole", "prohibit":
			rule.Action, whole = host.RouteType(word), true
			continue
		case "from":
			rule.From = selector(value)
		case "to":
			rule.To = selector(value)
		case "iif":
			rule.InDev = value
		case "oif":
			rule.OutDev = value
		case "proto":
		case "lookup", "table":
			stump := value != "main" && value != "local" && value != "default" && abbreviates(value, "main", "local", "default")
			whole = value != "" && !stump
			if rule.L3MDev = value == "[l3mdev-table]"; !rule.L3MDev {
				rule.Table = tableNamed(value)
			}
		default:
			other, whole = append(other, word), whole || word == "goto" || word == "nop"
			continue
		}
		i++
	}
	rule.Other = strings.Join(other, " ")
	return rule, whole && valid
}

// closeRules takes the rules for whole only if the kernel's own are among them.
func (p *parser) closeRules(s *section) {
	rules, f := s.routes.rules, s.command.ip.family
	looksUp := func(table host.Table) bool {
		return slices.ContainsFunc(rules, func(r host.Rule) bool { return r.Table == table && !r.L3MDev && r.Action == "" })
	}
	for _, r := range rules {
		f = cmp.Or(f, familyOf(r.From.Addr()), familyOf(r.To.Addr()))
	}
	// Only IPv4 has a table named default.
	if f == anyFamily && !s.hasCommand() && p.routing[inet].Rules != nil && !looksUp(host.TableDefault) {
		f = inet6
	}
	all := &p.routing[max(f, inet)]
	if !s.whole() && !s.outlastsFilters() || s.command.ip.selected || s.command.ip.table != "" || !looksUp(host.TableMain) || !looksUp(host.TableLocal) {
		all.otherTables = all.otherTables || slices.ContainsFunc(rules, func(r host.Rule) bool {
			return r.L3MDev || r.Table != host.TableMain && r.Table != host.TableLocal && r.Table != host.TableDefault
		})
		if len(rules) > 0 && (all.Rules == nil || all.RulesPartial) {
			all.Rules, all.RulesPartial = union(all.Rules, rules), true
			slices.SortStableFunc(all.Rules, func(a, b host.Rule) int { return cmp.Compare(a.Priority, b.Priority) })
		}
		return
	}
	if all.Rules != nil && !all.RulesPartial && !slices.Equal(all.Rules, rules) {
		p.conflict(all.rulesLine, max(f, inet).String()+" rules", "one list", "another")
	}
	all.Rules, all.RulesPartial, all.rulesLine = rules, false, s.firstLine
}

var neighbourStates = []string{"REACHABLE", "STALE", "DELAY", "PROBE", "FAILED", "INCOMPLETE", "PERMANENT", "NOARP", "NONE"}

// readNeighbour reads "10.0.0.9 dev eth0 lladdr MAC REACHABLE".
func (p *parser) readNeighbour(words []string) bool {
	state := slices.IndexFunc(words, func(word string) bool { return slices.Contains(neighbourStates, word) })
	if state < 0 && !slices.Contains(words, "lladdr") {
		// A neighbour that was cut short must not pass for a route to one host.
		_, isAddress := parseAddr(words[0])
		return isAddress && (p.in(ipNeighbours) != nil || p.waiting(ipNeighbours) != nil && p.waiting(ipRoutes) == nil && p.in(ipRoutes) == nil) && len(words) <= 4 && !slices.Contains(words, "via")
	}
	ip, ok := parseAddr(words[0])
	if !ok {
		return false
	}
	s := p.open(ipNeighbours)
	n := host.Neighbour{IP: ip, Dev: cmp.Or(after(words, "dev"), s.command.ip.dev)}
	n.MAC, _ = parseMAC(after(words, "lladdr"))
	if state >= 0 {
		n.State = words[state]
	}
	if n.Dev != "" && !p.neighbours[n] {
		put(&p.neighbours, n, true)
		p.host.Neighbours = append(p.host.Neighbours, n)
	}
	return n.Dev != ""
}

func (p *parser) closeNeighbours(s *section) {
	if p.host.Neighbours == nil && s.whole() && !s.command.ip.selected {
		p.host.Neighbours = host.List[host.Neighbour]{}
	}
}
