package redact_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/ops/redact"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/wireup"
)

var everyPair = flag.Bool("every-pair", false, "redact every stored pair, not a sample")

// answers lists everything that is decided about a pair, without the words, which hold names and addresses.
func answers(a, b *host.Host) []string {
	sideA, errA := pair.NewSide("a", a, wireup.Options{})
	sideB, errB := pair.NewSide("b", b, wireup.Options{})
	if errA != nil || errB != nil {
		return []string{fmt.Sprint("invalid settings: ", errA != nil, errB != nil)}
	}
	report := pair.Diagnose(sideA, sideB, pair.Options{})
	verbsA, _ := pair.Open("a", a, pair.Setup{Stack: pair.Verbs})
	verbsB, _ := pair.Open("b", b, pair.Setup{Stack: pair.Verbs})
	lines := []string{fmt.Sprint(report.Verdict, pair.Verdict(verbsA, verbsB, pair.Options{}))}
	if report.UCXConnects != nil {
		lines = append(lines, fmt.Sprint("UCX connects: ", *report.UCXConnects))
	}
	for _, path := range report.Paths {
		path.Reason = ""
		lines = append(lines, fmt.Sprint(path))
	}
	for _, finding := range report.Findings {
		lines = append(lines, fmt.Sprint(finding.Severity, finding.Code))
	}
	slices.Sort(lines)
	return lines
}

func TestRecordedVerdictsSurviveRedaction(t *testing.T) {
	r, err := redact.New("")
	require.NoError(t, err)
	same := func(name string, a, b *host.Host) {
		require.Equal(t, answers(a, b), answers(r.Host(a), r.Host(b)), name)
	}
	for i, p := range recorded.Pairs(t) {
		if i%7 == 0 || *everyPair || recorded.Fresh() {
			same(p.ID, p.HostA(t), p.HostB(t))
		}
	}
	for _, scenario := range recorded.SoftRoCE(t) {
		load := func(guest recorded.Guest) *host.Host {
			result, err := capture.Open(guest.Text)
			require.NoError(t, err)
			result.Host.UCX.Env = maps.Clone(scenario.Env)
			return result.Host
		}
		same(scenario.Name, load(scenario.Hosts.A), load(scenario.Hosts.B))
	}
}
