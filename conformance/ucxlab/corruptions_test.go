//go:build conformance

package ucxlab_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

const (
	// paddedBytes is more than any flag byte makes UCX read, since it takes no length.
	paddedBytes = 32

	interfacesInFullRun, interfacesInShortRun = 128, 16
	addressesPerInterface                     = 8192
)

// A subject is a recorded interface, with the sound addresses that it was asked about.
type subject struct {
	line  *recorded.Reach
	peers []recorded.Hex
}

func TestCorruptedAddressesGetUCXsVerdict(t *testing.T) {
	random, lab := seeded(t), startLab(t)
	interfaces := interfacesInFullRun
	if testing.Short() {
		interfaces = interfacesInShortRun
	}
	byKind, byReason, disagreed := map[string]int{}, map[reach.Reason]int{}, 0
	for _, s := range subjects(t, random)[:interfaces] {
		iface := open(t, s.line)
		addresses := corruptions(t, random, s.peers, addressesPerInterface)
		const deviceScopeShare = 8
		split := len(addresses) / deviceScopeShare
		batches := map[string][]recorded.Hex{"device": addresses[:split], "network": addresses[split:]}
		verdicts := lab.verdicts(t, s.line, batches)
		for name, scope := range map[string]reach.Scope{"device": reach.DeviceScope, "network": reach.NetworkScope} {
			require.Len(t, verdicts[name], len(batches[name]))
			for i, address := range batches[name] {
				want := map[byte]reach.Answer{'y': reach.Reachable, 'n': reach.Unreachable}[verdicts[name][i]]
				verdict := iface.Check(address, nil, scope)
				byKind[kindOf(iface)]++
				byReason[verdict.Reason]++
				if verdict.Answer() == want {
					continue
				}
				const mostShown = 20
				if disagreed++; disagreed <= mostShown {
					t.Errorf("%s, %s scope, %v: UCX says %v, we say %v", s.line.ID, name, address, want, verdict)
				}
			}
		}
	}
	t.Logf("%d of %d verdicts differ\n%v\n%v", disagreed, interfaces*addressesPerInterface, byKind, byReason)
	require.Len(t, byKind, 4, "InfiniBand and each RoCE mode must be tried")
}

func seeded(t *testing.T) *rand.Rand {
	seed := uint64(rand.Uint32())
	if text := os.Getenv("SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "SEED")
	}
	t.Logf("SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// subjects returns the recorded interfaces in a random order in which the kinds take turns.
func subjects(t *testing.T, random *rand.Rand) []*subject {
	var all []*subject
	known := map[string]*subject{}
	for _, line := range recorded.Reaches(t) {
		if line.Error != "" {
			continue
		}
		key := fmt.Sprint(line.HostID, line.Env)
		if known[key] == nil {
			known[key] = &subject{line, []recorded.Hex{line.Local.DeviceAddr}}
			all = append(all, known[key])
		}
		known[key].peers = append(known[key].peers, line.Remote)
	}
	// UCX takes such a prefix length from uninitialised memory, so it has no one verdict.
	all = slices.DeleteFunc(all, func(s *subject) bool { return open(t, s.line).IB.PrefixMayBeLonger })
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	turn, seen := map[*subject]int{}, map[string]int{}
	for _, s := range all {
		kind := kindOf(open(t, s.line))
		turn[s] = seen[kind]
		seen[kind]++
	}
	slices.SortStableFunc(all, func(a, b *subject) int { return turn[a] - turn[b] })
	return all
}

func open(t *testing.T, line *recorded.Reach) *reach.Iface {
	worker, err := wireup.Open(line.Host(t), wireup.Options{Features: wireup.FeatureAM})
	require.NoError(t, err, line.ID)
	require.Equal(t, line.Local.TL, worker.Resources[0].Transport.String(), line.ID)
	return &worker.Resources[0].Iface
}

func kindOf(iface *reach.Iface) string {
	if iface.IB.Address.LinkLayer() != ibaddr.Ethernet {
		return "infiniband"
	}
	return map[reach.RoCEMode]string{reach.ModeRoute: "route", reach.ModeLocalSubnet: "local_subnet", reach.ModeAll: "all"}[iface.IB.Mode]
}

// corruptions returns that many different padded addresses, none of them a sound one.
func corruptions(t *testing.T, random *rand.Rand, sound []recorded.Hex, count int) []recorded.Hex {
	type padded = [paddedBytes]byte
	pad := func(address []byte) (p padded) { copy(p[:], address); return p }
	seen := map[padded]bool{}
	var corrupters []*fuzz.Corrupter
	for _, address := range sound {
		seen[pad(address)] = true
		// Some recorded peers are malformed to begin with.
		if c, err := fuzz.Device(address, fuzz.Options{Seed: random.Uint64()}); err == nil {
			corrupters = append(corrupters, c)
		}
	}
	require.NotEmpty(t, corrupters)
	addresses := make([]recorded.Hex, 0, count)
	for turn := 0; len(addresses) < count; turn++ {
		v, _ := corrupters[turn%len(corrupters)].At(turn / len(corrupters))
		if p := pad(v.Address); !seen[p] {
			seen[p] = true
			addresses = append(addresses, p[:])
		}
	}
	random.Shuffle(count, func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}
