package pair

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// mostMoves bounds each kind of move, so that a host with hundreds of GIDs or P_Keys is still answered at once.
const mostMoves = 12

// moves returns the changes that may help, the least intrusive first.
func (t *trial) moves() []change {
	moves := []change{{}}
	for _, kind := range [][]change{t.partitionMoves(), t.gidMoves(), t.subnetMoves(), t.mtuMoves()} {
		moves = append(moves, kind[:min(len(kind), mostMoves)]...)
	}
	if slices.ContainsFunc(t.a.worker.Ports, isRoCE) {
		moves = append(moves,
			onBoth("UCX_IB_ROCE_REACHABILITY_MODE", "all"), onBoth("UCX_IB_ROCE_LOCAL_SUBNET", "y"))
	}
	if t.require == GDA {
		moves = append(moves, onBoth("UCX_IB_GDA_MAX_HCA_PER_GPU", "1"))
	}
	return append(moves,
		onBoth("UCX_TLS", "^tcp"), onBoth("UCX_TLS", "^sm"),
		onBoth("UCX_TCP_AF_PRIO", "inet6,inet"), onBoth("UCX_CUDA_IPC_ENABLE_MNNVL", "n"))
}

func isRoCE(port *wireup.Port) bool { return port.Active && port.LinkLayer == ibaddr.Ethernet }

// eachPortPair visits the pairs of active ports with one link layer.
func eachPortPair(a, b *Side, visit func(own, theirs *wireup.Port)) {
	for _, own := range a.worker.Ports {
		for _, theirs := range b.worker.Ports {
			if own.Active && theirs.Active && own.LinkLayer == theirs.LinkLayer {
				visit(own, theirs)
			}
		}
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (t *trial) partitionMoves() []change {
	var partitions []ibaddr.PKey
	eachPortPair(t.a, t.b, func(own, theirs *wireup.Port) {
		for _, x := range own.PKeys {
			shared := slices.ContainsFunc(theirs.PKeys, func(y ibaddr.PKey) bool { return x.Partition() == y.Partition() && (x | y).IsFull() })
			if shared && len(own.PKeys)+len(theirs.PKeys) > 2 {
				partitions = appendNew(partitions, x.Partition())
			}
		}
	})
	var moves []change
	for _, partition := range partitions {
		moves = append(moves, onBoth("UCX_IB_PKEY", fmt.Sprintf("%#x", uint16(partition))))
	}
	return moves
}

// gidMoves pins GIDs of one version and family, the routable ones first.
func (t *trial) gidMoves() []change {
	byRank := map[int][][2]int{}
	eachPortPair(t.a, t.b, func(own, theirs *wireup.Port) {
		for _, x := range own.GIDs {
			for _, y := range theirs.GIDs {
				alike := x.Version == y.Version && x.GID.IsIPv4() == y.GID.IsIPv4() && x.GID.IsLinkLocal() == y.GID.IsLinkLocal()
				if rank := gidRank(x); alike && min(x.Index, y.Index) >= 0 && len(byRank[rank]) < mostMoves && (isRoCE(own) || x.Index+y.Index > 0) {
					byRank[rank] = appendNew(byRank[rank], [2]int{x.Index, y.Index})
				}
			}
		}
	})
	var moves []change
	for rank := range gidRanks {
		for _, indexes := range byRank[rank] {
			moves = append(moves, change{{"UCX_IB_GID_INDEX": strconv.Itoa(indexes[0])}, {"UCX_IB_GID_INDEX": strconv.Itoa(indexes[1])}})
		}
	}
	return moves
}

const gidRanks = 6

// gidRank is lowest for the GID that works in most places.
func gidRank(entry host.GIDEntry) int {
	rank := 0
	switch {
	case entry.GID.IsLinkLocal():
		rank = 4
	case !entry.GID.IsIPv4():
		rank = 1
	}
	if !entry.Version.Is(ibaddr.RoCEv2) {
		rank = min(rank+2, gidRanks-1)
	}
	return rank
}

// subnetMoves names the subnets that both hosts have addresses in: all of a family, and each alone.
// Unlike a GID index, that holds for every port and across reboots.
func (t *trial) subnetMoves() []change {
	var shared [2][]string
	for _, netdev := range t.a.machine.Netdevs {
		for family, addresses := range [][]netip.Prefix{netdev.IPv4, netdev.IPv6} {
			for _, address := range addresses {
				if subnet := address.Masked(); !subnet.Addr().IsLinkLocalUnicast() && t.a.hasGIDIn(subnet) && t.b.hasGIDIn(subnet) {
					shared[family] = appendNew(shared[family], subnet.String())
				}
			}
		}
	}
	var values []string
	for _, subnets := range shared {
		if len(subnets) > 1 {
			values = append(values, strings.Join(subnets, ","))
		}
	}
	var moves []change
	for _, value := range slices.Concat(values, shared[0], shared[1]) {
		moves = append(moves, onBoth("UCX_IB_ROCE_SUBNETS", value))
	}
	return moves
}

func (s *Side) hasGIDIn(subnet netip.Prefix) bool {
	return slices.ContainsFunc(s.worker.Ports, func(port *wireup.Port) bool {
		return isRoCE(port) && slices.ContainsFunc(port.GIDs, func(entry host.GIDEntry) bool { return subnet.Contains(entry.GID.IP()) })
	})
}

func (t *trial) mtuMoves() []change {
	var mtus []ibaddr.MTU
	eachPortPair(t.a, t.b, func(own, theirs *wireup.Port) {
		if smaller := min(own.MTU, theirs.MTU); own.MTU != theirs.MTU && smaller >= ibaddr.MTU512 {
			mtus = appendNew(mtus, smaller)
		}
	})
	var moves []change
	for _, mtu := range mtus {
		moves = append(moves, onBoth("UCX_IB_PATH_MTU", mtu.String()))
	}
	return moves
}

// portChoices returns device lists that keep UCX off the paths that fail: as many
// ports as can work together, and the first pair that works alone.
func (t *trial) portChoices() []change {
	if choice, ok := t.withoutFailingPort(); ok {
		return []change{choice}
	}
	var working, traps [][2]string
	for _, own := range t.a.onePerDevice(t.require) {
		for _, theirs := range t.b.onePerDevice(t.require) {
			// Any transport will do: the ports' addresses are what matters here.
			local, remote := *own, *theirs
			if local.Transport.IsIB() && remote.Transport.IsIB() {
				local.Transport, remote.Transport = reach.RCVerbs, reach.RCVerbs
			}
			there := local.Reaches(&remote, reach.NetworkScope).Reason == reach.OK
			back := remote.Reaches(&local, reach.NetworkScope).Reason == reach.OK
			if !there && !back {
				continue
			}
			near, far := t.a.end(&local), t.b.end(&remote)
			if devices := [2]string{own.Device, theirs.Device}; there && back && wire.WithMTU(t.opinion(near, far), near, far).Answer == reach.Reachable {
				working = append(working, devices)
			} else {
				traps = append(traps, devices)
			}
		}
	}
	if len(working) == 0 {
		return nil
	}
	return []change{deviceLists(compatiblePorts(working, traps)), deviceLists([2][]string{{working[0][0]}, {working[0][1]}})}
}

// withoutFailingPort leaves out a port that keeps UCX from starting, with the others that lack the same.
func (t *trial) withoutFailingPort() (choice change, found bool) {
	for i, s := range t.sides() {
		if s.failure == nil || s.failure.Device == "" {
			continue
		}
		var usable []string
		for _, port := range s.worker.Ports {
			alone := s.with(func(o *wireup.Options) { o.Env = change{o.Env}.and(change{{"UCX_NET_DEVICES": port.Name}})[0] })
			if alone != nil && alone.has(reach.RCVerbs) {
				usable = append(usable, port.Name)
			}
		}
		choice[i], found = map[string]string{"UCX_NET_DEVICES": strings.Join(usable, ",")}, true
	}
	return choice, found
}

func (s *Side) onePerDevice(require Requirement) []*wireup.Resource {
	usable := slices.DeleteFunc(slices.Clone(s.resources), func(r *wireup.Resource) bool {
		return !carriesRDMA(r) && (require != Any || r.Transport != reach.TCP || r.IP.IsLoopback())
	})
	var first []*wireup.Resource
	for _, group := range groupBy(usable, func(r *wireup.Resource) string { return r.Device }) {
		first = append(first, group[0])
	}
	return first
}

// compatiblePorts grows a set of working pairs from each in turn, never letting
// in two ports that UCX would pair and the wire would not, and keeps the largest.
func compatiblePorts(working, traps [][2]string) (best [2][]string) {
	for start := range min(len(working), mostMoves*mostMoves) {
		var chosen [2][]string
		for _, pair := range slices.Concat(working[start:], working[:start]) {
			own, theirs := append(slices.Clip(chosen[0]), pair[0]), append(slices.Clip(chosen[1]), pair[1])
			taken := slices.Contains(chosen[0], pair[0]) || slices.Contains(chosen[1], pair[1])
			if !taken && !slices.ContainsFunc(traps, func(trap [2]string) bool { return slices.Contains(own, trap[0]) && slices.Contains(theirs, trap[1]) }) {
				chosen = [2][]string{own, theirs}
			}
		}
		if len(chosen[0]) > len(best[0]) {
			best = chosen
		}
	}
	return best
}

func deviceLists(devices [2][]string) (c change) {
	for i, names := range devices {
		slices.Sort(names)
		c[i] = map[string]string{"UCX_NET_DEVICES": strings.Join(names, ",")}
	}
	return c
}
