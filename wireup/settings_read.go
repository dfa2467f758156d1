package wireup

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// A SettingError is a value that UCX would not accept.
type SettingError struct {
	Name, Value string
	Err         error
}

func (e *SettingError) Error() string { return fmt.Sprintf("%s=%q: %v", e.Name, e.Value, e.Err) }
func (e *SettingError) Unwrap() error { return e.Err }

// An IgnoredSetting is a setting that had no part in the simulation.
type IgnoredSetting struct {
	Name string
	// Why follows the name in a sentence.
	Why string
	// Unmodelled says that real UCX obeys it, and so may decide otherwise.
	Unmodelled bool
}

// A level is a prefix under which transports take settings.
type level struct {
	prefix     string
	transports []reach.Transport
}

// levels has wider prefixes before the narrower ones that override them.
var levels = func() []level {
	all := []level{
		{"IB_", slices.DeleteFunc(reach.Transports(), func(t reach.Transport) bool { return !t.IsIB() })},
		{"RC_", []reach.Transport{reach.RCVerbs, reach.RCMlx5, reach.DCMlx5, reach.GGAMlx5}},
		{"UD_", []reach.Transport{reach.UDVerbs, reach.UDMlx5}},
		{"MM_", []reach.Transport{reach.SysV, reach.Posix, reach.XPMEM}},
	}
	for _, prefix := range strings.Fields("SM_ SCOPY_ DC_ GGA_ RDMA_CM_ TCP_CM_ IB_MLX5_ UGNI_ ROCM_ ZE_ GAUDI_") {
		all = append(all, level{prefix: prefix})
	}
	for _, transport := range reach.Transports() {
		all = append(all, level{strings.ToUpper(transport.String()) + "_", []reach.Transport{transport}})
	}
	return all
}()

// variablesOf lays the caller's settings over the process's, and those over ucx.conf.
func variablesOf(h *host.Host, overrides map[string]string) (conf, all map[string]string) {
	sections := h.UCX.Conf
	if sections.IsUnknown() {
		sections = shippedConf
	}
	conf = map[string]string{}
	for _, section := range sections {
		if sectionApplies(section, h) {
			maps.Copy(conf, section.Settings)
		}
	}
	all = maps.Clone(conf)
	maps.Copy(all, h.UCX.Env)
	if list, ok := h.CUDA.Env[visibleDevices]; ok {
		all[visibleDevices] = list
	}
	maps.Copy(all, overrides)
	return conf, all
}

// shippedConf holds the part of UCX 1.22.0's own ucx.conf that bears on wireup.
var shippedConf = []host.ConfSection{
	{When: map[string]string{"CPU model": "Grace"}, Settings: map[string]string{"UCX_DISTANCE_BW": "auto,sys:16500MBs"}},
	{When: map[string]string{"CPU model": "Vera"}, Settings: map[string]string{"UCX_MAX_RNDV_RAILS": "4", "UCX_MAX_RMA_RAILS": "4"}},
	{When: map[string]string{"CPU vendor": "AMD"}, Settings: map[string]string{"UCX_DISTANCE_BW": "auto,sys:5100MBs"}},
}

func sectionApplies(section host.ConfSection, h *host.Host) bool {
	for condition, pattern := range section.When {
		have, known := map[string]host.Fact[string]{"CPU vendor": h.CPU.Vendor, "CPU model": h.CPU.Model, "Product name": h.Product}[condition].Get()
		if matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(have)); !known || !matches {
			return false
		}
	}
	return true
}

// readSettings parses the variables as a UCX release would.
func readSettings(variables map[string]string, release reach.Version) (*settings, []IgnoredSetting, error) {
	s := defaultSettings()
	rules := ucxrelease.Of(release)
	if s.protocols = rules.ProtocolsDefault; rules.MostDomains > 0 {
		s.maxDomains = count(rules.MostDomains)
	}
	var ignored []IgnoredSetting
	for _, name := range slices.SortedFunc(maps.Keys(variables), widerFirst) {
		why, err := s.set(name, variables[name], release)
		if err != nil {
			return nil, nil, &SettingError{name, variables[name], err}
		}
		if why != "" {
			ignored = append(ignored, IgnoredSetting{name, why, why == notModelled})
		}
	}
	if !rules.DeviceListRanges {
		return s, ignored, nil
	}
	for kind, name := range deviceListNames {
		var err error
		if s.devices[kind], err = expandRanges(s.devices[kind]); err != nil {
			return nil, nil, &SettingError{name, variables[name], err}
		}
	}
	return s, ignored, nil
}

func widerFirst(a, b string) int {
	if order := levelOf(a) - levelOf(b); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// levelOf returns the position in levels of the narrowest prefix that a variable has, or -1.
func levelOf(variable string) int {
	name := strings.TrimPrefix(variable, "UCX_")
	for i, l := range slices.Backward(levels) {
		if strings.HasPrefix(name, l.prefix) {
			return i
		}
	}
	return -1
}

// BearsOnWireup reports whether a variable is a setting that can change verdicts or lanes.
func BearsOnWireup(variable string) bool {
	// Only a setting that is modelled has its value read, and none takes this one.
	const invalid = "all,all"
	ignored, err := defaultSettings().set(variable, invalid, reach.Next)
	return err != nil || ignored == notModelled || variable == visibleDevices
}

const notModelled = "can change what UCX decides, and is not modelled"

// set applies one variable, or says why it has no effect. It says nothing about
// a genuine setting that does not bear on wireup.
func (s *settings) set(variable, value string, release reach.Version) (ignored string, err error) {
	name, isUCX := strings.CutPrefix(variable, "UCX_")
	if variable == visibleDevices {
		return "", nil
	}
	if !isUCX {
		return misspelt(variable), nil
	}
	suffix, transports := name, []reach.Transport(nil)
	if i := levelOf(variable); i >= 0 {
		suffix, transports = name[len(levels[i].prefix):], levels[i].transports
	} else if name == "MAX_NUM_EPS" {
		transports = reach.Transports()
	}
	if since := reach.Version(max(ucxrelease.Since(ucxrelease.Setting(name)), ucxrelease.Since(ucxrelease.Setting(suffix)))); release < since {
		return fmt.Sprintf("is ignored by UCX %v; it came with %v", release, since), nil
	}
	if set, ok := globalSetters[name]; ok {
		return "", set(s, value)
	}
	if setting, ok := ifaceSetters[suffix]; ok && slices.ContainsFunc(transports, setting.appliesTo) {
		return "", s.setForEach(transports, setting, value)
	}
	switch {
	case slices.Contains(unmodelled, name), suffix != name && slices.Contains(unmodelledByTransport, suffix):
		return notModelled, nil
	case isGenuine(name):
		return "", nil
	}
	return misspelt(variable), nil
}

func (s *settings) setForEach(transports []reach.Transport, setting ifaceSetter, value string) error {
	if s.ifaces == nil {
		s.ifaces = map[reach.Transport]*ifaceSettings{}
	}
	for _, transport := range transports {
		if !setting.appliesTo(transport) {
			continue
		}
		own := *s.iface(transport)
		if err := setting.set(&own, value); err != nil {
			return err
		}
		s.ifaces[transport] = &own
	}
	return nil
}

// isGenuine reports whether UCX has a setting of that name. A setting that we
// model is not genuine under a prefix that it does not have: UCX_RC_GID_INDEX.
func isGenuine(name string) bool {
	if hasWord(globalNames, name) {
		return true
	}
	return slices.ContainsFunc(levels, func(l level) bool {
		suffix, ok := strings.CutPrefix(name, l.prefix)
		_, perIface := ifaceSetters[suffix]
		_, perDevice := globalSetters["IB_"+suffix]
		return ok && hasWord(transportNames, suffix) && !perIface && (!perDevice || l.prefix == "GGA_")
	})
}

func hasWord(words, word string) bool {
	for candidate := range strings.FieldsSeq(words) {
		if candidate == word {
			return true
		}
	}
	return false
}

// misspelt says that UCX has no such setting, and names the likeliest one.
func misspelt(variable string) string {
	name := strings.TrimPrefix(strings.ToUpper(variable), "UCX_")
	candidates := slices.DeleteFunc(slices.Sorted(maps.Keys(globalSetters)), func(c string) bool { return strings.HasPrefix(c, "GGA_") })
	for _, suffix := range slices.Sorted(maps.Keys(ifaceSetters)) {
		if ifaceSetters[suffix].appliesTo(reach.RCVerbs) {
			candidates = append(candidates, "IB_"+suffix)
		}
	}
	const longestName = 64
	best, least := "", 4
	for _, candidate := range append(candidates, strings.Fields(globalNames)...) {
		distance := editDistance(name[:min(len(name), longestName)], candidate)
		if strings.HasSuffix(candidate, "_"+name) || strings.HasSuffix(name, "_"+strings.TrimPrefix(candidate, "IB_")) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(candidate)-1 {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return "is not a UCX setting"
	}
	return "is not a UCX setting; did you mean UCX_" + best + "?"
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
