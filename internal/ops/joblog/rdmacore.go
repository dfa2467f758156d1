package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// rdmaCore is libibverbs, librdmacm and their providers.
var rdmaCore = &program{
	name: "rdma-core", stack: anyStack,
	marks: []mark{{phrase: "libibverbs: Fatal"}, {phrase: "librdmacm: Fatal"}},
	lines: []message{
		on((*Log).readWrongProvider, "does not support the kernel ABI"),
		on(means(noProviderLibrary), "no userspace device-specific driver", "couldn't open config directory", "doesn't match library version"),
		on((*Log).readProviderNotLoaded, "Warning: couldn't load driver", "couldn't allocate driver for"),
		on(means(lowMemlock), "RLIMIT_MEMLOCK is "),
		on(harmless, "getrlimit(RLIMIT_MEMLOCK) failed", "fork()-safety requested", "DISCONNECT EVENT..."),
		on(means(noKernelVerbs), "couldn't read ABI version", "Failed to get IB devices list"),
		on(means(queueBroke), "got completion with error"),
	},
	errors: []message{
		on(means(noKernelVerbs), "no rdma devices", "rdma device list"),
		on(means(cmNoDevice), "rdma_cm"),
		on(means(outOfDoorbells), "allocate device"),
	},
}

// rping is the test of rdma-core, and ibv_rc_pingpong with it.
var rping = &program{
	name: "rping", stack: anyStack, isBare: true,
	lines: []message{
		on(means(queueBroke), "recv wc error: ", "post recv error: ", "post send error ", "poll error "),
		on((*Log).readManagerError, "cma event "),
		on(means(cmEcho), "wait for CONNECTED state", "waiting for addr/route resolution"),
		on(means(adapterFault), "cma detected device removal"),
		on((*Log).readStatusNumber, "cq completion failed status"),
		on(means(outOfMemory), "_buf malloc failed"),
		on((*Log).readTransfer, "ping data: rdma-ping-", " usec/iter"),
	},
}

var (
	wrongProvider     = newKind(fabric.VerbsLibraryMissing, suspect, "libibverbs skips an adapter, since its provider library does not fit the kernel's driver.", "").explaining(noPort)
	noProviderLibrary = newKind(fabric.VerbsLibraryMissing, suspect, "libibverbs has no provider library for an adapter, so no program sees it.", "").explaining(noPort)
	providerNotLoaded = newKind(fabric.VerbsLibraryMissing, hint, "libibverbs could not load a provider library. That is harmless if the host has no adapter of that make.", "")
	lowMemlock        = newKind(fabric.RegistrationFailed, suspect, "The limit on locked memory is too low for RDMA.", raiseMemlock).explaining(noLockedMemory | noPort)
	cmEcho            = newKind(fabric.MissingFacts, fatal, cmFailed.says, cmFailed.fix).as(echo)
)

// readWrongProvider reads "Driver bnxt_re does not support the kernel ABI of 7 (supports 1 to 1) for device /sys/class/infiniband/bnxt_re0".
func (l *Log) readWrongProvider(m *line) bool {
	return l.add(m, event{kind: wrongProvider, device: leadingName(m.tail[strings.LastIndexByte(m.tail, '/')+1:])})
}

// readProviderNotLoaded reads a warning that images print for many makes of adapter. Only that of mlx5 is likely to matter.
func (l *Log) readProviderNotLoaded(m *line) bool {
	if strings.Contains(m.tail, "mlx5") {
		return l.add(m, event{kind: noProviderLibrary})
	}
	return l.add(m, event{kind: providerNotLoaded})
}

// readTransfer reads a line that a test prints once data has crossed.
func (l *Log) readTransfer(m *line) bool {
	l.connect(m.program.stack, toSomePeer, "")
	return true
}
