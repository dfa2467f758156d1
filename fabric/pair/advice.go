package pair

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
)

// forNCCL names the lanes' compute ports for NCCL. It takes one GID index and one
// P_Key index for all ports, so those are given only where the ports agree.
func (j *judgement) forNCCL() (c stack.Change) {
	if len(j.a.Options.GPUs)+len(j.b.Options.GPUs) > 0 {
		return c // The lanes of one rank leave out the ports of the others.
	}
	lanes := group.Where(j.worst.lanes, func(l lane) bool {
		return l.Local.Port != nil && nccl.CanUse(l.Local.Port) && !l.Handshake && j.isRail(l.Path)
	})
	gids := group.Distinct(group.Map(lanes, func(l lane) int {
		if l.Local.LinkLayer != ibaddr.Ethernet {
			return ports.UnknownGIDIndex
		}
		return l.Local.GIDIndex
	}))
	for i, p := range []*stack.Process{j.a, j.b} {
		own := group.Where(lanes, func(l lane) bool { return l.Local.Process == p })
		if own == nil {
			return stack.Change{}
		}
		names := group.Distinct(group.Map(own, func(l lane) string { return l.Local.Port.Name }))
		slices.SortFunc(names, hostlist.Compare)
		// The leading = asks for exact names: mlx5_1 would match mlx5_10 too.
		c[i] = stack.Env{"NCCL_IB_HCA": "=" + strings.Join(names, ",")}
		if len(gids) == 1 && gids[0] != ports.UnknownGIDIndex {
			c[i]["NCCL_IB_GID_INDEX"] = strconv.Itoa(gids[0])
		}
		if pkeys := group.Distinct(group.Map(own, func(l lane) int { return l.Local.Port.PKeyIndex(l.Local.PKey) })); len(pkeys) == 1 && pkeys[0] > 0 {
			c[i]["NCCL_IB_PKEY"] = strconv.Itoa(pkeys[0])
		}
	}
	return c
}

// confirmation returns the perftest commands that try a lane for real.
func (j *judgement) confirmation() *Commands {
	lanes := group.Where(j.worst.lanes, func(l lane) bool { return l.Local.Process == j.a && l.Local.Port != nil && l.Remote.Port != nil })
	if lanes == nil {
		return nil
	}
	server := j.b.Host.Host.Name.Or("")
	if server == "" || strings.HasPrefix(server, "-") {
		server = "HOST_B"
	}
	l := lanes[max(0, slices.IndexFunc(lanes, func(l lane) bool { return j.isRail(l.Path) }))]
	if ports.IsIWARP(l.Remote.Port.Adapter) && l.Remote.IP.IsValid() {
		server = l.Remote.IP.String() // rdma_cm finds the adapter by this address.
	}
	commands := &Commands{A: perftest(l.Local.End) + " " + words.ShellQuote(server), B: perftest(l.Remote.End)}
	if ports.IsEFA(l.Local.Port.Adapter) {
		commands.Note = "EFA works only inside one availability zone, with a security group that allows all traffic to and from itself."
	}
	return commands
}

func perftest(end wire.End) string {
	device := fmt.Sprintf("-d %s -i %d", words.ShellQuote(end.Port.Adapter.Name), end.Port.Facts.Number)
	text := "ib_write_bw " + device
	switch {
	case ports.IsEFA(end.Port.Adapter):
		// EFA has no RC, its first models cannot write, and a send is at most one packet.
		return "ib_send_bw " + device + " -x 0 -c SRD -s 4096"
	case ports.IsIWARP(end.Port.Adapter):
		return text + " -R"
	case end.GIDIndex == ports.UnknownGIDIndex:
		return text + " -x GID_INDEX"
	}
	text += fmt.Sprintf(" -x %d", end.GIDIndex)
	if index := end.Port.PKeyIndex(end.PKey); index > 0 {
		text += fmt.Sprintf(" --pkey_index=%d", index)
	}
	return text
}
