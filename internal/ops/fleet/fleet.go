// Package fleet answers: which of these hosts will break a job?
//
// Every ordered pair gets the verdict that package pair gives it, though only
// one pair of each kind is put to it. The report blames the fewest hosts that
// explain the failures, and adds the faults that no pair alone shows.
package fleet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/outline"
	"github.com/reachwire/reachwire/internal/packed"
)

// Options says what is asked. The zero value is the usual question.
type Options struct {
	// Setup and Pair apply to every host and every pair. The process's PID and GPUs are not used.
	Setup pair.Setup
	Pair  pair.Options
	// GPUsA and GPUsB are the GPUs of the first and the second process of each pair.
	GPUsA, GPUsB []int
	// Expect names the hosts that should be there. A host matches by its name,
	// by that without its domain, or by the node of its pod.
	Expect []string
	// Brief leaves out [Report.Groups] and [Report.Verdicts], which need the verdicts between all excluded hosts too.
	Brief bool
	// Progress, if set, is told how far the judging has come, one call at a time.
	Progress func(done, total int)
}

// A Fleet collects hosts, in a few kilobytes each. The zero value is empty.
// It is not for concurrent use.
type Fleet struct {
	members []*member
	// byName holds the members that have a name, under their pods' namespace.
	byName map[[2]string][]*member
	// shapes and variants number what members share.
	shapes, variants map[string]int32
	twice            []repeat
	broken           []brokenInput

	tracer  outline.Tracer
	scratch []byte
}

// A member is a host as the fleet keeps it.
type member struct {
	name, origin string
	// shown is name, made unique in the fleet.
	shown  string
	packed []byte
	// variant is shape, together with its details and the firmware versions.
	shape, variant int32
	claims, points []outline.Mark
	details        uint64
	renamed        bool
	spares         []uint64
	identity
}

// A repeat is a second snapshot under one name.
type repeat struct {
	name, earlier, later string
	kind                 repeatKind
}

type repeatKind uint8

const (
	sameFacts repeatKind = iota
	otherFacts
	otherMachine
)

type brokenInput struct {
	name string
	err  error
}

var hostCodec = packed.For[host.Host]()

func (m *member) host() *host.Host { return hostCodec.Read(m.packed) }

// Add adds a host under its pod's name, else the given one, else its own. origin says where it
// came from, such as a file and line. The fleet neither keeps nor changes h.
func (f *Fleet) Add(name, origin string, h *host.Host) {
	if f.byName == nil {
		f.byName, f.shapes, f.variants = map[[2]string][]*member{}, map[string]int32{}, map[string]int32{}
	}
	pod := h.Pod.Or(host.Pod{})
	m := &member{name: cmp.Or(pod.Name, name, h.Name.Or(""), origin, "unnamed"), origin: origin, identity: identityOf(h)}
	m.shown = m.name

	kept := *h
	kept.Health = nil
	kept.Neighbours = wire.NeighboursThatMatter(h)
	f.scratch = hostCodec.Append(f.scratch[:0], &kept)
	m.packed = slices.Clone(f.scratch)

	traced := f.tracer.Trace(&kept)
	m.shape, m.claims, m.points = number(f.shapes, traced.Shape), traced.Claims, traced.Points
	m.details, m.renamed, m.spares = traced.Details, traced.Renamed, traced.Spares
	f.scratch = binary.AppendUvarint(binary.AppendUvarint(f.scratch[:0], uint64(m.shape)), m.details)
	for i := range h.Devices {
		f.scratch = append(append(f.scratch, 0), h.Devices[i].Firmware.Or("")...)
	}
	m.variant = number(f.variants, f.scratch)
	f.enrol([2]string{pod.Namespace, m.name}, m)
}

func number(numbers map[string]int32, value []byte) int32 {
	n, seen := numbers[string(value)]
	if !seen {
		n = int32(len(numbers))
		numbers[string(value)] = n
	}
	return n
}

// enrol lets a later snapshot of a machine replace the earlier. Another machine of that name is judged too.
func (f *Fleet) enrol(key [2]string, m *member) {
	// Where a whole fleet is called localhost, looking through them all would take too long.
	const mostNamesakes = 64
	namesakes := f.byName[key]
	recent := namesakes[max(len(namesakes)-mostNamesakes, 0):]
	if i := slices.IndexFunc(recent, func(earlier *member) bool { return earlier.mayBe(&m.identity) }); i >= 0 {
		earlier, kind := recent[i], otherFacts
		if bytes.Equal(earlier.withoutProcess(), m.withoutProcess()) {
			kind = sameFacts
		}
		f.twice = append(f.twice, repeat{m.name, earlier.origin, m.origin, kind})
		*earlier = *m
		return
	}
	if len(namesakes) > 0 {
		f.twice = append(f.twice, repeat{m.name, namesakes[0].origin, m.origin, otherMachine})
	}
	f.byName[key], f.members = append(namesakes, m), append(f.members, m)
}

// withoutProcess packs what two tasks of one job on the host have in common.
func (m *member) withoutProcess() []byte {
	h := m.host()
	h.Process, h.Neighbours = host.Process{}, nil
	for i := range h.GPUs {
		h.GPUs[i].PCI.LinkSpeed = host.Fact[float64]{}
	}
	return hostCodec.Append(nil, h)
}

// AddBroken notes a part of the input that should have been a host, so that the
// fleet is not called reachable. name is that host's, or empty if it is not known.
func (f *Fleet) AddBroken(name string, err error) {
	f.broken = append(f.broken, brokenInput{name, err})
}

// Judge judges the hosts added so far. It fails if there is none to judge, if
// the options are invalid, or if the hosts differ too much to be grouped.
func (f *Fleet) Judge(options Options) (*Report, error) {
	return f.judge(options, grid.UsualBreadth)
}

func (f *Fleet) judge(options Options, breadth int) (*Report, error) {
	r, err := f.roster(options)
	if err != nil {
		return nil, err
	}
	j, err := newBench(r.members, breadth).judge(options)
	if err != nil {
		return nil, err
	}
	q := newAnalysis(r, j)
	for attempt := 1; j.quick && !q.holds(); attempt++ {
		const quickAttempts = 4
		j.quick = attempt < quickAttempts && q.hasHealthyMajority()
		q = newAnalysis(r, j)
	}
	return q.report(), nil
}

// A Finding is one root cause, and the hosts that have it. Its Subject is their hostlist.
type Finding struct {
	fabric.Finding
	// Hosts is empty if the finding is about the input, or about the fleet as a whole.
	Hosts []string `json:"hosts"`
}
