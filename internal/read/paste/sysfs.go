package paste

import (
	"path"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// setFile records the content of a file, and reports whether it is one that we know.
func (p *parser) setFile(name string, value []string) bool {
	if len(value) == 0 || isGlobbed(name) {
		return false
	}
	if key, ok := strings.CutPrefix(name, "/proc/sys/"); ok {
		return p.setSysctl(key, value)
	}
	if name == "/etc/machine-id" && len(value[0]) == 32 {
		p.open(files)
		set(p, "host", "machine id", &p.host.MachineID, value[0])
		return true
	}
	// Trying the value on a scratch host first keeps a bad line from creating a device.
	scratch := newParser()
	scratch.restart(files).exact = true
	if !scratch.setSysfs(name, value) {
		return false
	}
	p.open(files)
	p.hold(last(value), false, func(whole bool) {
		if whole {
			p.setSysfs(name, value)
		}
	})
	return true
}

func (p *parser) setSysctl(key string, value []string) bool {
	if strings.HasPrefix(key, "net/ipv4/conf/") && strings.Trim(value[0], "-0123456789") != "" {
		return false
	}
	p.open(files)
	switch {
	case key == "kernel/random/boot_id" && bootID().MatchString(value[0]):
		set(p, "host", "boot id", &p.host.BootID, value[0])
	case key == "kernel/hostname" && isName(value[0]):
		p.setHostname(value[0])
	case strings.HasPrefix(key, "net/ipv") || strings.HasPrefix(key, "kernel/yama/"):
		text := strings.Join(value, " ")
		if line, earlier := p.stated(key), p.host.Sysctls[key]; line > 0 && earlier != text {
			p.conflict(line, key, earlier, text)
		}
		put(&p.host.Sysctls, key, text)
	}
	return true
}

func (p *parser) setSysfs(name string, value []string) bool {
	if match := portFile().FindStringSubmatch(name); match != nil {
		portNumber, ok := number(match[2], 8)
		return ok && isName(match[1]) && p.setPortFile(p.device(match[1]).port(portNumber), match[3], value)
	}
	if match := deviceFile().FindStringSubmatch(name); match != nil {
		return p.setDeviceFile(p.device(match[1]), match[2], value)
	}
	if match := netdevFile().FindStringSubmatch(name); match != nil {
		return p.setNetdevFile(p.netdev(match[1]), match[2], value[0])
	}
	return false
}

func (p *parser) setPortFile(pt *port, name string, value []string) bool {
	directory, slot := path.Split(name)
	if directory == "" {
		read := portFields[strings.ReplaceAll(name, "_", " ")]
		return read != nil && read(p, pt, value)
	}
	index, ok := number(slot, 16)
	if !ok {
		return false
	}
	switch directory {
	case "pkeys/":
		key, isKey := number(value[0], 16)
		if !isKey || len(value[0]) != len("0xffff") {
			return false
		}
		fact := pt.name + " P_Key " + slot
		if line, earlier := p.stated(fact), pt.pkeys[index]; line > 0 && earlier != ibaddr.PKey(key) {
			p.conflict(line, fact, earlier, ibaddr.PKey(key))
		}
		put(&pt.pkeys, index, ibaddr.PKey(key))
	case "gids/":
		gid, isGID := parseLongGID(value[0])
		if !isGID {
			return false
		}
		p.setGID(pt, index, gid)
	case "gid_attrs/types/":
		version, isVersion := parseRoCEVersion(last(value))
		if isVersion {
			set(p, pt.name, "GID type", &pt.gid(index).Version, version)
		}
		return isVersion
	case "gid_attrs/ndevs/":
		if isName(value[0]) && len(value) == 1 {
			set(p, pt.name, "GID netdev", &pt.gid(index).Netdev, value[0])
			guess(p, &pt.LinkLayer, ibaddr.Ethernet)
		}
		return isName(value[0]) && len(value) == 1
	default:
		return false
	}
	key := slotKey{pt, directory}
	if lowest, ok := p.section.files.slots[key]; !ok || index < lowest {
		put(&p.section.files.slots, key, index)
	}
	return true
}

func (p *parser) setDeviceFile(d *device, name string, value []string) bool {
	switch name {
	case "device/vendor":
		return len(value[0]) == len("0x15b3") && setNumber(p, d.Name, "PCI vendor", &d.PCI.VendorID, value[0], 16)
	case "device/device":
		return len(value[0]) == len("0x101b") && setNumber(p, d.Name, "PCI device", &d.PCI.DeviceID, value[0], 16)
	case "device/numa_node":
		if value[0] == "-1" {
			d.PCI.NUMANode = host.Absent[int]()
			return true
		}
		return setNumber(p, d.Name, "NUMA node", &d.PCI.NUMANode, value[0], 16)
	}
	read := deviceFields[strings.ReplaceAll(name, "_", " ")]
	return read != nil && read(p, d, value)
}

func (p *parser) setNetdevFile(n *netdev, name, value string) bool {
	switch name {
	case "mtu":
		return setNumber(p, n.Name, "MTU", &n.MTU, value, 32)
	case "speed":
		return setNumber(p, n.Name, "speed", &n.Speed, value, 31)
	case "ifindex":
		return setNumber(p, n.Name, "index", &n.Index, value, 31)
	case "operstate":
		p.setOperState(n, strings.ToUpper(value))
		return n.Running.IsKnown()
	case "address":
		mac, ok := parseMAC(value)
		if ok {
			set(p, n.Name, "MAC", &n.MAC, mac)
		}
		return ok
	}
	return false
}
