// Package paste reads a [host.Host] from the output of the usual tools, as
// people paste it: in any order, with or without the command lines, quoted,
// prefixed, filtered or cut short.
//
// It knows ibv_devinfo, ibv_devices, ibstat, ibstatus, show_gids, ibdev2netdev,
// rdma, ip, ifconfig, route, sysctl, ucx_info, nvidia-smi, and sysfs files shown
// by cat or grep. What the text does not show stays unknown, and a list that may
// lack members is marked as partial.
package paste

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// The limits on a text.
const (
	MaxSize  = 64 << 20
	MaxLines = 2_000_000
)

// ErrNotUnderstood reports text that holds no output of a known tool.
var ErrNotUnderstood = errors.New("no output of a known tool found")

// ErrStrayPKey reports a P_Key other than the default whose port the text does not show.
var ErrStrayPKey = errors.New("a P_Key that cannot be matched to a port")

// A SeveralHostsError reports text that describes more than one host. [ParseMany] reads such text.
type SeveralHostsError struct{ Names []string }

func (e *SeveralHostsError) Error() string {
	const shown = 4
	names := strings.Join(e.Names[:min(len(e.Names), shown)], ", ")
	if len(e.Names) > shown {
		names += ", ..."
	}
	return fmt.Sprintf("the text holds the output of %d hosts (%s); put each host's lines in a file of its own", len(e.Names), names)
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
	Line           int
	Fact           string
	Earlier, Later string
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
	speakers, err := scan(text)
	if err != nil {
		return Result{}, err
	}
	p := readSpeakers(speakers, command)
	result, err := p.finish()
	if err != nil {
		return Result{}, err
	}
	if err := nameHost(&result, p.heard); err != nil {
		return Result{}, err
	}
	return result, nil
}

// ParseMany reads text from several hosts, told apart by the prefixes of pdsh,
// clush, srun or mpirun, by dshbak's headings, or by prompts. Hosts come in the
// order of their first lines. One that has only a rank is named "rank-N".
func ParseMany(text []byte) ([]Result, error) {
	speakers, err := scan(text)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, s := range speakers {
		result, err := readSpeakers([]*speaker{s}, "").finish()
		if errors.Is(err, ErrStrayPKey) {
			return nil, err
		}
		if err != nil {
			continue
		}
		if name := s.name(); name != "" && !result.Host.Name.IsKnown() {
			result.Host.Name = host.Known(name)
		}
		results = append(results, result)
	}
	if results == nil {
		return nil, ErrNotUnderstood
	}
	return results, nil
}

// nameHost names the host after those who printed its facts, unless they are
// several hosts. Two labels are. Two ranks or two prompts (a node's and its
// container's) need not be, so there it takes a contradiction.
func nameHost(result *Result, heard []*speaker) error {
	heard = slices.DeleteFunc(heard, func(s *speaker) bool { return s.name() == "" })
	var names []string
	labels := 0
	for _, s := range heard {
		names = append(names, s.name())
		if s.labelled && s.Host != "" {
			labels++
		}
	}
	if labels > 1 || len(names) > 1 && len(result.Conflicts) > 0 {
		return &SeveralHostsError{names}
	}
	named := slices.DeleteFunc(heard, func(s *speaker) bool { return s.Host == "" || s.Host == "localhost" })
	for i, s := range named {
		if i > 0 {
			result.Conflicts = append(result.Conflicts, Conflict{s.lines[0].number, "hostname", named[i-1].Host, s.Host})
		}
	}
	if len(named) > 0 && !result.Host.Name.IsKnown() {
		result.Host.Name = host.Known(named[len(named)-1].Host)
	}
	return nil
}
