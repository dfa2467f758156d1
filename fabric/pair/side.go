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
	ncclmodel "github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/stack/nccl"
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
	// NCCL is its own InfiniBand transport, in a job with a rank on every visible GPU.
	NCCL Stack = "nccl"
	// Verbs is a program that chooses its ports, GIDs and P_Keys as well as can be, so that only the wire is judged.
	Verbs Stack = "verbs"
)

// A stackEntry has a stack's model, and what the names of its settings start with.
type stackEntry struct {
	name   Stack
	open   stack.Opener
	prefix string
	// env returns the settings in the environment of a host's process that bear on the stack's choices.
	env func(*host.Host) []string
}

var stacks = []stackEntry{
	{UCX, ucx.Open, "UCX_", func(h *host.Host) []string {
		return group.Where(slices.Sorted(maps.Keys(h.UCX.Env)), wireup.BearsOnWireup)
	}},
	{NCCL, nccl.Open, "NCCL_", func(h *host.Host) []string {
		return group.Where(slices.Sorted(maps.Keys(h.NCCL.Env)), ncclmodel.BearsOn)
	}},
	{Verbs, verbs.Open, "", func(*host.Host) []string { return nil }},
}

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
	// NCCLVersion overrides the host's own, as in 2.27.3.
	NCCLVersion string
	// Process holds the settings, in Env, and what else describes the job's process.
	Process wireup.Options
}

// A Side is a host, ready to be checked against any number of others, also concurrently.
type Side struct {
	stack   Stack
	process *stack.Process
	// ignored names the settings that belong to other stacks.
	ignored []cause.Entry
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
	if setup.NCCLVersion != "" {
		running := *h
		running.NCCL.Version, h = host.Known(setup.NCCLVersion), &running
	}
	s, options := &Side{stack: entry.name}, setup.Process
	options.Env = maps.Clone(options.Env)
	for _, other := range stacks {
		if other.name == entry.name || other.prefix == "" {
			continue
		}
		ignore := func(severity fabric.Severity, settings []string) {
			if settings != nil {
				c := cause.New(fabric.SettingIgnored, "this answer is about %s, and does not use %s", entry.name, words.List(settings))
				s.ignored = append(s.ignored, cause.Entry{Severity: severity, Cause: c.In(cause.Host(name)).Fixf("To judge that, ask with --stack %s.", other.name)})
			}
		}
		given := group.Where(slices.Sorted(maps.Keys(options.Env)), func(setting string) bool { return strings.HasPrefix(setting, other.prefix) })
		maps.DeleteFunc(options.Env, func(setting, _ string) bool { return slices.Contains(given, setting) })
		ignore(fabric.Warning, given)
		// A host may well have settings for both stacks.
		ignore(fabric.Info, group.Where(other.env(h), func(setting string) bool { return !slices.Contains(given, setting) }))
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
