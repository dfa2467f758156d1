package fabric

// The codes of a host's health. [Code.Entry] explains each.
const (
	AdapterMissing     Code = "adapter-missing"
	LinkSlow           Code = "link-slow"
	LinkLayerWrong     Code = "link-layer-wrong"
	FirmwareUnexpected Code = "firmware-unexpected"
	PCIeDegraded       Code = "pcie-degraded"
	PCIeErrors         Code = "pcie-errors"
	CounterIncrease    Code = "counter-increase"
	CounterLifetime    Code = "counter-lifetime"
	CounterSaturated   Code = "counter-saturated"
	CounterReset       Code = "counter-reset"
	CounterUnreadable  Code = "counter-unreadable"
	NoBaseline         Code = "no-baseline"
	QoSMismatch        Code = "qos-mismatch"
	ServiceLevelLost   Code = "service-level-lost"
	QPStuck            Code = "qp-stuck"
	QPErrors           Code = "qp-errors"
	SMDead             Code = "sm-dead"
	SMNotMaster        Code = "sm-not-master"
	SMFailover         Code = "sm-failover"
	SMFlapping         Code = "sm-flapping"
	SMMasters          Code = "sm-masters"
	SMStandbyMissing   Code = "sm-standby-missing"
	SMUnexpected       Code = "sm-unexpected"
)

var healthCodes = []Entry{
	{
		Code:    AdapterMissing,
		Summary: "The host has fewer RDMA adapters than the manifest expects.",
		Cause:   "An adapter that has died, or whose driver did not load, leaves sysfs without a trace.",
		Fix:     "Look for it in lspci and dmesg. Reseat or replace it.",
	},
	{
		Code:    LinkSlow,
		Summary: "A port runs below the rate in the manifest.",
		Cause:   "The link has trained with fewer or slower lanes. A collective runs at the pace of its slowest link.",
		Fix:     "Reseat or replace the cable, and check the speed of the switch port.",
	},
	{
		Code:    LinkLayerWrong,
		Summary: "A port's link layer is not the one in the manifest.",
		Cause:   "Dual-mode adapters can be set to InfiniBand or Ethernet, and a replacement comes with the factory's choice.",
		Fix:     "Change the port's mode (mlxconfig, LINK_TYPE_P1), and reboot.",
	},
	{
		Code:    FirmwareUnexpected,
		Summary: "An adapter's firmware is not in the manifest's list.",
		Cause:   "The adapter was replaced, or missed an update.",
		Fix:     "Install an approved version, or add this one to the manifest.",
	},
	{
		Code:    PCIeDegraded,
		Summary: "An adapter's PCIe link is narrower or slower than it should be.",
		Cause:   "The card is badly seated or in a lesser slot. The port shows its full rate, but cannot be fed at it.",
		Fix:     "Reseat the card and its riser. If the slot is slower by design, state its link under pcie in the manifest.",
	},
	{
		Code:    PCIeErrors,
		Summary: "An adapter has had uncorrectable PCIe errors.",
		Cause:   "The card, its riser or its slot is failing. A fatal error resets the adapter and ends its connections.",
		Fix:     "Read the AER messages in dmesg. Reseat or replace the card.",
	},
	{
		Code:    CounterIncrease,
		Summary: "An error counter has risen in the past hour.",
		Cause:   "The port is up but loses packets. Each loss costs a retransmission, for which the whole job waits.",
		Fix:     "It depends on the counter, and the finding says it. Most point at the cable or its optics.",
	},
	{
		Code:    CounterLifetime,
		Summary: "An error counter is not zero.",
		Cause:   "It counts from its last reset, so the errors may be old: a switch reboot leaves link_downed at 1.",
		Fix:     "Judge the increase instead, with --state, --window or --baseline.",
	},
	{
		Code:    CounterSaturated,
		Summary: "A counter has stopped at its maximum.",
		Cause:   "InfiniBand counters are narrow and do not wrap. A full one never rises again, however bad the link is.",
		Fix:     "Reset the port's counters with perfquery -R, and see whether it rises again.",
	},
	{
		Code:    CounterReset,
		Summary: "Counters are lower than in the earlier sample.",
		Cause:   "A driver reload, an operator or a fabric manager reset them, or a 32-bit driver counter wrapped.",
		Fix:     "Nothing. The new values are the baseline.",
	},
	{
		Code:    CounterUnreadable,
		Summary: "A port's error counters cannot be read.",
		Cause:   "The device has none, the input lacks them, or the read failed or blocked. Such a counter is not taken for zero.",
		Fix:     "Look for firmware errors in dmesg. If the device has no such counter, ignore it in the manifest.",
	},
	{
		Code:    NoBaseline,
		Summary: "There is no earlier sample to compare a port with.",
		Cause:   "The host has rebooted, the adapter was changed, or the baseline lacks it.",
		Fix:     "Take a new baseline, and repeat the run.",
	},
	{
		Code:    QoSMismatch,
		Summary: "A setting for congestion control, QoS or adaptive routing differs from the manifest.",
		Cause:   "Most of these settings are lost at a reboot or a driver reload. One host that ignores congestion slows its neighbours too.",
		Fix:     "Apply the setting that the finding names, and have it applied at boot.",
	},
	{
		Code:    ServiceLevelLost,
		Summary: "An InfiniBand service level has no virtual lane that carries data.",
		Cause:   "It is mapped to VL 15, to a lane that is not operational, or to one without a weight. Its packets are dropped or never sent.",
		Fix:     "Correct qos_sl2vl and qos_vlarb_low in the subnet manager, or use another service level.",
	},
	{
		Code:    QPStuck,
		Summary: "A queue pair has stayed in an error state from one sample to the next.",
		Cause:   "Its connection failed, and its process has neither closed nor reset it. That process has probably hung.",
		Fix:     "Look at the process that the finding names, and end it if its job is over.",
	},
	{
		Code:    QPErrors,
		Summary: "Queue pairs are in an error state.",
		Cause:   "They pass through it when they are closed. Many at once mean that a peer or a link has failed.",
		Fix:     "List them with rdma resource show qp.",
	},
	{
		Code:    SMDead,
		Summary: "The subnet manager does not answer.",
		Cause:   "Ports stay Active and keep its LID. Running jobs go on, but path queries fail and no fault is routed around.",
		Fix:     "Restart the subnet manager, and add a standby.",
	},
	{
		Code:    SMNotMaster,
		Summary: "The subnet manager that a port names is not the master.",
		Cause:   "A handover is under way, or the new master has not reached this port.",
		Fix:     "Check again in a minute. If it stays so, read the subnet managers' logs.",
	},
	{
		Code:    SMFailover,
		Summary: "Another subnet manager has become the master.",
		Cause:   "The old one stopped, or one with a higher priority started.",
		Fix:     "If it was not planned, find out why, and restore the standby.",
	},
	{
		Code:    SMFlapping,
		Summary: "The master subnet manager keeps changing.",
		Cause:   "One of them crashes and restarts, or its link comes and goes. Each change sweeps the fabric and may reroute it.",
		Fix:     "Stop the unstable subnet manager until it is repaired.",
	},
	{
		Code:    SMMasters,
		Summary: "The subnet has no master subnet manager, or several.",
		Cause:   "The managers cannot agree, usually because their sm_key differs. Two masters overwrite each other's routes.",
		Fix:     "Give them one sm_key and different priorities, and stop any that should not run.",
	},
	{
		Code:    SMStandbyMissing,
		Summary: "A standby subnet manager is missing.",
		Cause:   "It has stopped, or has taken over from a master that has. Nobody is left to take over next.",
		Fix:     "Start it again.",
	},
	{
		Code:    SMUnexpected,
		Summary: "A subnet manager is not in the manifest, or has the wrong priority.",
		Cause:   "Installing the opensm package often starts one. If it takes over, the fabric gets its default routing and partitions.",
		Fix:     "Stop it, or correct its priority.",
	},
}
