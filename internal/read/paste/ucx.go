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
	// devices holds those listed under the transport, and described says that the last one's details have followed.
	devices   []string
	described bool
	resources []host.UCXResource
	// listing says that ucx_info -d or -c has begun.
	listing, sawDomain, sawDevice bool
	settings                      map[string]setting
}

var (
	ucxVersion   = lazy.Regexp(`^(?:Library version: |Version |UCT version=)(\d+\.\d+\.\d+)\b`)
	configureRow = rowShape{fits: func(word string) bool { return strings.HasPrefix(word, "--") || strings.ContainsAny(word, "=/") }}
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
		p.addBareTransport(s)
		s.ucx.transport, s.ucx.listing, s.ucx.sawDomain = "", true, true
	case name == "Transport" && isName(value):
		s = p.open(ucxInfo)
		p.addBareTransport(s)
		s.ucx.transport, s.ucx.devices, s.ucx.listing = value, nil, true
	case name == "Device" && s != nil && value != "":
		return p.readResource(s, value)
	case s != nil && strings.Contains(text, "failed to open interface"):
		if p.open(ucxInfo); len(s.ucx.devices) > 0 && len(s.ucx.resources) > 0 {
			s.ucx.resources = s.ucx.resources[:len(s.ucx.resources)-1]
		}
	case s != nil && strings.Contains(text, "no supported devices found"):
		p.open(ucxInfo).ucx.transport = ""
	case hashed && s != nil && ucxRemark().MatchString(text) && findCommand(text) == nil:
		if s.afterGap {
			s.ucx.transport, s.ucx.devices = "", nil
		}
		p.open(ucxInfo).ucx.described = true
	case hashed && text == "":
	case hashed && (p.in(settings) != nil || p.waiting(ucxInfo) != nil && p.waiting(ucxInfo).hasFlag("f")) && findCommand(text) == nil:
		// ucx_info -f describes each setting.
	default:
		return false
	}
	return true
}

// readResource reads a Device line. Up to UCX 1.6, one Transport line stands above all its devices.
func (p *parser) readResource(s *section, device string) bool {
	u := &s.ucx
	further := s.command.keeps("#   Transport: ") && (u.described || s.hasCommand()) && !slices.Contains(u.devices, device)
	paired := u.transport != "" && !s.afterGap && (u.devices == nil || further)
	p.open(ucxInfo)
	if u.described = false; !paired || strings.HasSuffix(device, ":") {
		s.cut, u.transport, u.devices = true, "", nil
		return false
	}
	u.sawDevice, u.devices = true, append(u.devices[max(0, len(u.devices)-maxInvocations):], device)
	resource := modernResource(u.transport, device)
	p.hold(device, false, func(whole bool) {
		if whole {
			u.resources = append(u.resources, resource)
		}
	})
	return true
}

// modernResource gives a resource of an old release the names that it has today.
func modernResource(transport, device string) host.UCXResource {
	switch transport {
	case "rc", "ud":
		transport += "_verbs"
	case "mm":
		transport, device = device, "memory"
	}
	return host.UCXResource{Transport: transport, Device: device}
}

// addBareTransport records a transport that no Device line followed, as after "grep Transport".
func (p *parser) addBareTransport(s *section) {
	switch {
	case s.ucx.transport == "" || s.ucx.devices != nil:
	case s.ucx.sawDevice || s.ucx.sawDomain && !s.command.filtered():
		s.cut = true
	default:
		s.ucx.resources = append(s.ucx.resources, modernResource(s.ucx.transport, ""))
	}
}

func (p *parser) closeUCXInfo(s *section) {
	p.addBareTransport(s)
	c, found := s.command, s.ucx.resources
	if len(found) == 0 {
		return
	}
	sawSelf := slices.ContainsFunc(found, func(r host.UCXResource) bool { return r.Transport == "self" })
	whole := !s.cut && c.option("-t", "--transport") == "" && (sawSelf || s.hasCommand()) && c.keeps("#      Transport: ")
	if whole && s.ucx.sawDevice {
		for _, r := range found {
			s.list(r.Transport + "/" + r.Device)
		}
		if p.replaceList(s, "UCX resource") != nil {
			p.host.UCX.Resources, p.resources = nil, nil
		}
	}
	for _, resource := range found {
		if !p.resources[resource] {
			put(&p.resources, resource, true)
			p.host.UCX.Resources = append(p.host.UCX.Resources, resource)
		}
	}
	p.allResources, p.resourcesLine = p.allResources || whole, s.firstLine
}

func (p *parser) finishUCX() {
	p.applyBuild()
	p.host.UCX.ResourcesPartial = p.host.UCX.Resources != nil && !p.allResources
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

// changedSettings picks from the output of ucx_info -c what somebody must have set.
func changedSettings(dump map[string]setting, line int) map[string]setting {
	changed := map[string]setting{}
	for name, usual := range dumpDefaults {
		if s, ok := dump[name]; ok && s.value != usual {
			changed[name] = s
		}
	}
	for suffix, usual := range ibDumpDefaults {
		values := map[string][]string{}
		for _, transport := range ibTransports {
			name := "UCX_" + transport + "_" + suffix
			if s, ok := dump[name]; ok {
				values[s.value] = append(values[s.value], name)
			}
		}
		for value, names := range values {
			if len(values) == 1 && len(names) > 1 {
				names = []string{"UCX_IB_" + suffix}
			}
			for _, name := range names {
				if value != usual {
					changed[name] = setting{value, line}
				}
			}
		}
	}
	return changed
}
