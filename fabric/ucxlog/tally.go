package ucxlog

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/textline"
)

// An event is one message, understood. Its strings point into the chunk.
type event struct {
	kind *kind
	// detail tells causes of one kind apart, and quote is the log's own words for it.
	detail, quote string
	device        string
	peer          address
	// notUCX marks an error of another user of verbs.
	notUCX bool
	// line is set if the message is no longer in the chunk.
	line int
}

// An address is how a message names the peer: an IP address, a GID, a LID in
// decimal, or a host name. device is the peer's own, where that is given.
type address struct{ text, device string }

// A cause is all the events of one kind and detail.
type cause struct {
	kind   *kind
	detail string
	count  int
	// quote, file and line are those of the first.
	quote, file string
	line        int
	// hosts has a bit for each index of tally.hosts.
	hosts []uint64
	// devices has one for each of the first indexes of tally.devices.
	devices uint64
	// peer is the first that was named, and witness who named it.
	peer    string
	witness witness
}

// A blame is all the errors that name one address.
type blame struct {
	address
	count int
	// seen holds the first witnesses, all on different hosts.
	seen   [maxWitnesses]witness
	filled int
}

func (b *blame) witnesses() []witness { return b.seen[:b.filled] }

// A witness is a host that could not reach a peer, and its device.
type witness struct {
	host   int32
	device uint16
	notUCX bool
}

// These bound the examples that are kept.
const (
	maxDevices   = 16
	maxWitnesses = 4
	maxQuote     = 200
	maxNames     = 1024
)

type tally struct {
	lines, fileLines int
	file             string

	causes  []*cause
	blames  map[digest]*blame
	hosts   names
	devices names

	// connected is the widest scope in which a connection was set up, and lanes its example.
	connected scope
	lanes     string
	version   string
	logged    map[string]string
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
	index map[digest]int32
}

// A digest stands for a name in a map, where comparing the names would cost a cache miss
// on every line. Among MaxPeers names, two collide in one run out of billions.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf(name string) digest { return digest(maphash.String(seed, name)) }

func (n *names) number(name string, limit int) int {
	if name == "" {
		return 0
	}
	key := digestOf(name)
	if i, ok := n.index[key]; ok || len(n.list) >= limit {
		return int(i)
	}
	if n.index == nil {
		n.index = map[digest]int32{}
	}
	n.list = append(n.list, keep(name))
	n.index[key] = int32(len(n.list))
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

func (l *Log) add(m *message, e event) bool {
	host, _ := m.process()
	l.addFrom(host, m.start, &e)
	return true
}

// addFrom counts an event that a host printed at that offset of the chunk.
func (l *Log) addFrom(host string, offset int, e *event) {
	c := l.cause(offset, e)
	c.count++
	number, device := l.hosts.number(host, MaxHosts), l.devices.number(e.device, maxNames)
	if missing := number/64 + 1 - len(c.hosts); missing > 0 {
		c.hosts = append(c.hosts, make([]uint64, missing)...)
	}
	c.hosts[number/64] |= 1 << (number % 64)
	c.devices |= 1 << device
	if e.peer.text = strings.TrimPrefix(e.peer.text, "::ffff:"); e.peer.text != "" {
		l.blame(c, e.peer, witness{int32(number), uint16(device), e.notUCX})
	}
}

func (l *Log) cause(offset int, e *event) *cause {
	for _, c := range l.causes {
		if c.kind == e.kind && c.detail == e.detail {
			return c
		}
	}
	if e.detail != "" && (len(l.causes) >= MaxCauses || len(e.detail) > maxQuote) {
		e.detail = ""
		return l.cause(offset, e)
	}
	c := &cause{kind: e.kind, detail: strings.Clone(e.detail), quote: keep(e.quote), file: l.file, line: e.line}
	if c.line == 0 {
		c.line = l.lineAt(offset)
	}
	l.causes = append(l.causes, c)
	return c
}

func (l *Log) lineAt(offset int) int { return l.fileLines + 1 + strings.Count(l.chunk[:offset], "\n") }

func (l *Log) blame(c *cause, peer address, by witness) {
	const longestAddress = 128
	key := digestOf(peer.text)
	if peer.device != "" {
		key += 31 * digestOf(peer.device)
	}
	b := l.blames[key]
	if b == nil {
		if len(l.blames) >= MaxPeers || len(peer.text)+len(peer.device) > longestAddress {
			return
		}
		if l.blames == nil {
			l.blames = map[digest]*blame{}
		}
		b = &blame{address: address{strings.Clone(peer.text), strings.Clone(peer.device)}}
		l.blames[key] = b
	}
	b.count++
	if b.filled < maxWitnesses && !slices.ContainsFunc(b.witnesses(), func(w witness) bool { return w.host == by.host }) {
		b.seen[b.filled] = by
		b.filled++
	}
	if c.peer == "" {
		c.peer, c.witness = b.text, by
	}
}

func (t *tally) connect(reach scope, lanes string) {
	if reach > t.connected {
		t.connected, t.lanes = reach, keep(lanes)
	}
}

// pick returns the names whose numbers have their bits set.
func (n *names) pick(bits ...uint64) []string {
	var picked []string
	for i, name := range n.list {
		if number := i + 1; number/64 < len(bits) && bits[number/64]&(1<<(number%64)) != 0 {
			picked = append(picked, name)
		}
	}
	return picked
}

func (t *tally) rankedBlames() []*blame {
	return slices.SortedFunc(maps.Values(t.blames), func(a, b *blame) int {
		if a.count != b.count {
			return b.count - a.count
		}
		return strings.Compare(a.text+" "+a.device, b.text+" "+b.device)
	})
}
