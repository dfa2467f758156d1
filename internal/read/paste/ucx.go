package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// ucxState is the place in the output of ucx_info, or in a list of settings.
type ucxState struct {
	transport string
	// listing says that ucx_info -d or -c has begun. self is the first transport of -d.
	listing, sawSelf, sawDomain, sawDevice bool
	settings                               map[string]string
}

var (
	ucxVersion  = lazy.Regexp(`^(?:Library version: |Version |UCT version=)(\d+\.\d+\.\d+)\b`)
	settingName = lazy.Regexp(`^UCX_[A-Z0-9_]+$`)
	// ucxRemark matches the lines of ucx_info that we have no use for.
	ucxRemark = lazy.Regexp(`^$|^[\w -]{1,24}:( |$)|^<.*>$|^[Cc]onfigured with|^Git branch|is supported$|^local memory handle|^memory invalidation`)
)

func (p *parser) readUCXInfo(words []string) bool {
	hashed := strings.HasPrefix(words[0], "#")
	if !hashed && !slices.Contains([]string{"Transport:", "Device:", "Memory", "Library"}, words[0]) {
		return false
	}
	text := strings.TrimLeft(strings.Join(words, " "), "# ")
	name, value, _ := strings.Cut(text, ": ")
	value, _, _ = strings.Cut(value, " ")
	switch s := p.in(ucxInfo); {
	case ucxVersion().MatchString(text):
		p.open(ucxInfo)
		set(p, "UCX", "version", &p.host.UCX.Version, ucxVersion().FindStringSubmatch(text)[1])
	case strings.EqualFold(name, "Configured with"):
		p.open(ucxInfo)
		p.build, p.buildLine = words, p.line.number
	case name == "Memory domain":
		s = p.open(ucxInfo)
		s.ucx.listing, s.ucx.sawDomain = true, true
	case name == "Transport" && isName(value):
		s = p.open(ucxInfo)
		p.addBareTransport(s)
		s.ucx.transport, s.ucx.listing = value, true
	case name == "Device" && s != nil && value != "":
		return p.readResource(s, value)
	case hashed && s != nil && ucxRemark().MatchString(text) && findCommand(text) == nil:
		p.open(ucxInfo)
	case hashed && text == "":
	case hashed && (p.in(settings) != nil || p.waiting(ucxInfo) != nil && p.waiting(ucxInfo).hasFlag("f")) && findCommand(text) == nil:
		// ucx_info -f describes each setting.
	default:
		return false
	}
	return true
}

func (p *parser) readResource(s *section, device string) bool {
	resource := host.UCXResource{Transport: s.ucx.transport, Device: device}
	paired := resource.Transport != "" && !s.afterGap
	p.open(ucxInfo)
	s.ucx.transport = ""
	if !paired || strings.HasSuffix(device, ":") {
		s.cut = true
		return false
	}
	s.ucx.sawDevice = true
	p.hold(device, false, func(whole bool) {
		if whole {
			p.addResource(s, resource)
		}
	})
	return true
}

func (p *parser) addResource(s *section, resource host.UCXResource) {
	s.ucx.sawSelf = s.ucx.sawSelf || resource.Transport == "self"
	if !p.resources[resource] {
		put(&p.resources, resource, true)
		p.host.UCX.Resources = append(p.host.UCX.Resources, resource)
	}
}

// addBareTransport records a transport that no Device line followed, as after "grep Transport".
func (p *parser) addBareTransport(s *section) {
	switch {
	case s.ucx.transport == "":
	case s.ucx.sawDevice || s.ucx.sawDomain && !s.command.filtered():
		s.cut = true
	default:
		p.addResource(s, host.UCXResource{Transport: s.ucx.transport})
	}
}

func (p *parser) closeUCXInfo(s *section) {
	c := s.command
	selected := c.option("-t", "--transport") != ""
	p.addBareTransport(s)
	if s.ucx.listing && !s.cut && !selected && (s.ucx.sawSelf || s.hasCommand()) && c.keeps("#      Transport: ") {
		p.allResources = p.allResources || p.host.UCX.Resources != nil
	}
}

// readSetting reads UCX_X=V as env, export -p, a script or ucx_info -c shows it.
func (p *parser) readSetting(words []string) bool {
	if begins(words, "declare", "-x") {
		words = words[2:]
	} else if words[0] == "export" {
		words = words[1:]
	}
	found := map[string]string{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "UCX_") || !settingName().MatchString(name) {
			return false
		}
		found[name] = unquote(value)
	}
	if len(found) == 0 || p.elided {
		return false
	}
	dumped := p.waiting(ucxInfo)
	s := p.open(settings)
	if dumped != nil && dumped.hasFlag("c") {
		dumped.used, s.ucx.listing = true, true
	}
	for name, value := range found {
		put(&s.ucx.settings, name, value)
	}
	return true
}

// dumpDefaults holds the settings that decide reachability or lanes, with their
// defaults. ucx_info -c prints some 700 others too, set or not.
var dumpDefaults = map[string]string{
	"UCX_TLS": "all", "UCX_NET_DEVICES": "all", "UCX_SHM_DEVICES": "all", "UCX_ACC_DEVICES": "all", "UCX_SELF_DEVICES": "all",
	"UCX_IB_GID_INDEX": "auto", "UCX_IB_SUBNET_PREFIX": "", "UCX_TCP_AF_PRIO": "inet,inet6", "UCX_TCP_BRIDGE_ENABLE": "n",
	"UCX_MAX_EAGER_RAILS": "1", "UCX_MAX_RNDV_RAILS": "2", "UCX_MAX_RMA_RAILS": "1", "UCX_UNIFIED_MODE": "n",
}

// ibDumpDefaults holds those that it prints once for each transport of ibTransports.
var (
	ibDumpDefaults = map[string]string{
		"PKEY": "auto", "PATH_MTU": "default", "ADDR_TYPE": "auto", "IS_GLOBAL": "n", "FLID_ROUTE": "y", "NUM_PATHS": "auto",
		"ROCE_LOCAL_SUBNET": "n", "ROCE_SUBNET_PREFIX_LEN": "auto", "ROCE_SUBNETS": "all", "ROCE_REACHABILITY_MODE": "route",
	}
	ibTransports = []string{"RC_VERBS", "RC_MLX5", "DC_MLX5", "UD_VERBS", "UD_MLX5"}
)

func (p *parser) closeSettings(s *section) {
	const mostSetByHand = 100
	found := s.ucx.settings
	if s.ucx.listing || len(found) > mostSetByHand {
		found = changedSettings(found)
	}
	if p.host.UCX.Env == nil {
		p.host.UCX.Env = map[string]string{}
	}
	for name, value := range found {
		p.host.UCX.Env[name] = value
	}
}

// changedSettings picks from the output of ucx_info -c what somebody must have set.
func changedSettings(dump map[string]string) map[string]string {
	changed := map[string]string{}
	for name, usual := range dumpDefaults {
		if value, ok := dump[name]; ok && value != usual {
			changed[name] = value
		}
	}
	for suffix, usual := range ibDumpDefaults {
		values := map[string][]string{}
		for _, transport := range ibTransports {
			name := "UCX_" + transport + "_" + suffix
			if value, ok := dump[name]; ok {
				values[value] = append(values[value], name)
			}
		}
		for value, names := range values {
			if len(values) == 1 && len(names) > 1 {
				names = []string{"UCX_IB_" + suffix}
			}
			for _, name := range names {
				if value != usual {
					changed[name] = value
				}
			}
		}
	}
	return changed
}
