package health_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

// A history judges one host again and again, through the text of a state file.
type history struct {
	t       require.TestingT
	tree    sysfstest.Tree
	options health.Options
	report  health.Report
}

func newHistory(t require.TestingT, pairs ...string) *history {
	h := &history{t: t, tree: sysfstest.New(1), options: health.Options{Now: time.Unix(1_800_000_000, 0).UTC()}}
	return h.after(0, pairs...)
}

func (h *history) after(elapsed time.Duration, pairs ...string) *history {
	h.options.Now = h.options.Now.Add(elapsed)
	h.report = health.Judge(read(h.t, h.tree.Put(pairs...)), h.options)
	data, err := h.report.State.Encode()
	require.NoError(h.t, err)
	h.options.Earlier, err = health.DecodeState(data)
	require.NoError(h.t, err)
	return h
}

func (h *history) is(check health.Check, want string) *history {
	require.Equal(h.t, want, outcome(h.t, h.report, check), h.report.Findings)
	return h
}

const symbols = "counters/symbol_error"

func TestIncreases(t *testing.T) {
	const c = health.Counters
	t.Run("an hourly limit counts the past hour", func(t *testing.T) {
		h := newHistory(t, symbols, "900").is(c, "WARNING counter-lifetime")
		h.after(5*time.Second).is(c, "OK")
		h.after(5*time.Second, symbols, "901").is(c, "WARNING counter-increase")
		h.after(20*time.Minute, symbols, "1020").is(c, "WARNING counter-increase")
		h.after(20*time.Minute, symbols, "1021").is(c, "CRITICAL counter-increase")
		require.Equal(t, "symbol_error rose by 121 in 40m5s; the limit is 120 an hour.", h.report.Findings[0].Message)
		h.after(30*time.Minute).is(c, "WARNING counter-increase")
		h.after(31*time.Minute).is(c, "OK")
	})
	t.Run("a long gap is spread evenly", func(t *testing.T) {
		newHistory(t).after(10*time.Hour, symbols, "1199").is(c, "WARNING counter-increase")
		newHistory(t).after(10*time.Hour, symbols, "1201").is(c, "CRITICAL counter-increase")
		newHistory(t).after(1000*time.Hour, "counters/link_downed", "1").is(c, "CRITICAL counter-increase")
	})
	t.Run("uptime outranks the date", func(t *testing.T) {
		newHistory(t, "/proc/uptime", "100.0 0").after(48*time.Hour, "/proc/uptime", "160.0 0", symbols, "121").is(c, "CRITICAL counter-increase")
	})
	t.Run("a reset starts a baseline", func(t *testing.T) {
		h := newHistory(t, symbols, "900").after(time.Minute, symbols, "0").is(c, "OK counter-reset")
		h.after(time.Minute, symbols, "121").is(c, "CRITICAL counter-increase")
		h.after(time.Minute, symbols, "3").is(c, "WARNING counter-lifetime counter-reset")
	})
	t.Run("so do a reboot and a new adapter", func(t *testing.T) {
		newHistory(t).after(time.Minute, symbols, "900", "/proc/sys/kernel/random/boot_id", "2").is(c, "WARNING counter-lifetime no-baseline")
		newHistory(t).after(time.Minute, symbols, "900", "../../node_guid", "0:0:0:9").is(c, "WARNING counter-lifetime")
	})
	t.Run("a burn-in is not passed without its baseline", func(t *testing.T) {
		h := newHistory(t, symbols, "9")
		h.options.NeedEarlier = true
		h.after(time.Hour, symbols, "0").is(c, "UNKNOWN counter-reset")
		h.after(time.Hour, "/proc/sys/kernel/random/boot_id", "2").is(c, "UNKNOWN no-baseline")
		h.after(time.Hour, symbols, gone).is(c, "UNKNOWN counter-unreadable")
	})
	t.Run("an unreadable value keeps the baseline", func(t *testing.T) {
		h := newHistory(t).after(time.Minute, symbols, "?").is(c, "UNKNOWN counter-unreadable")
		h.after(time.Minute, symbols, "121").is(c, "CRITICAL counter-increase")
	})
	t.Run("a saturated counter is never OK", func(t *testing.T) {
		h := newHistory(t, "counters/link_downed", "254").after(time.Minute, "counters/link_downed", "255").is(c, "CRITICAL counter-increase counter-saturated")
		h.after(2*time.Hour).is(c, "WARNING counter-saturated")
	})
	t.Run("PCIe errors", func(t *testing.T) {
		h := newHistory(t, "../../device/aer_dev_fatal", "DLP 1").after(time.Minute).is(health.PCIe, "OK")
		h.after(time.Minute, "../../device/aer_dev_fatal", "DLP 1\nTLP 1").is(health.PCIe, "WARNING pcie-errors")
	})
}

func TestAnAdapterThatIsGoneStaysMissed(t *testing.T) {
	h := newHistory(t)
	h.tree = sysfstest.New(2)
	h.after(time.Minute).is(health.Link, "OK")
	whole := maps.Clone(h.tree.MapFS)
	maps.DeleteFunc(h.tree.MapFS, func(path string, _ *fstest.MapFile) bool { return strings.Contains(path, "mlx5_1") })
	h.after(time.Minute).is(health.Link, "CRITICAL adapter-missing")
	h.after(time.Minute).is(health.Link, "CRITICAL adapter-missing")
	h.tree.MapFS = whole
	h.after(time.Minute).is(health.Link, "OK")
}

func TestStuckQueuePairs(t *testing.T) {
	h := newHistory(t, tools(failedQP)...).is(health.QueuePairs, "SKIPPED qp-errors")
	h.after(time.Second, tools(strings.Replace(failedQP, "pid 42", "pid 43", 1))...).is(health.QueuePairs, "SKIPPED qp-errors")
	h.after(time.Second).is(health.QueuePairs, "WARNING qp-stuck")
	require.Contains(t, h.report.Findings[0].Message, "process 43 train")
}

func TestChangesOfMaster(t *testing.T) {
	h := newHistory(t, tools(sminfo(1, 14, 3))...)
	h.after(time.Minute, tools(unanswered)...).is(health.SM, "CRITICAL sm-dead")
	h.after(time.Minute, tools(sminfo(6, 7, 3))...).is(health.SM, "OK sm-failover")
	h.after(time.Minute, "/tools.txt", gone, "sm_lid", "0x6").is(health.SM, "OK sm-failover assumption")
	h.after(time.Minute, "sm_lid", "0x1").is(health.SM, "OK sm-failover assumption")
	h.after(time.Minute, "sm_lid", "0x6").is(health.SM, "WARNING sm-flapping assumption")
	h.after(11*time.Minute).is(health.SM, "OK assumption")

	sameLID := strings.Replace(sminfo(1, 14, 3), "0xa1", "0xb1", 1)
	newHistory(t, tools(sminfo(1, 14, 3))...).after(time.Minute, tools(sameLID)...).is(health.SM, "OK sm-failover")
}

// Every release must go on reading this file.
func TestStateOfFormat1(t *testing.T) {
	data, err := os.ReadFile("testdata/state-1.json")
	require.NoError(t, err)
	h := newHistory(t)
	h.options.Earlier, err = health.DecodeState(data)
	require.NoError(t, err)
	h.after(10*time.Minute, append(tools(failedQP), symbols, "121", "sm_lid", "0x6")...)
	h.is(health.Counters, "CRITICAL counter-increase").is(health.QueuePairs, "WARNING qp-stuck").is(health.SM, "WARNING sm-flapping assumption")

	for text, want := range map[string]string{
		string(data[:len(data)/2]): "damaged",
		"{}":                       "not a state file",
		`{"reachwire_state":2}`:    "format 2",
		strings.Replace(string(data), `"clock": 120`, `"clock": 1`, 1): "out of order",
		strings.Repeat(" ", health.MaxStateSize+1):                     "larger than",
	} {
		_, err := health.DecodeState([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestHistoryAgreesWithAPlainCount(t *testing.T) {
	base := read(t, sysfstest.New(1))
	proptest.Check(t, func(t *rapid.T) {
		var (
			state   *health.State
			minutes []uint64
			value   uint64
		)
		for minute := range rapid.IntRange(2, 130).Draw(t, "minutes") {
			rise := rapid.SampledFrom([]uint64{0, 0, 0, 0, 0, 0, 1, 30}).Draw(t, fmt.Sprint("rise", minute)) * uint64(min(minute, 1))
			value, minutes = value+rise, append(minutes, rise)
			base.Health.Devices[0].Ports[0].Counters["symbol_error"] = host.Count(value)
			report := health.Judge(base, health.Options{Earlier: state, Now: time.Unix(int64(1e9+60*minute), 0)})
			state = report.State
			inHour, want := uint64(0), health.OK
			for _, n := range minutes[max(len(minutes)-60, 0):] {
				inHour += n
			}
			if inHour > 120 {
				want = health.Critical
			} else if inHour > 0 {
				want = health.Warning
			}
			require.Equal(t, want, report.Status)
		}
	})
}

func FuzzState(f *testing.F) {
	data, err := os.ReadFile("testdata/state-1.json")
	require.NoError(f, err)
	f.Add(data)
	h := read(f, sysfstest.New(1).Put(tools(failedQP)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if state, err := health.DecodeState(data); err == nil {
			_, err := health.Judge(h, health.Options{Earlier: state, Now: time.Unix(1_800_000_600, 0)}).State.Encode()
			require.NoError(t, err)
		}
	})
}
