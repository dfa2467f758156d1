package paste

import (
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/lazy"
)

// The tools and sysfs spell the same fields in several ways. Here they are in
// lower case with spaces. A reader gets at least one word, and reports whether it made sense.
var portFields = map[string]func(*parser, *port, []string) bool{
	"state":      readState,
	"phys state": readPhysState, "physical state": readPhysState,
	"link layer": readLinkLayer,
	"port lid":   readLID, "base lid": readLID, "lid": readLID,
	"sm lid":   readSMLID,
	"port lmc": readLMC, "lmc": readLMC, "lid mask count": readLMC,
	"port guid":    readPortGUID,
	"default gid":  readDefaultGID,
	"rate":         readRate,
	"active mtu":   readActiveMTU,
	"active width": readActiveWidth,
	"active speed": readActiveSpeed,
}

var deviceFields = map[string]func(*parser, *device, []string) bool{
	"transport": readNodeType, "node type": readNodeType,
	"fw ver": readFirmware, "firmware version": readFirmware,
	"node guid":      readNodeGUID,
	"sys image guid": readImageGUID, "system image guid": readImageGUID,
	"vendor part id": readPartID, "ca type": readPartID, "hca type": readPartID,
	"phys port cnt": readPortCount, "number of ports": readPortCount,
	"board id": func(p *parser, d *device, value []string) bool {
		set(p, d.Name, "board id", &d.BoardID, value[0])
		return true
	},
	"vendor id": func(p *parser, d *device, value []string) bool {
		return setNumber(p, d.Name, "vendor id", &d.VendorOUI, value[0], 32)
	},
	"max srq": func(p *parser, d *device, value []string) bool {
		return setPositive(p, d.Name, "SRQ", &d.SRQ, value[0])
	},
	"max num tags": func(p *parser, d *device, value []string) bool {
		return setPositive(p, d.Name, "tag matching", &d.TagMatching, value[0])
	},
	"maximum available device memory": func(p *parser, d *device, value []string) bool {
		bytes, whole := strings.CutSuffix(strings.Join(value, ""), "Bytes")
		return whole && setNumber(p, d.Name, "device memory", &d.DeviceMemory, bytes, 62)
	},
}

// openEnded holds the fields whose value, cut short, would still be a value.
var openEnded = map[string]bool{
	"port lid": true, "base lid": true, "sm lid": true, "port lmc": true, "lmc": true, "rate": true, "fw ver": true,
	"firmware version": true, "vendor part id": true, "ca type": true, "board id": true, "vendor id": true,
}

func setNumber[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int](p *parser, owner, name string, fact *host.Fact[T], word string, bits int) bool {
	n, ok := number(word, bits)
	if ok {
		set(p, owner, name, fact, T(n))
	}
	return ok
}

func setPositive(p *parser, owner, name string, fact *host.Fact[bool], word string) bool {
	n, ok := number(word, 32)
	if ok {
		set(p, owner, name, fact, n > 0)
	}
	return ok
}

func setNamed[T comparable](p *parser, owner, name string, fact *host.Fact[T], names map[string]T, value []string) bool {
	if _, coded := numbered(value[0]); coded && len(value) > 1 {
		value = value[1:]
	}
	meaning, ok := names[strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimRight(value[0], ",.")), "_", ""), "port")]
	if ok {
		set(p, owner, name, fact, meaning)
	}
	return ok
}

func setGUID(p *parser, owner, name string, fact *host.Fact[ibaddr.GUID], word string) bool {
	guid, ok := parseGUID(word)
	if ok {
		set(p, owner, name, fact, guid)
	}
	return ok
}

var (
	portStates = map[string]host.PortState{
		"down": host.PortDown, "init": host.PortInit, "initializing": host.PortInit, "armed": host.PortArmed,
		"active": host.PortActive, "activedefer": host.PortActiveDefer,
	}
	physStates = map[string]host.PhysState{
		"sleep": host.PhysSleep, "polling": host.PhysPolling, "disabled": host.PhysDisabled, "linkup": host.PhysLinkUp,
		"configurationtraining": host.PhysTraining, "linkerrorrecovery": host.PhysErrorRecovery, "phytest": host.PhysTest,
	}
	linkLayers = map[string]ibaddr.LinkLayer{
		"infiniband": ibaddr.InfiniBand, "ib": ibaddr.InfiniBand, "ethernet": ibaddr.Ethernet,
		"unspecified": ibaddr.Unspecified, "unknown": ibaddr.Unspecified,
	}
	nodeTypes = map[string]string{"infiniband": "CA", "ca": "CA", "iwarp": "RNIC", "rnic": "RNIC", "unspecified": "unspecified"}
	// speedCodes are the numbers that ibv_devinfo prints in brackets.
	speedCodes = map[string]host.LinkSpeed{
		"(1)": host.SDR, "(2)": host.DDR, "(4)": host.QDR, "(8)": host.FDR10, "(16)": host.FDR,
		"(32)": host.EDR, "(64)": host.HDR, "(128)": host.NDR, "(256)": host.XDR,
	}
	widthAndSpeed = lazy.Regexp(`\((\d+)X ?(\w*)\)`)
)

func readState(p *parser, pt *port, value []string) bool {
	return setNamed(p, pt.name, "state", &pt.State, portStates, value)
}

func readPhysState(p *parser, pt *port, value []string) bool {
	return setNamed(p, pt.name, "physical state", &pt.PhysState, physStates, value)
}

func readLinkLayer(p *parser, pt *port, value []string) bool {
	return setNamed(p, pt.name, "link layer", &pt.LinkLayer, linkLayers, value)
}

func readLID(p *parser, pt *port, value []string) bool {
	return setNumber(p, pt.name, "LID", &pt.LID, value[0], 16)
}

func readSMLID(p *parser, pt *port, value []string) bool {
	return setNumber(p, pt.name, "SM LID", &pt.SMLID, value[0], 16)
}

func readLMC(p *parser, pt *port, value []string) bool {
	return setNumber(p, pt.name, "LMC", &pt.LMC, value[0], 8)
}

func readPortGUID(p *parser, pt *port, value []string) bool {
	if guid, ok := parseGUID(value[0]); ok && guid == 0 {
		fill(&pt.GUID, host.Absent[ibaddr.GUID]())
		return true
	}
	return setGUID(p, pt.name, "GUID", &pt.GUID, value[0])
}

func readDefaultGID(p *parser, pt *port, value []string) bool {
	gid, ok := parseLongGID(value[0])
	if ok && isUsed(&host.GIDEntry{GID: gid}) {
		p.setGID(pt, 0, gid)
	}
	return ok
}

// readRate reads "100 Gb/sec (4X EDR)", or ibstat's bare number, which it may have rounded.
func readRate(p *parser, pt *port, value []string) bool {
	const fastest = 1e6
	rate, err := strconv.ParseFloat(value[0], 64)
	if valid := err == nil && rate >= 0 && rate < fastest; !valid {
		return false
	}
	match := widthAndSpeed().FindStringSubmatch(strings.Join(value, " "))
	if match == nil {
		guess(p, &pt.Rate, rate)
		return true
	}
	set(p, pt.name, "rate", &pt.Rate, rate)
	setNumber(p, pt.name, "width", &pt.Width, match[1], 8)
	if speed := host.LinkSpeed(match[2]); laneRates[speed] > 0 {
		set(p, pt.name, "speed", &pt.Speed, speed)
	} else if speed == "" {
		set(p, pt.name, "speed", &pt.Speed, host.SDR)
	}
	return true
}

func readActiveMTU(p *parser, pt *port, value []string) bool {
	bytes, _ := number(value[0], 16)
	mtu, ok := ibaddr.MTUFromBytes(bytes)
	if ok {
		set(p, pt.name, "active MTU", &pt.ActiveMTU, mtu)
	}
	return ok
}

func readActiveWidth(p *parser, pt *port, value []string) bool {
	lanes, whole := strings.CutSuffix(value[0], "X")
	return whole && setNumber(p, pt.name, "width", &pt.Width, lanes, 8)
}

func readActiveSpeed(p *parser, pt *port, value []string) bool {
	speed, ok := speedCodes[after(value, "Gbps")]
	if ok {
		set(p, pt.name, "speed", &pt.Speed, speed)
	}
	return ok
}

func readNodeType(p *parser, d *device, value []string) bool {
	return setNamed(p, d.Name, "node type", &d.NodeType, nodeTypes, value)
}

// readFirmware guesses, since the tools pad the version's numbers differently.
func readFirmware(p *parser, d *device, value []string) bool {
	guess(p, &d.Firmware, value[0])
	return true
}

func readNodeGUID(p *parser, d *device, value []string) bool {
	return setGUID(p, d.Name, "node GUID", &d.NodeGUID, value[0])
}

func readImageGUID(p *parser, d *device, value []string) bool {
	return setGUID(p, d.Name, "system image GUID", &d.SysImageGUID, value[0])
}

func readPartID(p *parser, d *device, value []string) bool {
	return setNumber(p, d.Name, "part id", &d.PartID, strings.TrimPrefix(value[0], "MT"), 32)
}

// readPortCount makes the ports exist even if the text ends before them.
func readPortCount(_ *parser, d *device, value []string) bool {
	count, ok := number(value[0], 4)
	for n := 1; ok && n <= count; n++ {
		d.port(n)
	}
	return ok
}
