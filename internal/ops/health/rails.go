package health

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// guessedTopic marks the finding about a port that may have no cable on purpose.
const guessedTopic = "guessed"

// rails holds what the hosts of a fleet can learn from each other about their ports' roles.
type rails struct {
	// layout is equal on hosts with the same adapters under the same names.
	layout string
	// active are compute ports. doubtful are down, and by the host's own facts perhaps never used.
	active, doubtful []string
}

func (r *rails) note(p port) {
	r.layout += p.Name + " " + p.Adapter.BoardID.Or("") + "\n"
	switch role, basis := p.purpose.Role, p.purpose.Basis; {
	case p.Active && role == ports.Compute:
		r.active = append(r.active, p.Name)
	case !p.Active && (basis == ports.Guessed || (basis == ports.Inferred && role == ports.Unused)):
		r.doubtful = append(r.doubtful, p.Name)
	}
}

// railCounts counts the hosts of one layout, and on how many each port is an active compute port.
type railCounts struct {
	hosts  int
	active map[string]int
}

// learn makes a fault of each doubtful port that at least half of the alike hosts use for compute.
func (r *Report) learn(alike *railCounts) {
	lost := group.Where(r.rails.doubtful, func(name string) bool { return 2*alike.active[name] >= alike.hosts })
	link := slices.IndexFunc(r.Checks, func(c Result) bool { return c.Check == Link && c.Status != Skipped })
	if len(lost) == 0 || link < 0 {
		return
	}
	findings := []Finding{{
		Finding: fabric.Finding{Code: fabric.PortDown, Severity: fabric.Error, Message: "The port is down. Other hosts use it for compute.", Fix: portDownFix},
		Check:   Link, Status: Critical, places: lost,
	}}
	for _, f := range r.Findings {
		if f.topic == guessedTopic {
			f.places = group.Where(f.places, func(name string) bool { return !slices.Contains(lost, name) })
		}
		if f.topic != guessedTopic || len(f.places) > 0 {
			findings = append(findings, f)
		}
	}
	r.Checks = slices.Clone(r.Checks)
	r.Findings, r.Status, r.Checks[link].Status = findings, Critical, Critical
}
