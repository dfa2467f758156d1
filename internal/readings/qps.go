package readings

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A QPSource returns the queue pairs of each RDMA device. [KernelQPs] is one.
type QPSource func() (map[string]*host.QPs, error)

// AddQPs records the queue pairs of h's devices, with the names that tree's proc/ has for their owners.
func AddQPs(h *host.Host, tree fs.FS, source QPSource) {
	if len(h.Devices) == 0 {
		return
	}
	byDevice, err := source()
	names := map[int]string{}
	for _, device := range h.Devices {
		qps := byDevice[device.Name]
		switch {
		case err != nil:
			qps = &host.QPs{Error: "RDMA netlink: " + err.Error()}
		case qps == nil:
			qps = &host.QPs{Error: "RDMA netlink does not list the device"}
		}
		for i := range qps.Failed {
			qp := &qps.Failed[i]
			if _, seen := names[qp.PID]; !seen && qp.PID != 0 {
				comm, _ := fs.ReadFile(tree, "proc/"+strconv.Itoa(qp.PID)+"/comm")
				names[qp.PID] = strings.TrimSpace(string(comm))
			}
			if qp.Owner == "" {
				qp.Owner = names[qp.PID]
			}
		}
		deviceOf(h, device.Name).QPs = qps
	}
}
