package joblog

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/textline"
)

// An event is one message, understood. Its strings point into the chunk.
type event struct {
	kind    *kind
	program *program
	// detail tells causes of one kind apart.
	detail string
	// quote is the part of the line that proves it. Without one, words, the whole line, is quoted.
	quote, words string
	device       string
	peer         address
	// source is the GID of the port that saw the error, where the message has it.
	source string
	// line is set if the message is no longer in the chunk.
	line int
}

// An address is how a message names the peer: an IP address, a GID, a LID in
// decimal, or a host name.
type address struct {
	// device is the peer's own, where that is given.
	text, device string
	// hostOnly marks an address by which the ranks found each other. The port that failed is another.
	hostOnly bool
}

// A cause is all the events of one kind, detail and stack.
type cause struct {
	kind *kind
	// program printed the first.
	program *program
	detail  string
	count   int
	// quote, file and line are those of the first.
	quote, file string
	line        int
	// hosts and devices hold numbers of the tally's names.
	hosts, devices numberSet
	// peer is the first that was named, and witness who named it.
	peer    string
	witness witness
}

type numberSet []uint64

func (s *numberSet) add(number int) {
	for len(*s) <= number/64 {
		*s = append(*s, 0)
	}
	(*s)[number/64] |= 1 << (number % 64)
}

func (s numberSet) has(number int) bool {
	return number/64 < len(s) && s[number/64]&(1<<(number%64)) != 0
}

func (s numberSet) count() (members int) {
	for _, word := range s {
		members += bits.OnesCount64(word)
	}
	return members
}

// addAll adds the members of other, under the numbers that they have here.
func (s *numberSet) addAll(other numberSet, numbers []int) {
	for old, number := range numbers {
		if other.has(old) {
			s.add(number)
		}
	}
}

// A blame is an address that errors name.
type blame struct {
	address
	// seen holds the first witnesses, all on different hosts.
	seen   [maxWitnesses]witness
	filled int
	// source is the GID of one witness, where its message gave that.
	source string
}

// A blameCount is kept apart from its blame, which few errors need to touch.
type blameCount struct {
	errors uint32
	// wanting is the place in tally.blames, from 1, while that has room for a witness, and then 0.
	wanting uint32
}

func (b *blame) witnesses() []witness { return b.seen[:b.filled] }

// A witness is a host that could not reach a peer, and its device.
type witness struct {
	host   int32
	device uint16
	stack  *stack
}

// These bound the examples that are kept.
const (
	maxDevices     = 16
	maxWitnesses   = 4
	maxQuote       = 200
	maxNames       = 1024
	longestAddress = 128
)

type tally struct {
	lines, fileLines int
	file             string

	causes  []*cause
	blames  []*blame
	counts  digestTable[blameCount]
	hosts   names
	devices names

	// owners holds the host that says of an address that it is its own, or "" if several do.
	owners map[string]string

	// connected is the widest scope in which a connection was set up, and lanes its example.
	connected scope
	lanes     string
	// working holds the stacks that set one up.
	working []*stack
	// version is that of UCX.
	version, ncclVersion string
	// logged holds the settings that the log shows, and varying those whose value is not the same throughout.
	logged  map[string]string
	varying map[string]bool
}

// A scope says how far a connection goes.
type scope uint8

const (
	noConnection scope = iota
	withinHost
	toSomePeer
	betweenHosts
)

// names numbers the strings that it is given, from 1. 0 stands for none, and for those past the limit.
type names struct {
	list  []string
	index digestTable[int]
}

func (n *names) number(name string, limit int) int {
	if name == "" {
		return 0
	}
	key := digestOf(name)
	if known := n.index.get(key); known != nil {
		return *known
	}
	if len(n.list) >= limit {
		return 0
	}
	n.list = append(n.list, keep(name))
	n.index.put(key, len(n.list))
	return len(n.list)
}

func (n *names) name(number int) string {
	if number == 0 {
		return ""
	}
	return n.list[number-1]
}

// keep returns a copy that is short, safe to print, and does not hold on to the chunk.
func keep(text string) string {
	if len(text) > maxQuote {
		text = text[:maxQuote] + "..."
	}
	return strings.Clone(strings.Join(strings.Fields(textline.Clean(text)), " "))
}

func (l *Log) add(m *line, e event) bool {
	e.program, e.words = m.program, m.whole()
	host, _ := m.process()
	l.addFrom(host, m.start, &e)
	return true
}

// addFrom counts an event that a host printed at that offset of the chunk.
func (l *Log) addFrom(host string, offset int, e *event) {
	c := l.cause(offset, e)
	c.count++
	number, device := l.hosts.number(host, maxHosts), l.devices.number(e.device, maxNames)
	c.hosts.add(number)
	c.devices.add(device)
	e.peer.text = strings.TrimPrefix(e.peer.text, "::ffff:")
	by := witness{int32(number), uint16(device), e.program.stack}
	if e.peer.text == "" {
		return
	}
	witnessed, ok := l.blame(e.peer, by, 1)
	if ok && c.peer == "" {
		c.peer, c.witness = strings.Clone(e.peer.text), by
	}
	if witnessed != nil && witnessed.source == "" && len(e.source) <= longestAddress {
		witnessed.source = strings.Clone(e.source)
	}
}

// findCause returns the cause of that kind, stack and detail, or else the detail that a new one may have.
func (t *tally) findCause(k *kind, s *stack, detail string) (*cause, string) {
	for _, c := range t.causes {
		if c.kind == k && c.program.stack == s && c.detail == detail {
			return c, detail
		}
	}
	if detail != "" && (len(t.causes) >= maxCauses || len(detail) > maxQuote) {
		return t.findCause(k, s, "")
	}
	return nil, detail
}

func (l *Log) cause(offset int, e *event) *cause {
	c, detail := l.findCause(e.kind, e.program.stack, e.detail)
	if c != nil {
		return c
	}
	if e.quote == "" {
		e.quote = withoutHeader(e.words)
	}
	c = &cause{kind: e.kind, program: e.program, detail: strings.Clone(detail), quote: keep(e.quote), file: l.file, line: e.line}
	if c.line == 0 {
		c.line = l.lineAt(offset)
	}
	l.causes = append(l.causes, c)
	return c
}

func (l *Log) lineAt(offset int) int { return l.fileLines + 1 + strings.Count(l.chunk[:offset], "\n") }

func (a address) digest() digest {
	if a.device == "" {
		return digestOf(a.text)
	}
	return digestOf(a.text) + 30*digestOf(a.device)
}

// blame counts so many errors against a peer, and reports whether there was room for it.
// It returns the blame if the witness is new to it.
func (t *tally) blame(peer address, by witness, errors int) (witnessed *blame, ok bool) {
	key := peer.digest()
	count := t.counts.get(key)
	if count == nil {
		if len(t.blames) >= maxPeers || len(peer.text)+len(peer.device) > longestAddress {
			return nil, false
		}
		t.blames = append(t.blames, &blame{address: address{strings.Clone(peer.text), strings.Clone(peer.device), peer.hostOnly}})
		t.counts.put(key, blameCount{wanting: uint32(len(t.blames))})
		count = t.counts.get(key)
	}
	count.errors = uint32(min(uint64(count.errors)+uint64(errors), math.MaxInt32))
	if count.wanting == 0 {
		return nil, true
	}
	if b := t.blames[count.wanting-1]; !slices.ContainsFunc(b.witnesses(), func(w witness) bool { return w.host == by.host }) {
		witnessed, b.seen[b.filled] = b, by
		if b.filled++; b.filled == maxWitnesses {
			count.wanting = 0
		}
	}
	return witnessed, true
}

func (t *tally) errorsAt(peer address) int { return int(t.counts.get(peer.digest()).errors) }

func (t *tally) connect(by *stack, reach scope, lanes string) {
	if !slices.Contains(t.working, by) {
		t.working = append(t.working, by)
	}
	if reach > t.connected {
		t.connected, t.lanes = reach, keep(lanes)
	}
}

func (t *tally) noteOwner(address, host string) {
	if t.owners == nil {
		t.owners = map[string]string{}
	}
	switch owner, seen := t.owners[address]; {
	case address == "" || len(address) > longestAddress:
	case seen && owner != host:
		t.owners[strings.Clone(address)] = ""
	case !seen && len(t.owners) < maxHosts:
		t.owners[strings.Clone(address)] = keep(host)
	}
}

func (t *tally) logSetting(name, value string) {
	if t.logged == nil {
		t.logged, t.varying = map[string]string{}, map[string]bool{}
	}
	switch first, seen := t.logged[name]; {
	case seen && first != value && !t.varying[name]:
		t.varying[strings.Clone(name)] = true
	case !seen && len(t.logged) < maxNames && len(name) <= maxQuote:
		t.logged[strings.Clone(name)] = strings.Clone(value)
	}
}

// pick returns the names that have those numbers.
func (n *names) pick(numbers numberSet) []string {
	var picked []string
	for i, name := range n.list {
		if numbers.has(i + 1) {
			picked = append(picked, name)
		}
	}
	return picked
}

// A rankedBlame is a blame with its number of errors.
type rankedBlame struct {
	*blame
	count int
}

func (t *tally) rankedBlames() []rankedBlame {
	ranked := make([]rankedBlame, len(t.blames))
	for i, b := range t.blames {
		ranked[i] = rankedBlame{b, t.errorsAt(b.address)}
	}
	slices.SortFunc(ranked, func(a, b rankedBlame) int {
		if a.count != b.count {
			return b.count - a.count
		}
		return cmp.Or(strings.Compare(a.text, b.text), strings.Compare(a.device, b.device))
	})
	return ranked
}
