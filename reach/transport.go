package reach

import "slices"

// A Transport is one of UCX's transports. The numbers are stable, and new ones
// are appended. Zero is a transport that reachwire does not know.
type Transport uint8

// The transports.
const (
	Self Transport = 1 + iota
	TCP
	SysV
	Posix
	XPMEM
	CMA
	KNEM
	RCVerbs
	UDVerbs
	RCMlx5
	UDMlx5
	DCMlx5
	GGAMlx5
	SRD
	RCGDA
	CUDACopy
	CUDAIPC
	GDRCopy
	ROCmCopy
	ROCmIPC
	ROCmGDR
	ZeCopy
	GaudiGDR
	UGNISmsg
	UGNIUDT
	UGNIRDMA
)

var transportNames = []string{
	"unknown", "self", "tcp", "sysv", "posix", "xpmem", "cma", "knem",
	"rc_verbs", "ud_verbs", "rc_mlx5", "ud_mlx5", "dc_mlx5", "gga_mlx5", "srd", "rc_gda",
	"cuda_copy", "cuda_ipc", "gdr_copy", "rocm_copy", "rocm_ipc", "rocm_gdr", "ze_copy", "gaudi_gdr",
	"ugni_smsg", "ugni_udt", "ugni_rdma",
}

// Transports returns every transport, in the order of their numbers.
func Transports() []Transport {
	all := make([]Transport, len(transportNames)-1)
	for i := range all {
		all[i] = Transport(i + 1)
	}
	return all
}

// TransportNamed returns the transport that UCX calls name.
func TransportNamed(name string) (Transport, bool) {
	i := slices.Index(transportNames, name)
	return Transport(max(i, 0)), i > 0
}

// IsIB reports whether the transport is of the IB family: it runs on an RDMA
// port, and its device address is an [ibaddr.Address].
func (t Transport) IsIB() bool { return RCVerbs <= t && t <= RCGDA }

// String returns UCX's name for the transport.
func (t Transport) String() string { return nameOf(transportNames, t) }

// MarshalText returns what String does.
func (t Transport) MarshalText() ([]byte, error) { return []byte(t.String()), nil }
