package readings

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
)

// The numbers of the kernel's rdma_netlink.h. The netlink library has no dump of queue pairs.
const (
	getDevices    = 5<<10 | 1
	getQueuePairs = 5<<10 | 10

	attrDeviceIndex = 1
	attrDeviceName  = 2
	attrQPTable     = 19
	attrQPEntry     = 20
	attrQPNumber    = 21
	attrQPState     = 27
	attrPID         = 28
	attrKernelName  = 29
)

const netlinkTimeout = 5 * time.Second

var netlinkBusy atomic.Bool

// KernelQueuePairs asks this machine's kernel, which asks the firmware about each queue
// pair. While one call is blocked there, further ones fail at once.
func KernelQueuePairs() (map[string]*host.QueuePairs, error) {
	if !netlinkBusy.CompareAndSwap(false, true) {
		return nil, errors.New("an earlier request is still blocked")
	}
	type answer struct {
		qps map[string]*host.QueuePairs
		err error
	}
	done := make(chan answer, 1)
	go func() {
		qps, err := dumpQueuePairs()
		netlinkBusy.Store(false)
		done <- answer{qps, err}
	}()
	select {
	case a := <-done:
		return a.qps, a.err
	case <-time.After(netlinkTimeout):
		return nil, errors.New("no answer within " + netlinkTimeout.String())
	}
}

func dumpQueuePairs() (map[string]*host.QueuePairs, error) {
	devices, err := nl.NewNetlinkRequest(getDevices, unix.NLM_F_DUMP).Execute(unix.NETLINK_RDMA, 0)
	if err != nil {
		return nil, err
	}
	byDevice := map[string]*host.QueuePairs{}
	for _, message := range devices {
		var name string
		request := nl.NewNetlinkRequest(getQueuePairs, unix.NLM_F_DUMP)
		for kind, value := range attributes(message) {
			switch kind {
			case attrDeviceIndex:
				request.AddData(nl.NewRtAttr(attrDeviceIndex, value))
			case attrDeviceName:
				name = cString(value)
			}
		}
		qps := &host.QueuePairs{ByState: map[host.QPState]int{}}
		if err := request.ExecuteIter(unix.NETLINK_RDMA, 0, func(message []byte) bool { addQPTable(qps, message); return true }); err != nil {
			qps = &host.QueuePairs{Error: "RDMA netlink: " + err.Error()}
		}
		nameOwners(qps.Failed)
		byDevice[name] = qps
	}
	return byDevice, nil
}

func nameOwners(qps []host.QP) {
	names := map[int]string{}
	for i, qp := range qps {
		if qp.PID == 0 {
			continue
		}
		if _, seen := names[qp.PID]; !seen {
			comm, _ := os.ReadFile("/proc/" + strconv.Itoa(qp.PID) + "/comm")
			names[qp.PID] = strings.TrimSpace(string(comm))
		}
		qps[i].Owner = names[qp.PID]
	}
}

func addQPTable(qps *host.QueuePairs, message []byte) {
	for kind, table := range attributes(message) {
		if kind != attrQPTable {
			continue
		}
		for kind, entry := range attributes(table) {
			if kind == attrQPEntry {
				qps.Add(parseQP(entry))
			}
		}
	}
}

func parseQP(entry []byte) host.QP {
	qp, states := host.QP{State: "UNKNOWN"}, host.QPStates()
	for kind, value := range attributes(entry) {
		switch {
		case kind == attrQPNumber && len(value) == 4:
			qp.Number = binary.NativeEndian.Uint32(value)
		case kind == attrPID && len(value) == 4:
			qp.PID = int(binary.NativeEndian.Uint32(value))
		case kind == attrQPState && len(value) == 1 && int(value[0]) < len(states):
			qp.State = states[value[0]]
		case kind == attrKernelName:
			qp.Owner = cString(value)
		}
	}
	return qp
}

// attributes yields the type and value of each netlink attribute, without allocating: a busy host has 100,000 queue pairs.
func attributes(data []byte) func(func(uint16, []byte) bool) {
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= unix.NLA_HDRLEN {
			length := int(binary.NativeEndian.Uint16(data))
			kind := binary.NativeEndian.Uint16(data[2:]) & nl.NLA_TYPE_MASK
			if length < unix.NLA_HDRLEN || length > len(data) || !yield(kind, data[unix.NLA_HDRLEN:length]) {
				return
			}
			data = data[min((length+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1), len(data)):]
		}
	}
}

func cString(value []byte) string { return strings.TrimRight(string(value), "\x00") }
