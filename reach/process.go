package reach

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// A SystemID is how UCX tells machines apart.
type SystemID uint64

// SystemIDFromBootID derives the id from /proc/sys/kernel/random/boot_id.
func SystemIDFromBootID(bootID string) (SystemID, error) {
	raw, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(bootID), "-", ""))
	if err != nil || len(raw) != 16 {
		return 0, fmt.Errorf("boot id %q is not a UUID", bootID)
	}
	// The first four groups of the UUID are read as numbers, and the last as bytes.
	be := binary.BigEndian
	low := uint64(be.Uint32(raw)) | uint64(be.Uint16(raw[4:]))<<32 | uint64(be.Uint16(raw[6:]))<<48
	high := binary.LittleEndian.Uint64(raw[8:])&^0xffff | uint64(be.Uint16(raw[8:]))
	return SystemID(low ^ high), nil
}

// String returns the id in hex.
func (id SystemID) String() string { return fmt.Sprintf("%#016x", uint64(id)) }

// A Namespace is the inode number of a Linux namespace. Zero is the default one.
type Namespace uint64

// UCX's idea of the initial namespaces. A bare host's network namespace often has another number.
const (
	defaultIPCNS Namespace = 0xefffffff
	defaultPIDNS Namespace = 0xeffffffc
	defaultNetNS Namespace = 0xf0000080
)

// or returns zero in place of the default namespace's number.
func (n Namespace) or(initial Namespace) Namespace {
	if n == initial {
		return 0
	}
	return n
}

// String returns the inode number, or "default".
func (n Namespace) String() string {
	if n == 0 {
		return "default"
	}
	return strconv.FormatUint(uint64(n), 10)
}

// A Process holds what the transports outside the IB family put in their addresses.
type Process struct {
	Version             Version
	System              SystemID
	PID                 uint32
	NetNS, IPCNS, PIDNS Namespace
	// MNNVL says that cuda_ipc has multi-node NVLink.
	MNNVL bool
	// NoProcLink is UCX_POSIX_USE_PROC_LINK=n.
	NoProcLink bool
}

const (
	namespaceFollows = 1 << 63 // in a local address

	posixProcLink         = 1 << 63
	posixShmOpen          = 1 << 62
	posixNamespaceFollows = 1 << 60
	posixPIDMask          = 1<<30 - 1

	cmaNamespaceFollows = 1 << 31

	cudaMNNVL         = 1 << 0
	cudaFabricHandles = 1 << 1
)

// Addresses returns what the process would publish for a transport outside the
// IB family, other than tcp. Ids that UCX draws at random are derived from the process.
func (p Process) Addresses(transport Transport) (device, iface []byte) {
	le := binary.LittleEndian
	ownID := le.AppendUint64(nil, uint64(p.System)*0x9e3779b97f4a7c15+uint64(p.PID))
	host := p.appendLocalAddress(nil, p.IPCNS.or(defaultIPCNS))
	pidNS := p.PIDNS.or(defaultPIDNS)
	switch transport {
	case Self, CUDACopy, GDRCopy, ROCmCopy, ROCmGDR, ZeCopy:
		return nil, ownID
	case SysV:
		return host, ownID
	case XPMEM:
		return host, append(ownID, ownID...)
	case KNEM:
		return host, nil
	case Posix:
		return host, p.posixAddress(pidNS)
	case CMA:
		return host, p.cmaAddress(pidNS)
	case CUDAIPC:
		device, iface = le.AppendUint64(nil, uint64(p.System)), le.AppendUint32(nil, p.PID)
		if p.MNNVL && p.Version.rules().CUDAFabricHandles {
			device = append(device, cudaMNNVL|cudaFabricHandles)
		} else if p.MNNVL && p.Version.rules().MNNVL {
			device = append(device, cudaMNNVL)
		}
		if pidNS != 0 && p.Version.rules().CUDAIPCNamespace {
			iface = p.appendNamespace(iface, pidNS)
		}
		return device, iface
	case ROCmIPC:
		return le.AppendUint64(nil, uint64(p.System)), le.AppendUint32(nil, p.PID)
	case UGNISmsg, UGNIUDT, UGNIRDMA:
		return le.AppendUint32(nil, uint32(p.System)), le.AppendUint32(nil, p.PID)
	}
	return nil, nil
}

func (p Process) posixAddress(pidNS Namespace) []byte {
	segment := posixShmOpen | uint64(p.PID)&posixPIDMask
	if p.NoProcLink {
		return binary.LittleEndian.AppendUint64(nil, segment)
	}
	if pidNS == 0 {
		return binary.LittleEndian.AppendUint64(nil, segment|posixProcLink)
	}
	return p.appendNamespace(binary.LittleEndian.AppendUint64(nil, segment|posixProcLink|posixNamespaceFollows), pidNS)
}

func (p Process) cmaAddress(pidNS Namespace) []byte {
	if pidNS == 0 {
		return binary.LittleEndian.AppendUint32(nil, p.PID)
	}
	// The namespace is aligned to its own size.
	address := make([]byte, namespaceSize(p.Version))
	binary.LittleEndian.PutUint32(address, p.PID|cmaNamespaceFollows)
	return p.appendNamespace(address, pidNS)
}

// appendLocalAddress appends 63 bits of the system id, and the namespace unless it is the default.
func (p Process) appendLocalAddress(b []byte, ns Namespace) []byte {
	id := uint64(p.System) &^ namespaceFollows
	if ns == 0 {
		return binary.LittleEndian.AppendUint64(b, id)
	}
	return p.appendNamespace(binary.LittleEndian.AppendUint64(b, id|namespaceFollows), ns)
}

func (p Process) appendNamespace(b []byte, ns Namespace) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(ns))[:len(b)+namespaceSize(p.Version)]
}

func namespaceSize(release Version) int {
	if release.rules().ShortNamespaces {
		return 4
	}
	return 8
}
