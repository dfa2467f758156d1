package health

import (
	"fmt"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/words"
)

func (j *judge) qps() {
	listed, hidden := false, false
	for _, d := range j.devices {
		switch qps := d.readings.QueuePairs; {
		case qps == nil && j.Manifest.QueuePairs.MaxInError == nil:
			j.detail("the input has no queue pairs; sysfs does not show them")
		case qps == nil:
			j.missing(d.Name, "the queue pairs", snapshotFix)
		case qps.Error != "":
			j.after(d.key).Failed = j.before(d.key).Failed
			j.missing(d.Name, "the queue pairs ("+qps.Error+")", "See whether rdma resource show qp works here. If it cannot, use --skip qps.")
		default:
			listed, hidden = true, hidden || d.hidesQueuePairs()
			j.detail("%s", describeQueuePairs(d.Name, qps))
			j.failedQueuePairs(d, qps)
		}
	}
	if hidden {
		j.detail("the kernel does not list the queue pairs that UCX makes through DEVX, so only a fault can be shown")
	} else if listed {
		j.pass()
	}
}

// hidesQueuePairs reports whether programs can make queue pairs through DEVX, past the kernel's list.
func (d device) hidesQueuePairs() bool {
	return d.DEVX.Or(adapters.Of(d.Device).Family == adapters.Mlx5)
}

func describeQueuePairs(device string, qps *host.QueuePairs) string {
	var parts []string
	for _, state := range host.QPStates() {
		if n := qps.ByState[state]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if len(parts) == 0 {
		return "none listed"
	}
	return device + ": " + strings.Join(parts, ", ")
}

func (j *judge) failedQueuePairs(d device, qps *host.QueuePairs) {
	failed := qps.ByState[host.QPError] + qps.ByState[host.QPSendError]
	if failed == 0 {
		return
	}
	j.after(d.key).Failed = qps.Failed
	stuck := j.stuckQueuePairs(d, qps.Failed)
	switch limit := j.Manifest.QueuePairs.MaxInError; {
	case limit != nil && failed > *limit:
		j.add(Warning, fabric.QPErrors, d.Name, fmt.Sprintf("%s in an error state; the limit is %d.", words.Count(failed, "queue pair"), *limit), "")
	case !stuck:
		j.add(OK, fabric.QPErrors, d.Name, words.Count(failed, "queue pair")+" in an error state, as is normal while they are closed.",
			"A second sample tells whether they are stuck: use --state or --window.")
	}
}

// stuckQueuePairs reports, by owner, the queue pairs that had failed in the earlier sample too.
func (j *judge) stuckQueuePairs(d device, failed []host.QP) bool {
	type identity struct {
		number uint32
		pid    int
	}
	earlier := map[identity]bool{}
	for _, qp := range j.before(d.key).Failed {
		earlier[identity{qp.Number, qp.PID}] = true
	}
	var owners []string
	stuck := map[string][]string{}
	for _, qp := range failed {
		if !earlier[identity{qp.Number, qp.PID}] {
			continue
		}
		owner := strings.TrimSpace("the kernel module " + qp.Owner)
		if qp.PID != 0 {
			owner = strings.TrimSpace(fmt.Sprintf("process %d %s", qp.PID, qp.Owner))
		}
		if stuck[owner] == nil {
			owners = append(owners, owner)
		}
		stuck[owner] = append(stuck[owner], fmt.Sprintf("%d (%s)", qp.Number, qp.State))
	}
	for _, owner := range owners {
		j.add(Warning, fabric.QPStuck, d.Name, fmt.Sprintf("In two samples, %s held %s in an error state: %s.",
			owner, words.Count(len(stuck[owner]), "queue pair"), joinFirst(stuck[owner], 5)), "")
	}
	return len(owners) > 0
}
