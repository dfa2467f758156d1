package host

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/reachwire/reachwire/ibaddr"
)

// Health holds the counters, queue pairs and fabric settings of a machine at
// one moment. Unlike the rest of a [Host], it differs from one look to the next.
type Health struct {
	Time time.Time `json:"time,omitzero"`
	// Uptime is in seconds. Unlike Time it never jumps.
	Uptime  Fact[float64]      `json:"uptime,omitzero"`
	Devices List[DeviceHealth] `json:"devices,omitzero"`
}

// Device returns the readings of that RDMA device, or nil. h may be nil.
func (h *Health) Device(name string) *DeviceHealth {
	for i := 0; h != nil && i < len(h.Devices); i++ {
		if h.Devices[i].Name == name {
			return &h.Devices[i]
		}
	}
	return nil
}

// DeviceHealth holds the readings of one [Device].
type DeviceHealth struct {
	Name string `json:"name"`
	// AER holds the totals of PCIe errors: correctable, nonfatal and fatal.
	AER Counters `json:"aer,omitzero"`
	// QueuePairs is nil if nobody asked the kernel.
	QueuePairs *QueuePairs `json:"qps,omitzero"`
	// DCQCN holds mlx5's congestion control parameters, under their names in debugfs.
	DCQCN Counters `json:"dcqcn,omitzero"`
	// AdaptiveRouting says whether the adapter forces it for RoCE.
	AdaptiveRouting Fact[bool]       `json:"adaptive_routing,omitzero"`
	Ports           List[PortHealth] `json:"ports,omitzero"`
}

// Port returns the readings of that port, or nil. d may be nil.
func (d *DeviceHealth) Port(number int) *PortHealth {
	for i := 0; d != nil && i < len(d.Ports); i++ {
		if d.Ports[i].Number == number {
			return &d.Ports[i]
		}
	}
	return nil
}

// PortHealth holds the readings of one [Port].
type PortHealth struct {
	Number int `json:"number"`
	// Counters are the files of counters/, as they are: data is counted in 4-byte
	// words. Where counters_ext/ has a wider twin, the value is the twin's.
	Counters Counters `json:"counters,omitzero"`
	// DriverCounters are the files of hw_counters/.
	DriverCounters Counters `json:"hw_counters,omitzero"`

	// ECN holds the priorities on which a RoCE port both sends and obeys congestion notices.
	ECN     Fact[Priorities] `json:"ecn,omitzero"`
	CNPDSCP Fact[int]        `json:"cnp_dscp,omitzero"`
	PFC     Fact[Priorities] `json:"pfc,omitzero"`
	// Trust is the field from which a packet's priority is taken: dscp or pcp.
	Trust Fact[string] `json:"trust,omitzero"`

	// SLToVL has the virtual lane of each of the 16 InfiniBand service levels.
	SLToVL List[int] `json:"sl2vl,omitzero"`
	// DataVLs is the number of virtual lanes that carry data.
	DataVLs Fact[int] `json:"data_vls,omitzero"`
	// ServedVLs holds the virtual lanes that have a weight in an arbitration table.
	ServedVLs List[int] `json:"served_vls,omitzero"`
	// CongestionControl says whether InfiniBand congestion control is on for any service level.
	CongestionControl Fact[bool] `json:"congestion_control,omitzero"`

	// Master is the subnet manager that answered at the port's SM LID. It is
	// absent if the query was sent and nobody answered.
	Master Fact[SubnetManager] `json:"sm,omitzero"`
	// Managers holds all subnet managers that the master knows.
	Managers List[SubnetManager] `json:"sm_list,omitzero"`

	// Failures says, by tool, why a query gave no fact.
	Failures map[string]string `json:"failures,omitzero"`
}

// Priorities is a set of the eight Ethernet priorities: bit n stands for priority n.
type Priorities uint8

// A SubnetManager is one InfiniBand subnet manager.
type SubnetManager struct {
	LID      ibaddr.LID  `json:"lid"`
	GUID     ibaddr.GUID `json:"guid"`
	Priority int         `json:"priority"`
	State    SMState     `json:"state"`
}

// An SMState is the role of a subnet manager.
type SMState string

// The roles, in InfiniBand's order from 0. SMSilent is a listed manager that does not answer.
const (
	SMNotActive   SMState = "not_active"
	SMDiscovering SMState = "discovering"
	SMStandby     SMState = "standby"
	SMMaster      SMState = "master"
	SMSilent      SMState = "silent"
)

// QueuePairs describes the queue pairs of a device.
type QueuePairs struct {
	ByState map[QPState]int `json:"by_state,omitzero"`
	// Failed lists those in the states ERR and SQE, up to [MaxFailedQueuePairs].
	Failed List[QP] `json:"failed,omitzero"`
	// Error says why the kernel could not be asked. The other fields are then empty.
	Error string `json:"error,omitzero"`
}

// MaxFailedQueuePairs is the length at which [QueuePairs.Add] stops listing queue pairs, and only counts them.
const MaxFailedQueuePairs = 1024

// Add counts one queue pair.
func (q *QueuePairs) Add(qp QP) {
	if q.ByState == nil {
		q.ByState = map[QPState]int{}
	}
	q.ByState[qp.State]++
	if (qp.State == QPError || qp.State == QPSendError) && len(q.Failed) < MaxFailedQueuePairs {
		q.Failed = append(q.Failed, qp)
	}
}

// A QP is a queue pair.
type QP struct {
	Number uint32  `json:"number"`
	State  QPState `json:"state"`
	// PID is 0 if the kernel owns it. Owner is the name of the process or kernel module.
	PID   int    `json:"pid,omitzero"`
	Owner string `json:"owner,omitzero"`
}

// A QPState is the state of a queue pair, as the rdma tool prints it.
type QPState string

// The states in which a queue pair has stopped sending.
const (
	QPSendError QPState = "SQE"
	QPError     QPState = "ERR"
)

// QPStates returns all states, in the kernel's order from 0.
func QPStates() []QPState {
	return []QPState{"RESET", "INIT", "RTR", "RTS", "SQD", QPSendError, QPError}
}

// Counters holds readings by file name.
type Counters map[string]Reading

// A Reading is a number, or unsupported (the zero Reading), or unreadable. In a
// snapshot these are a number, null, and a string that gives the cause.
type Reading struct {
	value   uint64
	failure string
	present bool
}

// Count returns a reading that has a value.
func Count(value uint64) Reading { return Reading{value: value, present: true} }

// Unreadable returns a reading that failed.
func Unreadable(cause string) Reading {
	if cause == "" {
		cause = "unreadable"
	}
	return Reading{failure: cause}
}

// Get returns the value, and whether there is one.
func (r Reading) Get() (uint64, bool) { return r.value, r.present }

// Failure says why the reading failed. It is empty if there is a value, or the device has none.
func (r Reading) Failure() string { return r.failure }

// UnmarshalText reads the content of a counter's file. "N/A" is unsupported, and
// anything else that is not a number is unreadable, so it never fails.
func (r *Reading) UnmarshalText(text []byte) error {
	text = bytes.Trim(text, " \t\r\n\x00\ufeff")
	switch value, err := strconv.ParseUint(string(text), 10, 64); {
	case err == nil:
		*r = Count(value)
	case bytes.HasPrefix(text, []byte("N/A")):
		*r = Reading{}
	case len(text) == 0:
		*r = Unreadable("the file is empty")
	default:
		*r = Unreadable("the content is not a number")
	}
	return nil
}

// MarshalJSON writes a number, null or a string.
func (r Reading) MarshalJSON() ([]byte, error) {
	switch {
	case r.present:
		return strconv.AppendUint(nil, r.value, 10), nil
	case r.failure != "":
		return json.Marshal(r.failure)
	}
	return []byte("null"), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Reading) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*r = Reading{}
		return nil
	}
	if value, err := strconv.ParseUint(string(data), 10, 64); err == nil {
		*r = Count(value)
		return nil
	}
	var cause string
	if json.Unmarshal(data, &cause) != nil {
		return fmt.Errorf("a counter is a whole number from 0, null or a string, not %.40s", string(data))
	}
	*r = Unreadable(cause)
	return nil
}
