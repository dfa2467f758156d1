package fleet

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
)

// A Rail is the port of all hosts that has one place in them, under its name on the commonest hardware.
type Rail struct {
	Port string `json:"port"`
	// Usual describes the port of most hosts, and Alike counts those that have it so.
	Usual string `json:"usual"`
	Alike int    `json:"alike"`
	// Odd holds the other states that it is in, the commonest first.
	Odd []RailState `json:"odd"`
}

// A RailState says how some hosts' port differs from the usual one.
type RailState struct {
	State string   `json:"state"`
	Hosts []string `json:"hosts"`
}

func (q *analysis) rails() []Rail {
	rails := []Rail{}
	for _, port := range sortedNames(group.Map(q.layout.rails, func(rail *portProfile) string { return rail.name })) {
		var usual []string
		for t := range versionTrait {
			if v, _ := q.census.usual(port, t); t != pcieTrait && v.text != "" && v.text != "none" {
				usual = append(usual, describeTrait(t, v))
			}
		}
		rail := Rail{Port: port, Usual: strings.Join(usual, ", "), Odd: []RailState{}}
		states := make([]string, len(q.profiles))
		for i, p := range q.profiles {
			states[i] = q.census.stateOf(p, port)
		}
		places := map[string]int{}
		for h, m := range q.members {
			state := states[q.variant[h]]
			if place := q.swaps[int32(h)][port]; place != "" {
				state = "on the rail of " + place
			}
			if state == "" {
				rail.Alike++
				continue
			}
			if _, seen := places[state]; !seen {
				places[state], rail.Odd = len(rail.Odd), append(rail.Odd, RailState{State: state})
			}
			rail.Odd[places[state]].Hosts = append(rail.Odd[places[state]].Hosts, m.shown)
		}
		slices.SortStableFunc(rail.Odd, func(a, b RailState) int { return len(b.Hosts) - len(a.Hosts) })
		rails = append(rails, rail)
	}
	return rails
}

func describeTrait(t trait, v value) string {
	if t == linkTrait || t == rateTrait || t == gidKindTrait {
		return v.text
	}
	return traitRules[t].name + " " + v.text
}

// stateOf says how a profile's port differs from the usual one, or returns "".
func (c *census) stateOf(p *profile, name string) string {
	port := p.port(name)
	switch {
	case port == nil && p.partial:
		return "not shown"
	case port == nil:
		return "missing"
	case port.inactive.Code == fabric.NoSubnetManager:
		return "no subnet manager"
	case !port.active:
		return "down"
	}
	if c.differsIn(port, subnetTrait) && c.swappedSubnets(p)[name] != "" {
		return "on the rail of " + c.swappedSubnets(p)[name]
	}
	var odd []string
	for t, own := range port.values {
		if own.text != "" && c.differsIn(port, trait(t)) {
			odd = append(odd, describeTrait(trait(t), own))
		}
	}
	return strings.Join(odd, ", ")
}
