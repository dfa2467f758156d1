package pair

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/internal/model/stack/verbs"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/wireup"
)

// A Stack is the program that moves the job's data.
type Stack string

// The stacks.
const (
	UCX Stack = "ucx"
	// Verbs is a program that chooses its ports, GIDs and P_Keys as well as can be, so that only the wire is judged.
	Verbs Stack = "verbs"
)

// A stackEntry has a stack's model, and what the names of its settings start with.
type stackEntry struct {
	name   Stack
	open   stack.Opener
	prefix string
}

var stacks = []stackEntry{{UCX, ucx.Open, "UCX_"}, {Verbs, verbs.Open, ""}}

func entryOf(name Stack) (stackEntry, error) {
	i := slices.IndexFunc(stacks, func(s stackEntry) bool { return strings.EqualFold(string(s.name), string(name)) })
	if i < 0 {
		names := group.Map(stacks, func(s stackEntry) string { return string(s.name) })
		return stackEntry{}, fmt.Errorf("%q is not one of the stacks %s", name, words.List(names))
	}
	return stacks[i], nil
}

// ParseStack reads a stack's name.
func ParseStack(text string) (Stack, error) {
	entry, err := entryOf(Stack(text))
	return entry.name, err
}

// A Setup says how the job runs on one host. The zero value is UCX with the host's own settings.
type Setup struct {
	Stack Stack
	// Ports names the compute ports, as in mlx5_[0,3-6]:1,ibp*. If it is empty they are inferred.
	Ports string
	// Process holds the settings, in Env, and what else describes the job's process.
	Process wireup.Options
}

// A Side is a host, ready to be checked against any number of others, also concurrently.
type Side struct {
	stack   Stack
	process *stack.Process
	// ignored has a cause for each setting that belongs to another stack.
	ignored []cause.Cause
}

// Open opens a host as a stack would. Findings call it name. The error is about an
// invalid setting or version: a host on which the stack would not start is a finding.
func Open(name string, h *host.Host, setup Setup) (*Side, error) {
	entry, err := entryOf(cmp.Or(setup.Stack, UCX))
	if err != nil {
		return nil, err
	}
	var compute ports.Pattern
	if setup.Ports != "" {
		if compute, err = ports.ParsePattern(setup.Ports); err != nil {
			return nil, err
		}
	}
	s, options := &Side{stack: entry.name}, setup.Process
	options.Env = maps.Clone(options.Env)
	for _, setting := range slices.Sorted(maps.Keys(options.Env)) {
		for _, other := range stacks {
			if other.name != entry.name && other.prefix != "" && strings.HasPrefix(setting, other.prefix) {
				delete(options.Env, setting)
				s.ignored = append(s.ignored, cause.New(fabric.SettingIgnored, "%s has no part in this answer, which is about %s", setting, entry.name).
					In(cause.Host(name)).Fixf("To judge it, ask with --stack %s.", other.name))
			}
		}
	}
	if s.process, err = entry.open(ports.ReadWith(name, h, compute), options); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

// NewSide is [Open] for UCX.
func NewSide(name string, h *host.Host, options wireup.Options) (*Side, error) {
	return Open(name, h, Setup{Process: options})
}

// Process is for reachwire's own commands: its type is internal.
func (s *Side) Process() *stack.Process { return s.process }
