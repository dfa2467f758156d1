package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/words"
)

// A census says what is usual among some hosts.
type census struct {
	*layout
	active tally[int]
	// usualActive is how many active ports a host should have.
	usualActive int
	// norms holds the commonest value of each trait, by place.
	norms map[string]*[traitCount]norm
}

// A norm is a commonest value, how many hosts have it, and a port that has it.
type norm struct {
	value
	hosts int
	model *portProfile
}

// compared returns the host itself and its rails.
func (p *profile) compared() []*portProfile {
	return append([]*portProfile{&p.itself}, group.Where(p.ports, func(port *portProfile) bool { return port.onRail })...)
}

// newCensus counts profiles, each for as many hosts as have it.
func newCensus(l *layout, profiles []*profile, hosts []int) *census {
	c := &census{layout: l, norms: map[string]*[traitCount]norm{}}
	seen := map[string]*[traitCount][]norm{}
	for i, p := range profiles {
		if hosts[i] == 0 {
			continue
		}
		if !p.partial {
			c.active.add(p.active, hosts[i])
		}
		for _, port := range p.compared() {
			if seen[port.place] == nil {
				seen[port.place], c.norms[port.place] = &[traitCount][]norm{}, &[traitCount]norm{}
			}
			for t, v := range port.values {
				if v.text != "" {
					seen[port.place][t] = withValue(seen[port.place][t], norm{v, hosts[i], port})
				}
			}
		}
	}
	for place, traits := range seen {
		for t, values := range traits {
			if len(values) > 0 {
				c.norms[place][t] = slices.MaxFunc(values, func(a, b norm) int { return cmp.Or(a.hosts-b.hosts, cmp.Compare(a.amount, b.amount)) })
			}
		}
	}
	// A switch that fails takes a port from most hosts, and does not make that the rule.
	c.usualActive = c.active.commonestBy(func(a, b int) bool { return a > b })
	if len(c.rails) > c.usualActive && c.active.counts[len(c.rails)] > 0 {
		c.usualActive = len(c.rails)
	}
	return c
}

// withValue counts a value. Past a few dozen different ones, a new one can hardly be the commonest.
func withValue(values []norm, more norm) []norm {
	const mostValues = 64
	if i := slices.IndexFunc(values, func(n norm) bool { return n.value == more.value }); i >= 0 {
		values[i].hosts += more.hosts
	} else if len(values) < mostValues || more.hosts > 1 {
		values = append(values, more)
	}
	return values
}

func (c *census) norm(place string, t trait) norm {
	if norms := c.norms[place]; norms != nil {
		return norms[t]
	}
	return norm{}
}

// usual returns the commonest value and how many have it, or zeros.
func (c *census) usual(place string, t trait) (value, int) {
	n := c.norm(place, t)
	return n.value, n.hosts
}

// A difference is a way in which a host is not like the usual one.
type difference struct {
	sort
	ports []string
	// devices has each host's ports, once differences are merged.
	devices []fabric.Device
	// others counts the hosts that have the usual value.
	others int
	// everywhere says that it holds for all rails, and variously that the ports are not the same on each host.
	everywhere, variously bool
	fix                   string
}

// A sort is what hosts must have in common to share a finding.
type sort struct {
	// code is empty for a difference that is no finding by itself.
	code fabric.Code
	harm harm
	// has and usual complete "HAS where 12 others have USUAL".
	has, usual string
	// mayBeMeant says that it is no fault if many hosts have it.
	mayBeMeant bool
}

func (d difference) String() string {
	text := d.has
	switch {
	case d.everywhere || len(d.ports) == 0:
	case d.variously:
		text += " (among " + words.List(d.ports) + ")"
	default:
		text += " (" + words.List(d.ports) + ")"
	}
	return fmt.Sprintf("%s where %s %s", text, count(d.others, "other")+byNumber(d.others, " has", " have"), d.usual)
}

// differences compares a profile with the census.
func (c *census) differences(p *profile) []difference {
	found := c.missingRails(p)
	// Where an adapter is gone, those after it have taken its name and each other's.
	renumbered := slices.ContainsFunc(found, func(d difference) bool { return d.code == fabric.RailMissing })
	swap, compared := c.swappedSubnets(p), p.compared()
	for t := range traitCount {
		switch {
		case t == subnetTrait && renumbered:
		case t == subnetTrait && swap != nil:
			found = append(found, c.swapped(swap))
		default:
			found = append(found, c.differencesIn(p, compared, t)...)
		}
	}
	return append(found, c.otherPortsDown(p)...)
}

func (c *census) missingRails(p *profile) (found []difference) {
	usual := c.usualActive
	if p.partial || p.active >= usual {
		return nil
	}
	for _, rail := range c.rails {
		if port := p.port(rail.name); port == nil {
			found = withPort(found, difference{sort: sort{code: fabric.RailMissing, has: "missing", mayBeMeant: true}}, rail.name)
		} else if !port.active {
			found = withPort(found, inactive(port), port.name)
		}
	}
	for i := range found {
		d := &found[i]
		d.has = fmt.Sprintf("%s and %d %s", count(p.active, "active port"), len(d.ports), d.has)
		d.harm, d.usual, d.others = degrades, thousands(usual), c.active.counts[usual]
		if d.code == fabric.RailMissing && p.otherHardware {
			d.ports = nil
		}
	}
	return found
}

func inactive(port *portProfile) difference {
	state := "down"
	if port.inactive.Code == fabric.NoSubnetManager {
		state = "without a subnet manager"
	}
	return difference{sort: sort{code: port.inactive.Code, has: state}, fix: port.inactive.Fix.String()}
}

// otherPortsDown finds the storage and management ports that the other hosts have active. A job's own traffic does not need them.
func (c *census) otherPortsDown(p *profile) (found []difference) {
	for _, usual := range c.others {
		if port := p.port(usual.name); port != nil && !port.active {
			d := inactive(port)
			d.has, d.usual, d.others = "a "+string(usual.role)+" port "+d.has, "it active", c.activeOn[usual.name]
			found = withPort(found, d, port.name)
		}
	}
	return found
}

// withPort adds a port to the difference of that sort, which it adds if need be.
func withPort(found []difference, d difference, port string) []difference {
	i := slices.IndexFunc(found, func(earlier difference) bool { return earlier.code == d.code && earlier.has == d.has })
	if i < 0 {
		i, found = len(found), append(found, d)
	}
	found[i].ports = append(found[i].ports, port)
	return found
}

func (c *census) differencesIn(p *profile, compared []*portProfile, t trait) (found []difference) {
	rule := traitRules[t]
	for _, port := range compared {
		own := port.values[t]
		usual, others := c.usual(port.place, t)
		if own.text == "" || others == 0 || own == usual || (t == gidIndexTrait && c.differsIn(port, gidKindTrait)) {
			continue
		}
		if (t == pcieTrait || t == gpuLinkTrait) && (own.amount >= usual.amount || port.pcieSuffices) {
			continue
		}
		d := difference{sort: sort{code: rule.code, harm: rule.harm, has: rule.name + " " + own.text, usual: usual.text, mayBeMeant: t != mtuTrait && t != pcieTrait}, others: others}
		if own.amount > usual.amount {
			d.harm = harmless
		}
		found = withPort(found, d, port.name)
	}
	for i := range found {
		found[i].everywhere = t >= versionTrait || len(found[i].ports) >= p.active
	}
	return found
}

func (c *census) differsIn(port *portProfile, t trait) bool {
	usual, _ := c.usual(port.place, t)
	return port.values[t] != usual
}

// A swap maps ports to those in whose place they are.
type swap map[string]string

// orNil returns the swap if its ports have exactly each other's places.
func (s swap) orNil() swap {
	taken := map[string]bool{}
	for _, place := range s {
		if taken[place] || s[place] == "" {
			return nil
		}
		taken[place] = true
	}
	if len(s) == 0 {
		return nil
	}
	return s
}

func (c *census) swappedSubnets(p *profile) swap {
	s := swap{}
	for _, port := range p.ports {
		if own := port.values[subnetTrait]; port.onRail && own.text != "" && c.differsIn(port, subnetTrait) {
			s[port.place] = ""
			for _, rail := range c.rails {
				if usual, _ := c.usual(rail.name, subnetTrait); usual == own {
					s[port.place] = rail.name
				}
			}
		}
	}
	return s.orNil()
}

func (c *census) swapped(s swap) difference {
	var moves []string
	for _, rail := range c.rails {
		if place := s[rail.name]; place != "" {
			moves = append(moves, rail.name+" on the rail of "+place)
		}
	}
	return difference{sort: sort{code: fabric.RailsSwapped, harm: degrades, has: words.List(moves), usual: "each port on its own"}, others: c.active.counts[c.usualActive]}
}
