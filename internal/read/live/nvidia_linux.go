package live

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// gpuPatience is how long the driver has to answer for all GPUs together.
const gpuPatience = 10 * time.Second

// readGPUs adds the NVLink domains, which only the driver knows.
func (m *machine) readGPUs(root tree.Node) {
	const firstWithFabric = 9
	var asked []*host.GPU
	for i := range m.Host.GPUs {
		switch gpu := &m.Host.GPUs[i]; {
		case !gpu.Vendor.Is("nvidia"):
		case gpu.ComputeMajor.Or(firstWithFabric) < firstWithFabric:
			gpu.NVLinkDomain = host.Absent[string]()
		default:
			asked = append(asked, gpu)
		}
	}
	if len(m.Host.GPUs) > 0 && m.process.findLibrary(root, "libnvidia-ml.so.1", "").Exists() {
		m.Host.GPUDirect.NVML = host.Known(true)
	}
	if len(asked) == 0 || !root.At("dev/nvidiactl").Exists() {
		return
	}
	type answer struct {
		domains map[string]host.Fact[string]
		err     error
	}
	answers := make(chan answer, 1)
	go func() {
		domains, err := nvlinkDomains(strings.TrimSuffix(m.process.root, "/") + "/dev/")
		answers <- answer{domains, err}
	}()
	select {
	case a := <-answers:
		for _, gpu := range asked {
			gpu.NVLinkDomain = a.domains[gpu.PCI.Address.Or("")]
		}
		if a.err != nil {
			m.warnf("NVIDIA's driver does not tell the NVLink domain: %v", a.err)
		}
	case <-time.After(gpuPatience):
		m.warnf("no answer in %v from NVIDIA's driver: the NVLink domain is unknown", gpuPatience)
	}
}

// The requests, classes and layouts are those of NVIDIA's open kernel modules: nv-ioctl.h, nvos.h and ctrl2080gpu.h.
const (
	nvidiaIoctls                                             = 'F'
	nvListCards, nvRegisterFile, nvAllocate, nvControl       = 200, 201, 0x2b, 0x2a
	clientClass, deviceClass, subdeviceClass                 = 0x41, 0x80, 0x2080
	controlGPUIDs, controlFabric                             = 0x205, 0x208001a3
	cardBytes, cardAddress, cardID, cardMinor, mostCards     = 72, 4, 16, 56, 32
	idsBytes, idsDevice, deviceOptionBytes                   = 32, 8, 56
	fabricStatus, fabricCluster, fabricClique, probeComplete = 4, 8, 40, 3
)

// An nvStatus is a failure of the driver's resource manager.
type nvStatus uint32

const nvNotSupported nvStatus = 0x56

func (s nvStatus) Error() string { return fmt.Sprintf("status %#x", uint32(s)) }

// An nvClient is a session with the driver, which ends when its file is closed.
type nvClient struct {
	fd     int
	handle uint32
}

// call allocates an object or sends it a control. Both take four words, then their parameters, and give a status.
func (c nvClient) call(request byte, words [4]uint32, parameters []byte) (third uint32, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	message := make([]byte, 32)
	for i, word := range words {
		native.PutUint32(message[4*i:], word)
	}
	if parameters != nil {
		native.PutUint64(message[16:], addressOf(&pinner, parameters))
		native.PutUint32(message[24:], uint32(len(parameters)))
	}
	if err := exchange(c.fd, nvidiaIoctls, request, len(message), message); err != nil {
		return 0, err
	}
	if status := native.Uint32(message[28:]); status != 0 {
		return 0, nvStatus(status)
	}
	return native.Uint32(message[8:]), nil
}

func (c nvClient) allocate(parent, class uint32, parameters []byte) (handle uint32, err error) {
	return c.call(nvAllocate, [4]uint32{c.handle, parent, 0, class}, parameters)
}

func (c nvClient) control(object, command uint32, parameters []byte) error {
	_, err := c.call(nvControl, [4]uint32{c.handle, object, command}, parameters)
	return err
}

// nvlinkDomains asks the driver what NVML does, and returns the answers by PCI address.
func nvlinkDomains(dev string) (map[string]host.Fact[string], error) {
	fd, err := unix.Open(dev+"nvidiactl", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/nvidiactl: %w", err)
	}
	defer closeDescriptor(fd)
	cards := make([]byte, mostCards*cardBytes)
	if err := exchange(fd, nvidiaIoctls, nvListCards, len(cards), cards); err != nil {
		return nil, fmt.Errorf("list the GPUs: %w", err)
	}
	client := nvClient{fd: fd}
	if client.handle, err = client.allocate(0, clientClass, nil); err != nil {
		return nil, fmt.Errorf("begin a session: %w", err)
	}
	domains := map[string]host.Fact[string]{}
	for card := range slices.Chunk(cards, cardBytes) {
		if card[0] == 0 {
			continue
		}
		// A GPU whose file cannot be opened is another job's.
		own, openErr := unix.Open(fmt.Sprint(dev, "nvidia", native.Uint32(card[cardMinor:])), unix.O_RDWR|unix.O_CLOEXEC, 0)
		if openErr != nil {
			continue
		}
		defer closeDescriptor(own)
		place := card[cardAddress:]
		address := fmt.Sprintf("%04x:%02x:%02x.%x", native.Uint32(place), place[4], place[5], place[6])
		var gpuErr error
		if domains[address], gpuErr = client.domainOf(own, native.Uint32(card[cardID:])); gpuErr != nil {
			err = fmt.Errorf("%s: %w", address, gpuErr)
		}
	}
	return domains, err
}

func (c nvClient) domainOf(file int, id uint32) (domain host.Fact[string], err error) {
	if err := exchange(file, nvidiaIoctls, nvRegisterFile, 4, native.AppendUint32(nil, uint32(c.fd))); err != nil {
		return domain, err
	}
	ids, options := make([]byte, idsBytes), make([]byte, deviceOptionBytes)
	native.PutUint32(ids, id)
	if err := c.control(c.handle, controlGPUIDs, ids); err != nil {
		return domain, err
	}
	copy(options, ids[idsDevice:idsDevice+4])
	native.PutUint32(options[4:], c.handle)
	device, err := c.allocate(c.handle, deviceClass, options)
	if err != nil {
		return domain, err
	}
	subdevice, err := c.allocate(device, subdeviceClass, make([]byte, 4))
	if err != nil {
		return domain, err
	}
	// The reply has grown with the driver's releases, and each takes only its own size.
	for _, size := range []int{56, 48, 40} {
		reply := make([]byte, 56)
		if err = c.control(subdevice, controlFabric, reply[:size]); err == nil || errors.Is(err, nvNotSupported) {
			return domainIn(reply), nil
		}
	}
	return domain, err
}

// domainIn reads the outcome of the GPU's probe of the fabric. A board's own NVSwitches give no cluster.
func domainIn(reply []byte) host.Fact[string] {
	id := reply[fabricCluster : fabricCluster+16]
	if reply[0] != probeComplete || native.Uint32(reply[fabricStatus:]) != 0 || [16]byte(id) == [16]byte{} {
		return host.Absent[string]()
	}
	return host.Known(fmt.Sprintf("%x-%x-%x-%x-%x.%d", id[:4], id[4:6], id[6:8], id[8:10], id[10:], native.Uint32(reply[fabricClique:])))
}
