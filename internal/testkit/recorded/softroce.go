package recorded

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// A Scenario is two Soft-RoCE hosts, and what happened between them on a real kernel.
type Scenario struct {
	Name string `json:"-"`
	// Env holds the UCX settings of both hosts.
	Env map[string]string
	// UCXConnects says that UCX chose a transport on both hosts.
	UCXConnects bool `json:"ucx_connects"`
	// DataFlows says that ucx_perftest finished.
	DataFlows bool `json:"data_flows"`
	// PingpongFlows says that ibv_rc_pingpong finished: the wire without UCX.
	PingpongFlows bool `json:"pingpong_flows"`
	Error         string
	// Versions reads like "Linux 6.1.0-59-amd64, UCX 1.22.0".
	Versions string
	Hosts    struct{ A, B Guest }
}

// A Guest is one host of a Scenario.
type Guest struct {
	// Archive is the path of its sysfs as a tar.gz, and Text that of its tools' output.
	Archive, Text string `json:"-"`
	// Env holds the settings of this host alone.
	Env              map[string]string
	UCXAcceptsPeer   bool     `json:"ucx_accepts_peer"`
	UCXExit          int      `json:"ucx_exit"`
	UCXLanes         []string `json:"ucx_lanes"`
	UCXErrors        []string `json:"ucx_errors"`
	PingpongGIDIndex int      `json:"pingpong_gid_index"`
	PingpongExit     int      `json:"pingpong_exit"`
	PingpongErrors   []string `json:"pingpong_errors"`
}

// SoftRoCE returns the Soft-RoCE scenarios, in the order of their names.
func SoftRoCE(t testing.TB) []Scenario {
	t.Helper()
	dir, _ := folder(t, SoftRoCEFolderVariable, "softroce")
	var scenarios []Scenario
	for _, name := range subfolders(t, dir) {
		path := func(file string) string { return filepath.Join(dir, name, file) }
		truth, err := os.ReadFile(path("truth.json"))
		if err != nil {
			t.Fatal(err)
		}
		s := Scenario{Name: name}
		if err := json.Unmarshal(truth, &s); err != nil {
			t.Fatalf("%s: %v", path("truth.json"), err)
		}
		s.Hosts.A.Archive, s.Hosts.A.Text = path("a.tar.gz"), path("a.txt")
		s.Hosts.B.Archive, s.Hosts.B.Text = path("b.tar.gz"), path("b.txt")
		scenarios = append(scenarios, s)
	}
	if len(scenarios) == 0 {
		t.Fatalf("%s has no scenarios", dir)
	}
	return scenarios
}

// Settings returns all the UCX settings of one of the scenario's hosts.
func (s Scenario) Settings(guest Guest) map[string]string {
	env := maps.Clone(s.Env)
	maps.Copy(env, guest.Env)
	return env
}
