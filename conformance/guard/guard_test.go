//go:build conformance

package guard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGuardTurnsCrashesIntoErrors(t *testing.T) {
	const accepted, oldestGuarded = 40, "1.17"
	for _, release := range strings.Fields(output(t, "bash", "-c", `source ../lib.sh && echo "$current_ucx" "${older_ucx[@]}"`)) {
		if release < oldestGuarded {
			continue
		}
		t.Run(release, func(t *testing.T) {
			compile(t, "layout.c", release)
			program := compile(t, "connect.c", release)
			// Older releases would keep their queues out of a forked child.
			s := setup{"roce-a", "roce-b", tagAndRMA, errorsNone, []string{"UCX_IB_FORK_INIT=n"}}
			process, healthy := s.connecting(t, guarded(t, program)...)
			variants := damage(t, healthy, 1, accepted)
			outcomes := process.ask(t, append([][]byte{healthy}, addressesOf(variants)...))
			require.Equal(t, "Success", outcomes[0], "the healthy address")
			for i, outcome := range outcomes[1:] {
				assert.False(t, isFatal(outcome), "%s: %s", outcome, variants[i].Change)
				assert.True(t, i < accepted || outcome == "Address not valid", "%s: %s", outcome, variants[i].Change)
			}
		})
	}
}

func TestGuardLeavesUnifiedAddressesAlone(t *testing.T) {
	s := setup{"ib-a", "ib-b", tag, errorsNone, []string{"UCX_UNIFIED_MODE=y"}}
	process, healthy := s.connecting(t, guarded(t, compile(t, "connect.c", ""))...)
	assert.Equal(t, []string{"Success"}, process.ask(t, [][]byte{healthy}))
}
