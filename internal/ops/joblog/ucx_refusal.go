package joblog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// A class is a family of transports.
type class uint8

const (
	local class = iota
	tcp
	rdma
)

func classOf(transport string) class {
	family, _ := cutByte(transport, '_')
	switch family {
	case "rc", "dc", "ud", "ib", "srd", "gga", "cm":
		return rdma
	case "tcp":
		return tcp
	}
	return local
}

// reasons holds the starts of UCX's reasons, in the words of 1.20 and of later releases.
var reasons = []struct {
	start string
	kind  *kind
}{
	{"no route to", noRoute}, {"remote address ", noRoute},
	{"pkey local", partitions}, {"local pkey", partitions},
	{"local IB", linkLayers}, {"local RoCE", linkLayers}, {"link layers", linkLayers},
	{"IB subnet", subnets}, {"different subnet", subnets},
	{"partial member", bothLimited}, {"both local and remote pkeys", bothLimited},
	{"different RoCE", roceVersions},
	{"local IPv", families}, {"different IP ver", families}, {"different address family", families},
	{"subnet local", ipSubnets}, {"IP addresses do not", ipSubnets},
	{"different pid", namespaces}, {"pid namespaces", namespaces}, {"pid_ns", namespaces}, {"namespace ", namespaces},
	{"cannot access remote", userNamespaces}, {"no permissions to read", userNamespaces},
	{"local DCv", capabilities}, {"local basic", capabilities}, {"local hw", capabilities}, {"local sw_tm", capabilities},
	{"incompatible dc", capabilities}, {"incompatible hardware", capabilities}, {"different support for HW", capabilities},
	{"invalid remote", badAddress}, {"invalid IB device", badAddress}, {"couldn't convert remote", badAddress},
	{"invalid local GID", badLocalGID}, {"no ndev", badLocalGID}, {"iface index is not found", badLocalGID},
	{"couldn't convert local", badLocalGID}, {"failed to get interface", badLocalGID},
	{"Destination is unreachable", noReasonGiven}, {"unreachable IB device", noReasonGiven},
	{"not available", peerLacks}, {"disabled for", peerLacks}, {"no ", peerLacks},
}

// kindOf returns what a reason means, or nil if it is normal or unknown.
func kindOf(reason string) *kind {
	if ids, ok := strings.CutPrefix(reason, "different host id local "); ok {
		// UCX sets the top bit of the id in a process that is not in the host's own namespace.
		mine, theirs := cutByte(ids, ' ')
		theirs = strings.TrimPrefix(theirs, "vs ")
		if theirs != "" && theirs[len(theirs)-1] > '9' {
			theirs = leadingDigits(theirs)
		}
		// The larger of such a pair has 19 digits or more, and 2^63 ends in 8.
		if max(len(mine), len(theirs)) >= 19 && mine != "" && theirs != "" && slices.Contains([]byte{2, 8}, (10+mine[len(mine)-1]-theirs[len(theirs)-1])%10) {
			a, _ := strconv.ParseUint(mine, 10, 64)
			b, _ := strconv.ParseUint(theirs, 10, 64)
			if a^b == 1<<63 {
				return namespaces
			}
		}
		return otherHost
	}
	// 1.20 tests membership first, so it says this of two different partitions too.
	if keys, ok := strings.CutPrefix(reason, "both local and remote pkeys ("); ok && strings.Contains(keys, ")") && firstWord(keys) != field(keys, ", ") {
		return partitions
	}
	for i := range reasons {
		if r := &reasons[i]; reason != "" && reason[0] == r.start[0] && strings.HasPrefix(reason, r.start) {
			return r.kind
		}
	}
	if strings.HasPrefix(reason, "local ") && strings.Contains(reason, "/RoCE v") {
		return roceVersions
	}
	return nil
}

// An entry is one "rc_mlx5/mlx5_0:1 - REASON" of UCX's list.
type entry struct {
	transport, device, reason, text string
}

// nextEntry splits off the first entry. A reason may hold ", " too, so an entry ends only where the next begins.
func nextEntry(list string) (e entry, rest string) {
	resource, reason := cutByte(list, ' ')
	reason = strings.TrimPrefix(strings.TrimPrefix(reason, "-"), " ")
	e.transport, e.device = cutByte(resource, '/')
	e.reason, e.text = reason, list
	for from := 0; ; {
		comma := strings.IndexByte(reason[from:], ',')
		if comma < 0 {
			return e, ""
		}
		from += comma + 1
		next := strings.TrimPrefix(reason[from:], " ")
		if name := leadingName(next); len(name) == len(next) || name != "" && next[len(name)] == '/' {
			e.reason, e.text = reason[:from-1], list[:len(list)-len(reason)+from-1]
			return e, next
		}
	}
}

// cutByte is strings.Cut for one byte, at half the cost.
func cutByte(text string, separator byte) (before, after string) {
	if i := strings.IndexByte(text, separator); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, ""
}

// cutLengths are the lengths at which UCX cuts its list, before and from 1.20.1.
// Spaces may have been lost since.
var cutLengths = []int{252, 300}

func isCut(list string) bool {
	return strings.HasSuffix(list, "...") || slices.ContainsFunc(cutLengths, func(limit int) bool { return len(list) >= limit-3 && len(list) <= limit+3 })
}

// isStump reports whether a reason ends before it can be told from the capabilities, such as "no am bcopy".
func isStump(reason string) bool {
	const route = "no route to"
	reason = strings.TrimRight(reason, ". ")
	return len(reason) < len(route) && strings.HasPrefix(route, reason)
}

// readRefusal reads "no active messages transport to PEER: LIST".
func (l *Log) readRefusal(m *line) bool {
	peer, list, ok := strings.Cut(m.tail, ": ")
	titled := strings.HasSuffix(m.head, "messages ") || slices.ContainsFunc(otherTitles, func(title string) bool { return strings.HasSuffix(m.head, title) })
	if !titled || m.routine() {
		return false
	}
	if !ok {
		return l.add(m, event{kind: reasonCut, quote: m.text})
	}
	list = strings.TrimRight(list, " ")
	var buffer [4]event
	events := judgeList(buffer[:0], list)
	host, _ := m.process()
	for i := range events {
		e := &events[i]
		if e.program = m.program; i > 0 {
			e.peer = address{}
		} else if e.peer.text == "" && !strings.HasPrefix(peer, "<") {
			e.peer = address{text: withoutPort(peer), hostOnly: true}
		}
		l.addFrom(host, m.start, e)
	}
	return true
}

var otherTitles = []string{"auxiliary ", "access ", "keepalive ", "memory ", "offload ", "ep_check ", "types ", "pointer "}

// judgeList appends an event for each cause that the list shows.
func judgeList(events []event, list string) []event {
	if strings.HasPrefix(list, "Unsupported operation") {
		return append(events, event{kind: peerLacks, quote: list})
	}
	// best holds, by class, the entry that says most among those that name no cause.
	var best [3]event
	named, truncated := false, false
	for rest := list; rest != ""; {
		var e entry
		e, rest = nextEntry(rest)
		if truncated = e.reason == "" || rest == "" && isStump(e.reason); truncated {
			continue
		}
		if e.transport == "self" {
			continue
		}
		class, k := classOf(e.transport), kindOf(e.reason)
		if e.device == "lo" {
			class = local
		}
		found := event{kind: k, quote: e.text, device: e.device}
		switch {
		case k == nil && (class == local || strings.Contains(e.reason, "loopback")):
		case k == nil:
			truncated = rest == "" && len(e.reason) < len("Destination is unreachable")
			if best[class].kind == nil && !truncated {
				found.kind = reasonUnknown
				best[class] = found
			}
		case k == peerLacks || k == noReasonGiven || k == otherHost:
			if best[class].kind == nil || best[class].kind == peerLacks {
				best[class] = found
			}
		case !slices.ContainsFunc(events, func(other event) bool { return other.kind == k }) && (class != local || k != noRoute):
			found.peer.text = peerInReason(k, e.reason)
			if class == local {
				found.device = ""
			}
			events, named = append(events, found), named || class == rdma
		}
	}
	if named {
		return events
	}
	return judgeRest(events, &best, list, truncated || isCut(list))
}

// judgeRest deals with a list in which no RDMA port names a cause.
func judgeRest(events []event, best *[3]event, list string, cut bool) []event {
	best[local].device = ""
	switch {
	case best[rdma].kind != nil && (best[rdma].kind != peerLacks || !cut):
		return append(events, best[rdma])
	case len(events) > 0 && (!cut || events[0].kind == namespaces):
		return events
	case cut:
		return append(events, event{kind: reasonCut, quote: list})
	case best[tcp].kind != nil:
		return append(events, best[tcp])
	case best[local].kind == otherHost:
		return append(events, best[local], event{kind: onlyLocalToo})
	}
	return append(events, event{kind: onlyLocal, quote: list})
}

// peerInReason returns the peer's address, if the reason holds all of it.
func peerInReason(k *kind, reason string) string {
	switch k {
	case noRoute:
		reason = strings.TrimPrefix(strings.TrimPrefix(reason, "no route to "), "remote address ")
	case ipSubnets:
		_, reason, _ = strings.Cut(reason, "remote ")
		reason = strings.TrimPrefix(reason, "IP is ")
	default:
		return ""
	}
	word, _, _ := strings.Cut(firstWord(reason), "/")
	if strings.Count(word, ":") > 1 && !strings.Contains(word, "%") && !strings.HasSuffix(word, ":0") {
		return ""
	}
	return withoutPort(word)
}

// readRefusalDetail reads the "destination is unreachable [REASON]" that 1.18 and 1.19 add.
// It is about the last lane tried, which may have been shared memory.
func (l *Log) readRefusalDetail(m *line) bool {
	reason, _, _ := strings.Cut(m.tail, "]")
	switch k := kindOf(reason); k {
	case nil, otherHost, peerLacks, noReasonGiven:
		return l.add(m, event{kind: statusOnly, quote: reason})
	default:
		return l.add(m, event{kind: k, quote: reason, peer: address{text: peerInReason(k, reason)}})
	}
}

func refusal(code fabric.Code, because string) *kind {
	return newKind(code, fatal, "UCX refused the peer: "+because, "")
}

// Why UCX chose no transport.
var (
	linkLayers    = refusal(fabric.LinkLayerMismatch, "one port is InfiniBand and the other RoCE.")
	subnets       = refusal(fabric.SubnetMismatch, "the InfiniBand subnet prefixes differ.")
	partitions    = refusal(fabric.PKeyMismatch, "the ports are in different partitions.")
	bothLimited   = refusal(fabric.PKeyBothLimited, "both ports are limited members of their partition.")
	roceVersions  = refusal(fabric.RoCEVersionMismatch, "the two GIDs are of different RoCE versions.")
	families      = refusal(fabric.AddressFamilyMismatch, "one side chose IPv4 and the other IPv6.")
	noRoute       = refusal(fabric.NoRoute, "it saw no route to it on the interface that it chose.")
	ipSubnets     = refusal(fabric.IPSubnetMismatch, "it was told to stay inside the port's IP subnet.")
	namespaces    = refusal(fabric.NamespaceMismatch, "it is on the same host, but in another namespace.")
	capabilities  = refusal(fabric.CapabilityMismatch, "the two adapters differ in a capability that both need.")
	badAddress    = refusal(fabric.MalformedAddress, "its address cannot be read.")
	badLocalGID   = refusal(fabric.NoUsableGID, "the local GID has no usable interface.")
	otherHost     = refusal(fabric.DifferentHost, "it is on another host, and only shared memory could be tried.").needing(noPort)
	peerLacks     = refusal(fabric.TransportNotAvailable, "it offers none of this side's transports that are fit for the job.").needing(noPort)
	onlyLocal     = newKind(fabric.TransportNotAvailable, fatal, "This process has no network transport that is fit for the job.", "").needing(noPort)
	onlyLocalToo  = newKind(fabric.TransportNotAvailable, remark, onlyLocal.says, "")
	noReasonGiven = newKind(fabric.MissingFacts, fatal, "UCX refused the peer, and before 1.20 it prints the same words for every cause.",
		compareHosts+"\nUCX 1.20 and later print the reason.").needing(noPort)
	reasonCut = newKind(fabric.MissingFacts, fatal, "UCX refused the peer, but its list of reasons ends before that of any RDMA port.",
		"Run again with UCX_TLS=ib, so that the list holds only RDMA ports.\n"+compareHosts).needing(noPort)
	reasonUnknown = newKind(fabric.MissingFacts, fatal, "UCX refused the peer, for a reason that reachwire does not know.", compareHosts)
)
