//go:build conformance

package guard_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

var damagedCount = flag.Int("damaged", 100_000, "how many damaged worker addresses that pass validation go to UCX")

// The values of ucp_params_t.features and ucp_ep_params_t.err_mode. Wakeup needs an epoll set, which forked children would share.
const (
	tag, tagAndRMA, allButWakeup = "0x1", "0x3", "0x6f"
	amAndDevice                  = "0x140"
	errorsNone, errorsPeer       = "0", "1"
)

// A setup is a process that connects, and the host of its peer.
type setup struct {
	local, remote       string
	features, errorMode string
	settings            []string
}

// setups has the share of the addresses that each gets, in percent. An endpoint costs most on RoCE and with GPUs.
var setups = []struct {
	percent int
	setup
}{
	{14, setup{"ib-a", "ib-b", tagAndRMA, errorsNone, nil}},
	{12, setup{"ib-a", "ib-b", allButWakeup, errorsPeer, []string{"UCX_ADDRESS_VERSION=v2"}}},
	{20, setup{"ib-a", "ib-b", allButWakeup, errorsNone, []string{"UCX_ADDRESS_VERSION=v2", "UCX_PROTO_ENABLE=n", "UCX_TLS=^shm"}}},
	{20, setup{"ib-a", "ib-b", tag, errorsNone, []string{"UCX_TLS=rc_v,ud_v", "UCX_PROTO_ENABLE=n", "UCX_IB_IS_GLOBAL=y"}}},
	{4, setup{"roce-a", "roce-b", allButWakeup, errorsPeer, nil}},
	{4, setup{"roce-a", "roce-b", tagAndRMA, errorsNone, []string{"UCX_ADDRESS_VERSION=v2", "UCX_MAX_EAGER_RAILS=2"}}},
	{11, setup{"ib-a", "ib-a", allButWakeup, errorsNone, nil}},
	{11, setup{"ib-a", "ib-a", tagAndRMA, errorsNone, []string{"UCX_ADDRESS_VERSION=v2"}}},
	{2, setup{"gpu-a", "gpu-b", amAndDevice, errorsNone, []string{"UCX_TLS=rc,rc_gda,cuda_copy"}}},
	{2, setup{"gpu-a", "gpu-a", amAndDevice, errorsNone, []string{"UCX_ADDRESS_VERSION=v2"}}},
}

// connecting starts connect.c, and returns it with a healthy address that it reaches.
func (s setup) connecting(t *testing.T, command ...string) (*labProcess, []byte) {
	command = append(command, s.features, s.errorMode)
	local := start(t, labHost(t, s.local), s.settings, command...)
	local.address(t)
	sibling := local.address(t)
	if s.remote == s.local {
		return local, sibling
	}
	remote := start(t, labHost(t, s.remote), s.settings, command...)
	remote.address(t)
	return local, remote.address(t)
}

func validate(packed []byte) error {
	worker, err := address.Parse(packed)
	if err != nil {
		return err
	}
	return wireup.ValidateWorker(worker)
}

func seed(t *testing.T) uint64 {
	value := uint64(rand.Uint32())
	if text := os.Getenv("SEED"); text != "" {
		var err error
		value, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "SEED")
	}
	t.Logf("SEED=%d", value)
	return value
}

// damage returns that many different variants that pass validation, and then a few that do not.
func damage(t *testing.T, healthy []byte, seed uint64, count int) (variants []fuzz.Variant) {
	const refusedCount = 12
	corrupter, err := fuzz.Worker(healthy, fuzz.Options{Seed: seed})
	require.NoError(t, err)
	var refused []fuzz.Variant
	seen := map[string]bool{}
	for number := 0; len(variants) < count; number++ {
		// The two kinds take turns, so that a short run has both.
		v, _ := corrupter.At(number/2 + number%2*corrupter.Systematic())
		switch {
		case seen[string(v.Address)]:
		case validate(v.Address) == nil:
			variants = append(variants, v)
		case len(refused) < refusedCount:
			refused = append(refused, v)
		}
		seen[string(v.Address)] = true
	}
	return append(variants, refused...)
}

func addressesOf(variants []fuzz.Variant) (addresses [][]byte) {
	for _, v := range variants {
		addresses = append(addresses, v.Address)
	}
	return addresses
}

func isFatal(outcome string) bool { return strings.HasPrefix(outcome, "FATAL") }

func TestNoAcceptedAddressCrashesUCX(t *testing.T) {
	program, seed := compile(t, "connect.c", ""), seed(t)
	for i, s := range setups {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			count := *damagedCount * s.percent / 100
			process, healthy := s.connecting(t, program)
			require.NoError(t, validate(healthy))
			variants := damage(t, healthy, seed+uint64(i), count)
			outcomes := process.ask(t, append([][]byte{healthy}, addressesOf(variants)...))
			require.Equal(t, "Success", outcomes[0], "the healthy address")
			tally, refusedAndFatal := map[string]int{}, 0
			for n, outcome := range outcomes[1:] {
				if n >= count {
					if isFatal(outcome) {
						refusedAndFatal++
					}
				} else if tally[outcome]++; isFatal(outcome) && tally[outcome] <= 2 {
					t.Errorf("%s\n%s\n%x", outcome, variants[n].Change, variants[n].Address)
				}
			}
			t.Logf("%v: of %d accepted, %v; %d of %d refused are fatal", s.setup, count, tally, refusedAndFatal, len(variants)-count)
			assert.Positive(t, refusedAndFatal, "the rig must see crashes")
		})
	}
}
