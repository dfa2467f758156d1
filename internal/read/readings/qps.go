package readings

import "github.com/reachwire/reachwire/host"

// A QPSource returns the queue pairs of each RDMA device. [KernelQueuePairs] is one.
type QPSource func() (map[string]*host.QueuePairs, error)

// AddQueuePairs records the queue pairs of h's devices, or why they are not known.
func AddQueuePairs(h *host.Host, source QPSource) {
	if len(h.Devices) == 0 {
		return
	}
	byDevice, err := source()
	for _, device := range h.Devices {
		qps := byDevice[device.Name]
		switch {
		case err != nil:
			qps = &host.QueuePairs{Error: "RDMA netlink: " + err.Error()}
		case qps == nil:
			qps = &host.QueuePairs{Error: "RDMA netlink does not list the device"}
		}
		deviceOf(h, device.Name).QueuePairs = qps
	}
}
