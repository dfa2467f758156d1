package nccl

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/reach"
)

// Defaults leaves the lists of ports and interfaces to [model.Propose], which names the right ones.
// NCCL takes an empty variable for unset, and one also overrides nccl.conf.
func (m *model) Defaults() stack.Env {
	defaults := stack.Env{
		nccl.GIDIndex: "-1", nccl.RoCEVersion: "2", nccl.AddrFamily: "AF_INET", nccl.AddrRange: "", nccl.PKeyIndex: "0", nccl.PKeyValue: "",
		nccl.IBDisable: "0", nccl.Net: "IB", nccl.SocketFamily: "", nccl.CrossNIC: "2", nccl.PXNDisable: "0",
	}
	if !m.node.Version.ChoosesGID() {
		defaults[nccl.GIDIndex] = "0"
	}
	for name, usual := range defaults {
		if value := m.node.Env[name]; value == "" || value == usual {
			delete(defaults, name)
		}
	}
	return defaults
}

// Confine asks for exact names: without the =, mlx5_1 would match mlx5_10 too.
func (m *model) Confine(devices []string) stack.Env {
	return stack.Env{nccl.HCA: "=" + strings.Join(slices.SortedFunc(slices.Values(devices), hostlist.Compare), ",")}
}

// Propose gives whole changes, since the bootstrap, the addresses and the rails can each be wrong by themselves.
func (m *model) Propose(other *stack.Process, _ stack.Question) (changes []stack.Change) {
	peer := modelOf(other)
	start := m.proposeBootstrap(peer)
	sameRail, unmerged := stack.OnBoth(nccl.CrossNIC, "0").And(stack.OnBoth(nccl.IntraDisable, "1")), stack.OnBoth(nccl.MergeNICs, "0")
	bases := []stack.Change{start}
	if reset := (stack.Change{m.Defaults(), peer.Defaults()}); len(reset[0])+len(reset[1]) > 0 {
		bases = append(bases, reset.And(start))
	}
	for _, addressing := range m.proposeAddressing(peer) {
		for _, base := range bases {
			change := base.And(addressing)
			var choices []stack.Change
			if rails, found := m.workingRails(peer, change); found {
				choices = append(choices, stack.Change{}, rails)
			}
			// The right ports may be some that the user's list leaves out.
			if m.node.Env[nccl.HCA]+peer.node.Env[nccl.HCA] != "" {
				if rails, found := m.workingRails(peer, change.And(stack.OnBoth(nccl.HCA, ""))); found {
					choices = append(choices, rails)
				}
			}
			for _, choice := range choices {
				whole := change.And(choice)
				changes = append(changes, whole, whole.And(sameRail), whole.And(sameRail).And(unmerged))
			}
		}
	}
	return changes
}

// under returns both hosts with changed settings.
func (m *model) under(peer *model, change stack.Change) (own, theirs *model) {
	return modelOf(m.With(change[0])), modelOf(peer.With(change[1]))
}

// proposeBootstrap returns no change if the bootstrap works. Otherwise it tries the interfaces with a default route
// first, and those of one name.
func (m *model) proposeBootstrap(peer *model) stack.Change {
	works := func(change stack.Change) bool {
		own, theirs := m.under(peer, change)
		return own.Failure == nil && theirs.Failure == nil && own.bootstrap(theirs).Answer == reach.Reachable
	}
	if works(stack.Change{}) {
		return stack.Change{}
	}
	var pairs [][2]string
	for _, own := range m.bootstrapCandidates() {
		for _, theirs := range peer.bootstrapCandidates() {
			pairs = append(pairs, [2]string{own, theirs})
		}
	}
	for _, names := range slices.Concat(group.Where(pairs, func(names [2]string) bool { return names[0] == names[1] }), pairs) {
		change := stack.Change{{nccl.SocketIfname: "=" + names[0]}, {nccl.SocketIfname: "=" + names[1]}}
		for _, change := range []stack.Change{change, change.And(stack.OnBoth(nccl.SocketFamily, ""))} {
			if works(change) {
				return change
			}
		}
	}
	return stack.Change{}
}

func (m *model) bootstrapCandidates() []string {
	defaults := group.Where(m.Host.IPv4.Routes, func(r host.Route) bool { return r.Dst.Bits() == 0 && r.Table == host.TableMain && r.Dev != "" })
	return stack.FirstOf(append(group.Map(defaults, func(r host.Route) string { return r.Dev }), group.Map(m.addressedNetdevs(), func(d host.Netdev) string { return d.Name })...))
}

// proposeAddressing returns choices of P_Key and GID, the first of which is no change.
// Rules come before indexes, which move when an interface gets another address.
func (m *model) proposeAddressing(peer *model) []stack.Change {
	changes := []stack.Change{{}}
	for _, partition := range stack.SharedPartitions(m.Host, peer.Host) {
		changes = append(changes, stack.Change{m.pkeySetting(partition), peer.pkeySetting(partition)})
	}
	chooses := stack.OnBoth(nccl.GIDIndex, "-1")
	gids := stack.AlikeGIDs(m.Host, peer.Host)
	if len(gids) > 0 && m.node.Version.ChoosesGID() && peer.node.Version.ChoosesGID() {
		ipv6 := chooses.And(stack.OnBoth(nccl.AddrFamily, "AF_INET6"))
		changes = append(changes, chooses, ipv6, chooses.And(stack.OnBoth(nccl.RoCEVersion, "1")))
		for family, subnets := range stack.SharedSubnets(m.Host, peer.Host) {
			for _, subnet := range stack.FirstOf(append(covering(subnets), subnets...)) {
				changes = append(changes, []stack.Change{chooses, ipv6}[family].And(stack.OnBoth(nccl.AddrRange, subnet.String())))
			}
		}
	}
	for _, indexes := range gids {
		changes = append(changes, stack.Change{{nccl.GIDIndex: strconv.Itoa(indexes[0])}, {nccl.GIDIndex: strconv.Itoa(indexes[1])}})
	}
	return changes
}

// covering returns the narrowest prefix that holds all of several subnets, if there is one.
func covering(subnets []netip.Prefix) []netip.Prefix {
	for bits := 128; len(subnets) > 1 && bits > 0; bits-- {
		wide, err := subnets[0].Addr().Prefix(bits)
		if err == nil && !slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Bits() < bits || !wide.Contains(p.Addr()) }) {
			return []netip.Prefix{wide}
		}
	}
	return nil
}

// pkeySetting names the slot in which the host's first port with that partition has it, as a full member if it can.
func (m *model) pkeySetting(partition ibaddr.PKey) stack.Env {
	for _, port := range m.Host.Ports {
		if entries := group.Where(port.Facts.PKeys, func(e host.PKeyEntry) bool { return e.PKey.Partition() == partition }); entries != nil && port.Active {
			full := slices.MaxFunc(entries, func(a, b host.PKeyEntry) int { return cmp.Compare(a.PKey, b.PKey) })
			return stack.Env{nccl.PKeyIndex: strconv.Itoa(full.Index)}
		}
	}
	return nil
}

// workingRails pairs off the ports that work with each other under a change, and returns the settings that keep NCCL to
// them. Ports that are no compute ports count only if none of those works.
func (m *model) workingRails(peer *model, change stack.Change) (confine stack.Change, found bool) {
	own, theirs := m.under(peer, change)
	for _, candidates := range [][2][]*stack.Iface{{own.computeIfaces(theirs), theirs.computeIfaces(own)}, {own.rdmaIfaces(), theirs.rdmaIfaces()}} {
		var names [2][]string
		for _, namesakes := range []bool{true, false} {
			for _, local := range candidates[0] {
				for _, remote := range candidates[1] {
					free := !slices.Contains(names[0], local.Name) && !slices.Contains(names[1], remote.Name)
					if free && namesakes == (local.Name == remote.Name) && own.opinion(stack.Path{Local: local, Remote: remote}).Answer == reach.Reachable {
						names = [2][]string{append(names[0], local.Name), append(names[1], remote.Name)}
					}
				}
			}
		}
		if names[0] != nil {
			return stack.Change{m.Confine(names[0]), peer.Confine(names[1])}, true
		}
	}
	return confine, false
}

func (m *model) rdmaIfaces() []*stack.Iface { return m.Ifaces[:len(m.node.NICs)] }

func (m *model) computeIfaces(peer *model) []*stack.Iface {
	return group.Where(m.rdmaIfaces(), func(i *stack.Iface) bool { return m.Host.PurposeBeside(i.Port, peer.Host).Role == ports.Compute })
}
