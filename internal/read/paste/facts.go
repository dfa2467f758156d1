package paste

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// facts gathers what the sections say, so that their order does not matter.
type facts struct {
	host      host.Host
	conflicts []Conflict

	devices map[string]*device
	// allDevices says that some section listed them all, and allGIDs that one listed every GID.
	allDevices, allGIDs bool
	// verbsOrder is all that verbs lists, if that is known. verbsSure says that a command line vouches for it.
	verbsOrder []string
	verbsSure  bool
	denials    []denial
	// build holds the options with which UCX was configured, as buildLine gives them.
	build     []string
	buildLine int

	netdevs    map[string]*netdev
	allNetdevs bool
	// listedRunning holds the state that ibdev2netdev gives each interface.
	listedRunning map[string]*host.Fact[bool]
	routing       [3]routing
	neighbours    map[host.Neighbour]bool
	resources     map[host.UCXResource]bool
	// allResources says that some run of ucx_info -d is whole.
	allResources  bool
	resourcesLine int
	gpus          gpuMatrix
	settings      settingFacts
	iommu         iommuFacts
	// bridges holds each bridge's index in the host's list.
	bridges    map[string]int
	allBridges bool

	// lines holds the line that last stated each fact, and lists each tool's last whole list.
	lines map[any]int
	lists [toolCount]*wholeList
	// records counts what is held in memory, for MaxRecords.
	records int

	// guesses fill what is still unknown at the end.
	guesses []func()
}

type device struct {
	host.Device
	ports map[int]*port
	// opened is the last line that shows that verbs opened it.
	opened int
	// records is the text's count, to which each port adds.
	records *int
}

type port struct {
	host.Port
	name              string
	gids              map[int]*host.GIDEntry
	pkeys             map[int]ibaddr.PKey
	allGIDs, allPKeys bool
	// listedNetdev is the interface that ibdev2netdev names first.
	listedNetdev host.Fact[string]
}

// heavyRecord is how many records a device, a port or an interface counts for.
const heavyRecord = 4

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (f *facts) device(name string) *device {
	if f.devices[name] == nil {
		put(&f.devices, name, &device{Device: host.Device{Name: name}, records: &f.records})
		f.records += heavyRecord
	}
	return f.devices[name]
}

func (d *device) port(number int) *port {
	if d.ports[number] == nil {
		put(&d.ports, number, &port{Port: host.Port{Number: number}, name: d.Name + ":" + strconv.Itoa(number)})
		*d.records += heavyRecord
	}
	return d.ports[number]
}

func (pt *port) gid(index int) *host.GIDEntry {
	if pt.gids[index] == nil {
		put(&pt.gids, index, &host.GIDEntry{Index: index})
	}
	return pt.gids[index]
}

// place returns the number of the line whose words are being used.
func (p *parser) place() int {
	if p.section != nil {
		return p.section.lastLine
	}
	return p.line.number
}

// stated notes that this line states a fact, and returns the line that last did.
func (p *parser) stated(fact any) int {
	earlier := p.lines[fact]
	put(&p.lines, fact, p.place())
	return earlier
}

func (p *parser) conflict(earlierLine int, fact string, earlier, later any) {
	p.conflicts = append(p.conflicts, Conflict{earlierLine, p.place(), fact, fmt.Sprint(earlier), fmt.Sprint(later)})
}

// set records a fact, and a conflict if it had another value.
func set[T comparable](p *parser, owner, name string, fact *host.Fact[T], value T) {
	setFact(p, owner, name, fact, host.Known(value))
}

func setFact[T comparable](p *parser, owner, name string, fact *host.Fact[T], later host.Fact[T]) {
	describe := func(f host.Fact[T]) any {
		if value, ok := f.Get(); ok {
			return value
		}
		return "none"
	}
	if line := p.stated(fact); line > 0 && *fact != later {
		p.conflict(line, owner+" "+name, describe(*fact), describe(later))
	}
	*fact = later
}

// guess records a fact that holds unless some line states it.
func guess[T comparable](p *parser, fact *host.Fact[T], value T) {
	p.guesses = append(p.guesses, func() { fill(fact, host.Known(value)) })
}

func fill[T comparable](fact *host.Fact[T], value host.Fact[T]) {
	if fact.IsUnknown() {
		*fact = value
	}
}

func (p *parser) setGID(pt *port, index int, gid ibaddr.GID) *host.GIDEntry {
	entry := pt.gid(index)
	if line := p.stated(entry); entry.GID != (ibaddr.GID{}) && entry.GID != gid {
		p.conflict(line, fmt.Sprintf("%s GID %d", pt.name, index), entry.GID, gid)
	}
	entry.GID = gid
	return entry
}

// isUsed tells a GID from an unused slot, which may still show the subnet prefix.
func isUsed(entry *host.GIDEntry) bool { return entry.GID.InterfaceID() != 0 || isIWARP(entry) }

// isIWARP reports whether a GID is a MAC address and zeros, as an iWARP port's only one is.
func isIWARP(entry *host.GIDEntry) bool {
	gid := entry.GID
	return entry.Index == 0 && [10]byte(gid[6:]) == [10]byte{} && [4]byte(gid[2:]) != [4]byte{}
}

func (p *parser) finish() (Result, error) {
	if p.records > MaxRecords {
		return Result{}, fmt.Errorf("line %d: the text describes more than the limit of %d routes, addresses and the like for one host", p.line.number, MaxRecords)
	}
	if len(p.heard) == 0 {
		return Result{}, ErrNotUnderstood
	}
	if err := p.placeGlobs(); err != nil {
		return Result{}, err
	}
	for _, apply := range p.guesses {
		apply()
	}
	p.applyDenials()
	p.finishDevices()
	for _, f := range formats {
		if f.finish != nil {
			f.finish(p)
		}
	}
	if reflect.ValueOf(&p.host).Elem().IsZero() {
		return Result{}, ErrNotUnderstood
	}
	slices.SortStableFunc(p.ignored, func(a, b Line) int { return a.Number - b.Number })
	found := p.host
	return Result{Host: &found, Ignored: p.ignored, Conflicts: p.conflicts}, nil
}

func (p *parser) finishDevices() {
	if p.devices == nil && !p.allDevices {
		return
	}
	rank := map[string]int{}
	for i, name := range p.verbsOrder {
		rank[name] = i - len(p.verbsOrder)
	}
	names := slices.SortedFunc(maps.Keys(p.devices), func(a, b string) int { return cmp.Or(rank[a]-rank[b], hostlist.Compare(a, b)) })
	p.host.Devices, p.host.DevicesPartial = host.List[host.Device]{}, !p.allDevices
	for _, name := range names {
		d := p.devices[name]
		if p.verbsSure && rank[name] == 0 {
			// Sysfs shows it and verbs does not, as in a container without /dev/infiniband.
			fill(&d.Accessible, host.Known(false))
		}
		for _, number := range slices.Sorted(maps.Keys(d.ports)) {
			d.Ports = append(d.Ports, d.ports[number].finish(p.allGIDs))
		}
		p.host.Devices = append(p.host.Devices, d.Device)
	}
}

var laneRates = map[host.LinkSpeed]float64{
	host.SDR: 2.5, host.DDR: 5, host.QDR: 10, host.FDR10: 10, host.FDR: 14, host.EDR: 25, host.HDR: 50, host.NDR: 100, host.XDR: 200,
}

func (pt *port) finish(allGIDs bool) host.Port {
	infiniBand := pt.LinkLayer.Is(ibaddr.InfiniBand)
	complete := pt.allGIDs || allGIDs && len(pt.gids) == 0
	for _, index := range slices.Sorted(maps.Keys(pt.gids)) {
		entry := *pt.gids[index]
		if !isUsed(&entry) {
			continue
		}
		if infiniBand {
			entry = host.GIDEntry{Index: index, GID: entry.GID}
		}
		if infiniBand && index == 0 {
			fill(&pt.SubnetPrefix, host.Known(entry.GID.Prefix()))
			fill(&pt.GUID, host.Known(entry.GID.InterfaceID()))
		}
		pt.GIDs = append(pt.GIDs, entry)
	}
	if pt.GIDs == nil && (complete || allGIDs) {
		pt.GIDs, complete = host.List[host.GIDEntry]{}, true
	}
	pt.GIDsPartial = pt.GIDs != nil && !complete

	for _, index := range slices.Sorted(maps.Keys(pt.pkeys)) {
		if key := pt.pkeys[index]; key != 0 {
			pt.PKeys = append(pt.PKeys, host.PKeyEntry{Index: index, PKey: key})
		}
	}
	if pt.PKeys == nil && pt.allPKeys {
		pt.PKeys = host.List[host.PKeyEntry]{}
	}
	pt.PKeysPartial = pt.PKeys != nil && !pt.allPKeys

	if rate := laneRates[pt.Speed.Or("")] * float64(pt.Width.Or(0)); rate > 0 {
		fill(&pt.Rate, host.Known(rate))
	}
	return pt.Port
}
