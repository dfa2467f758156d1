package capture

import (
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
		d := readDevice(name, class.At(name))
		// A node that exists may still be closed to the job, so only a missing one says anything.
		nodes := dev.At("infiniband")
		if node, ok := verbs[name]; ok && !sampled && (nodes.IsDir() || isWholeDev(dev)) && !nodes.At(node.name).Exists() {
			d.Accessible = host.Known(false)
		}
		devices = append(devices, d)
	}
	return devices
}

func readDevice(name string, home tree.Node) host.Device {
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
		d.Ports = append(d.Ports, port)
	}
	return d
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
		// An unused InfiniBand slot still shows the subnet prefix.
		if gid.InterfaceID() == 0 && !entry.Netdev.IsKnown() {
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
