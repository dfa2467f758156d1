package paste

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// pciState is the place in the output of lspci -vvv.
type pciState struct {
	// bridge is the function whose lines these are, as far as the text shows it.
	bridge host.Bridge
	// endpoint says that it is no bridge, so that its ACS does not matter.
	endpoint bool
	// sawACS says that lspci could read the capabilities, which takes root, and denied that it could not.
	sawACS, denied bool
}

var (
	pciFunction = lazy.Regexp(`^([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	pciRow      = rowShape{fits: isPCIFlag}
)

func isPCIFlag(word string) bool {
	return len(word) > 2 && (strings.HasSuffix(word, "+") || strings.HasSuffix(word, "-"))
}

func pciAddress(word string) string {
	if len(word) < len("00:00.0") || word[len(word)-2] != '.' || !pciFunction().MatchString(word) {
		return ""
	}
	if strings.Count(word, ":") == 1 {
		return "0000:" + word
	}
	return word
}

func (p *parser) readPCI(words []string) bool {
	s := p.in(lspci)
	switch address := pciAddress(words[0]); {
	case address != "" && len(words) > 2 && slices.ContainsFunc(words[1:], func(word string) bool { return strings.HasSuffix(word, ":") }):
		s = p.open(lspci)
		s.pci.bridge, s.pci.endpoint = host.Bridge{Address: address}, !begins(words[1:], "PCI", "bridge:") && !begins(words[1:], "PCI", "bridge")
	case words[0] == "ACSCtl:":
		return p.readACS(words)
	case s == nil && (p.waiting(lspci) == nil || p.silent == nil):
		return false
	case words[0] == "Bus:" && len(words) > 4:
		s = p.openPCI()
		s.pci.bridge.FirstBus, s.pci.bridge.LastBus = busNumber(words[2], "secondary="), busNumber(words[3], "subordinate=")
	case slices.Contains(words, "<access"):
		p.openPCI().pci.denied = true
	case isPCIDetail(words, s != nil && p.follows(s) && s.hasCommand() && !s.command.filtered()):
		p.openPCI()
	default:
		return false
	}
	return true
}

// isPCIDetail takes the lines of lspci that we have no use for. Few have a fixed form.
func isPCIDetail(words []string, amidOutput bool) bool {
	if slices.ContainsFunc(words, isPCIFlag) {
		return true
	}
	text := strings.Join(words, " ")
	named := isCapitalised(words[0]) || strings.HasSuffix(words[0], ":")
	return (amidOutput || named && strings.Contains(text, ": ")) && !isFailure(text) && findCommand(text) == nil && !standsAlone(text)
}

// openPCI forgets the function after a gap, which may hide the next one's heading.
func (p *parser) openPCI() *section {
	if s := p.in(lspci); s != nil && s.afterGap {
		s.pci.bridge, s.pci.endpoint = host.Bridge{}, false
	}
	return p.open(lspci)
}

func busNumber(word, key string) host.Fact[uint8] {
	digits, found := strings.CutPrefix(strings.TrimSuffix(word, ","), key)
	if n, err := strconv.ParseUint(digits, 16, 8); found && err == nil {
		return host.Known(uint8(n))
	}
	return host.Fact[uint8]{}
}

// readACS reads "ACSCtl: SrcValid+ TransBlk- ReqRedir+ CmpltRedir+ ...".
func (p *parser) readACS(words []string) bool {
	redirects := slices.Contains(words, "ReqRedir+") || slices.Contains(words, "CmpltRedir+")
	if !redirects && !slices.Contains(words, "CmpltRedir-") {
		return false
	}
	s := p.openPCI()
	bridge, endpoint := s.pci.bridge, s.pci.endpoint
	// A function has one such line. A further one is that of a function whose heading was left out.
	s.pci = pciState{sawACS: true, denied: s.pci.denied}
	if endpoint && !s.command.scattered() {
		return true
	}
	if endpoint {
		bridge = host.Bridge{}
	}
	if bridge.Address == "" {
		bridge.Address = pciAddress(s.command.option("-s", "--slot"))
	}
	bridge.Redirects = redirects
	p.addBridge(bridge)
	return true
}

func (p *parser) addBridge(bridge host.Bridge) {
	key := bridge.Address
	if key == "" {
		key = strconv.FormatBool(bridge.Redirects)
	}
	at, seen := p.bridges[key]
	if !seen {
		put(&p.bridges, key, len(p.host.Bridges))
		p.host.Bridges = append(p.host.Bridges, bridge)
		p.stated(key + " ACS")
		return
	}
	earlier := &p.host.Bridges[at]
	if line := p.stated(key + " ACS"); earlier.Redirects != bridge.Redirects {
		p.conflict(line, key+" ACS redirect", earlier.Redirects, bridge.Redirects)
	}
	earlier.Redirects = bridge.Redirects
	fill(&earlier.FirstBus, bridge.FirstBus)
	fill(&earlier.LastBus, bridge.LastBus)
}

func (p *parser) closePCI(s *section) {
	c := s.command
	selected := c.option("-s", "--slot") != "" || c.option("-d", "--device") != ""
	p.allBridges = p.allBridges || s.hasCommand() && s.pci.sawACS && !s.pci.denied && !s.cut && !selected && c.keeps("ACSCtl: ")
	p.host.BridgesPartial = p.host.Bridges != nil && !p.allBridges
}
