package health

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/ptr"
)

const manifestFormat = 1

// A Manifest says what a healthy host has. What it leaves out is not expected.
type Manifest struct {
	Version int     `yaml:"version"`
	Skip    []Check `yaml:"skip,omitempty,flow"`
	// Devices selects what is judged. A port belongs to the first group that matches it.
	Devices []Group `yaml:"devices,omitempty"`
	// Counters holds limits by the name of the counter's file.
	Counters   map[string]Limit `yaml:"counters,omitempty"`
	QueuePairs QPLimits         `yaml:"qps,omitempty"`
	SM         Subnet           `yaml:"sm,omitempty"`
	// Compute names the compute ports where there are no Devices. It comes from the command line.
	Compute ports.Pattern `yaml:"-"`
}

// A Group is a set of adapters that should be alike.
type Group struct {
	// Match holds shell patterns for DEVICE or DEVICE:PORT. If it is empty, all match.
	Match []string `yaml:"match,omitempty,flow"`
	// Count is the least number of adapters that must match.
	Count     int               `yaml:"count,omitempty"`
	LinkLayer *ibaddr.LinkLayer `yaml:"link_layer,omitempty"`
	// Rate is the least rate of a port, in Gb/s.
	Rate float64 `yaml:"rate_gbps,omitempty"`
	// Firmware holds shell patterns for the approved versions.
	Firmware []string `yaml:"firmware,omitempty,flow"`
	PCIe     PCIeLink `yaml:"pcie,omitempty,flow"`
	// RoCEVersion is that of the GID that a RoCE port must have. The default is v2.
	RoCEVersion *ibaddr.RoCEVersion `yaml:"roce_version,omitempty"`
	Congestion  QoS                 `yaml:"congestion,omitempty"`
}

// A PCIeLink is a speed in GT/s and a width in lanes.
type PCIeLink struct {
	Speed float64 `yaml:"speed_gts,omitempty"`
	Width int     `yaml:"width,omitempty"`
}

// QoS holds the expected settings for congestion. Each applies to the link layer that has it.
type QoS struct {
	// ECN must be on for at least these priorities, and PFC for exactly these.
	ECN     *[]int            `yaml:"ecn_priorities,omitempty,flow"`
	PFC     *[]int            `yaml:"pfc_priorities,omitempty,flow"`
	Trust   *string           `yaml:"trust,omitempty"`
	CNPDSCP *int              `yaml:"cnp_dscp,omitempty"`
	DCQCN   map[string]uint64 `yaml:"dcqcn,omitempty"`
	// ServiceLevels holds the InfiniBand service levels that must carry data.
	ServiceLevels     []int `yaml:"service_levels,omitempty,flow"`
	CongestionControl *bool `yaml:"ib_congestion_control,omitempty"`
	AdaptiveRouting   *bool `yaml:"adaptive_routing,omitempty"`
}

func (q QoS) isSet() bool { return !reflect.ValueOf(q).IsZero() }

// QPLimits holds the limits on a device's queue pairs.
type QPLimits struct {
	MaxInError *int `yaml:"max_in_error,omitempty"`
}

// A Subnet describes the InfiniBand subnet managers.
type Subnet struct {
	// Standbys is the least number of standbys in each port's subnet.
	Standbys int `yaml:"standbys,omitempty"`
	// Managers lists all that may run, in any of the host's subnets.
	Managers []Manager `yaml:"managers,omitempty"`
	// FlapChanges changes of master within FlapWindow are a WARNING. The defaults are 3 and 10 minutes.
	FlapChanges int           `yaml:"flap_changes,omitempty"`
	FlapWindow  time.Duration `yaml:"flap_window,omitempty"`
}

// A Manager is a subnet manager, by the GUID of its port.
type Manager struct {
	GUID     ibaddr.GUID `yaml:"guid"`
	Priority *int        `yaml:"priority,omitempty"`
}

// Encode returns the manifest as YAML.
func (m *Manifest) Encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(m), encoder.Close())
	return text.Bytes(), err
}

// NewManifest returns the manifest that expects the active ports of a known-good host.
// If compute is not nil, it expects only the ports named by that.
func NewManifest(h *host.Host, compute ports.Pattern) (*Manifest, error) {
	j := newJudge(h, Options{Manifest: &Manifest{Compute: compute}})
	m := &Manifest{Version: manifestFormat}
	last := map[int]*host.Device{}
	fewestStandbys := -1
	for _, p := range j.ports {
		if !p.Active || p.Doubts&ports.DoubtActive != 0 || (compute != nil && p.purpose.Role != ports.Compute) {
			continue
		}
		like := groupLike(p)
		i := slices.IndexFunc(m.Devices, func(g Group) bool {
			g.Match, g.Count = nil, 0
			return reflect.DeepEqual(g, like)
		})
		if i < 0 {
			i, m.Devices = len(m.Devices), append(m.Devices, like)
		}
		pattern := p.Name
		if len(p.device.Ports) == 1 {
			pattern = p.device.Name
		}
		m.Devices[i].Match = append(m.Devices[i].Match, pattern)
		if last[i] != p.device.Device {
			last[i] = p.device.Device
			m.Devices[i].Count++
		}
		if standbys := m.learnManagers(p); standbys >= 0 && (fewestStandbys < 0 || standbys < fewestStandbys) {
			fewestStandbys = standbys
		}
	}
	if len(m.Devices) == 0 {
		return nil, errors.New("the host has no active RDMA port to learn from")
	}
	m.SM.Standbys = max(fewestStandbys, 0)
	return m, nil
}

func pointer[T comparable](fact host.Fact[T]) *T {
	if value, ok := fact.Get(); ok {
		return &value
	}
	return nil
}

func priorities(fact host.Fact[host.Priorities]) *[]int {
	if set, ok := fact.Get(); ok {
		return ptr.To(priorityList(set).members())
	}
	return nil
}

// groupLike returns a group without members that expects what p has.
func groupLike(p port) Group {
	d, r := p.device, p.readings
	g := Group{LinkLayer: pointer(p.Facts.LinkLayer), Rate: p.Facts.Rate.Or(0)}
	if version := d.Firmware.Or(""); version != "" {
		g.Firmware = []string{version}
	}
	if !d.isVirtual() {
		g.PCIe = PCIeLink{d.PCI.LinkSpeed.Or(0), d.PCI.LinkWidth.Or(0)}
	}
	if !p.IsRoCE() {
		g.Congestion.CongestionControl = pointer(r.CongestionControl)
		if cause, known := serviceLevelFault(r, 0); known && cause == "" {
			g.Congestion.ServiceLevels = []int{0}
		}
		return g
	}
	if len(p.GIDs) > 0 && !slices.ContainsFunc(p.GIDs, func(e host.GIDEntry) bool { return !e.Version.Is(ibaddr.RoCEv1) }) {
		g.RoCEVersion = ptr.To(ibaddr.RoCEv1)
	}
	g.Congestion = QoS{
		ECN: priorities(r.ECN), PFC: priorities(r.PFC), Trust: pointer(r.Trust),
		CNPDSCP: pointer(r.CNPDSCP), AdaptiveRouting: pointer(d.readings.AdaptiveRouting),
	}
	for name, reading := range d.readings.DCQCN {
		if value, ok := reading.Get(); ok {
			if g.Congestion.DCQCN == nil {
				g.Congestion.DCQCN = map[string]uint64{}
			}
			g.Congestion.DCQCN[name] = value
		}
	}
	return g
}

// learnManagers adds the port's subnet managers, and returns how many are standbys, or -1 if nobody asked.
func (m *Manifest) learnManagers(p port) int {
	if p.readings.Managers == nil {
		return -1
	}
	standbys := 0
	for _, found := range p.readings.Managers {
		if found.State == host.SMStandby || found.State == host.SMDiscovering {
			standbys++
		}
		if !slices.ContainsFunc(m.SM.Managers, func(known Manager) bool { return known.GUID == found.GUID }) {
			m.SM.Managers = append(m.SM.Managers, Manager{found.GUID, &found.Priority})
		}
	}
	return standbys
}
