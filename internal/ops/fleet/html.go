package fleet

import (
	"io"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/page"
)

// MaxMappedGroups bounds the groups in the heat map of [Report.WriteHTML].
const MaxMappedGroups = 40

// WriteHTML writes the report as one page that needs no other file. It works only on a report from [Fleet.Judge].
func (r *Report) WriteHTML(w io.Writer) error {
	p := page.Page{
		Verdict: r.Verdict, Summary: r.Summary, Sample: r.Sample,
		Usable: hostsOnPage(r.Usable), Exclude: hostsOnPage(r.Exclude), Unsafe: slices.ContainsFunc(r.Exclude, func(name string) bool { return !hostlist.Safe(name) }),
	}
	for _, f := range r.Findings {
		p.Findings = append(p.Findings, page.Finding{Finding: f.Finding, Hosts: f.Hosts})
	}
	for _, group := range r.Groups {
		p.Groups = append(p.Groups, page.Group{Hosts: hostsOnPage(group.Hosts), Findings: group.Findings})
	}
	for _, rail := range r.Rails {
		shown := page.Rail{Port: rail.Port, Usual: rail.Usual, Alike: rail.Alike}
		for _, odd := range rail.Odd {
			shown.Odd = append(shown.Odd, page.RailState{State: odd.State, Hosts: hostsOnPage(odd.Hosts)})
		}
		p.Rails = append(p.Rails, shown)
	}
	p.Mapped = r.mapped()
	p.Cells = r.cells(p.Mapped)
	return p.Write(w)
}

func hostsOnPage(names []string) page.Hosts {
	return page.Hosts{Names: names, List: hostlist.Compress(names)}
}

// mapped chooses the groups of the heat map: the largest, and one for each finding before any second.
func (r *Report) mapped() []int {
	chosen, shown := []int{0}, map[int]bool{}
	for _, onlyNew := range []bool{true, false} {
		for i, group := range r.Groups {
			isNew := slices.ContainsFunc(group.Findings, func(f int) bool { return !shown[f] })
			if len(chosen) < MaxMappedGroups && (isNew || !onlyNew) && !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
				for _, f := range group.Findings {
					shown[f] = true
				}
			}
		}
	}
	slices.Sort(chosen)
	return chosen
}

// cells explains a pair of each two groups, in both orders.
func (r *Report) cells(groups []int) [][]*page.Cell {
	j, cells := r.judgement, make([][]*page.Cell, len(groups))
	for i := range cells {
		cells[i] = make([]*page.Cell, len(groups))
	}
	grid.Each(len(groups), func(_ *struct{}, row int32) {
		for column := int(row); column < len(groups); column++ {
			a, b := r.witnesses(groups[row], groups[column])
			if a == b {
				continue
			}
			report := j.diagnose(a, b, pair.Diagnose)
			const mostCauses = 4
			causes := slices.DeleteFunc(report.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Info })
			cell := page.Cell{Verdict: j.Verdict(a, b), Summary: report.Summary, Causes: causes[:min(len(causes), mostCauses)]}
			back := cell
			back.Verdict = j.Verdict(b, a)
			cells[column][row], cells[row][column] = &back, &cell
		}
	})
	return cells
}
