package outline

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/wireup"
)

// affinity adds what share of the process's CPUs each NUMA node has, which is all that distances depend on.
func (t *Tracer) affinity() {
	counts, unit := ports.CPUsByNode(t.host), 0
	for _, count := range counts {
		for count != 0 {
			unit, count = count, unit%count
		}
	}
	for _, count := range counts {
		t.number(uint64(count / max(unit, 1)))
	}
}

var nameLike = regexp.MustCompile(`[\w.-]+`)

// settings returns the variables without the values that no rule reads, such as a log file's
// name, and with the aliases of adapters and interfaces. A stack that selects by name says so.
func (t *Tracer) settings(variables map[string]string, bears func(name string) bool) map[string]string {
	if len(variables) == 0 {
		return variables
	}
	shown := make(map[string]string, len(variables))
	for name, value := range variables {
		if _, asked := t.bearing[name]; !asked {
			t.bearing[name] = bears(name)
		}
		if shown[name] = ""; !t.bearing[name] {
			continue
		}
		if shown[name] = value; len(t.adapters)+len(t.aliases) > 0 {
			shown[name] = nameLike.ReplaceAllStringFunc(value, func(word string) string { return t.alias(t.adapterAlias(word)) })
		}
	}
	return shown
}

func (t *Tracer) withSettings(h *host.Host) {
	if t.bearing == nil {
		t.bearing = map[string]bool{}
	}
	h.UCX.Env = t.settings(h.UCX.Env, wireup.BearsOnWireup)
	h.NCCL.Env = t.settings(h.NCCL.Env, nccl.BearsOn)
	// Only whether two hosts have one id matters.
	if id, set := t.host.NCCL.Env[nccl.HostID]; set {
		h.NCCL.Env[nccl.HostID] = ""
		t.label(hostIDLabel, hashText(id))
		t.flags(id == "")
	}
	// A GPU's UUID is its own, and only says which of the host's GPUs is meant.
	const visibleDevices = "CUDA_VISIBLE_DEVICES"
	if list := h.CUDA.Env[visibleDevices]; strings.Contains(list, "GPU-") {
		entries := strings.Split(list, ",")
		for i, entry := range entries {
			if !strings.HasPrefix(entry, "GPU-") {
				continue
			}
			entries[i] = "/"
			for at, gpu := range t.host.GPUs {
				if strings.HasPrefix(gpu.UUID.Or(""), entry) {
					entries[i] += strconv.Itoa(at) + " "
				}
			}
		}
		h.CUDA.Env = maps.Clone(h.CUDA.Env)
		h.CUDA.Env[visibleDevices] = strings.Join(entries, ",")
	}
}
