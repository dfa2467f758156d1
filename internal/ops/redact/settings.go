package redact

import (
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/wireup"
)

// settings drops those that cannot change an answer, since nothing tells what their values hold.
func (r *Redactor) settings(h *host.Host) {
	r.keep(h.UCX.Env, wireup.BearsOnWireup)
	for _, section := range h.UCX.Conf {
		r.keep(section.Settings, wireup.BearsOnWireup)
	}
	r.keep(h.NCCL.Env, nccl.BearsOn)
	r.keep(h.NCCL.Conf, nccl.BearsOn)
	r.keep(h.CUDA.Env, func(name string) bool { return name == visibleDevices || name == "CUDA_DEVICE_ORDER" })
	if list, ok := h.CUDA.Env[visibleDevices]; ok {
		h.CUDA.Env[visibleDevices] = r.visibleGPUs(list, h.GPUs)
	}
}

const visibleDevices = "CUDA_VISIBLE_DEVICES"

func (r *Redactor) keep(settings map[string]string, matters func(name string) bool) {
	maps.DeleteFunc(settings, func(name, _ string) bool { return !matters(name) })
	for name, value := range settings {
		settings[name] = r.setting(name, value)
	}
}

var namesPlace = regexp.MustCompile(`_(FILE|DIR)$`)

func (r *Redactor) setting(name, value string) string {
	prefix, err := ibaddr.ParseGUID(value)
	switch {
	case strings.HasSuffix(name, "_SUBNET_PREFIX") && err == nil && strings.Contains(value, ":"):
		return r.subnetPrefix(ibaddr.SubnetPrefix(prefix)).String()
	case value == "" || value == "/dev/shm":
		return value
	case name == "NCCL_HOSTID":
		return r.hostname(value)
	case name == "NCCL_COMM_ID":
		return r.endpoint(value)
	case namesPlace.MatchString(name), strings.HasPrefix(value, "/"), strings.HasSuffix(name, "_PLUGIN") && strings.Contains(value, "/"):
		return "/" + r.label("path", value)
	}
	return r.addressesIn(value)
}

// endpoint redacts HOST:PORT, where HOST is a name or an address.
func (r *Redactor) endpoint(text string) string {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		return r.label("endpoint", text)
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		return net.JoinHostPort(r.ip(ip).String(), port)
	}
	return net.JoinHostPort(r.hostname(name), port)
}

// visibleGPUs redacts the UUIDs in CUDA_VISIBLE_DEVICES. CUDA also takes the start of one, if only one GPU has it.
func (r *Redactor) visibleGPUs(list string, gpus []host.GPU) string {
	entries := strings.Split(list, ",")
	for i, entry := range entries {
		if entry = strings.TrimSpace(entry); !strings.HasPrefix(entry, "GPU-") && !strings.HasPrefix(entry, "MIG-") {
			continue
		}
		matching := slices.DeleteFunc(slices.Clone(gpus), func(gpu host.GPU) bool {
			return !strings.HasPrefix(strings.ToLower(gpu.UUID.Or("")), strings.ToLower(entry))
		})
		if len(matching) == 1 {
			entry = matching[0].UUID.Or("")
		}
		entries[i] = r.gpuUUID(entry)
	}
	return strings.Join(entries, ",")
}

func (r *Redactor) gpuUUID(id string) string {
	if strings.HasPrefix(id, "MIG-") {
		return "MIG-" + r.uuid(id)
	}
	return "GPU-" + r.uuid(id)
}
