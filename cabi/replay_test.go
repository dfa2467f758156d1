//go:build linux && cgo

package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A script is input for testdata/replay.c, with what UCX answered to each line.
type script struct {
	*testing.T
	input        strings.Builder
	ids, answers []string
}

// expect adds a line. The answer's pattern may end in *.
func (s *script) expect(id, answer, format string, args ...any) {
	fmt.Fprintf(&s.input, format+"\n", args...)
	s.ids, s.answers = append(s.ids, id+" "+strings.Fields(format)[0]), append(s.answers, answer)
}

func (s *script) open(id string, h *host.Host, features wireup.Features, ucx recorded.Failure) bool {
	var snapshot strings.Builder
	require.NoError(s, host.Encode(&snapshot, h))
	status := "ok"
	if ucx.Error != "" {
		status = "ucx-init"
	}
	s.expect(id, status, "open %d %s", features, strings.TrimSpace(snapshot.String()))
	return ucx.Error == ""
}

func (s *script) play() {
	process := command(s.T, compile(s.T, "testdata/replay.c", shared()...))
	process.Stdin = strings.NewReader(s.input.String())
	lines := strings.Split(strings.TrimSuffix(output(s.T, process), "\n"), "\n")
	require.Len(s, lines, len(s.answers))
	undecided := 0
	for i, line := range lines {
		start, open := strings.CutSuffix(s.answers[i], "*")
		switch {
		case line == s.answers[i], open && strings.HasPrefix(line, start):
		case line == "0 prefix-unknown" && strings.HasPrefix(s.ids[i], uninitialised):
			undecided++
		default:
			s.Errorf("%s:\nUCX:  %s\nours: %s", s.ids[i], s.answers[i], line)
		}
	}
	s.Logf("%d lines; %d are unknown, where UCX reads uninitialised memory", len(lines), undecided)
}

func hexOrDash(data []byte) string {
	if len(data) == 0 {
		return "-"
	}
	return fmt.Sprintf("%x", data)
}

// The flags of recorded.AddressFields. The last three are the header's too.
const (
	ucxEthernet = 1 << iota
	ucxInterfaceID
	ucxSubnet
	ucxPathMTU
	ucxGIDIndex
	ucxPKey
)

// members writes UCX's fields as reachwire_address_t has them, where what is not packed is zero.
func members(f recorded.AddressFields) string {
	ipVersion := map[int]int{2: 4, 10: 6}[f.AddrFamily]
	if f.Flags&ucxEthernet == 0 {
		f.RoCEVersion, ipVersion = 0, 0
	} else {
		f.LID = 0
	}
	if f.Flags&ucxPathMTU == 0 {
		f.PathMTU = 0
	}
	if f.Flags&ucxGIDIndex == 0 {
		f.GIDIndex = 0
	}
	return fmt.Sprint(f.GID, f.LID, f.PKey, f.Flags&ucxEthernet, f.RoCEVersion, ipVersion, f.PathMTU, f.GIDIndex)
}

func packRequest(f recorded.AddressFields) string {
	parts := f.Flags & (ucxPathMTU | ucxGIDIndex | ucxPKey)
	if f.Flags&ucxPKey == 0 {
		f.PKey = 0
	}
	f.GID = slices.Clone(f.GID)
	if f.Flags&(ucxEthernet|ucxSubnet) == 0 {
		clear(f.GID[:8])
	} else if f.Flags&ucxEthernet == 0 && ibaddr.GID(f.GID).Prefix() == 0 {
		parts |= 4 // REACHWIRE_HAS_SUBNET64
	}
	switch f.Flags & (ucxEthernet | ucxInterfaceID) {
	case 0:
		clear(f.GID[8:])
	case ucxInterfaceID:
		parts |= 1 // REACHWIRE_HAS_INTERFACE_ID
	}
	return fmt.Sprint(parts, " ", members(f))
}

func TestReplayDeviceAddresses(t *testing.T) {
	s := &script{T: t}
	for _, line := range recorded.DevAddrs(t) {
		if line.PackedFrom != nil {
			s.expect(line.ID, line.Address.String(), "pack %s", packRequest(*line.PackedFrom))
		}
		answer := "malformed"
		if line.Fields != nil {
			repacked := slices.Clone(line.Address[:ibaddr.Flags(line.Address[0]).Size()])
			if line.Fields.Flags&ucxEthernet == 0 {
				repacked[0] &^= 0x80 // which means nothing on InfiniBand
			}
			answer = fmt.Sprintf("%d %s %v", line.Fields.Flags&(ucxPathMTU|ucxGIDIndex), members(*line.Fields), repacked)
		}
		s.expect(line.ID, answer, "parse %v", line.Address)
	}
	s.play()
}

// uninitialised marks the lines on which UCX took the prefix length of one address family for the other's.
const uninitialised = "(mixed families) "

func answerOf(reachable bool) string {
	if reachable {
		return fmt.Sprintf("%d ok", reach.Reachable)
	}
	return fmt.Sprintf("%d *", reach.Unreachable)
}

func (s *script) check(id string, line *recorded.Reach, device string) {
	scope := map[string]reach.Scope{"network": reach.NetworkScope, "device": reach.DeviceScope}[line.Scope]
	s.expect(id, answerOf(line.Reachable), "check %s %s %d %s -", line.Local.TL, device, scope, hexOrDash(line.Remote))
}

// groupsOf splits the reach lines into runs that share a host and settings.
func groupsOf(lines []*recorded.Reach) (groups [][]*recorded.Reach) {
	for i, line := range lines {
		if i == 0 || line.HostID != lines[i-1].HostID || !maps.Equal(line.Env, lines[i-1].Env) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], line)
	}
	return groups
}

func TestReplayReach(t *testing.T) {
	s := &script{T: t}
	for _, lines := range groupsOf(recorded.Reaches(t)) {
		first := lines[0]
		h := first.Host(t)
		if !s.open(first.ID, h, 0, first.Failure) {
			continue
		}
		gid, netdev := ownGID(h, first.Local)
		for _, line := range lines {
			s.check(markIfMixed(h.Netdev(netdev), gid.IP())+line.ID, line, line.Local.Device)
		}
		if netdev == "" && first.Local.DeviceAddr[0]&byte(ibaddr.FlagEthernet) != 0 {
			continue // Fields cannot say that a GID has no netdev.
		}
		s.openFields(first, h, gid, netdev)
		for _, line := range lines {
			s.check(markIfMixed(h.Netdev(netdev), gid.IP())+line.ID+" from fields", line, "-")
		}
	}
	s.play()
}

func markIfMixed(netdev *host.Netdev, ip netip.Addr) string {
	if netdev != nil && len(netdev.IPv4) > 0 != ip.Is4() {
		return uninitialised
	}
	return ""
}

func ownGID(h *host.Host, local *recorded.Resource) (gid ibaddr.GID, netdev string) {
	for _, port := range wireup.Ports(h) {
		if entry := port.Facts.GID(local.IB.GIDIndex); port.Name == local.Device && entry != nil {
			netdev = entry.Netdev.Or("")
		}
	}
	return ibaddr.GID(local.IB.GID), netdev
}

// openFields describes the line's interface by what UCX itself published and chose.
func (s *script) openFields(line *recorded.Reach, h *host.Host, gid ibaddr.GID, netdev string) {
	own, err := ibaddr.Parse(line.Local.DeviceAddr)
	require.NoError(s, err)
	if own.LinkLayer() == ibaddr.InfiniBand {
		own.GID, own.Flags = gid, own.Flags|ibaddr.FlagInterfaceID
	}
	settings := []string{"HOME=/"}
	for name, value := range line.Env {
		settings = append(settings, name+"="+value)
	}
	prefixLength := 0
	if bits := line.Local.IB.AddrPrefixBits; bits != nil {
		if prefixLength = *bits; prefixLength == 0 {
			settings = append(settings, "UCX_IB_ROCE_SUBNET_PREFIX_LEN=0")
		}
	}
	var routes strings.Builder
	for _, route := range slices.Concat(h.IPv4.Routes, h.IPv6.Routes) {
		if route.Dev != "" {
			fmt.Fprintf(&routes, " %v %s %d", route.Dst, route.Dev, map[host.RouteType]int{host.RouteLocal: 1}[route.Type])
		}
	}
	s.expect(line.ID, "ok", "fields %s %s %x %d %s%s", line.Local.TL, netdev, own.Append(nil), prefixLength, strings.Join(settings, ";"), &routes)
}

func TestReplayPairs(t *testing.T) {
	s := &script{T: t}
	for _, pair := range slices.Concat(recorded.Pairs(t), recorded.Versions(t)) {
		s.direction(pair, pair.HostA(t), &pair.A, &pair.B, pair.AToB)
		if pair.BToA != nil {
			s.direction(pair, pair.HostB(t), &pair.B, &pair.A, pair.BToA)
		}
	}
	s.play()
}

func (s *script) direction(pair *recorded.Pair, h *host.Host, local, remote *recorded.Side, ucx *recorded.Direction) {
	features, err := wireup.ParseFeatures(strings.Join(pair.Features, ","))
	require.NoError(s, err)
	if !s.open(pair.ID, h, features, local.Failure) || ucx == nil {
		return
	}
	if h.UCX.Env["UCX_UNIFIED_MODE"] == "" && ucx.Unpacked.Error == "" {
		entries := "ok"
		for _, entry := range ucx.Unpacked.Entries {
			entries += fmt.Sprintf(" %d:%v", entry.MDIndex, entry.DevAddr)
		}
		s.expect(pair.ID, entries, "validate %v", remote.Address)
	}
	// One verdict for each local interface holds every transport to UCX, and keeps the test quick.
	checked := map[int]bool{}
	for _, verdict := range ucx.Reach {
		if own, peer := local.Resource(verdict.Local), remote.Resource(verdict.Remote); !checked[own.Index] {
			checked[own.Index] = true
			s.expect(pair.ID+" "+own.TL, answerOf(verdict.Reachable), "check %s %s 0 %s %s", own.TL, own.Device, hexOrDash(peer.DeviceAddr), hexOrDash(peer.IfaceAddr))
		}
	}
	mode := wireup.ErrorsNone
	if pair.PeerErrors {
		mode = wireup.ErrorsPeer
	}
	s.expect(pair.ID, lanesOf(&ucx.EP), "lanes %d %v", mode, remote.Address)
}

func lanesOf(ucx *recorded.Endpoint) string {
	switch ucx.Stage {
	case "unpack":
		return "malformed 0"
	case "select", "connect":
		return fmt.Sprintf("ok %d", reach.Unreachable)
	}
	text := fmt.Sprintf("ok %d", reach.Reachable)
	for i, lane := range ucx.Lanes {
		var roles wireup.Roles
		for role := range wireup.RoleWireup {
			if slices.Contains(lane.LaneTypes, role.String()) {
				roles |= 1 << role
			}
		}
		if at := ucx.Key.WireupMsgLane; at != nil && *at == i {
			roles |= 1 << wireup.RoleWireup
		}
		text += fmt.Sprintf("; %s %s entry %d path %d roles %d", lane.TL, lane.Device, lane.RemoteEntry, lane.PathIndex, roles)
	}
	return text
}
