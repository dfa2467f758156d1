package joblog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func asLog(lines []string) string {
	var log strings.Builder
	for _, line := range lines {
		level, message, _ := strings.Cut(strings.TrimPrefix(line, "UCX "), " ")
		log.WriteString(ucxLine(level, message))
	}
	return log.String()
}

func codes(r *Report) (all []fabric.Code) {
	for _, f := range r.Findings {
		all = append(all, f.Code)
	}
	return all
}

// The right cause is the one that the model finds from the two hosts' facts, without the log.
func TestRecordedRefusals(t *testing.T) {
	named, hidden := 0, 0
	for _, pair := range recorded.Pairs(t) {
		if pair.AToB == nil || pair.AToB.EP.Stage != "select" {
			continue
		}
		features, err := wireup.ParseFeatures(strings.NewReplacer("amo32", "amo", "amo64", "amo").Replace(strings.Join(pair.Features, ",")))
		require.NoError(t, err)
		a, err := wireup.Open(pair.HostA(t), wireup.Options{Features: features, PID: 1})
		require.NoError(t, err)
		b, err := wireup.Open(pair.HostB(t), wireup.Options{Features: features, PID: 2})
		require.NoError(t, err)
		for _, side := range []struct {
			from, to *wireup.Worker
			saw      *recorded.Direction
		}{{a, b, pair.AToB}, {b, a, pair.BToA}} {
			if side.saw.EP.Stage != "select" {
				continue
			}
			log := readRaw(asLog(side.saw.EP.Log))
			report := log.Report()
			require.Equal(t, reach.Unreachable, report.Verdict, pair.ID)
			truth := modelCodes(t, side.from, side.to)
			for _, f := range report.Findings {
				if f.Code == fabric.MissingFacts {
					assert.NotNil(t, log.judge().find(reasonCut), pair.ID)
					hidden++
				} else if f.Severity == fabric.Error {
					assert.Contains(t, truth, f.Code, "%s: %s", pair.ID, side.saw.EP.Log)
					named++
				}
			}
		}
	}
	t.Logf("%d causes named; %d lists were cut before the cause", named, hidden)
	assert.Positive(t, named)
}

// modelCodes returns the codes of the reasons for which the model refuses any two resources.
func modelCodes(t *testing.T, from, to *wireup.Worker) []fabric.Code {
	found := []fabric.Code{fabric.TransportNotAvailable}
	_, err := from.Connect(to, wireup.Request{Predicate: func(p wireup.Pair) reach.Verdict {
		verdict := p.Check()
		found = append(found, fabric.CodeOf(verdict.Reason))
		return verdict
	}})
	if err != nil {
		require.ErrorAs(t, err, new(*wireup.UnreachableError))
	}
	return found
}

func TestRecordedReasons(t *testing.T) {
	checked := 0
	for _, corpus := range append(recorded.Older(t), recorded.Current(t)) {
		for i, line := range corpus.Reaches(t) {
			if line.Error != "" || line.Reachable || line.Scope != "network" || line.Reason == "" || i%8 != 0 {
				continue
			}
			worker, err := wireup.Open(line.Host(t), wireup.Options{})
			require.NoError(t, err)
			at := slices.IndexFunc(worker.Resources, func(r *wireup.Resource) bool {
				return r.Transport.String() == line.Local.TL && r.Device == line.Local.Device
			})
			want := fabric.CodeOf(worker.Resources[at].Iface.Check(line.Remote, nil, reach.NetworkScope).Reason)
			got := kindOf(line.Reason)
			if assert.NotNil(t, got, line.Reason) && got != noReasonGiven && want != fabric.MissingFacts {
				assert.Equal(t, want, got.code, "%s: %s", line.ID, line.Reason)
				checked++
			}
		}
	}
	t.Logf("%d reasons checked", checked)
	assert.Positive(t, checked)
}

func TestRecordedStartFailures(t *testing.T) {
	want := map[string]fabric.Code{
		"pkey": fabric.PKeyMismatch, "find a gid": fabric.NoUsableGID, "no usable transports": fabric.TransportNotAvailable,
		"GID_INDEX and": fabric.InitFails, "invalid parameter": fabric.InitFails, "network device": fabric.DeviceNotFound,
	}
	var failures []recorded.Failure
	for _, line := range recorded.Reaches(t) {
		failures = append(failures, line.Failure)
	}
	for _, pair := range recorded.Pairs(t) {
		failures = append(failures, pair.A.Failure, pair.B.Failure)
	}
	for _, failure := range failures {
		if log := asLog(failure.Log); strings.Contains(log, "ERROR") {
			report := explainRaw(log)
			assert.Equal(t, reach.Unreachable, report.Verdict, log)
			assert.NotContains(t, codes(report), fabric.MissingFacts, log)
			for words, code := range want {
				assert.Equal(t, strings.Contains(log, words) || code == fabric.InitFails && slices.Contains(codes(report), code), slices.Contains(codes(report), code), log)
			}
		} else if log != "" {
			assert.False(t, fabric.HasError(explainRaw(log).Findings), log)
		}
	}
}

func TestRecordedSoftRoCE(t *testing.T) {
	want := map[string]fabric.Code{
		"different-subnets-no-route": fabric.NoRoute, "wrong-gid-index": fabric.NoRoute, "one-way-route": fabric.NoRoute, "ecmp": fabric.NoRoute,
		"ipv4-vs-ipv6": fabric.AddressFamilyMismatch, "port-down": fabric.TransportNotAvailable,
		"vlan-mismatch": fabric.MissingFacts, "table-without-rule": fabric.MissingFacts,
	}
	for _, s := range recorded.SoftRoCE(t) {
		log := ""
		for _, guest := range []recorded.Guest{s.Hosts.A, s.Hosts.B} {
			for _, lanes := range guest.UCXLanes {
				log += ucxLine("INFO", fmt.Sprint("perftest inter-node cfg#1 ", lanes))
			}
			log += asLog(guest.UCXErrors)
		}
		report := explain(t, log)
		switch {
		case s.DataFlows:
			assert.Equal(t, "reachable", outcome(report), s.Name)
		case !s.UCXConnects:
			assert.Equal(t, reach.Unreachable, report.Verdict, s.Name)
		}
		if code, ok := want[s.Name]; ok {
			assert.Equal(t, code, report.Findings[0].Code, s.Name)
		}
		t.Log(s.Name, s.DataFlows, outcome(report))
	}
}
