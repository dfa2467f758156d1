// Package ibscan reads the output of ibnetdiscover or iblinkinfo, and reduces its graph of
// cables to a tree of switch groups.
package ibscan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits on a scan. A subnet has at most 49,151 addresses.
const (
	MaxNodes      = 1 << 21
	MaxLineLength = 4096
	MaxHostPorts  = 128
	// MaxTiers is where the reduction stops climbing, and joins what is left.
	MaxTiers = 32

	maxPort = 255
	// usualRails is the room that a host gets once it has a second port.
	usualRails = 8
)

// A GUID identifies a node or a port.
type GUID uint64

func (g GUID) String() string { return fmt.Sprintf("0x%016x", uint64(g)) }

type kind uint8

const (
	switchNode kind = iota + 1
	adapterNode
	routerNode
)

// A nodeID is an index into Scan.nodes.
type nodeID int32

type node struct {
	guid        GUID
	description string
	// cables holds, for each port number, its cable's index plus one.
	cables []int32
	// line is where the node is first named.
	line int32
	kind kind
	// listed tells that the node has a record or lines of its own.
	listed bool
	// lines and lastPort describe its own lines in the ports form.
	lines, lastPort uint8
}

type end struct {
	node nodeID
	port uint8
}

type cable struct {
	// ends[0] is the end that listed the cable first.
	ends [2]end
	// portGUID is that of the adapter's end, if the scan shows it.
	portGUID GUID
	line     int32
	rate     rate
	mirrored bool
}

// A rate is a link's width and speed. Zero is unknown.
type rate struct{ width, speed uint8 }

// A speed is that of one lane.
type speed struct {
	name string
	// signal is what iblinkinfo prints, and nominal what the speed is sold as, in Gb/s.
	signal, nominal float64
}

// speeds are in ascending order.
var speeds = []speed{
	{"???", 0, 0}, {"SDR", 2.5, 2.5}, {"DDR", 5, 5}, {"QDR", 10, 10}, {"FDR10", 10, 10}, {"FDR", 14.0625, 14},
	{"EDR", 25.78125, 25}, {"HDR", 53.125, 50}, {"NDR", 106.25, 100}, {"XDR", 212.5, 200},
}

func (r rate) String() string { return fmt.Sprintf("%dx %s", r.width, speeds[r.speed].name) }

// gbps is 0 if the width or the speed is unknown.
func (r rate) gbps() int { return int(float64(r.width) * speeds[r.speed].nominal) }

// parseRate reads "4x" and "NDR". A speed that is not in the table is unknown.
func parseRate(width, name string) rate {
	lanes, _ := strconv.ParseUint(strings.TrimRight(width, "xX"), 10, 8) // "??" stays 0
	return rate{uint8(lanes), uint8(max(slices.IndexFunc(speeds, func(s speed) bool { return strings.EqualFold(s.name, name) }), 0))}
}

// A Scan is the graph of one or more subnets.
type Scan struct {
	nodes  []node
	cables []cable
	// doubts say why a file may not show its whole subnet.
	doubts []doubt
	files  []file
	// excerpt tells that lines were picked from the scan, so cables are missing from any switch.
	excerpt bool
}

type doubt struct{ file, text string }

// A file owns the nodes before end that no earlier file owns.
type file struct {
	name string
	end  nodeID
}

// Join returns one scan of all the subnets.
func Join(scans []*Scan) (*Scan, error) {
	if len(scans) == 1 {
		return scans[0], nil
	}
	all := &Scan{}
	owners := map[GUID]string{}
	for _, s := range scans {
		name, offset := s.files[0].name, nodeID(len(all.nodes))
		for _, n := range s.nodes {
			if n.kind != switchNode {
				continue
			}
			if other, seen := owners[n.guid]; seen {
				return nil, fmt.Errorf("%s:%d: switch %s is also in %s; give one scan for each subnet", name, n.line, n.guid, other)
			}
			owners[n.guid] = name
		}
		for _, c := range s.cables {
			c.ends[0].node += offset
			c.ends[1].node += offset
			all.cables = append(all.cables, c)
		}
		all.nodes = append(all.nodes, s.nodes...)
		all.doubts, all.excerpt = append(all.doubts, s.doubts...), all.excerpt || s.excerpt
		all.files = append(all.files, file{name, nodeID(len(all.nodes))})
	}
	return all, nil
}

// place returns "file:line" for a line about a node.
func (s *Scan) place(id nodeID, line int32) string {
	owner := slices.IndexFunc(s.files, func(f file) bool { return id < f.end })
	return fmt.Sprintf("%s:%d", s.files[owner].name, line)
}

// isAggregationNode tells the SHARP engine inside a switch from a host.
func isAggregationNode(description string) bool {
	return strings.HasSuffix(description, "Aggregation Node")
}

// A unionFind keeps disjoint sets of small integers.
type unionFind[T ~int32] []T

func newUnionFind[T ~int32](size int) unionFind[T] {
	sets := make(unionFind[T], size)
	for i := range sets {
		sets[i] = T(i)
	}
	return sets
}

func (u unionFind[T]) find(x T) T {
	for u[x] != x {
		u[x] = u[u[x]]
		x = u[x]
	}
	return x
}

func (u unionFind[T]) union(a, b T) {
	a, b = u.find(a), u.find(b)
	u[max(a, b)] = min(a, b)
}
