package live

import (
	"encoding/binary"
	"runtime"

	"github.com/reachwire/reachwire/host"
)

const mlx5Driver = "mlx5_core"

// A firmwareField is a field of a firmware's reply, in bits from its start. The places are those of linux/mlx5/mlx5_ifc.h.
type firmwareField struct{ at, bits int }

const capabilitiesAt = 0x80

var (
	replyStatus  = firmwareField{0, 8}
	hasDC        = firmwareField{capabilitiesAt + 0x21a, 1}
	hasDCOverLAG = firmwareField{capabilitiesAt + 0x276, 2}
	lagPorts     = firmwareField{capabilitiesAt + 0x27c, 4}
	lagState     = firmwareField{0x40 + 0x1d, 3}
)

func (f firmwareField) in(reply []byte) int {
	word := binary.BigEndian.Uint32(reply[f.at/32*4:])
	return int(word >> (32 - f.at%32 - f.bits) & (1<<f.bits - 1))
}

// queryFirmware asks the two questions by which UCX decides on DC and counts a bond's ports. Both only read.
func queryFirmware(ask func(request, reply []byte) error) (dc host.Fact[bool], lag host.Fact[int]) {
	const queryCapabilities, currentGeneral, queryLAG, headBytes, capabilityBytes = 0x100, 1, 0x842, 16, 4096
	query := func(opcode, modifier uint16, replyBytes int) ([]byte, bool) {
		request, reply := make([]byte, headBytes), make([]byte, replyBytes)
		binary.BigEndian.PutUint16(request, opcode)
		binary.BigEndian.PutUint16(request[6:], modifier)
		return reply, ask(request, reply) == nil && replyStatus.in(reply) == 0
	}
	capabilities, ok := query(queryCapabilities, currentGeneral, headBytes+capabilityBytes)
	if !ok {
		return dc, lag
	}
	// A function that may not ask, such as a virtual one, counts as a single port.
	state, ok := query(queryLAG, 0, headBytes)
	bonded := ok && lagState.in(state) != 0
	if lag = host.Known(1); bonded {
		lag = host.Known(lagPorts.in(capabilities))
	}
	return host.Known(hasDC.in(capabilities) != 0 && (!bonded || hasDCOverLAG.in(capabilities) != 0)), lag
}

// firmwareCommand passes a command through DEVX. The numbers are those of
// the kernel's rdma/rdma_user_ioctl_cmds.h and rdma/mlx5_user_ioctl_cmds.h.
func firmwareCommand(fd int, request, reply []byte) error {
	const (
		rdmaIoctls, verbsIoctl    = 0x1b, 1
		headBytes, attributeBytes = 24, 16
		// firstOfDriver is the id of the DEVX object, of its method for such commands, and of the method's first attribute.
		firstOfDriver, mlx5ID, mandatory = 0x1000, 1, 1
	)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	message := make([]byte, headBytes+2*attributeBytes)
	for i, value := range []uint16{uint16(len(message)), firstOfDriver, firstOfDriver, 2} {
		native.PutUint16(message[2*i:], value)
	}
	native.PutUint32(message[16:], mlx5ID)
	for i, buffer := range [][]byte{request, reply} {
		attribute := message[headBytes+i*attributeBytes:]
		native.PutUint16(attribute, firstOfDriver+uint16(i))
		native.PutUint16(attribute[2:], uint16(len(buffer)))
		native.PutUint16(attribute[4:], mandatory)
		native.PutUint64(attribute[8:], addressOf(&pinner, buffer))
	}
	return exchange(fd, rdmaIoctls, verbsIoctl, headBytes, message)
}
