package wireup

import (
	"math/bits"

	"github.com/reachwire/reachwire/wireup/address"
)

// A capability is a set of things that a resource can do. It folds UCX's flags
// of interfaces, events and memory domains into one word, so that a role's
// needs are one mask. A candidate is dropped for the lowest bit that it lacks.
type capability uint64

const (
	forData capability = 1 << iota // not only auxiliary
	mayCopy                        // not barred by UCX_MEMTYPE_COPY_ENABLE=n

	amBcopy
	putShort
	putBcopy
	putZcopy
	getShort
	getBcopy
	getZcopy
	tagOffload
	deviceEP
	pending
	connectsToIface
	connectsToEP
	handlesPeerFailure
	wakesUp
	keepsAlive
	carriesAtomics

	registers
	givesPointers
	allocatesHost
	survivesFailure // its lanes are point-to-point, or its keys can be invalidated
	servesHost
	servesCUDA
	servesCUDAManaged
	servesROCm
	servesROCmManaged
	servesZeDevice
	servesGaudi

	scalable

	// No role asks for the rest.
	amShort
	amZcopy
	callbackAsync
	interNode
	epCheck
	epKeepalive
	cpuAtomics
	deviceAtomics
	allAtomics // every operation, at both widths
	sharesTxRx // dc_mlx5 at NDR, which keeps rendezvous off the am lane's path

	puts      = putShort | putBcopy | putZcopy
	gets      = getShort | getBcopy | getZcopy
	anyMemory = servesGaudi<<1 - servesHost
)

// memoryTypes are in UCX's order.
var memoryTypes = [...]struct {
	serves capability
	name   string
}{
	{servesHost, "host memory"}, {servesCUDA, "CUDA memory"}, {servesCUDAManaged, "CUDA managed memory"},
	{servesROCm, "ROCm memory"}, {servesROCmManaged, "ROCm managed memory"},
	{servesZeDevice, "Level Zero memory"}, {servesGaudi, "Gaudi memory"},
}

var lacks = map[capability]string{
	forData: "UCX_TLS allows it for wireup only", mayCopy: "barred by UCX_MEMTYPE_COPY_ENABLE=n",
	amBcopy: "no active messages", tagOffload: "no hardware tag matching", deviceEP: "a GPU cannot drive it",
	putShort: "no short put", putBcopy: "no buffered put", putZcopy: "no zero-copy put",
	getBcopy: "no buffered get", getZcopy: "no zero-copy get", pending: "cannot queue pending sends",
	connectsToIface: "needs a handshake of its own", handlesPeerFailure: "does not handle peer failure",
	wakesUp: "no wakeup events", keepsAlive: "cannot check that a peer is alive",
	carriesAtomics: "not the device that UCX chose for atomics", registers: "cannot register memory",
	givesPointers: "gives no pointers to remote memory", allocatesHost: "does not allocate shared memory",
	survivesFailure: "cannot invalidate memory when a peer fails", scalable: "does not scale to UCX_NUM_EPS endpoints",
}

func (c capability) has(all capability) bool { return c&all == all }

func (c capability) lowest() capability { return 1 << bits.TrailingZeros64(uint64(c)) }

// lack says what is wrong with a resource that lacks the capability.
func (c capability) lack() string {
	for _, memory := range memoryTypes {
		if c == memory.serves {
			return "cannot reach " + memory.name
		}
	}
	return lacks[c]
}

func capabilityIf(condition bool, c capability) capability {
	if condition {
		return c
	}
	return 0
}

var packedCapabilities = [...]struct {
	own    capability
	packed address.Capabilities
}{
	{amBcopy, address.CapAMBcopy | address.CapCallbackSync}, {pending, address.CapPending},
	{putShort, address.CapPutShort}, {putBcopy, address.CapPutBcopy}, {putZcopy, address.CapPutZcopy},
	{getShort, address.CapGetShort}, {getBcopy, address.CapGetBcopy}, {getZcopy, address.CapGetZcopy},
	{connectsToIface, address.CapConnectToIface}, {callbackAsync, address.CapCallbackAsync},
	{tagOffload, address.CapTagEagerBcopy | address.CapTagRendezvousZcopy}, {wakesUp, address.CapEventReceive},
	{allAtomics, address.CapAtomic32 | address.CapAtomic64},
}

// packed returns what an address tells of the capabilities.
func (c capability) packed() address.Capabilities {
	var packed address.Capabilities
	for _, bit := range packedCapabilities {
		if c.has(bit.own) {
			packed |= bit.packed
		}
	}
	return packed
}
