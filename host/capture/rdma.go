package capture

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"syscall"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/read/tree"
)

func readDevices(root tree.Node, sampled bool) host.List[host.Device] {
	class, verbsClass, dev := root.At("sys/class/infiniband"), root.At("sys/class/infiniband_verbs"), root.At("dev")
	names := class.Names()
	if names == nil || sampled && len(names) == 0 {
		return nil
	}
	verbs := map[string]numberedName{}
	for _, node := range numberedNames(verbsClass.Names(), "uverbs") {
		verbs[verbsClass.Text(node.name+"/ibdev")] = node
	}
	// Verbs lists devices in the order in which they registered, which is that of their nodes.
	rank := func(name string) int {
		if node, ok := verbs[name]; ok {
			return node.number
		}
		return math.MaxInt
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), hostlist.Compare(a, b)) })

	devices := host.List[host.Device]{}
	for _, name := range names {
		if !class.At(name).IsDir() && class.Link(name) == "" {
			continue
		}
		d := readDevice(name, class.At(name), sampled)
		_, hasNode := verbs[name]
		_, unnamedNode := verbs[""]
		d.NoVerbs = !hasNode && !unnamedNode && len(verbs) > 0 && !sampled
		// A node that exists may still be closed to the job, so only a missing one says anything.
		nodes := dev.At("infiniband")
		if node, ok := verbs[name]; ok && !sampled && (nodes.IsDir() || isWholeDev(dev)) && !nodes.At(node.name).Exists() {
			d.Accessible = host.Known(false)
		}
		devices = append(devices, d)
	}
	return devices
}

func readDevice(name string, home tree.Node, sampled bool) host.Device {
	d := host.Device{
		Name:         name,
		NodeType:     numbered(home.Text("node_type"), "CA", "switch", "router", "RNIC", "usNIC", "usNIC UDP", "unspecified"),
		NodeGUID:     parsed[ibaddr.GUID](home.Text("node_guid")),
		SysImageGUID: parsed[ibaddr.GUID](home.Text("sys_image_guid")),
		Firmware:     word(home.Text("fw_ver")),
		BoardID:      word(home.Text("board_id")),
		PCI:          pciOf(home),
	}
	if id, ok := d.PCI.DeviceID.Get(); ok {
		d.PartID = host.Known(uint32(id))
	} else if part, ok := strings.CutPrefix(home.Text("hca_type"), "MT"); ok {
		d.PartID = number[uint32](part)
	}
	ports := numberedNames(home.At("ports").Names(), "")
	for _, id := range ports {
		port := readPort(id.number, home.At("ports/"+id.name))
		port.Netdev = portNetdev(home, &port, len(ports))
		if slots := home.At("ports/" + id.name + "/gids").Names(); slots != nil && len(slots) == 0 && !sampled {
			port.GIDs, port.NoGIDTable = host.List[host.GIDEntry]{}, true
		}
		d.Ports = append(d.Ports, port)
	}
	if len(d.Ports) > 0 && d.Ports[0].LinkLayer.Is(ibaddr.InfiniBand) {
		d.ManagesSwitch = managesSwitch(&d, home.At("device/vpd"))
	} else {
		d.Switchdev = isSwitchdev(home.At("device/net"))
	}
	return d
}

// managesSwitch looks for the mark by which NVIDIA's fabric manager finds its functions.
// The firmware is slow to give the data, so a port that is faster than theirs is not asked.
func managesSwitch(d *host.Device, vpd tree.Node) bool {
	const mellanox, theirRate, maxBytes = 0x15b3, 100, 32 << 10
	if !d.PCI.VendorID.Is(mellanox) || d.Ports[0].Rate.Or(0) > theirRate || d.PartID.Or(0) < connectX7 {
		return false
	}
	data, _ := vpd.Read(maxBytes)
	return bytes.Contains(data, []byte("SW_MNG"))
}

const connectX7 = 4129

var representorPort = pattern(`^(c\d+)?pf\d+(vf|sf|hpf)`)

// isSwitchdev looks among a function's interfaces for a representor, or for the mode that NVIDIA's own driver shows.
func isSwitchdev(net tree.Node) bool {
	return slices.ContainsFunc(net.Names(), func(name string) bool {
		return representorPort().MatchString(net.Text(name+"/phys_port_name")) || net.Text(name+"/compat/devlink/mode") == "switchdev"
	})
}

var rateDetail = pattern(`(?i)\((\d+)X ?(\w*)\)`)

func readPort(n int, home tree.Node) host.Port {
	rate, linkLayer := home.Text("rate"), home.Text("link_layer")
	p := host.Port{
		Number: n,
		State:  numbered(home.Text("state"), host.PortDown, host.PortInit, host.PortArmed, host.PortActive, host.PortActiveDefer),
		PhysState: numbered(home.Text("phys_state"), host.PhysSleep, host.PhysPolling, host.PhysDisabled,
			host.PhysTraining, host.PhysLinkUp, host.PhysErrorRecovery, host.PhysTest),
		LinkLayer: parsed[ibaddr.LinkLayer](linkLayer),
		Rate:      quantity(rate),
		LID:       number[ibaddr.LID](home.Text("lid")),
		SMLID:     number[ibaddr.LID](home.Text("sm_lid")),
		LMC:       number[uint8](home.Text("lid_mask_count")),
	}
	if strings.EqualFold(linkLayer, "Unknown") {
		p.LinkLayer = host.Known(ibaddr.Unspecified)
	}
	if detail := rateDetail().FindStringSubmatch(rate); detail != nil {
		p.Width = number[int](detail[1])
		// Old kernels leave SDR unnamed.
		speed := cmp.Or(host.LinkSpeed(strings.ToUpper(detail[2])), host.SDR)
		if slices.Contains([]host.LinkSpeed{host.SDR, host.DDR, host.QDR, host.FDR10, host.FDR, host.EDR, host.HDR, host.NDR, host.XDR}, speed) {
			p.Speed = host.Known(speed)
		}
	}
	p.GIDs, p.GIDsPartial = readTable(home.At("gids"), gidSlot(home.At("gid_attrs"), p.LinkLayer))
	p.PKeys, p.PKeysPartial = readTable(home.At("pkeys"), pkeySlot)
	if first := p.GID(0); first != nil && p.LinkLayer.Is(ibaddr.InfiniBand) {
		p.GUID = host.Known(first.GID.InterfaceID())
	}
	return p
}

const maxSlotBytes = 256

// A slot is what a file of a GID or P_Key table holds: absent if it is unused.
type slot[T comparable] func(id numberedName, text string) host.Fact[T]

// readTable returns the used slots, and whether any slot could not be read.
func readTable[T comparable](dir tree.Node, read slot[T]) (table host.List[T], partial bool) {
	for i, id := range numberedNames(dir.Names(), "") {
		entry := host.Absent[T]()
		// Old kernels fail the read of an unused slot.
		if data, err := dir.At(id.name).Read(maxSlotBytes); !errors.Is(err, syscall.EINVAL) {
			entry = read(id, strings.Trim(string(data), " \t\r\n\x00"))
		}
		partial = partial || entry.IsUnknown() || id.number != i
		if table == nil && !entry.IsUnknown() {
			table = host.List[T]{}
		}
		if used, ok := entry.Get(); ok {
			table = append(table, used)
		}
	}
	return table, partial && table != nil
}

func pkeySlot(id numberedName, text string) host.Fact[host.PKeyEntry] {
	switch pkey, ok := parsed[ibaddr.PKey](text).Get(); {
	case !ok:
		return host.Fact[host.PKeyEntry]{}
	case pkey == 0:
		return host.Absent[host.PKeyEntry]()
	default:
		return host.Known(host.PKeyEntry{Index: id.number, PKey: pkey})
	}
}

var roceVersions = map[string]host.Fact[ibaddr.RoCEVersion]{
	"ib/roce v1": host.Known(ibaddr.RoCEv1),
	"roce v1.5":  host.Known(ibaddr.RoCEv15),
	"roce v2":    host.Known(ibaddr.RoCEv2),
}

func gidSlot(attrs tree.Node, linkLayer host.Fact[ibaddr.LinkLayer]) slot[host.GIDEntry] {
	types, netdevs := attrs.At("types"), attrs.At("ndevs")
	return func(id numberedName, text string) host.Fact[host.GIDEntry] {
		gid, ok := parsed[ibaddr.GID](text).Get()
		if !ok {
			return host.Fact[host.GIDEntry]{}
		}
		entry := host.GIDEntry{Index: id.number, GID: gid}
		if gid != (ibaddr.GID{}) && linkLayer.Or(ibaddr.Ethernet) == ibaddr.Ethernet {
			entry.Version = roceVersions[strings.ToLower(types.Text(id.name))]
			entry.Netdev = word(netdevs.Text(id.name))
		}
		// An unused InfiniBand slot still shows the subnet prefix. An iWARP port's GID is a MAC address and zeros.
		isMAC := linkLayer.Is(ibaddr.Ethernet) && [4]byte(gid[2:]) != [4]byte{}
		if gid.InterfaceID() == 0 && !entry.Netdev.IsKnown() && !isMAC {
			return host.Absent[host.GIDEntry]()
		}
		return host.Known(entry)
	}
}

// portNetdev finds the interface that a port belongs to.
func portNetdev(device tree.Node, port *host.Port, ports int) host.Fact[string] {
	var ofFirstGID host.Fact[string]
	if first := port.GID(0); first != nil {
		ofFirstGID = first.Netdev
	}
	net := device.At("device/net")
	names := slices.DeleteFunc(net.Names(), func(name string) bool {
		home := net.At(name)
		index, link, devPort := home.Text("ifindex"), home.Text("iflink"), number[int](home.Text("dev_port"))
		isChild := index != "" && link != "" && index != link
		isBonded := home.At("bonding_slave").Exists() && ofFirstGID.IsKnown()
		return isChild || isBonded || ports > 1 && !devPort.Is(port.Number-1)
	})
	if len(names) == 1 {
		return host.Known(names[0])
	}
	return orElse(word(device.Text("parent")), ofFirstGID)
}
