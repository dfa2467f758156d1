package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	ncclstack "github.com/reachwire/reachwire/internal/model/stack/nccl"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// An ncclLanes is what NCCL chooses on A for a job with B, whether or not that can work.
type ncclLanes struct {
	// Verdict says whether NCCL starts on both hosts, with one network.
	Verdict reach.Answer `json:"verdict"`
	Summary string       `json:"summary"`
	Stack   pair.Stack   `json:"stack"`
	A       string       `json:"a"`
	B       string       `json:"b"`
	NCCL    string       `json:"nccl"`
	// Network is IB or Socket. It and Bootstrap are nil if NCCL finds none.
	Network          *nccl.Network    `json:"network"`
	Bootstrap        *string          `json:"bootstrap"`
	BootstrapAddress netip.Addr       `json:"bootstrap_address,omitzero"`
	NICs             []ncclNIC        `json:"nics"`
	GPUs             []ncclGPU        `json:"gpus"`
	Connections      []ncclConnection `json:"connections"`
}

// An ncclNIC is a port of A. A fact that the input does not show is left out.
type ncclNIC struct {
	Device string `json:"device"`
	// MergedAs is the name of the device that NCCL makes of this port and others.
	MergedAs string `json:"merged_as,omitempty"`
	// GIDIndex is null where no GID is used, and GID also where the slot is empty.
	GIDIndex  host.Fact[int]         `json:"gid_index,omitzero"`
	GID       host.Fact[ibaddr.GID]  `json:"gid,omitzero"`
	PKeyIndex host.Fact[int]         `json:"pkey_index,omitzero"`
	PKey      host.Fact[ibaddr.PKey] `json:"pkey,omitzero"`

	version host.Fact[ibaddr.RoCEVersion]
}

// An ncclGPU is a GPU of A with one of its own adapters.
type ncclGPU struct {
	GPU       int             `json:"gpu"`
	Adapter   string          `json:"adapter"`
	Distance  string          `json:"distance"`
	GPUDirect host.Fact[bool] `json:"gpudirect,omitzero"`
}

// An ncclConnection joins a port of A with one of B.
type ncclConnection struct {
	Local  string `json:"local"`
	Remote string `json:"remote"`
	// Use is sends, assumed, allowed or possible.
	Use string `json:"use"`
}

var ncclUses = map[nccl.Use]string{nccl.Send: "sends", nccl.Rail: "assumed", nccl.Crossing: "allowed", nccl.Searched: "possible"}

func (a *app) runNCCLLanes(argA, argB string, setups [2]pair.Setup) error {
	if strings.HasPrefix(argB, "worker:") || strings.HasPrefix(argB, "device:") {
		return errors.New("such an address is UCX's; with --stack nccl, give both hosts")
	}
	hosts, err := a.loadPair(argA, argB)
	if err != nil {
		return err
	}
	var nodes [2]*nccl.Node
	for i, loaded := range hosts {
		side, err := pair.Open(loaded.Label, loaded.Host, setups[i])
		if err != nil {
			return err
		}
		nodes[i] = ncclstack.NodeOf(side.Process())
		for _, name := range nodes[i].Env.Unmodelled() {
			a.warnf("%s: %s can change what NCCL connects, and is not modelled", loaded.Label, name)
		}
		for _, name := range slices.Sorted(maps.Keys(setups[i].Process.Env)) {
			if _, kept := nodes[i].Env[name]; !kept {
				a.warnf("%s: %s has no part in this answer; to judge it, ask with --stack ucx", loaded.Label, name)
			}
		}
	}
	result := newNCCLLanes(nodes[0], nodes[1])
	if a.json {
		err = a.printJSON(result)
	} else {
		a.printNCCLLanes(result)
	}
	return cmp.Or(err, exitFor(result.Verdict))
}

func newNCCLLanes(own, theirs *nccl.Node) *ncclLanes {
	r := &ncclLanes{
		Stack: pair.NCCL, A: own.Host.Name, B: theirs.Host.Name, NCCL: own.Version.String(), BootstrapAddress: own.Bootstrap.Address,
		NICs: []ncclNIC{}, GPUs: []ncclGPU{}, Connections: []ncclConnection{},
	}
	if own.Network != nccl.NoNetwork {
		r.Network = ptr.To(own.Network)
	}
	if own.Bootstrap.Name != "" {
		r.Bootstrap = ptr.To(own.Bootstrap.Name)
	}
	connections := group.Where(nccl.Connect(own, theirs), func(c nccl.Connection) bool { return c.Use != nccl.Unlikely })
	for _, c := range connections {
		r.Connections = append(r.Connections, ncclConnection{c.A.Name, c.B.Name, ncclUses[c.Use]})
	}
	for _, nic := range own.NICs {
		r.NICs = append(r.NICs, newNCCLNIC(own, nic, connections))
	}
	for _, gpu := range own.GPUs {
		for _, adapter := range gpu.Adapters {
			row := ncclGPU{GPU: gpu.Index, Adapter: adapter.Name(), Distance: adapter.Distance.String()}
			if !adapter.GPUDirect || own.HasGPUDirect().IsKnown() {
				row.GPUDirect = host.Known(adapter.GPUDirect)
			}
			r.GPUs = append(r.GPUs, row)
		}
	}
	r.Verdict, r.Summary = summariseNCCL(own, theirs)
	return r
}

func newNCCLNIC(node *nccl.Node, nic *nccl.NIC, connections []nccl.Connection) ncclNIC {
	row := ncclNIC{Device: nic.Name, PKey: nic.PKey}
	if nic.PKeyIndex != nccl.NoPKeyIndex {
		row.PKeyIndex = host.Known(nic.PKeyIndex)
	} else if nic.PKey.IsAbsent() {
		row.PKeyIndex = host.Absent[int]()
	}
	if device := node.DeviceOf(nic); len(device.NICs) > 1 {
		row.MergedAs = device.Name()
	}
	usesGID := nic.UsesGID(nic)
	for _, c := range connections {
		usesGID = usesGID || (c.A == nic && c.B.LinkLayer == nic.LinkLayer && nic.UsesGID(c.B))
	}
	if !usesGID {
		row.GIDIndex, row.GID = host.Absent[int](), host.Absent[ibaddr.GID]()
		return row
	}
	if nic.GIDIndex != ports.UnknownGIDIndex {
		row.GIDIndex = host.Known(nic.GIDIndex)
	}
	if nic.GID != nil {
		row.GID = host.Known(nic.GID.GID)
		if nic.LinkLayer == ibaddr.Ethernet {
			row.version = nic.GID.Version
		}
	} else if !nic.SomeGIDs {
		row.GID = host.Absent[ibaddr.GID]()
	}
	return row
}

func summariseNCCL(own, theirs *nccl.Node) (reach.Answer, string) {
	for _, node := range []*nccl.Node{own, theirs} {
		switch name := node.Host.Name; {
		case node.HidesEveryGPU():
			return reach.Unreachable, nccl.VisibleDevices + " hides every GPU on " + name
		case node.Bootstrap.IsMissing():
			return reach.Unreachable, "NCCL finds no interface to start over on " + name
		case len(node.NICs) == 0 && node.Host.HidesPorts() && !node.DisablesIB():
			return reach.Unknown, "the input does not show the RDMA devices of " + name
		case node.Network == nccl.NoNetwork:
			return reach.Unreachable, "NCCL finds no port on " + name + ", and " + nccl.Net + " forbids sockets"
		}
	}
	uses := func(node *nccl.Node) string {
		if node.Network == nccl.Socket {
			return "sockets on " + node.Host.Name
		}
		return words.Count(len(node.NICs), "port") + " on " + node.Host.Name
	}
	summary := fmt.Sprintf("NCCL %v takes %s and %s", own.Version, uses(own), uses(theirs))
	if own.Network != theirs.Network {
		return reach.Unreachable, summary
	}
	return reach.Reachable, summary
}

// factCell shows a fact as its value, a word for an absent one, or a question mark.
func factCell[T comparable](fact host.Fact[T], absent string) string {
	if value, known := fact.Get(); known {
		return fmt.Sprint(value)
	} else if fact.IsAbsent() {
		return absent
	}
	return "?"
}

func (a *app) printNCCLLanes(r *ncclLanes) {
	word := map[reach.Answer]string{reach.Reachable: "lanes", reach.Unreachable: "no lanes", reach.Unknown: "unknown"}
	a.out.Answer(answerCells[r.Verdict].Tone, word[r.Verdict], r.Summary)
	table := func(heading []string, rows [][]term.Cell) {
		if len(rows) > 0 {
			a.out.Blank()
			a.out.Table(heading, rows)
		}
	}
	table([]string{r.A, "GID", "P_Key", "to " + r.B}, group.Map(r.NICs, func(nic ncclNIC) []term.Cell {
		name, gid := nic.Device, factCell(nic.GIDIndex, "-")
		if nic.MergedAs != "" {
			name += " in " + nic.MergedAs
		}
		if value, known := nic.GID.Get(); known {
			gid += " (" + strings.TrimSpace(value.IP().String()+" "+strings.Trim(factCell(nic.version, ""), "?")) + ")"
		} else if !nic.GIDIndex.IsAbsent() && nic.GID.IsAbsent() {
			gid += " (empty)"
		}
		return term.Row(name, gid, factCell(nic.PKeyIndex, "-")+" ("+factCell(nic.PKey, "empty")+")", r.partnersOf(nic))
	}))
	table([]string{"GPU", "adapter", "distance", "GPUDirect"}, group.Map(r.GPUs, func(gpu ncclGPU) []term.Cell {
		return term.Row(strconv.Itoa(gpu.GPU), gpu.Adapter, gpu.Distance, strings.NewReplacer("true", "yes", "false", "no").Replace(factCell(gpu.GPUDirect, "")))
	}))
	a.out.Blank()
	if r.Bootstrap != nil {
		a.out.Linef("Bootstrap: %s, %v", *r.Bootstrap, r.BootstrapAddress)
	}
	a.out.Linef("These are NCCL's choices. reachwire check --stack nccl tells whether they work.")
}

// partnersOf lists the ports of B that a port is connected with, by how certain that is.
func (r *ncclLanes) partnersOf(nic ncclNIC) string {
	own := group.Where(r.Connections, func(c ncclConnection) bool { return c.Local == nic.Device })
	var parts []string
	for _, alike := range group.By(own, func(c ncclConnection) string { return c.Use }) {
		part := words.List(group.Map(alike, func(c ncclConnection) string { return c.Remote }))
		if use := alike[0].Use; use != ncclUses[nccl.Send] {
			part += " (" + use + ")"
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "-")
}
