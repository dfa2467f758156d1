// Package readings gathers a host's [host.Health]: counters and settings from a
// file tree, queue pairs from the kernel, and the answers of diagnostic tools.
// It only reads: no counter is reset, and no setting written.
package readings

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/errs"
)

const (
	// ClassDir lists the RDMA devices of a file tree.
	ClassDir = "sys/class/infiniband"
	// MaxCounters is the number of files in the largest directory of counters that is read.
	MaxCounters = 4096
)

// PortDir returns the directory of a port in a file tree.
func PortDir(device string, port int) string {
	return ClassDir + "/" + device + "/ports/" + strconv.Itoa(port)
}

// FromTree returns the counters and settings of h's devices, or nil if the tree has none.
func FromTree(tree fs.FS, h *host.Host) *host.Health {
	health, found := &host.Health{Uptime: readUptime(tree), Devices: Recount(tree, h)}, false
	for d := range health.Devices {
		device, readings := &h.Devices[d], &health.Devices[d]
		readings.AER = readAER(tree, ClassDir+"/"+device.Name+"/device/aer_dev_")
		if address, ok := device.PCI.Address.Get(); ok {
			readings.DCQCN = readCounters(tree, "sys/kernel/debug/mlx5/"+address+"/cc_params", true)
		}
		for p := range readings.Ports {
			port := &readings.Ports[p]
			if netdev, ok := device.Ports[p].Netdev.Get(); ok && device.Ports[p].LinkLayer.Is(ibaddr.Ethernet) {
				readECN(tree, "sys/class/net/"+netdev+"/ecn/", port)
			}
			found = found || port.Counters != nil || port.DriverCounters != nil || port.ECN.IsKnown()
		}
		found = found || readings.AER != nil || readings.DCQCN != nil
	}
	if !found {
		return nil
	}
	return health
}

// Recount reads only the ports' counters. What else a tree shows is taken from h.Health.
func Recount(tree fs.FS, h *host.Host) []host.DeviceHealth {
	devices := make([]host.DeviceHealth, len(h.Devices))
	for d := range h.Devices {
		device, old := &h.Devices[d], h.Health.Device(h.Devices[d].Name)
		readings := &devices[d]
		*readings = host.DeviceHealth{Name: device.Name, Ports: make([]host.PortHealth, len(device.Ports))}
		if old != nil {
			readings.AER, readings.DCQCN = old.AER, old.DCQCN
		}
		for p := range device.Ports {
			number := device.Ports[p].Number
			readings.Ports[p] = readPort(tree, PortDir(device.Name, number), number)
			if was := old.Port(number); was != nil {
				readings.Ports[p].ECN, readings.Ports[p].CNPDSCP = was.ECN, was.CNPDSCP
			}
		}
	}
	return devices
}

func readPort(tree fs.FS, dir string, number int) host.PortHealth {
	port := host.PortHealth{
		Number:         number,
		Counters:       readCounters(tree, dir+"/counters", false),
		DriverCounters: readCounters(tree, dir+"/hw_counters", false),
	}
	// Old mlx4 drivers keep 64-bit twins apart, as port_xmit_data_64 and port_unicast_rcv_packets.
	for name, wide := range readCounters(tree, dir+"/counters_ext", false) {
		name, ok := strings.CutSuffix(name, "_64")
		if !ok {
			name = strings.TrimPrefix(name, "port_")
		}
		if port.Counters == nil {
			port.Counters = host.Counters{}
		}
		if wide != (host.Reading{}) {
			port.Counters[name] = wide
		}
	}
	return port
}

// readCounters returns nil for a directory that is not there. One that cannot
// be listed gives a single unreadable entry, unless it is optional.
func readCounters(tree fs.FS, dir string, optional bool) host.Counters {
	entries, err := fs.ReadDir(tree, dir)
	if len(entries) > MaxCounters {
		err = errors.New("it has more than " + strconv.Itoa(MaxCounters) + " files")
	}
	if err != nil {
		if optional || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return host.Counters{dir[strings.LastIndexByte(dir, '/')+1:] + "/": host.Unreadable(cause(err))}
	}
	counters := make(host.Counters, len(entries))
	for _, entry := range entries {
		// lifespan is how long the kernel caches the others.
		if name := entry.Name(); name != "lifespan" && !entry.IsDir() {
			counters[name] = readCounter(tree, dir+"/"+name)
		}
	}
	return counters
}

func readCounter(tree fs.FS, name string) (reading host.Reading) {
	text, err := readFile(tree, name)
	switch {
	case err == nil:
		_ = reading.UnmarshalText(text)
	// Newer kernels fail the read where older ones say "N/A (no PMA)".
	case !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported):
		reading = host.Unreadable(cause(err))
	}
	return reading
}

// readFile reads the start of a file, which is all that there is of a real attribute.
func readFile(tree fs.FS, name string) ([]byte, error) {
	if quick, ok := tree.(fs.ReadFileFS); ok {
		return quick.ReadFile(name)
	}
	file, err := tree.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const page = 4096
	return io.ReadAll(io.LimitReader(file, page))
}

// cause is an error's text without the path, so that ports with one fault share a finding.
func cause(err error) string {
	if pathErr, ok := errs.As[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}

func readAER(tree fs.FS, prefix string) (totals host.Counters) {
	for _, kind := range []string{"correctable", "nonfatal", "fatal"} {
		text, err := readFile(tree, prefix+kind)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if totals == nil {
			totals = host.Counters{}
		}
		if totals[kind] = aerTotal(string(text)); err != nil {
			totals[kind] = host.Unreadable(cause(err))
		}
	}
	return totals
}

// aerTotal reads lines of "name count". It prefers the kernel's TOTAL_ERR line to their sum.
func aerTotal(text string) host.Reading {
	total := host.Unreadable("the file is empty")
	for line := range strings.Lines(strings.TrimSpace(text)) {
		line = strings.TrimSpace(line)
		count, err := strconv.ParseUint(line[strings.LastIndexByte(line, ' ')+1:], 10, 64)
		if err != nil {
			return host.Unreadable("the content is not a list of counts")
		}
		if strings.HasPrefix(line, "TOTAL_ERR") {
			return host.Count(count)
		}
		sum, _ := total.Get()
		total = host.Count(sum + count)
	}
	return total
}

func readECN(tree fs.FS, dir string, port *host.PortHealth) {
	if dscp, ok := readCounter(tree, dir+"roce_np/cnp_dscp").Get(); ok && dscp < 64 {
		port.CNPDSCP = host.Known(int(dscp))
	}
	var enabled host.Priorities
	for priority := range 8 {
		notifies, ok := readCounter(tree, dir+"roce_np/enable/"+strconv.Itoa(priority)).Get()
		if !ok {
			return
		}
		reacts, ok := readCounter(tree, dir+"roce_rp/enable/"+strconv.Itoa(priority)).Get()
		if !ok {
			return
		}
		if notifies != 0 && reacts != 0 {
			enabled |= 1 << priority
		}
	}
	port.ECN = host.Known(enabled)
}

func readUptime(tree fs.FS) host.Fact[float64] {
	const century = 100 * 365 * 86400
	text, _ := readFile(tree, "proc/uptime")
	first, _, _ := strings.Cut(string(text), " ")
	if uptime, err := strconv.ParseFloat(first, 64); err == nil && uptime >= 0 && uptime < century {
		return host.Known(uptime)
	}
	return host.Fact[float64]{}
}

// deviceOf returns the place for a device's readings, and makes it if need be.
func deviceOf(h *host.Host, name string) *host.DeviceHealth {
	if h.Health == nil {
		h.Health = &host.Health{}
	}
	if h.Health.Device(name) == nil {
		h.Health.Devices = append(h.Health.Devices, host.DeviceHealth{Name: name})
	}
	return h.Health.Device(name)
}

func portOf(h *host.Host, name string, number int) *host.PortHealth {
	device := deviceOf(h, name)
	if device.Port(number) == nil {
		device.Ports = append(device.Ports, host.PortHealth{Number: number})
		slices.SortFunc(device.Ports, func(a, b host.PortHealth) int { return a.Number - b.Number })
	}
	return device.Port(number)
}
