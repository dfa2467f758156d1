package health

// A Limit says which counts of an error counter matter. A nil field keeps the counter's default.
type Limit struct {
	// PerHour is the largest increase within an hour that is not CRITICAL.
	PerHour *uint64 `yaml:"per_hour,omitempty"`
	// Lifetime is the largest value that is not CRITICAL. By default there is none.
	Lifetime *uint64 `yaml:"lifetime,omitempty"`
	// Tolerate is the largest increase within an hour, or without an earlier
	// sample the largest value, that is not a WARNING.
	Tolerate uint64 `yaml:"tolerate,omitempty"`
	// Ignore leaves the counter unjudged.
	Ignore bool `yaml:"ignore,omitempty"`
}

// A rule is what is known about a counter by its name.
type rule struct {
	// bits is the width at which the port counter stops.
	bits uint
	// fix is empty for a counter that is only a metric.
	fix     string
	perHour *uint64
	// usual is the increase in an hour that a healthy fabric may have. If there is one, a lifetime count says nothing.
	usual uint64
}

const (
	cableFix     = "Clean, reseat or replace the cable and its optics."
	partitionFix = "Make the job's P_Key and the subnet manager's partitions agree."
	elsewhereFix = "The fault is on another link: find it with ibqueryerrors."
	retriesFix   = "A connection was lost: look for a dead peer, or for loss on the path to it."
)

// usualLoss allows for the packets that are sent again whenever a peer's job ends.
const usualLoss = 1000

var (
	loss    = rule{usual: usualLoss, fix: "Packets are lost and sent again: check the cables on the path, and on RoCE that PFC and ECN agree on hosts and switches."}
	efaLoss = rule{usual: usualLoss, fix: "Packets are lost: look for a dead peer, and check that the security group allows all traffic to and from itself."}
)

func above(n uint64) *uint64 { return &n }

// The limits for symbol_error and those of 0 are NVSentinel's defaults. The
// others are the counts in rdma-core's sample error_thresholds, taken per hour.
var rules = map[string]rule{
	"symbol_error":                    {bits: 16, fix: cableFix, perHour: above(120)},
	"link_error_recovery":             {bits: 8, fix: cableFix, perHour: above(10)},
	"link_downed":                     {bits: 8, fix: "Check the cable, and the switch's log for the time of the drop.", perHour: above(0)},
	"port_rcv_errors":                 {bits: 16, fix: cableFix, perHour: above(10)},
	"local_link_integrity_errors":     {bits: 4, fix: cableFix, perHour: above(0)},
	"excessive_buffer_overrun_errors": {bits: 4, fix: "Flow control is broken: check the cable, and the firmware and MTU at both ends.", perHour: above(0)},
	"port_xmit_discards":              {bits: 16, fix: "The port was down or congested: check the link and the switch port.", perHour: above(100)},
	"port_rcv_constraint_errors":      {bits: 8, fix: partitionFix, perHour: above(100)},
	"port_xmit_constraint_errors":     {bits: 8, fix: partitionFix, perHour: above(100)},
	"port_rcv_remote_physical_errors": {bits: 16, fix: elsewhereFix, perHour: above(100)},
	"port_rcv_switch_relay_errors":    {bits: 16, fix: elsewhereFix, perHour: above(100)},
	"VL15_dropped":                    {bits: 16, fix: "Management packets were lost: look for tools that flood the subnet with queries.", perHour: above(100)},

	"port_xmit_wait":    {bits: 32},
	"port_xmit_data":    {bits: 32},
	"port_rcv_data":     {bits: 32},
	"port_xmit_packets": {bits: 32},
	"port_rcv_packets":  {bits: 32},

	"req_transport_retries_exceeded": {fix: retriesFix},
	"retry_exceeded_err":             {fix: retriesFix},
	"retry_rnr_exceeded_err":         {fix: "A connection was lost because its receiver posted no buffers: look at the peer's process."},
	"rx_icrc_encapsulated":           {fix: "Packets arrive corrupted: check the cables and switches on the path."},
	"max_retry_exceeded":             {fix: retriesFix},
	"rp_cnp_ignored":                 {fix: "Congestion control is off on this port: enable ECN for the RoCE priority."},

	// mlx5 and bnxt_re
	"packet_seq_err": loss, "out_of_sequence": loss, "implied_nak_seq_err": loss, "local_ack_timeout_err": loss, "roce_adp_retrans": loss,
	"seq_err_naks_rcvd": loss, "to_retransmits": loss, "rx_roce_discards": loss,
	// irdma
	"tcpRetransSegs": loss, "RetransSegs": loss, "ip4InDiscards": loss, "ip6InDiscards": loss,
	// EFA resends single packets as a matter of course, so retrans_pkts is only a metric.
	"rx_drops": efaLoss, "retrans_timeout_events": efaLoss, "unresponsive_remote_events": efaLoss, "impaired_remote_conn_events": efaLoss,
}

// isSaturated reports whether a port counter has stopped. A wider counter of the same name passes that value at once.
func (r rule) isSaturated(value uint64) bool { return r.bits > 0 && value == 1<<r.bits-1 }
