package paste

import (
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// A denial is proof, on some line, that verbs cannot open devices.
type denial struct {
	line   int
	covers func(device string) bool
}

func (p *parser) denyAll(line int) {
	p.denials = append(p.denials, denial{line, func(string) bool { return true }})
}

var noDeviceFiles = lazy.Regexp(`^ls: (?:cannot access )?['‘"]?/dev/infiniband(?:/|/\*|/uverbs\*)?['’"]?: No such file`)

// readVerbsFailure reads the errors of ibv_devinfo and ls that rule verbs out.
func (p *parser) readVerbsFailure(words []string) bool {
	switch {
	case words[0] == "ls:" && noDeviceFiles().MatchString(strings.Join(words, " ")):
		p.open(files)
		p.denyAll(p.line.number)
	case len(words) == 4 && begins(words, "Failed", "to", "open", "device") && (len(p.commands) == 0 || p.in(devinfo) != nil || p.waiting(devinfo) != nil):
		p.open(devinfo).unopened++
	default:
		return false
	}
	return true
}

// denyUnopened finds the devices that ibv_devinfo failed to open. It does not name them.
func (p *parser) denyUnopened(s *section) {
	asked := s.command.option("-d", "--ib-dev")
	p.denials = append(p.denials, denial{s.lastLine, func(device string) bool {
		if asked != "" {
			return device == asked
		}
		return !s.listed[device] && (s.whole() || p.allDevices && s.unopened+len(s.names) >= len(p.devices))
	}})
}

// applyDenials lets the later line win where ibv_devinfo also opened the device.
func (p *parser) applyDenials() {
	for _, name := range slices.Sorted(maps.Keys(p.devices)) {
		d, denied := p.devices[name], 0
		for _, n := range p.denials {
			if n.covers(name) {
				denied = max(denied, n.line)
			}
		}
		if denied == 0 {
			continue
		}
		d.Accessible = host.Known(d.opened > denied)
		if d.opened > denied {
			p.conflicts = append(p.conflicts, Conflict{denied, d.opened, name + " accessible", "false", "true"})
		} else if d.opened > 0 {
			p.conflicts = append(p.conflicts, Conflict{d.opened, denied, name + " accessible", "true", "false"})
		}
	}
}

// isConfiguredOut reports whether configure's last word on a package was no.
func isConfiguredOut(options []string, name string) bool {
	for _, option := range slices.Backward(options) {
		switch option = unquote(option); {
		case option == "--without-"+name, option == "--with-"+name+"=no":
			return true
		case option == "--with-"+name, strings.HasPrefix(option, "--with-"+name+"="):
			return false
		}
	}
	return false
}

// applyBuild records a UCX that was built without verbs. It may have any other module that was not configured out.
func (p *parser) applyBuild() {
	if !isConfiguredOut(p.build, "verbs") {
		return
	}
	if slices.ContainsFunc(p.host.UCX.Resources, func(r host.UCXResource) bool {
		return strings.HasSuffix(r.Transport, "_verbs") || strings.HasSuffix(r.Transport, "_mlx5")
	}) {
		p.conflicts = append(p.conflicts, Conflict{p.buildLine, p.resourcesLine, "UCX verbs support", "configured out", "listed by ucx_info -d"})
		return
	}
	for _, module := range []string{"cuda", "cuda_gdrcopy", "rocm", "ze", "gaudi", "cma", "knem", "xpmem"} {
		if !slices.ContainsFunc(strings.Split(module, "_"), func(name string) bool { return isConfiguredOut(p.build, name) }) {
			p.host.UCX.Modules = append(p.host.UCX.Modules, module)
		}
	}
}
