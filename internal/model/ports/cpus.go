package ports

import (
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// CPUsByNode counts, for each NUMA node, the CPUs on which the process may run.
// Launchers bind their ranks, so one whose affinity is unknown is put on the first node.
func CPUsByNode(h *host.Host) []int {
	counts := make([]int, len(h.NUMA))
	if len(counts) > 0 && !h.Process.Affinity.IsKnown() {
		counts[0] = 1
		return counts
	}
	allowed := cpuRanges(h.Process.Affinity.Or(""))
	for i, node := range h.NUMA {
		for _, own := range cpuRanges(node.CPUs.Or("")) {
			for _, some := range allowed {
				counts[i] += max(min(own.last, some.last)-max(own.first, some.first)+1, 0)
			}
		}
	}
	return counts
}

type cpuRange struct{ first, last int }

func cpuRanges(list host.CPUList) []cpuRange {
	const mostCPUs = 8192 // Linux's limit
	var ranges []cpuRange
	for item := range strings.SplitSeq(string(list), ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(to, 10, 16)
		if errFirst == nil && errLast == nil && len(ranges) < mostCPUs {
			ranges = append(ranges, cpuRange{int(first), int(last)})
		}
	}
	return ranges
}
