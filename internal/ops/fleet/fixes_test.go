package fleet_test

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func judgeHosts(t require.TestingT, hosts []*host.Host) *fleet.Report {
	var all fleet.Fleet
	for _, h := range hosts {
		all.Add("", "", h)
	}
	report, err := all.Judge(fleet.Options{Brief: true})
	require.NoError(t, err)
	return report
}

var (
	onHost    = regexp.MustCompile(`\b[Oo]n (node\d+|every host)\b`)
	setting   = regexp.MustCompile(`(\w+)=('[^']*'|\S+)`)
	ipCommand = regexp.MustCompile(`^ip (?:-6 )?(\w+) (?:add|set) (\S+)`)
)

// follow does what a fix's commands say to copies of the hosts, as a shell would. changed names those that it touched.
func follow(finding fleet.Finding, hosts []*host.Host) (after []*host.Host, changed []string) {
	for _, h := range hosts {
		after = append(after, h.Clone())
	}
	where := ""
	if len(finding.Hosts) > 0 {
		where = finding.Hosts[0]
	}
	for line := range strings.SplitSeq(finding.Fix, "\n") {
		if match := onHost.FindStringSubmatch(line); match != nil {
			where = match[1]
		}
		command, _, _ := strings.Cut(strings.TrimSpace(line), "  #")
		for _, h := range after {
			if (h.Name.Is(where) || where == "every host") && strings.HasPrefix(line, " ") && run(h, command) {
				changed = append(changed, h.Name.Or(""))
			}
		}
	}
	return after, changed
}

// run reports whether the command is one that changes a snapshot.
func run(h *host.Host, command string) bool {
	words := strings.Fields(command)
	after := func(word string) string {
		if i := slices.Index(words, word); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return ""
	}
	switch ip := ipCommand.FindStringSubmatch(command); {
	case words[0] == "export":
		for _, match := range setting.FindAllStringSubmatch(command, -1) {
			h.UCX.Env[match[1]] = strings.Trim(match[2], "'")
		}
	case words[0] == "unset":
		delete(h.UCX.Env, words[1])
	case ip != nil && ip[1] == "route":
		route := host.Route{Dst: netip.MustParsePrefix(ip[2]), Dev: after("dev"), Table: host.Table(after("table"))}
		if route.Gateway, _ = netip.ParseAddr(after("via")); after("via") == "GATEWAY" {
			route.Gateway = h.Netdev(route.Dev).IPv4[0].Addr().Next() // The user fills it in.
		}
		route.Source, _ = netip.ParseAddr(after("src"))
		metric, _ := strconv.Atoi(after("metric"))
		route.Metric = uint32(metric)
		h.IPv4.Routes = append(h.IPv4.Routes, route)
	case ip != nil && ip[1] == "link" && after("mtu") != "":
		size, _ := strconv.Atoi(after("mtu"))
		h.Netdev(ip[2]).MTU = host.Known(size)
		for i := range h.Devices {
			if port := &h.Devices[i].Ports[0]; port.Netdev.Is(ip[2]) {
				port.ActiveMTU = host.Known(ibaddr.MTU1024)
				if size > 4200 {
					port.ActiveMTU = host.Known(ibaddr.MTU4096)
				}
			}
		}
	default:
		return false
	}
	return true
}

// eachFix follows each fix of random fleets with many faults.
func eachFix(t *testing.T, check func(t *rapid.T, before *fleet.Report, finding fleet.Finding, after []*host.Host, changed []string)) {
	followed := 0
	proptest.Check(t, func(rt *rapid.T) {
		d := newDie(rt)
		plan := fleetgen.Plan{Hosts: 4 + d.IntN(9), Seed: d.Uint64(), PerLeaf: roll(d, 0, 0, 3), Traits: []fleetgen.Trait{fleetgen.RandomFaults(roll(d, 0.2, 0.3, 0.8))}}
		plan.Network, plan.Rails = hostgen.Network(d.IntN(5)), roll(d, 1, 2, 3)
		plan.Faults = []fleetgen.Fault{roll(d, fleetgen.Faults(plan.Cluster)...)}
		hosts := hostsOf(rt, plan)
		before := judgeHosts(rt, hosts)
		for _, finding := range before.Findings {
			if after, changed := follow(finding, hosts); changed != nil {
				followed++
				check(rt, before, finding, after, changed)
			}
		}
	})
	require.Greater(t, followed, 10)
}

// Other seeds can fail where most hosts have a fault: a mended host shows the others to be slow. See docs/matrix.md.
func TestAFixNeverCostsAUsableHost(t *testing.T) {
	eachFix(t, func(t *rapid.T, before *fleet.Report, finding fleet.Finding, after []*host.Host, _ []string) {
		require.GreaterOrEqual(t, len(judgeHosts(t, after).Usable), len(before.Usable), "%+v", finding)
	})
}

func TestAFixChangesOnlyTheHostsThatItBlames(t *testing.T) {
	eachFix(t, func(t *rapid.T, before *fleet.Report, finding fleet.Finding, _ []*host.Host, changed []string) {
		if len(before.Usable) > 0 && len(finding.Hosts) > 0 {
			require.Subset(t, finding.Hosts, changed, "%+v", finding)
		}
	})
}

func TestFixesFromTheHealthyHostsCure(t *testing.T) {
	for _, plan := range []fleetgen.Plan{
		{Faults: []fleetgen.Fault{fleetgen.NoRoutes}},
		{Faults: []fleetgen.Fault{fleetgen.NoRoutes}, PerLeaf: 3},
		{Faults: []fleetgen.Fault{fleetgen.SmallMTU}},
	} {
		plan.Hosts, plan.Network, plan.Rails = 9, hostgen.RoutedRoCE, 2
		hosts := hostsOf(t, plan)
		before := judgeHosts(t, hosts)
		after, changed := follow(before.Findings[0], hosts)
		require.NotEmpty(t, changed, before.Findings[0])
		require.Contains(t, judgeHosts(t, after).Usable, changed[0], before.Findings[0])
	}
}
