// Package paste reads a [host.Host] from the output of the usual tools, as
// people paste it: in any order, with or without the command lines, quoted,
// prefixed, filtered or cut short.
//
// It knows ibv_devinfo, ibv_devices, ibstat, ibstatus, show_gids, ibdev2netdev,
// rdma, ip, ifconfig, route, sysctl, ucx_info, nvidia-smi, lspci, ulimit, env, and
// files shown by cat or grep: format.go has a record for each.
// What the text does not show stays unknown, and a list that may
// lack members is marked as partial.
package paste

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/textline"
)

// The limits on a text.
const (
	MaxSize  = 64 << 20
	MaxLines = 2_000_000
	MaxHosts = 100_000
	// MaxRecords bounds the lines of one host that are understood. A device, port or interface counts for a few more.
	MaxRecords = 250_000
)

// ErrNotUnderstood reports text that holds no output of a known tool.
var ErrNotUnderstood = errors.New("no output of a known tool found")

// ErrStrayPKey reports a P_Key other than the default whose port the text does not show.
var ErrStrayPKey = errors.New("a P_Key that cannot be matched to a port")

// A SeveralHostsError reports text that describes more than one host. [ParseMany] reads such text.
type SeveralHostsError struct {
	// Names holds what the hosts are called. It is empty if nothing names them.
	Names []string
	// Proof is a fact on which they differ, or nil if labels tell them apart.
	Proof *Conflict
}

func (e *SeveralHostsError) Error() string {
	const shown = 4
	who := "more than one host"
	if len(e.Names) > shown {
		who = fmt.Sprintf("%d hosts (%s, ...)", len(e.Names), strings.Join(e.Names[:shown], ", "))
	} else if len(e.Names) > 1 {
		who = fmt.Sprintf("%d hosts (%s)", len(e.Names), strings.Join(e.Names, ", "))
	}
	if c := e.Proof; c != nil {
		who += fmt.Sprintf(": %s is %s on line %d and %s on line %d", c.Fact, c.Earlier, c.EarlierLine, c.Later, c.Line)
	}
	return "the text holds the output of " + who + "; put each host's lines in a file of its own"
}

// A Result is what a text says about one host.
type Result struct {
	Host *host.Host
	// Ignored holds the lines that were not understood, and those from another network namespace.
	Ignored []Line
	// Conflicts holds the facts to which the text gives two values.
	Conflicts []Conflict
}

// A Line is a line of the text. Numbers start at 1.
type Line struct {
	Number int
	Text   string
}

// A Conflict is a fact with two values. The later one, on Line, is kept.
type Conflict struct {
	EarlierLine, Line int
	Fact              string
	Earlier, Later    string
}

// In returns the conflict as a merge reports it, with both places in the named file.
func (c Conflict) In(file string) host.Conflict {
	place := strings.TrimPrefix(fmt.Sprintf("%s lines %d and %d", file, c.EarlierLine, c.Line), " ")
	return host.Conflict{Path: c.Fact + " (" + place + ")", Values: []string{c.Earlier, c.Later}, Kept: c.Later}
}

// Parse reads the output of any number of tools on one host.
func Parse(text []byte) (Result, error) { return ParseOutput("", text) }

// ParseOutput reads what one command printed. Underscores may stand for the
// command's spaces, as they do in the file names of a sosreport. If the command
// names no known tool, ParseOutput is [Parse].
func ParseOutput(command string, text []byte) (Result, error) {
	if name, _ := netnsOf(strings.ReplaceAll(command, "_", " ")); name != "" || strings.Contains(command, "netns") {
		return Result{}, ErrNotUnderstood // the view of another network namespace
	}
	raw, err := splitLines(text)
	if err != nil {
		return Result{}, err
	}
	speakers, lines, err := scan(raw)
	if err != nil {
		return Result{}, err
	}
	p := readSpeakers(speakers, command)
	if p.records <= MaxRecords && unwrap(raw, lines) {
		if speakers, _, err = scan(raw); err != nil {
			return Result{}, err
		}
		p = readSpeakers(speakers, command)
	}
	result, err := p.finish()
	if err != nil {
		return Result{}, err
	}
	if err := nameHost(&result, p.heard, slices.ContainsFunc(speakers, (*speaker).entersContainer)); err != nil {
		return Result{}, err
	}
	return result, nil
}

// HasSeveralHosts reports whether a text that begins so is one for [ParseMany].
func HasSeveralHosts(head []byte) bool {
	raw, _ := splitLines(head)
	speakers, _, err := scan(raw)
	named, labelled := 0, 0
	for _, s := range speakers {
		if s.labelled {
			labelled++
		} else if s.Host != "" {
			named++
		}
	}
	if err != nil || labelled > 1 || named < 2 {
		return err != nil || labelled > 1
	}
	_, err = Parse(head)
	_, several := errs.As[*SeveralHostsError](err)
	return several
}

// A Part is what one of several hosts printed.
type Part struct {
	// Name is "rank-N" for a host that has only a rank. Line is where its output begins.
	Name string
	Line int
	Result
	// Err says why its output describes no host.
	Err error
}

// ParseMany reads text from several hosts, told apart by the prefixes of pdsh,
// clush, srun or mpirun, by dshbak's headings, or by prompts. Hosts come in the
// order of their first lines.
func ParseMany(text []byte) (iter.Seq[Part], error) {
	raw, err := splitLines(text)
	if err != nil {
		return nil, err
	}
	speakers, lines, err := scan(raw)
	if err != nil {
		return nil, err
	}
	// The rest of a wrapped row has no label.
	if slices.ContainsFunc(lines, func(l *line) bool { return l.origin == (textline.Origin{}) && !l.prompted && l.text != "" }) {
		for _, s := range speakers {
			readSpeakers([]*speaker{s}, "")
		}
		if unwrap(raw, lines) {
			speakers, _, err = scan(raw)
		}
	}
	return func(yield func(Part) bool) {
		for _, s := range speakers {
			if part, ok := readPart(s); ok && !yield(part) {
				return
			}
		}
	}, err
}

// readPart reports false for a speaker that printed no facts and was not asked to, such as the shell that ran pdsh.
func readPart(s *speaker) (Part, bool) {
	p := readSpeakers([]*speaker{s}, "")
	part := Part{Name: s.name()}
	if i := slices.IndexFunc(s.lines, func(l *line) bool { return !l.prompted }); i >= 0 {
		part.Line = s.lines[i].number
	}
	part.Result, part.Err = p.finish()
	switch {
	case errors.Is(part.Err, ErrNotUnderstood) && !s.labelled:
		return part, false
	case errors.Is(part.Err, ErrNotUnderstood) && len(p.ignored) > 0:
		part.Err = fmt.Errorf("%s printed only: %.200s", part.Name, p.ignored[0].Text)
	case part.Err == nil && part.Name != "":
		fill(&part.Host.Name, host.Known(part.Name))
	}
	return part, true
}

// identifies reports whether a conflict is about a fact that one host never has two values of.
func (c Conflict) identifies() bool {
	isZero := func(value string) bool { return strings.Trim(value, "0:") == "" }
	return c.Fact == "host name" || c.Fact == "host machine id" || strings.HasSuffix(c.Fact, " node GUID") && !isZero(c.Earlier) && !isZero(c.Later)
}

// nameHost names the host after those who printed its facts, unless they are
// several hosts. Two ranks need not be, nor the prompts of a node and of a
// container on it, so there it takes a contradiction.
func nameHost(result *Result, heard []*speaker, container bool) error {
	heard = slices.DeleteFunc(heard, func(s *speaker) bool { return s.name() == "" })
	var names []string
	labels := 0
	for _, s := range heard {
		names = append(names, s.name())
		if s.labelled && s.Host != "" {
			labels++
		}
	}
	switch i := slices.IndexFunc(result.Conflicts, Conflict.identifies); {
	case labels > 1:
		return &SeveralHostsError{Names: names}
	case i >= 0 && (len(names) != 1 || names[0] == "localhost" || strings.HasPrefix(result.Conflicts[i].Fact, "host ")):
		// Under one prompt, a device's name may have passed to another adapter.
		return &SeveralHostsError{names, &result.Conflicts[i]}
	case len(names) > 1 && len(result.Conflicts) > 0:
		return &SeveralHostsError{names, &result.Conflicts[0]}
	}
	named := slices.DeleteFunc(heard, func(s *speaker) bool { return s.Host == "" || s.Host == "localhost" })
	for i, s := range named {
		if i == 0 {
			continue
		}
		c := Conflict{named[i-1].lines[0].number, s.lines[0].number, "the host name", named[i-1].Host, s.Host}
		if !container {
			return &SeveralHostsError{names, &c}
		}
		result.Conflicts = append(result.Conflicts, c)
	}
	if len(named) > 0 && !result.Host.Name.IsKnown() {
		result.Host.Name = host.Known(named[len(named)-1].Host)
	}
	return nil
}
