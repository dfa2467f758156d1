package health_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

func TestManifestErrorsNameTheLine(t *testing.T) {
	many := func(member string) string { return "[" + strings.Repeat(member+",", 400) + "]" }
	for text, want := range map[string]string{
		"":                                                          "line 1: the manifest is empty",
		"version: 1\ndevice: []":                                    `line 2: unknown key "device"; here the keys are counters, devices,`,
		"devices:\n- pcie:\n    widht: 16":                          `line 3: unknown key "widht"`,
		"devices:\n- rate_gbps: 400G":                               "line 2: want a number above 0",
		"devices:\n- rate_gbps: NaN":                                "line 2: want a number above 0",
		"devices:\n- count: 8\n  count: 4":                          `line 3: "count" is given twice`,
		"devices:\n- count:":                                        `line 2: "count" has no value`,
		"devices:\n- match: 'mlx5_[0'":                              "line 2: \"mlx5_[0\" is not a name",
		"devices:\n- link_layer: roce":                              "line 2: want one of infiniband, ethernet",
		"devices:\n- congestion: {pfc_priorities: [8]}":             "line 2: want a whole number from 0 to 7",
		"counters:\n  link_downed: 3":                               "line 2: want lines of the form key: value",
		"counters:\n  link_downed: {per_hour: -1}":                  "line 2: want a whole number from 0",
		"sm:\n  flap_window: 600":                                   "line 2: want a duration",
		"sm:\n  managers: [{priority: 1}]":                          "line 2: a subnet manager needs a guid",
		"\nskip: [qp]":                                              `line 2: there is no check "qp"`,
		"version: 2":                                                "line 1: version 2 needs a newer",
		"skip: []\n---\nskip: []":                                   "line 2: a manifest is one YAML document",
		"skip: []\ndevices:\n\t- count: 1":                          "line 3: found character",
		"devices: [&g {match: " + many("a") + "}," + many("*g")[1:]: "more than 100000 values",
		strings.Repeat("#", health.MaxManifestSize+1):               "larger than 1 MiB",
	} {
		_, err := health.ParseManifest([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestNewManifestPassesItsHostAndNoWorseOne(t *testing.T) {
	good := func() sysfstest.Tree {
		return sysfstest.New(4).Put(roce(tools(qos, "$ saquery -C mlx5_1 SMIR", smRecord(1, 14, 3), "$ saquery -C mlx5_2 SMIR", smRecord(1, 14, 3))...)...).
			Put("/sys/class/infiniband/mlx5_3/ports/1/state", "1: DOWN")
	}
	learnt, err := health.NewManifest(read(t, good()), nil)
	require.NoError(t, err)
	text, err := learnt.Encode()
	require.NoError(t, err)
	m := manifest(t, string(text))
	require.Equal(t, learnt, m)
	require.Equal(t, []string{"mlx5_1", "mlx5_2"}, m.Devices[1].Match)

	require.Equal(t, health.OK, health.Judge(read(t, good()), health.Options{Manifest: m}).Status)
	for _, damage := range [][]string{
		{"rate", "100 Gb/sec (1X NDR)"}, {"../../fw_ver", "28.1"}, {"/sys/class/infiniband/mlx5_2", gone},
		{"/sys/class/net/eth2/ecn/roce_np/enable/3", "0"}, {"../../device/current_link_width", "8", "../../device/max_link_width", "8"},
	} {
		require.True(t, health.Judge(read(t, good().Put(damage...)), health.Options{Manifest: m}).Status.AtLeast(health.Warning), damage)
	}
}

func FuzzManifest(f *testing.F) {
	full, err := os.ReadFile("../../../examples/health/full.yaml")
	require.NoError(f, err)
	manifest(f, string(full))
	f.Add(full)
	h := read(f, sysfstest.New(2).Put(roce(tools(qos, lanes, smRecord(1, 14, 3))...)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := health.ParseManifest(data)
		if err != nil {
			require.Contains(t, err.Error(), "line ")
			return
		}
		require.NotEqual(t, health.Skipped, health.Judge(h, health.Options{Manifest: m}).Status)
	})
}
