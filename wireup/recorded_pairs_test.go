package wireup

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// A tally counts comparisons with real UCX by their kind, and reports every disagreement.
type tally struct {
	*testing.T
	id                  string
	compared, disagreed map[string]int
}

func newTally(t *testing.T) *tally {
	c := &tally{T: t, compared: map[string]int{}, disagreed: map[string]int{}}
	t.Cleanup(func() { t.Logf("compared %v; disagreed %v", c.compared, c.disagreed) })
	return c
}

func (c *tally) agree(kind string, agrees bool, details func() string) bool {
	c.Helper()
	if c.compared[kind]++; !agrees {
		c.disagreed[kind]++
		c.Errorf("%s: %s: %s", c.id, kind, details())
	}
	return agrees
}

func same[T comparable](c *tally, kind string, ucx, ours T) bool {
	return c.agree(kind, ucx == ours, func() string { return fmt.Sprintf("\nUCX:  %+v\nours: %+v", ucx, ours) })
}

func TestRecordedPairs(t *testing.T) {
	for _, corpus := range append(recorded.Older(t), recorded.Current(t)) {
		for _, kind := range []string{"pairs", "gpu", "efa", "rules"} {
			if corpus.Has(kind) {
				t.Run(corpus.Name()+"/"+kind, func(t *testing.T) {
					t.Parallel()
					newTally(t).pairs(corpus.Named(t, kind))
				})
			}
		}
	}
}

func (c *tally) pairs(pairs []*recorded.Pair) {
	for _, pair := range pairs {
		c.id = fmt.Sprint(pair.ID, pair.Features, pair.EnvA)
		a, b := c.openSide(pair, pair.HostA(c), &pair.A, 0), c.openSide(pair, pair.HostB(c), &pair.B, 1)
		if a != nil && b != nil {
			c.direction(pair, a, b, &pair.B, pair.AToB)
			c.direction(pair, b, a, &pair.A, pair.BToA)
		}
	}
}

// A release counts as held against real UCX only if its recordings are there.
func TestEveryRecordedReleaseHasItsRecordings(t *testing.T) {
	if recorded.Fresh() {
		t.Skip("this is about the stored recordings")
	}
	var have, want []string
	for _, corpus := range append(recorded.Older(t), recorded.Current(t)) {
		have = append(have, corpus.Pairs(t)[0].A.UCX)
	}
	for _, version := range ucxrelease.Recorded() {
		want = append(want, reach.Version(version).String())
	}
	require.Equal(t, want, have)
}

// B runs an older release here, and A is 1.22.0.
func TestRecordedVersions(t *testing.T) {
	c := newTally(t)
	for _, pair := range recorded.Versions(t) {
		c.id = pair.ID + " " + pair.B.UCX
		a, b := c.openSide(pair, pair.HostA(t), &pair.A, 0), c.openSide(pair, inRecordedOrder(pair.HostB(t), &pair.B), &pair.B, 1)
		if a != nil && pair.AToB != nil {
			c.direction(pair, a, b, &pair.B, pair.AToB)
		}
	}
}

// inRecordedOrder gives the netdevs the order of the recorded tcp resources.
// Before 1.16 it is a directory's, and so an input, like the order of modules.
func inRecordedOrder(h *host.Host, side *recorded.Side) *host.Host {
	place := func(netdev host.Netdev) int {
		// Unified mode closes tcp on an adapter, whose RDMA resources keep the device index.
		for _, r := range side.Resources {
			name, _, _ := strings.Cut(r.Device, ":")
			if adapter := h.Device(name); name == netdev.Name || (adapter != nil && adapter.PCI.Address == netdev.PCI.Address) {
				return r.DevIndex
			}
		}
		return -1
	}
	h.Netdevs = slices.SortedStableFunc(slices.Values(h.Netdevs), func(a, b host.Netdev) int { return place(a) - place(b) })
	return h
}

func openRecorded(t testing.TB, pair *recorded.Pair, h *host.Host, pid uint32) (*Worker, error) {
	features, err := ParseFeatures(strings.Join(pair.Features, ","))
	require.NoError(t, err)
	return Open(h, Options{Features: features, PID: pid, GPUs: []*recorded.CUDA{pair.CUDAA, pair.CUDAB}[pid].GPUs()})
}

func (c *tally) openSide(pair *recorded.Pair, h *host.Host, side *recorded.Side, pid uint32) *Worker {
	w, err := openRecorded(c, pair, h, pid)
	if !c.agree("starts", (err == nil) == (side.Error == ""), func() string { return fmt.Sprint(err, side.Log) }) || err != nil {
		return nil
	}
	var ucx, ours strings.Builder
	const line = "\n%d %s %s md %d device %d system %d auxiliary %v address %x"
	// Before 1.16 the numbers also follow the order of netdevs that have no resource. They are not packed.
	system := func(number int) int {
		if w.Version < 1_16_00 && number != NoSystemDevice {
			return 0
		}
		return number
	}
	for _, r := range side.Resources {
		fmt.Fprintf(&ucx, line, r.Index, r.TL, r.Device, r.MDIndex, r.DevIndex, system(r.SysDevice), r.Flags&1 != 0, []byte(r.DeviceAddr))
	}
	for _, r := range w.active {
		fmt.Fprintf(&ours, line, r.Index, r.Transport, r.Device, r.Domain, r.DeviceIndex, system(r.SystemDevice), r.Auxiliary, r.DeviceAddress)
	}
	if side.Resources != nil && !same(c, "resources", ucx.String(), ours.String()) {
		return nil
	}
	if w.Version == reach.Reference {
		for i := range side.Resources {
			c.attributes(w, w.active[i], &side.Resources[i], &side.MDs[side.Resources[i].MDIndex])
		}
	}
	c.packedAddress(w, side.Address)
	return w
}

// interfaceFlags gives the bits of UCT_IFACE_FLAG_*.
var interfaceFlags = map[capability]int{
	amShort: 0, amBcopy: 1, amZcopy: 2, pending: 3, putShort: 4, putBcopy: 5, putZcopy: 6, getShort: 8, getBcopy: 9, getZcopy: 10,
	cpuAtomics: 30, deviceAtomics: 31, handlesPeerFailure: 38, epCheck: 39, connectsToIface: 40, connectsToEP: 41,
	callbackAsync: 45, epKeepalive: 46, tagOffload: 53, interNode: 54, deviceEP: 55,
}

func (c *tally) attributes(w *Worker, r *Resource, ucx *recorded.Resource, md *recorded.MD) {
	type summary struct {
		Transport                                 string
		Latency, PerEndpoint, Overhead, Bandwidth float32
		Priority, Paths, Segment, EndpointAddress int
		InFlight                                  float64
		Can                                       capability
		Atomics                                   bool
	}
	attr, own := ucx.SelectionAttr(), &r.Attributes
	const sendAndReceive, mdRegisters, mdInvalidates, everyFetch = 3, 1 << 1, 1 << 11, 63
	compared := wakesUp | registers | survivesFailure | allAtomics | sharesTxRx | scalable
	can := capabilityIf(attr.Cap.EventFlags&sendAndReceive == sendAndReceive, wakesUp) | capabilityIf(md.Flags&mdRegisters != 0, registers) |
		capabilityIf(md.Flags&mdInvalidates != 0 || own.isPointToPoint(), survivesFailure) | capabilityIf(ucx.Scalable, scalable) |
		capabilityIf(attr.Cap.Atomic32.FopFlags == everyFetch, allAtomics) | capabilityIf(ucx.Perf.Flags&1 != 0, sharesTxRx)
	for capability, bit := range interfaceFlags {
		compared, can = compared|capability, can|capabilityIf(attr.Cap.Flags>>bit&1 != 0, capability)
	}
	limit, latency := ucx.Distance.Bandwidth, attr.Latency.C
	if w.settings.protocols { // or UCX has added it already
		latency += ucx.Distance.Latency
	}
	bandwidth := min(attr.Bandwidth.Dedicated, limit) + min(attr.Bandwidth.Shared, limit)/recorded.Float(w.settings.processesPerNode.or(1))
	same(c, "attributes",
		summary{ucx.TL, float32(latency), float32(attr.Latency.M), float32(attr.Overhead), float32(bandwidth),
			attr.Priority, attr.DevNumPaths, int(attr.Cap.AM.MaxBcopy), attr.EPAddrLen, float64(ucx.Perf.MaxInflightEPs % math.MaxUint64), can, ucx.Atomic},
		summary{ucx.TL, float32(own.Latency), float32(own.LatencyPerEndpoint), float32(own.Overhead), float32(own.Bandwidth),
			int(own.Priority), own.Paths, int(own.segmentSize), int(w.endpointAddressSize(r)), own.endpointsInFlight, own.can & compared, r.Atomics})
}

// packedAddress compares bytes, but for the uuid, the process id in the name, and the iface addresses' contents.
func (c *tally) packedAddress(w *Worker, ucx []byte) {
	blanked := func(packed []byte) string {
		fields, err := address.Layout(packed, w.AddressFormat())
		text := make([]byte, 0, 3*len(packed))
		for _, f := range fields {
			switch field := packed[f.Offset : f.Offset+f.Size]; f.Kind {
			case address.FieldUUID, address.FieldNameLength:
			case address.FieldName:
				name, _, _ := bytes.Cut(field, []byte(":"))
				text = append(text, name...)
			case address.FieldMD:
				text = fmt.Appendf(text, "\n%x", field)
			case address.FieldIfaceAddress:
				text = fmt.Appendf(text, " (%d)", len(field))
			default:
				text = fmt.Appendf(text, " %x", field)
			}
		}
		return fmt.Sprint(string(text), err)
	}
	ours, _, err := w.Address()
	require.NoError(c, err)
	same(c, "packed address", blanked(ucx), blanked(ours))
}

func (c *tally) direction(pair *recorded.Pair, w, other *Worker, otherSide *recorded.Side, ucx *recorded.Direction) {
	for _, v := range ucx.Reach {
		remote := otherSide.Resource(v.Remote)
		ours := w.Resources[v.Local].Check(remote.DeviceAddr, remote.IfaceAddr, reach.NetworkScope)
		if other != nil {
			ours = w.Resources[v.Local].Reaches(other.Resources[v.Remote], reach.NetworkScope)
		}
		c.agree("verdict", ours.Answer() != reach.Unknown && (ours.Reason == reach.OK) == v.Reachable, func() string { return fmt.Sprint(v, ours) })
	}
	request := Request{}
	if pair.PeerErrors {
		request.ErrorMode = ErrorsPeer
	}
	peer, err := w.PeerAt(otherSide.Address)
	if !c.agree("unpacks", (err == nil) == (ucx.Unpacked.Error == ""), func() string { return fmt.Sprint(err) }) || err != nil {
		return
	}
	c.unpacked(peer.Address, &ucx.Unpacked)
	repacked, _ := peer.Address.Append(nil, w.AddressFormat())
	same(c, "repacked address", otherSide.Address.String(), recorded.Hex(repacked).String())
	endpoint, err := w.Select(peer, request)
	c.lanes("lanes to the recorded address", endpoint, err, &ucx.EP)
	if other != nil {
		endpoint, err = w.Connect(other, request)
		c.lanes("lanes to the simulated peer", endpoint, err, &ucx.EP)
	}
}

func (c *tally) unpacked(ours *address.Address, ucx *recorded.Unpacked) {
	agrees := ours.UUID == uint64(ucx.UUID) && int(ours.Version) == ucx.AddrVersion && int(ours.Release) == ucx.DstVersion &&
		slices.EqualFunc(ours.Entries, ucx.Entries, func(e address.Entry, u recorded.Entry) bool {
			const atomics = address.Atomic32 | address.Atomic64
			a := u.IfaceAttr
			return uint16(e.Transport) == u.TLNameCsum && bytes.Equal(e.DeviceAddress, u.DevAddr) && (u.IfaceAddr == nil || bytes.Equal(e.IfaceAddress, u.IfaceAddr)) &&
				int(e.MD) == u.MDIndex && int(e.SysDevice) == u.SysDev && int(e.Device) == u.DevIndex && int(e.Paths) == u.DevNumPaths &&
				e.Flags&^atomics == address.Flags(a.Flags)&^atomics && (e.Flags&atomics == atomics) == (a.Atomic.Atomic32.OpFlags != 0) &&
				e.Overhead == float64(a.Overhead) && e.Latency == float64(a.LatOvh) && float32(e.Bandwidth) == float32(a.Bandwidth) &&
				int(e.Priority) == a.Priority && uint64(e.SegmentSize) == a.SegSize
		})
	c.agree("unpacked address", agrees, func() string { return fmt.Sprintf("\nUCX:  %+v\nours: %+v", ucx, ours) })
}

var (
	printedAuxiliary = regexp.MustCompile(`wireup\{([^}\n]*)`)
	refusedByKernel  = regexp.MustCompile(`dest_addr=(\S+):\d+\) failed: Network is unreachable`)
	loggedFailure    = regexp.MustCompile(`no [a-z ]+ transport`)
)

func (c *tally) lanes(kind string, e *Endpoint, err error, ucx *recorded.Endpoint) {
	if fatal := new(FatalError); errors.As(err, &fatal) {
		same(c, kind, ucx.Error, map[FatalCause]string{NoHandshakeLane: "crashed", LaneWithoutDEVX: "Out of memory"}[fatal.Cause])
		return
	}
	if peer := refusedByKernel.FindStringSubmatch(fmt.Sprint(ucx.Log)); peer != nil && err == nil {
		// UCX chose a tcp lane, and the kernel has no route for it. That is for the wire's opinion to find.
		pairs := []*Pair{e.Auxiliary}
		for i := range e.Lanes {
			pairs = append(pairs, &e.Lanes[i].Pair)
		}
		c.agree(kind, slices.ContainsFunc(pairs, func(p *Pair) bool { return p != nil && p.Local.Transport == reach.TCP && Describe(p.Remote) == peer[1] }),
			func() string { return fmt.Sprint(e, ucx.Log) })
		return
	}
	if err != nil || ucx.Error != "" {
		failure, isUnreachable := errs.As[*UnreachableError](err)
		c.agree(kind, isUnreachable && len(failure.Unknown) == 0 && failure.Summary() == loggedFailure.FindString(fmt.Sprint(ucx.Log)),
			func() string { return fmt.Sprint(err, e, ucx.Error, ucx.Log) })
		return
	}
	var want, got strings.Builder
	const line = "\n%s %s path %d entry %d %v"
	for _, lane := range ucx.Lanes {
		fmt.Fprintf(&want, line, lane.TL, lane.Device, lane.PathIndex, lane.RemoteEntry, lane.LaneTypes)
	}
	for _, lane := range e.Lanes {
		fmt.Fprintf(&got, line, lane.Local.Transport, lane.Local.Device, lane.Path, lane.Entry, lane.Roles.List())
	}
	key, printed := &ucx.Key, strings.Join(ucx.Printed, "\n")
	for role, lanes := range [...][]*int{
		RoleAM: {key.AMLane}, RoleAMBW: key.AMBWLanes, RoleRMA: key.RMALanes, RoleRMABW: key.RMABWLanes, RoleRKeyPtr: {key.RkeyPtrLane},
		RoleAMO: key.AMOLanes, RoleTag: {key.TagLane}, RoleKeepalive: {key.KeepaliveLane}, RoleWireup: {key.WireupMsgLane},
	} {
		if Role(role) == RoleDevice {
			continue // UCX keeps no list of them
		}
		var ranked []int
		for _, lane := range lanes {
			if lane != nil {
				ranked = append(ranked, *lane)
			}
		}
		fmt.Fprintf(&want, "\n%v %v", Role(role), ranked)
		fmt.Fprintf(&got, "\n%v %v", Role(role), e.Ranked(Role(role)))
	}
	fmt.Fprintf(&want, "\nauxiliary %v", printedAuxiliary.MatchString(printed))
	fmt.Fprintf(&got, "\nauxiliary %v", e.Auxiliary != nil)
	if match := printedAuxiliary.FindStringSubmatch(printed); match != nil && e.Auxiliary != nil {
		// UCX may cut its line short.
		fmt.Fprintf(&want, " %s", match[1])
		fmt.Fprintf(&got, " %.*s", len(match[1]), fmt.Sprint(e.Auxiliary.Local.Transport, "/", e.Auxiliary.Local.Device))
	}
	const self, intraNode = 1, 2
	fmt.Fprintf(&want, "\nself %v intra-node %v unknown 0", key.Flags&self != 0, key.Flags&intraNode != 0)
	fmt.Fprintf(&got, "\nself %v intra-node %v unknown %d", e.Locality == SameWorker, e.Locality == IntraNode, len(e.Unknown))
	same(c, kind, want.String(), got.String())
}

func BenchmarkSelect(b *testing.B) {
	for _, name := range []string{"ib1", "ib8", "roce8", "gpu8"} {
		b.Run(name, func(b *testing.B) {
			pair := recorded.Bench(b, name)
			w, err := openRecorded(b, pair, pair.HostA(b), 0)
			require.NoError(b, err)
			peer, err := w.PeerAt(pair.B.Address)
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				if e, err := w.Select(peer, Request{}); err != nil || len(e.Lanes) != len(pair.AToB.EP.Lanes) {
					b.Fatal(e, err)
				}
			}
		})
	}
}
