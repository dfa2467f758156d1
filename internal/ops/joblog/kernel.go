package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// kernel is the mlx5 driver, as dmesg or syslog shows it.
var kernel = &program{
	name: "The mlx5 driver", stack: anyStack,
	marks: []mark{{phrase: "mlx5_core ", holds: namesFunction}, {phrase: "infiniband mlx5_", holds: namesFunction}},
	lines: []message{
		on((*Log).readLink, ": Link down", ": Link up"),
		on((*Log).readQueueError, " error: local ", " error: remote ", " error: transport retry"),
		on((*Log).readModuleEvent, "Port module event"),
		on(means(adapterFault).with("mlx5"), ": TX timeout detected"),
		on((*Log).readPCIe, "available PCIe bandwidth, limited by", "insufficient power on the PCIe slot"),
	},
	errors: []message{
		on(harmless, "pcie slot advertised", "pcie slot power capability", "recovery succeeded", "e-switch", "firmware version"),
		on((*Log).readAdapterEvent, "health", "fw_fatal", "fw reset", "sw_reset", "bad_state", "leak of a command resource", "high temperature", "mlx5_pci_err"),
		on(means(badCompletion), "dump_cqe", "error cqe", "wq_event"),
		on(register.failed, "mkey", "umem"),
		on(means(queueRefused), "create_qp", "create_cq", "create_rq", "create_user_rq", "modify_qp", "modify_dct", "_qp(0x"),
	},
}

var (
	linkDown     = newKind(fabric.PortDown, suspect, "The kernel logged that a link went down. It also does so when it starts a port that has no cable.", portEvent.fix).explaining(noAnswer | noPort)
	linkUp       = &kind{}
	cableFault   = newKind(fabric.PortDown, harm, "The adapter reports a fault of a cable or its transceiver.", "Reseat or replace it; mlxlink -d DEVICE -m shows its state and temperature.")
	cablePulled  = newKind(fabric.PortDown, suspect, "The adapter reports a port without a cable.", portEvent.fix).explaining(noAnswer | noPort)
	pcieLimited  = newKind(fabric.PCIeDegraded, remark, "An adapter's PCIe slot gives it less bandwidth or power than it can use.", "Compare LnkCap with LnkSta in lspci -vv, and reseat or move the adapter.")
	pciAddresses = byteSet("0123456789abcdef:.")
)

// namesFunction reports whether the line has the "function:line:(pid 0): " of the driver's warnings and errors.
func namesFunction(m *line) bool { return strings.Contains(m.tail, ":(pid ") }

// pciDevice returns the address in "mlx5_core 0000:18:00.0".
func pciDevice(m *line) string {
	_, rest, _ := strings.Cut(m.head, "mlx5_core ")
	end := 0
	for end < len(rest) && pciAddresses[rest[end]] {
		end++
	}
	return strings.TrimSuffix(rest[:end], ":")
}

// readLink reads "mlx5_core 0000:18:00.0 eth2: Link down".
func (l *Log) readLink(m *line) bool {
	if !strings.Contains(m.head, "mlx5_core ") {
		return false
	}
	netdev, k := m.head[strings.LastIndexByte(m.head, ' ')+1:], linkDown
	if strings.HasPrefix(m.text, ": Link up") {
		k = linkUp
	}
	return l.add(m, event{kind: k, detail: netdev, device: netdev})
}

// readModuleEvent reads "Port module event[error]: module 0, Cable error, High Temperature".
func (l *Log) readModuleEvent(m *line) bool {
	switch {
	case strings.HasPrefix(m.tail, "[error]"):
		return l.add(m, event{kind: cableFault, device: pciDevice(m)})
	case strings.Contains(m.tail, "unplugged"):
		return l.add(m, event{kind: cablePulled, device: pciDevice(m)})
	}
	return true
}

// readQueueError reads the "mlx5_0/1: QP 51291 error: local length error (0x8e 0x0 0x0)" of NVIDIA's own driver.
func (l *Log) readQueueError(m *line) bool {
	status, _, _ := strings.Cut(strings.TrimPrefix(m.text, " error: "), " (")
	return strings.Contains(m.head, ": QP ") && l.addCompletion(m, status, event{device: deviceIn(m.head)})
}

func (l *Log) readPCIe(m *line) bool {
	return strings.Contains(m.head, "mlx5_core ") && l.add(m, event{kind: pcieLimited, device: pciDevice(m)})
}

func (l *Log) readAdapterEvent(m *line) bool {
	return l.add(m, event{kind: adapterFault, device: pciDevice(m)})
}

// cameUp reports whether a link only was down while the driver started it: that was logged once, and then it came up.
func (j *judgement) cameUp(down *cause) bool {
	for _, c := range j.causes {
		if c.kind == linkUp && c.detail == down.detail && c.count >= down.count && j.precedes(down, c) && down.count <= down.hosts.count() {
			return true
		}
	}
	return false
}
