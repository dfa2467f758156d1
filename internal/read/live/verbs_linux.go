package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// The commands and offsets are those of the kernel's rdma/ib_user_verbs.h, ABI 6.
const (
	verbsGetContext, verbsQueryDevice, verbsQueryPort = 0, 1, 2

	deviceReplyBytes                                = 176
	deviceVendorID, devicePartID, deviceMaxSRQ      = 40, 44, 156
	portReplyBytes, portActiveMTU, portFlags        = 40, 28, 38
	portGRHRequired                            byte = 1

	// The extended query's reply begins with the plain one.
	verbsExtended                                                   = 1 << 31
	extendedReplyBytes, extendedLength, deviceMaxTags, deviceMemory = 304, 180, 260, 288

	// contextReplyBytes leaves room for what any driver adds.
	contextReplyBytes = 512
)

var native = binary.NativeEndian

// errCannotOpen is what a device cgroup or an exclusive RDMA namespace gives, whatever the node's mode.
var errCannotOpen = errors.New("no permission to open its node in /dev/infiniband")

// verbsNodes returns the name in /dev/infiniband of each device, and whether that is all of them.
func verbsNodes(root tree.Node) (nodes map[string]string, whole bool) {
	class := root.At("sys/class/infiniband_verbs")
	names := class.Names()
	nodes, whole = map[string]string{}, names != nil || !class.Exists()
	for _, name := range names {
		if strings.HasPrefix(name, "uverbs") {
			device := class.Text(name + "/ibdev")
			nodes[device], whole = name, whole && device != ""
		}
	}
	return nodes, whole
}

// accessible says whether a user can open a node. For another user than ours only the plain cases are certain.
func accessible(node string, uid host.Fact[uint32]) host.Fact[bool] {
	info, err := os.Stat(node)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode()&fs.ModeCharDevice == 0:
		return host.Known(false)
	case uid.IsUnknown() || uid.Is(uint32(os.Geteuid())):
		return host.Known(unix.Access(node, unix.R_OK|unix.W_OK) == nil)
	case err != nil:
		return host.Fact[bool]{}
	case uid.Is(0) || info.Mode()&0o666 == 0o666:
		return host.Known(true)
	case info.Mode()&0o060 != 0o060 && !uid.Is(ownerOf(node)):
		return host.Known(false)
	}
	return host.Fact[bool]{}
}

func ownerOf(node string) uint32 {
	var stat unix.Stat_t
	_ = unix.Stat(node, &stat) // It was there a moment ago, and root is the usual owner.
	return stat.Uid
}

// queryVerbs asks a device what ibv_devinfo does, and returns it as a partial view.
func queryVerbs(node, driver string, ports []int) (host.Device, error) {
	// The kernel takes commands only under the very credentials that opened the node.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	fd, err := unix.Open(node, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrPermission) {
		return host.Device{}, errCannotOpen
	}
	if err != nil {
		return host.Device{}, err
	}
	defer closeDescriptor(fd)

	devx := driver == mlx5Driver
	context, err := verbsCommand(fd, verbsGetContext, contextRequest(driver, devx), contextReplyBytes)
	if err != nil && devx {
		devx = false
		context, err = verbsCommand(fd, verbsGetContext, contextRequest(driver, devx), contextReplyBytes)
	}
	if err != nil {
		return host.Device{}, fmt.Errorf("get context: %w", err)
	}
	// The context comes with a descriptor for events.
	defer closeDescriptor(int(native.Uint32(context)))

	reply, err := verbsCommand(fd, verbsQueryDevice, nil, deviceReplyBytes)
	if err != nil {
		return host.Device{}, fmt.Errorf("query device: %w", err)
	}
	device := host.Device{
		VendorOUI: host.Known(native.Uint32(reply[deviceVendorID:])),
		PartID:    host.Known(native.Uint32(reply[devicePartID:])),
		SRQ:       host.Known(native.Uint32(reply[deviceMaxSRQ:]) > 0),
		DEVX:      host.Known(devx),
	}
	// An old kernel has no extended query, or a shorter reply. The facts then stay unknown.
	if reply, err := queryExtended(fd); err == nil && native.Uint32(reply[extendedLength:]) >= deviceMemory+8 {
		device.TagMatching = host.Known(native.Uint32(reply[deviceMaxTags:]) > 0)
		device.DeviceMemory = host.Known(native.Uint64(reply[deviceMemory:]))
	}
	if driver == mlx5Driver {
		device.DC, device.LAG = queryFirmware(func(request, reply []byte) error { return firmwareCommand(fd, request, reply) })
	} else {
		device.DC = host.Known(false)
	}
	for _, number := range ports {
		reply, err := verbsCommand(fd, verbsQueryPort, []byte{0: byte(number), 7: 0}, portReplyBytes)
		if err != nil {
			return device, fmt.Errorf("query port %d: %w", number, err)
		}
		port := host.Port{Number: number, GRHRequired: host.Known(reply[portFlags]&portGRHRequired != 0)}
		if mtu := ibaddr.MTU(reply[portActiveMTU]); mtu.Bytes() != 0 {
			port.ActiveMTU = host.Known(mtu)
		}
		device.Ports = append(device.Ports, port)
	}
	return device, nil
}

func closeDescriptor(fd int) { _ = unix.Close(fd) }

// contextRequest returns what a driver demands before it makes a context; see its header in the kernel's rdma/.
func contextRequest(driver string, devx bool) []byte {
	words := func(values ...uint32) (data []byte) {
		for _, value := range values {
			data = native.AppendUint32(data, value)
		}
		return data
	}
	switch driver {
	case mlx5Driver:
		const registers, lowLatencyRegisters, smallAndDynamicUARs = 16, 4, 3
		var flags uint32
		if devx {
			flags = 1
		}
		return native.AppendUint64(words(registers, lowLatencyRegisters, flags, 0, 0, 0), smallAndDynamicUARs)
	case "efa":
		const knowsBatchAndQueueLimits = 3
		return words(knowsBatchAndQueueLimits, 0)
	case "ice", "i40e", "idpf":
		const irdmaABI = 5
		return []byte{4: irdmaABI, 7: 0}
	}
	return nil
}

// verbsCommand writes a header, the address of the reply, and the request. The kernel fills the reply in.
func verbsCommand(fd int, command uint32, request []byte, replyBytes int) ([]byte, error) {
	const headBytes, wordBytes = 16, 4
	// A context starts with a descriptor, which is never -1.
	const unanswered = 0xffffffff
	reply := make([]byte, replyBytes)
	native.PutUint32(reply, unanswered)
	var pinner runtime.Pinner
	defer pinner.Unpin()

	message := native.AppendUint32(nil, command)
	message = native.AppendUint16(message, uint16((headBytes+len(request))/wordBytes))
	message = native.AppendUint16(message, uint16(replyBytes/wordBytes))
	message = native.AppendUint64(message, addressOf(&pinner, reply))
	_, err := unix.Write(fd, append(message, request...))
	if err == nil && command == verbsGetContext && native.Uint32(reply) == unanswered {
		err = errors.New("the node is no uverbs device")
	}
	return reply, err
}

// queryExtended asks for the device's further attributes. An extended command counts in
// 8-byte words, leaves its headers out of the count, and has the reply's address in the second.
func queryExtended(fd int) ([]byte, error) {
	const wordBytes = 8
	reply := make([]byte, extendedReplyBytes)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	message := native.AppendUint32(nil, verbsExtended|verbsQueryDevice)
	message = native.AppendUint16(message, 1)
	message = native.AppendUint16(message, extendedReplyBytes/wordBytes)
	message = native.AppendUint64(message, addressOf(&pinner, reply))
	// The rest of the header is about the driver's own data, and the request has only a mask.
	_, err := unix.Write(fd, append(message, make([]byte, 2*wordBytes)...))
	return reply, err
}

// addressOf pins a buffer and returns its address, for a message to the kernel.
func addressOf(pinner *runtime.Pinner, buffer []byte) uint64 {
	pinner.Pin(&buffer[0])
	return uint64(uintptr(unsafe.Pointer(&buffer[0])))
}

// exchange makes an ioctl that reads and writes its argument, of which size bytes count in its number.
func exchange(fd int, kind, number byte, size int, argument []byte) error {
	const readAndWrite = 3 << 30
	request := readAndWrite | uintptr(size)<<16 | uintptr(kind)<<8 | uintptr(number)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&argument[0]))); errno != 0 {
		return errno
	}
	return nil
}
