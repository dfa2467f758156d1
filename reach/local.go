package reach

import (
	"encoding/binary"

	"github.com/reachwire/reachwire/internal/ucxrelease"
)

const (
	idSize  = 8
	pidSize = 4
)

// checkLocal holds the transports that work inside one machine or NVLink domain, and ugni.
func (i *Iface) checkLocal(device, iface []byte) Verdict {
	switch i.Transport {
	case CUDACopy, GDRCopy, ROCmCopy, ROCmGDR, ZeCopy:
		return i.checkOwnIface(iface)
	case KNEM:
		return i.checkSameHost(i.DeviceAddress, device, 0)
	case SysV, XPMEM, Posix, CMA:
		return i.checkSharedMemory(device, iface)
	case CUDAIPC, ROCmIPC:
		return i.checkGPUIPC(device, iface)
	case UGNISmsg, UGNIUDT, UGNIRDMA:
		return Verdict{Reason: OK}
	case GaudiGDR:
		return Verdict{Reason: NeverConnects}
	}
	return Verdict{Reason: NotChecked}
}

func (i *Iface) checkOwnIface(iface []byte) Verdict {
	switch {
	case len(iface) < idSize:
		return tooShort(IfaceAddressTooShort, idSize, iface)
	case len(i.IfaceAddress) < idSize || numberAt(iface, 0, idSize) != numberAt(i.IfaceAddress, 0, idSize):
		return Verdict{Reason: OtherIface}
	}
	return Verdict{Reason: OK}
}

// checkSameHost compares two local addresses, which start offset bytes into the device address.
func (i *Iface) checkSameHost(own, peer []byte, offset int) Verdict {
	if len(own) < idSize {
		return Verdict{Reason: AddressUnknown}
	}
	if len(peer) < idSize {
		return differ(DeviceAddressTooShort, offset+idSize, offset+len(peer))
	}
	ownID, peerID := numberAt(own, 0, idSize), numberAt(peer, 0, idSize)
	if a, b := ownID&^namespaceFollows, peerID&^namespaceFollows; a != b {
		return differ(DifferentHost, a, b)
	}
	verdict := i.checkNamespace(NamespaceMismatch,
		i.namespaceIf(ownID&namespaceFollows != 0, own, idSize), peerID&namespaceFollows != 0, peer, idSize)
	if verdict.Reason == IfaceAddressTooShort {
		return differ(DeviceAddressTooShort, uint64(offset)+verdict.Local.Lo, uint64(offset)+verdict.Remote.Lo)
	}
	return verdict
}

func (i *Iface) checkSharedMemory(device, iface []byte) Verdict {
	need := idSize
	if i.Transport == CMA {
		need = pidSize
	}
	if len(iface) < need {
		return tooShort(IfaceAddressTooShort, need, iface)
	}
	verdict := i.checkSameHost(i.DeviceAddress, device, 0)
	if verdict.Reason != OK || i.Transport == SysV || i.Transport == XPMEM {
		return verdict
	}
	flag, at := uint64(posixNamespaceFollows), idSize
	if i.Transport == CMA {
		flag, at = cmaNamespaceFollows, namespaceSize(i.Version)
	}
	own := i.PIDNamespace.or(defaultPIDNS)
	if own == 0 {
		own = i.namespaceIf(numberAt(i.IfaceAddress, 0, need)&flag != 0, i.IfaceAddress, at)
	}
	return i.checkNamespace(PIDNamespaceMismatch, own, numberAt(iface, 0, need)&flag != 0, iface, at)
}

// checkNamespace compares one's own namespace with the one that a peer's
// address has at an offset if it is flagged. The reader's release decides its size.
func (i *Iface) checkNamespace(mismatch Reason, own Namespace, flagged bool, address []byte, at int) Verdict {
	size, newSize := namespaceSize(i.Version), namespaceSize(Reference)
	if flagged && len(address) < at+size {
		// cma's newer address has no padding either.
		if size != newSize && (len(address) == at+newSize || (i.Transport == CMA && len(address) == pidSize+newSize)) {
			return differ(NamespaceFormat, size, newSize)
		}
		return tooShort(IfaceAddressTooShort, at+size, address)
	}
	if peer := i.namespaceIf(flagged, address, at); peer != own || flagged != (own != 0) {
		return differ(mismatch, own, peer)
	}
	return Verdict{Reason: OK}
}

func (i *Iface) namespaceIf(flagged bool, address []byte, at int) Namespace {
	if !flagged {
		return 0
	}
	return Namespace(numberAt(address, at, namespaceSize(i.Version)))
}

func (i *Iface) checkGPUIPC(device, iface []byte) Verdict {
	switch {
	case len(i.DeviceAddress) < idSize:
		return Verdict{Reason: AddressUnknown}
	case len(device) < idSize:
		return tooShort(DeviceAddressTooShort, idSize, device)
	case len(iface) < pidSize:
		return tooShort(IfaceAddressTooShort, pidSize, iface)
	}
	ownID, peerID := numberAt(i.DeviceAddress, 0, idSize), numberAt(device, 0, idSize)
	sameProcess := numberAt(i.IfaceAddress, 0, pidSize) == numberAt(iface, 0, pidSize)
	var shared byte
	if i.Transport == CUDAIPC {
		shared = byteAt(i.DeviceAddress, idSize) & byteAt(device, idSize)
		// No flag announces this namespace: a short address has the default one.
		ownNS, peerNS := i.namespaceIf(true, i.IfaceAddress, pidSize), i.namespaceIf(true, iface, pidSize)
		if i.rules().CUDAFabricHandles && peerNS != 0 && peerNS != ownNS && shared&cudaFabricHandles == 0 {
			return differ(PIDNamespaceMismatch, ownNS, peerNS)
		}
		sameProcess = sameProcess && ownID == peerID && (ownNS == peerNS || !i.rules().CUDAIPCNamespace) && !i.cudaAcceptsItself()
	}
	switch {
	case sameProcess:
		return Verdict{Reason: SameProcess}
	case ownID != peerID && (shared&cudaMNNVL == 0 || !i.rules().MNNVL):
		return differ(DifferentHost, ownID, peerID)
	}
	return Verdict{Reason: OK}
}

func (i *Iface) cudaAcceptsItself() bool {
	rule := i.rules().CUDAIPCSelf
	return rule == ucxrelease.SelfAccepted || (rule == ucxrelease.SelfBySetting && i.CUDAIPCSameProcess)
}

// numberAt reads a little-endian number of size bytes. Bytes past the end count as zero.
func numberAt(b []byte, at, size int) uint64 {
	var raw [8]byte
	copy(raw[:size], b[min(at, len(b)):])
	return binary.LittleEndian.Uint64(raw[:])
}
