package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reachwire/reachwire/internal/read/source"
)

// hostHelp says what a HOST is, for the help of the commands that take one.
const hostHelp = `A HOST is local (this machine), - (standard input), or a path: a snapshot, the
pasted output of the usual tools, or a folder or tar archive like a sosreport.`

// loadHost reads a HOST argument, and says on stderr what was amiss in it.
func (a *app) loadHost(arg string) (source.Loaded, error) {
	if loaded, ok := a.picked[arg]; ok {
		a.reportSource(loaded)
		return loaded, nil
	}
	loaded, err := source.Load(arg, a.stdin)
	if err == nil {
		a.reportSource(loaded)
	}
	return loaded, err
}

func (a *app) reportSource(loaded source.Loaded) {
	for _, warning := range loaded.Warnings {
		a.warnf("%s: %s", loaded.Origin, warning)
	}
	const conflictsShown = 5
	for i, conflict := range loaded.Conflicts {
		if i == conflictsShown && !a.verbose {
			a.warnf("%s: and %s (-v shows them)", loaded.Origin, hostCount(len(loaded.Conflicts)-i, "more contradiction"))
			break
		}
		a.warnf("%s: contradiction: %s", loaded.Origin, conflict)
	}
	a.reportIgnored(loaded)
}

func (a *app) reportIgnored(loaded source.Loaded) {
	var files, lines int
	for _, ignored := range loaded.Ignored {
		place := cmp.Or(ignored.File, loaded.Origin)
		if ignored.Line == 0 {
			files++
		} else {
			lines++
			place = fmt.Sprintf("%s:%d", place, ignored.Line)
		}
		if a.verbose {
			a.warnf("%s: not understood: %.200s", place, ignored.Text)
		}
	}
	var counts []string
	if lines > 0 {
		counts = append(counts, hostCount(lines, "line"))
	}
	if files > 0 {
		counts = append(counts, hostCount(files, "file"))
	}
	if counts != nil && !a.verbose {
		a.warnf("%s: %s not understood (-v shows which)", loaded.Origin, strings.Join(counts, " and "))
	}
}

func hostCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
