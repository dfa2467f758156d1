package fleet

import (
	"io"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/page"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// MaxMappedGroups bounds the groups in the heat map of [Report.WriteHTML].
const MaxMappedGroups = 40

// WriteHTML writes the report as one page that needs no other file. It works only on a report from [Fleet.Judge].
func (r *Report) WriteHTML(w io.Writer) error {
	p := page.Page{Verdict: r.Verdict, Summary: r.Summary, Sample: r.Sample, Exclude: hostsOnPage(r.Exclude), Copies: r.copies()}
	for _, f := range r.Findings {
		p.Findings = append(p.Findings, page.Finding{Finding: f.Finding, Hosts: f.Hosts})
	}
	excluded := setOf(r.Exclude)
	for _, g := range r.Groups {
		leftOut := group.Where(g.Hosts, func(name string) bool { return excluded[name] })
		p.Groups = append(p.Groups, page.Group{Hosts: hostsOnPage(g.Hosts), Excluded: len(leftOut), Findings: g.Findings})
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

// copies returns the exclude list in the forms that a scheduler takes.
func (r *Report) copies() []page.Copy {
	isUnsafe := func(name string) bool { return !hostlist.Safe(name) }
	if len(r.Exclude) == 0 {
		return nil
	}
	list := hostlist.Compress(r.Exclude)
	copies := []page.Copy{{Label: "Copy list", Text: list}}
	nodes := sortedNames(group.Map(r.ExcludedPods, func(pod host.Pod) string { return pod.Node }))
	switch {
	case len(r.Usable) < 2:
	case len(nodes) > 0 && !slices.ContainsFunc(nodes, isUnsafe):
		copies = append(copies, page.Copy{Label: "Copy kubectl cordon", Text: "kubectl cordon " + strings.Join(nodes, " ")})
	case len(nodes) == 0 && !slices.ContainsFunc(r.Exclude, isUnsafe):
		copies = append(copies, page.Copy{Label: "Copy sbatch --exclude", Text: "sbatch --exclude=" + words.ShellQuote(list)})
	}
	return copies
}

func hostsOnPage(names []string) page.Hosts {
	return page.Hosts{Names: names, List: hostlist.Compress(names)}
}

// mapped chooses the groups of the heat map: the largest, and one for each finding before any second.
func (r *Report) mapped() []int {
	chosen, shown := []int{0}, map[int]bool{}
	for _, onlyNew := range []bool{true, false} {
		for i, g := range r.Groups {
			isNew := slices.ContainsFunc(g.Findings, func(f int) bool { return !shown[f] })
			if len(chosen) < MaxMappedGroups && (isNew || !onlyNew) && !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
				for _, f := range g.Findings {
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
			causes := slices.DeleteFunc(report.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Info })
			cells[column][row] = r.cell(groups[column], groups[row], j.Verdict(b, a), report.Summary, causes)
			cells[row][column] = r.cell(groups[row], groups[column], j.Verdict(a, b), report.Summary, causes)
		}
	})
	return cells
}

// cell puts the fleet's findings first. They know which host is at fault, where a pair's fix may change the healthy one.
func (r *Report) cell(from, to int, verdict reach.Answer, summary string, causes []fabric.Finding) *page.Cell {
	const mostCauses = 4
	cell := &page.Cell{Verdict: verdict, Summary: summary, Findings: group.Distinct(slices.Concat(r.Groups[from].Findings, r.Groups[to].Findings))}
	if verdict != reach.Reachable {
		// What stops the pair comes before what only slows one of them.
		isError := func(i int) bool { return r.Findings[i].Severity == fabric.Error }
		cell.Findings = group.Distinct(append(group.Where(cell.Findings, isError), cell.Findings...))
	}
	if len(cell.Findings) == 0 {
		for i, f := range r.Findings {
			if len(f.Hosts) == 0 && slices.ContainsFunc(causes, func(cause fabric.Finding) bool { return cause.Code == f.Code }) {
				cell.Findings = append(cell.Findings, i)
			}
		}
	}
	cell.Causes = slices.Clone(causes[:min(len(causes), mostCauses)])
	for i := range cell.Causes {
		if len(cell.Findings) > 0 {
			cell.Causes[i].Fix = ""
		}
	}
	return cell
}
