package ucx

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/wireup"
)

func (m *model) Propose(peer *stack.Process, q stack.Question) (moves []stack.Change) {
	a, b := m.Host, peer.Host
	moves = m.proposeForGPUs(modelOf(peer))
	for _, partition := range stack.SharedPartitions(a, b) {
		moves = append(moves, stack.OnBoth("UCX_IB_PKEY", fmt.Sprintf("%#x", uint16(partition))))
	}
	for _, indexes := range stack.AlikeGIDs(a, b) {
		moves = append(moves, stack.Change{{"UCX_IB_GID_INDEX": strconv.Itoa(indexes[0])}, {"UCX_IB_GID_INDEX": strconv.Itoa(indexes[1])}})
	}
	// Unlike a GID index, a subnet holds for every port and across reboots. All of a family come first, then each alone.
	var lists, each []string
	for _, family := range stack.SharedSubnets(a, b) {
		subnets := group.Map(family, netip.Prefix.String)
		if each = append(each, subnets...); len(subnets) > 1 {
			lists = append(lists, strings.Join(subnets, ","))
		}
	}
	for _, value := range stack.FirstOf(append(lists, each...)) {
		moves = append(moves, stack.OnBoth("UCX_IB_ROCE_SUBNETS", value))
	}
	for _, mtu := range stack.SmallerMTUs(a, b) {
		moves = append(moves, stack.OnBoth("UCX_IB_PATH_MTU", mtu.String()))
	}
	if slices.ContainsFunc(a.Ports, (*ports.Port).IsRoCE) {
		moves = append(moves, stack.OnBoth("UCX_IB_ROCE_REACHABILITY_MODE", "all"), stack.OnBoth("UCX_IB_ROCE_LOCAL_SUBNET", "y"))
	}
	if slices.ContainsFunc(m.worker.Skipped, func(skip wireup.Skip) bool { return skip.Cause == wireup.TooManyDomains }) {
		moves = append(moves, stack.OnBoth("UCX_MAX_COMPONENT_MDS", strconv.Itoa(max(len(a.Ports), len(b.Ports)))))
	}
	if q.GDA {
		moves = append(moves, stack.OnBoth("UCX_IB_GDA_MAX_HCA_PER_GPU", "1"))
	}
	return append(moves,
		stack.OnBoth("UCX_TLS", "^tcp"), stack.OnBoth("UCX_TLS", "^sm"),
		stack.OnBoth("UCX_TCP_AF_PRIO", "inet6,inet"), stack.OnBoth("UCX_CUDA_IPC_ENABLE_MNNVL", "n"))
}

// defaultValues holds the default of each setting that can keep two hosts apart, by the end of its name.
var defaultValues = map[string]string{
	"TLS": "all", "NET_DEVICES": "all", "SHM_DEVICES": "all", "UNIFIED_MODE": "n", "MAX_COMPONENT_MDS": "16",
	"IB_GID_INDEX": "auto", "IB_SUBNET_PREFIX": "", "IB_ETH_PAUSE_ON": "y", "TCP_AF_PRIO": "inet,inet6", "TCP_BRIDGE_ENABLE": "n",
	"IB_ROCE_SUBNETS": "all", "IB_ROCE_REACHABILITY_MODE": "route", "IB_ROCE_LOCAL_SUBNET": "n", "IB_ROCE_SUBNET_PREFIX_LEN": "auto",
	"IB_PKEY": "auto", "IB_PATH_MTU": "default", "IB_FLID_ROUTE": "y", "RC_TM_ENABLE": "n", "RC_GDA_NUM_CHANNELS": "1",
	"IB_GDA_MAX_HCA_PER_GPU": "auto", "POSIX_USE_PROC_LINK": "y",
	"IB_GPU_DIRECT_RDMA": "try", "CUDA_COPY_DMABUF": "try", "RNDV_SCHEME": "auto", "ACC_DEVICES": "all", "MODULES": "all",
}

// Defaults also undoes a setting under a transport's prefix.
func (m *model) Defaults() stack.Env {
	reset := stack.Env{}
	for name, value := range m.worker.Env {
		for known, usual := range defaultValues {
			level, rest, _ := strings.Cut(known, "_")
			narrower := (level == "IB" || level == "RC") && strings.HasSuffix(name, "_"+rest)
			if (name == "UCX_"+known || narrower) && value != usual {
				reset[name] = usual
			}
		}
	}
	if list, lacks := m.transportsWithCUDA(); lacks {
		reset["UCX_TLS"] = list
	}
	return reset
}

func (m *model) Confine(devices []string) stack.Env {
	return stack.Env{"UCX_NET_DEVICES": strings.Join(devices, ",")}
}
