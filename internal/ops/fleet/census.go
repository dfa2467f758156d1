package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// A census says what is usual among some hosts.
type census struct {
	// rails are the ports that half of them have, and a quarter have active, in order.
	rails  []string
	active tally[int]
	// usualActive is how many active ports a host should have.
	usualActive int
	values      map[portTrait]*tally[value]
}

type portTrait struct {
	port  string
	trait trait
}

// newCensus counts profiles, each for as many hosts as have it.
func newCensus(profiles []*profile, hosts []int) *census {
	c := &census{values: map[portTrait]*tally[value]{}}
	var ports, present tally[string]
	total := 0
	for i, p := range profiles {
		if hosts[i] == 0 {
			continue
		}
		if total += hosts[i]; !p.partial {
			c.active.add(p.active, hosts[i])
		}
		for _, port := range p.ports {
			if present.add(port.name, hosts[i]); port.active {
				ports.add(port.name, hosts[i])
			}
			for t, v := range port.values {
				if key := (portTrait{port.name, trait(t)}); v.text != "" {
					c.values[key] = cmp.Or(c.values[key], &tally[value]{})
					c.values[key].add(v, hosts[i])
				}
			}
		}
	}
	c.rails = slices.DeleteFunc(ports.values, func(name string) bool { return 2*present.counts[name] < total || 4*ports.counts[name] < total })
	// A switch that fails takes a port from most hosts, and does not make that the rule.
	c.usualActive = c.active.commonestBy(func(a, b int) bool { return a > b })
	if len(c.rails) > c.usualActive && c.active.counts[len(c.rails)] > 0 {
		c.usualActive = len(c.rails)
	}
	slices.SortFunc(c.rails, hostlist.Compare)
	return c
}

// usual returns the commonest value and how many have it, or zeros.
func (c *census) usual(port string, t trait) (value, int) {
	values := c.values[portTrait{port, t}]
	if values == nil {
		return value{}, 0
	}
	best := values.commonestBy(func(a, b value) bool { return a.amount > b.amount })
	return best, values.counts[best]
}

// A difference is a way in which a host is not like the usual one.
type difference struct {
	sort
	ports []string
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
	others     int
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
	swap := c.swappedSubnets(p)
	for t := range traitCount {
		switch {
		case t == subnetTrait && renumbered:
		case t == subnetTrait && swap != nil:
			found = append(found, c.swapped(swap))
		default:
			found = append(found, c.differencesIn(p, t)...)
		}
	}
	return found
}

func (c *census) missingRails(p *profile) (found []difference) {
	usual := c.usualActive
	if p.partial || p.active >= usual {
		return nil
	}
	for _, rail := range c.rails {
		if port := p.port(rail); port == nil {
			found = withPort(found, difference{sort: sort{code: fabric.RailMissing, has: "missing", mayBeMeant: true}}, rail)
		} else if why := port.inactive; !port.active {
			state := map[bool]string{false: "down", true: "without a subnet manager"}[why.Code == fabric.NoSubnetManager]
			found = withPort(found, difference{sort: sort{code: why.Code, has: state}, fix: why.Fix.String()}, rail)
		}
	}
	for i := range found {
		d := &found[i]
		d.has = fmt.Sprintf("%s and %d %s", count(p.active, "active port"), len(d.ports), d.has)
		d.harm, d.usual, d.others = degrades, thousands(usual), c.active.counts[usual]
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

func (c *census) differencesIn(p *profile, t trait) (found []difference) {
	rule := traitRules[t]
	for _, port := range p.ports {
		own := port.values[t]
		usual, others := c.usual(port.name, t)
		if own.text == "" || others == 0 || own == usual || (t == gidIndexTrait && c.differsIn(port, gidKindTrait)) {
			continue
		}
		d := difference{sort: sort{code: rule.code, harm: rule.harm, has: rule.name + " " + own.text, usual: usual.text, others: others, mayBeMeant: t != mtuTrait}}
		if own.amount > usual.amount {
			d.harm = harmless
		}
		found = withPort(found, d, port.name)
	}
	for i := range found {
		found[i].everywhere = t == versionTrait || len(found[i].ports) >= p.active
	}
	return found
}

func (c *census) differsIn(port portProfile, t trait) bool {
	usual, _ := c.usual(port.name, t)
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
		if own := port.values[subnetTrait]; own.text != "" && c.differsIn(port, subnetTrait) {
			s[port.name] = ""
			for _, rail := range c.rails {
				if usual, _ := c.usual(rail, subnetTrait); usual == own {
					s[port.name] = rail
				}
			}
		}
	}
	return s.orNil()
}

func (c *census) swapped(s swap) difference {
	var moves []string
	for _, rail := range c.rails {
		if place := s[rail]; place != "" {
			moves = append(moves, rail+" on the rail of "+place)
		}
	}
	return difference{sort: sort{code: fabric.RailsSwapped, harm: degrades, has: words.List(moves), usual: "each port on its own", others: c.active.counts[c.usualActive]}}
}
