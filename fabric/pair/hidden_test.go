package pair_test

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/fuzz/fuzztest"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// factsOf finds everything in a host that can be unknown and is not, by its path without indexes. A new field needs no entry.
func factsOf(value reflect.Value, path string, found map[string][]reflect.Value) {
	_, canBeUnknown := value.Interface().(interface{ IsUnknown() bool })
	if (canBeUnknown || (value.Kind() == reflect.Map && !strings.Contains(path, "Conf[]"))) && !value.IsZero() {
		found[path] = append(found[path], value)
	}
	switch {
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			factsOf(value.Index(i), path+"[]", found)
		}
	case value.Kind() == reflect.Struct && !canBeUnknown:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				factsOf(value.Field(i), path+"."+field.Name, found)
			}
		}
	}
}

// hide makes facts unknown, and returns the function that brings them back.
func hide(facts ...reflect.Value) (restore func()) {
	var saved []any
	for _, fact := range facts {
		saved = append(saved, fact.Interface())
		fact.SetZero()
	}
	return func() {
		for i, fact := range facts {
			fact.Set(reflect.ValueOf(saved[i]))
		}
	}
}

func TestHidingAnyFactNeverFlipsAVerdictSilently(t *testing.T) {
	lines := recorded.Pairs(t)
	proptest.Check(t, func(rt *rapid.T) {
		var a, b *host.Host
		var id string
		die := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0))
		switch die.IntN(3) {
		case 0:
			line := lines[die.IntN(len(lines))]
			a, b, id = line.HostA(t).Clone(), line.HostB(t).Clone(), line.ID
		case 1:
			id = slices.Sorted(maps.Keys(faulty))[die.IntN(len(faulty))]
			a, b = faulty[id].hosts()
		default:
			drawn := fuzztest.Pairs().Draw(rt, "pair")
			a, b, id = drawn.A.Clone(), drawn.B.Clone(), drawn.String()
			a.UCX.Env, b.UCX.Env = drawn.EnvA, drawn.EnvB
		}
		if die.IntN(2) == 0 {
			a, b = b, a
		}
		stack := []pair.Stack{pair.UCX, pair.UCX, pair.UCX, pair.Verbs}[die.IntN(4)]
		sideB := open(rt, "b", b, stack, wireup.Options{PID: 2})
		before := pair.Diagnose(open(rt, "a", a, stack, wireup.Options{PID: 1}), sideB, pair.Options{})
		facts := map[string][]reflect.Value{}
		factsOf(reflect.ValueOf(a).Elem(), "", facts)
		for _, path := range slices.Sorted(maps.Keys(facts)) {
			if !*everyFact && die.IntN(4) > 0 {
				continue
			}
			// A tool that does not show a fact shows it of no port.
			restore := hide(facts[path]...)
			if die.IntN(2) == 0 {
				restore()
				restore = hide(facts[path][die.IntN(len(facts[path]))])
			}
			sideA := open(rt, "a", a, stack, wireup.Options{PID: 1})
			if verdict := pair.Verdict(sideA, sideB, pair.Options{}); verdict != before.Verdict && verdict != reach.Unknown {
				after := pair.Diagnose(sideA, sideB, pair.Options{})
				isNew := func(text string) bool { return !slices.Contains(remarks(before), text) }
				requireCoherent(rt, after, id+" without "+path)
				require.True(rt, slices.ContainsFunc(remarks(after), isNew), "%s without %s, for %s: %s / %s", id, path, stack, before.Summary, after.Summary)
			}
			restore()
		}
		require.NotEmpty(rt, facts)
	})
}

var everyFact = flag.Bool("every-fact", false, "hide every fact of each pair, not a sample")

// faulty holds pairs that each fail by one fact, which is what hiding it could cover up.
var faulty = map[string]scenario{
	"SM LID":       {cluster: ib, change: func(_, b *host.Host) { port(b, 0).SMLID = host.Known[ibaddr.LID](9) }},
	"LID":          {cluster: ib, change: func(a, b *host.Host) { port(b, 0).LID = port(a, 0).LID }},
	"no LID":       {cluster: ib, change: func(_, b *host.Host) { port(b, 0).LID = host.Known[ibaddr.LID](0) }},
	"init":         {cluster: ib, change: func(_, b *host.Host) { port(b, 0).State = host.Known(host.PortInit) }},
	"inaccessible": {cluster: ib, change: func(_, b *host.Host) { b.Devices[0].Accessible = host.Known(false) }},
	"iWARP": {cluster: flat, change: func(_, b *host.Host) {
		b.Devices[0] = host.Device{Name: "rdma0", NodeType: host.Known("RNIC"), Ports: b.Devices[0].Ports}
	}},
	"no SRQ":       {cluster: ib, env: "TLS=rc", change: func(_, b *host.Host) { b.Devices[0].SRQ = host.Known(false) }},
	"no DC":        {cluster: ib, env: "TLS=dc", change: func(_, b *host.Host) { b.Devices[0].DC = host.Known(false) }},
	"tag matching": {cluster: ib, env: "TLS=rc_x RC_TM_ENABLE=y", change: func(_, b *host.Host) { b.Devices[0].TagMatching = host.Known(false) }},
	"modules":      {cluster: ib, change: func(_, b *host.Host) { b.UCX.Modules = host.List[string]{"cma"} }},
	"ucx.conf":     {cluster: ib, change: func(_, b *host.Host) { b.UCX.Conf = host.List[host.ConfSection]{{Settings: settings("IB_PKEY=0x5")}} }},
	"clone":        {cluster: ib, change: func(a, b *host.Host) { b.BootID = a.BootID }},
	"one GUID": {cluster: ib, change: func(a, b *host.Host) {
		port(b, 0).GIDs, port(b, 0).GUID = slices.Clone(port(a, 0).GIDs), port(a, 0).GUID
	}},
	"one host": {cluster: ib, env: "TLS=sm", change: func(a, b *host.Host) { *b = *a.Clone() }},
	"IPC namespace": {cluster: ib, env: "TLS=sysv", change: func(a, b *host.Host) {
		*b = *a.Clone()
		b.Process.IPCNS = host.Known[host.NamespaceID](7)
	}},
	"VLAN":     {cluster: flat, change: func(a, b *host.Host) { a.Netdev("rail0").VLAN, b.Netdev("rail0").VLAN = host.Known(10), host.Known(20) }},
	"carrier":  {cluster: flat, change: func(_, b *host.Host) { b.Netdev("rail0").Running = host.Known(false) }},
	"no route": {cluster: routed, change: func(_, b *host.Host) { dropRoutes(b, viaGateway) }},
	"rule":     {cluster: flat, change: func(_, b *host.Host) { b.IPv4.Rules[0] = host.Rule{Action: host.RouteProhibit} }},
	"MTU":      {cluster: flat, env: "TLS=dc", change: func(_, b *host.Host) { port(b, 0).ActiveMTU = host.Known(ibaddr.MTU1024) }},
	"ARP": {cluster: twoFlat, change: both(func(h *host.Host) {
		for name := range h.Sysctls {
			h.Sysctls[name] = "0"
		}
	})},
	"NVLink domain": {cluster: hostgen.Cluster{Rails: 1, GPUs: 1}, change: func(a, b *host.Host) {
		a.GPUs[0].NVLinkDomain, b.GPUs[0].NVLinkDomain = host.Known("x.1"), host.Known("y.1")
	}},
	"compute fabric": {cluster: dgx, change: func(_, b *host.Host) { hostgen.TakeDown(b, dgx.Ports(hostgen.Compute)...) }},
	"both fabrics":   {cluster: dgx, change: both(func(h *host.Host) { hostgen.TakeDown(h, dgx.Ports(hostgen.Compute)...) })},
}

var dgx = hostgen.Cluster{Shape: hostgen.DGXH100}

// hosts returns the scenario's hosts, with its settings as their own.
func (s scenario) hosts() (a, b *host.Host) {
	a, b = s.cluster.Host(0), s.cluster.Host(1)
	s.change(a, b)
	a.UCX.Env, b.UCX.Env = settings(s.env), settings(s.env)
	return a, b
}

func TestAReportSurvivesJSON(t *testing.T) {
	for name, s := range faulty {
		for _, stack := range []pair.Stack{pair.UCX, pair.Verbs} {
			s.stack = stack
			report, read := s.check(t), new(pair.Report)
			data, err := json.Marshal(report)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, read))
			require.Equal(t, report, read, name)
		}
	}
}
