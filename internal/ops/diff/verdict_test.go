package diff_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/diff"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// otherWords holds, by a snapshot's key, the values to try in place of a string.
var otherWords = map[string][]any{
	"state": {"down", "init", "FAILED"}, "phys_state": {"polling"}, "link_layer": {"ethernet", "infiniband"}, "speed": {"SDR"},
	"version": {"v1", "v2", "1.18.0"}, "node_type": {"RNIC"}, "type": {"infiniband", "blackhole"}, "kind": {"bridge", "vrf"},
	"netdev": {"eth0", "rail0"}, "dev": {"eth0", "rail0"}, "parent": {"eth0"}, "master": {"eth0"}, "table": {"7"}, "vrf_table": {"7"},
	"gid": {"fec0::1", "::ffff:192.0.2.1"}, "pkey": {"0x7fff", "0x8001"}, "src": {"192.0.2.1"}, "gateway": {"192.0.2.1"},
	"dst": {"192.0.2.0/24"}, "from": {"192.0.2.0/24"}, "vendor": {"amd"}, "driver": {"mlx4_core"},
}

func replacements(key string, value any) []any {
	switch v := value.(type) {
	case bool:
		return []any{!v, nil}
	case float64:
		return []any{0, 1024, 65535, nil}
	case []any:
		shorter := []any{nil}
		for i := range v {
			shorter = append(shorter, slices.Delete(slices.Clone(v), i, i+1))
		}
		return shorter
	case string:
		return slices.Concat(otherWords[key], []any{"other", nil})
	case nil:
		return slices.Concat(otherWords[key], []any{7})
	}
	return nil
}

// eachChange changes each value of a snapshot in turn, and puts it back.
func eachChange(path string, node any, visit func(change string)) {
	switch n := node.(type) {
	case []any:
		for i := range n {
			eachChange(fmt.Sprint(path, "/", i), n[i], visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(n)) {
			was := n[key]
			for _, n[key] = range replacements(key, was) {
				visit(fmt.Sprintf("%s/%s = %.40v", path, key, fmt.Sprint(n[key])))
			}
			n[key] = was
			eachChange(path+"/"+key, was, visit)
		}
	}
}

func verdicts(a, b *host.Host) (all []reach.Answer) {
	from, errA := pair.NewSide("a", a, wireup.Options{PID: 1})
	to, errB := pair.NewSide("b", b, wireup.Options{PID: 2})
	if errA != nil || errB != nil {
		return nil
	}
	all = append(all, pair.Verdict(from, to, pair.Options{}), pair.Verdict(from, to, pair.Options{Require: pair.Any}))
	from, _ = pair.Open("a", a, pair.Setup{Stack: pair.Verbs})
	to, _ = pair.Open("b", b, pair.Setup{Stack: pair.Verbs})
	return append(all, pair.Verdict(from, to, pair.Options{}))
}

func TestAChangeThatFlipsAVerdictMatters(t *testing.T) {
	// Other facts stand in for those that a view lacks.
	views := map[string]func(*host.Device, *host.Port){
		"whole": func(*host.Device, *host.Port) {},
		"no port state": func(_ *host.Device, p *host.Port) {
			p.State, p.ActiveMTU = host.Fact[host.PortState]{}, host.Fact[ibaddr.MTU]{}
		},
		"no GIDs": func(d *host.Device, p *host.Port) {
			p.GIDs, d.PCI, d.SRQ, d.DC = nil, host.PCI{}, host.Fact[bool]{}, host.Fact[bool]{}
		},
	}
	for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.FlatRoCE, hostgen.RoutedRoCE} {
		for name, hide := range views {
			t.Run(fmt.Sprint(name, " ", int(network)), func(t *testing.T) {
				t.Parallel()
				cluster := hostgen.Cluster{Network: network, Rails: 1}
				before, peer := cluster.Host(0), cluster.Host(1)
				for _, h := range []*host.Host{before, peer} {
					// Between ports at 4096, UCX gets over a smaller MTU on one side.
					h.Health, h.Devices[0].Ports[0].ActiveMTU = nil, host.Known(ibaddr.MTU2048)
					if rail := h.Netdev("rail0"); rail != nil {
						rail.MTU = host.Known(2500)
					}
				}
				hide(&before.Devices[0], &before.Devices[0].Ports[0])
				checkEachChange(t, before, peer)
			})
		}
	}
}

func checkEachChange(t *testing.T, before, peer *host.Host) {
	text, err := json.Marshal(before)
	require.NoError(t, err)
	var tree any
	require.NoError(t, json.Unmarshal(text, &tree))
	want, flips := verdicts(before, peer), 0
	eachChange("", tree, func(change string) {
		text, err := json.Marshal(tree)
		require.NoError(t, err)
		after := new(host.Host)
		if json.Unmarshal(text, after) != nil {
			return
		}
		if got := verdicts(after, peer); got != nil && !slices.Equal(got, want) {
			flips++
			if !diff.Compare(before, after).Matters() || !diff.Compare(after, before).Matters() {
				t.Errorf("%s turns %v into %v", change, want, got)
			}
		}
	})
	require.Positive(t, flips)
}
