package gke

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
)

// A Status is the answer for a whole cluster.
type Status string

// The statuses.
const (
	// Usable means that the checks found no fault. Findings name what they could not verify.
	Usable   Status = "usable"
	Unusable Status = "unusable"
	// Skipped means that nothing calls for GPU networks.
	Skipped Status = "skipped"
	// Blocked means that the checks could not be made.
	Blocked Status = "blocked"
)

// A Report is the answer and its evidence. No list is nil.
type Report struct {
	Status   Status           `json:"status"`
	Summary  string           `json:"summary"`
	Findings []fabric.Finding `json:"findings"`
	// GPUNodes counts the nodes of known shapes, and NodesVerified those that passed the slot check.
	GPUNodes      int `json:"gpu_nodes"`
	NodesVerified int `json:"nodes_verified"`
	// NetworksVerified counts the Networks that were examined and are usable.
	NetworksVerified int `json:"networks_verified"`
	// Referenced are the workload's networks, other than the default one.
	Referenced []string `json:"referenced"`
	// Observed are the Device networks on the nodes' GPU NICs, in slot order.
	Observed []string    `json:"observed"`
	Groups   []NodeGroup `json:"node_groups"`
	// NotChecked states the limits of this run.
	NotChecked []string `json:"not_checked"`
}

// A NodeGroup is the GPU nodes of one pool that have the same networks in the same slots.
type NodeGroup struct {
	Pool     string   `json:"pool"`
	Shape    string   `json:"shape"`
	Verified bool     `json:"verified"`
	Nodes    []string `json:"nodes"`
	NICs     []NIC    `json:"nics"`
}

// A NIC is a node's NIC other than the primary. Network is empty if the node names none.
type NIC struct {
	Slot    Slot   `json:"slot"`
	Network string `json:"network"`
}

func newReport() Report {
	return Report{Findings: []fabric.Finding{}, Referenced: []string{}, Observed: []string{}, Groups: []NodeGroup{}, NotChecked: []string{}}
}

func (r *Report) add(severity fabric.Severity, code fabric.Code, subject, message, fix string) {
	r.Findings = append(r.Findings, fabric.Finding{Code: code, Severity: severity, Subject: subject, Message: message, Fix: fix})
}

func (r *Report) has(code fabric.Code) bool {
	return slices.ContainsFunc(r.Findings, func(f fabric.Finding) bool { return f.Code == code })
}

func (r *Report) limit(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.NotChecked, text) {
		r.NotChecked = append(r.NotChecked, text)
	}
}
