package recorded

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
)

func TestLinesNameTheirRelease(t *testing.T) {
	for _, line := range DevAddrs(t) {
		require.NotEmpty(t, line.UCX, line.ID)
	}
	for _, line := range Reaches(t) {
		require.NotEmpty(t, line.UCX, line.ID)
	}
	for _, line := range Versions(t) {
		require.NotEmpty(t, line.A.UCX, line.ID)
		require.NotEqual(t, line.A.UCX, line.B.UCX, line.ID)
	}
}

func TestValuesKeepTheirRange(t *testing.T) {
	t.Setenv(UCXFolderVariable, "")
	for _, line := range Versions(t) {
		if r := line.A.Resource(0); r != nil && r.TL == "self" {
			assert.Equal(t, uint64(math.MaxUint64), r.Attr.MaxNumEPs)
			assert.Equal(t, Float(math.Inf(1)), r.Distance.Bandwidth)
			assert.Len(t, r.IfaceAddr, r.Attr.IfaceAddrLen)
			return
		}
	}
	t.Fatal("no line has the self transport")
}

func TestSoftRoCEScenariosHaveTheirFiles(t *testing.T) {
	for _, s := range SoftRoCE(t) {
		assert.FileExists(t, s.Hosts.A.Archive)
		assert.FileExists(t, s.Hosts.B.Text)
		assert.Equal(t, s.Hosts.A.UCXAcceptsPeer && s.Hosts.B.UCXAcceptsPeer, s.UCXConnects, s.Name)
	}
}

func TestBenchPairsConnectOverRDMA(t *testing.T) {
	for _, name := range []string{"ib1", "ib8", "roce1", "roce8"} {
		assert.Equal(t, "rc_mlx5", Bench(t, name).AToB.EP.Lanes[0].TL, name)
	}
}

func TestHostsHaveWhatUCXFound(t *testing.T) {
	pair := Bench(t, "roce8")
	h := pair.HostA(t)
	assert.Equal(t, host.Known("1.22.0"), h.UCX.Version)
	assert.Subset(t, h.UCX.Modules, []string{"ib", "ib_mlx5", "cma"})
	assert.Len(t, h.Devices, 8)
	for _, r := range pair.A.Resources {
		if name, isPort := strings.CutSuffix(r.Device, ":1"); isPort {
			port := h.Device(name).Port(1)
			assert.Equal(t, r.IB.GID.String(), hex.EncodeToString(port.GID(r.IB.GIDIndex).GID[:]))
			assert.True(t, port.ActiveMTU.IsKnown())
		}
	}
}

func TestModulesFollowTheResources(t *testing.T) {
	side := Side{UCX: "1.17.0", Resources: []Resource{{TL: "cma", Device: "memory"}, {TL: "ud_verbs", Device: "mlx5_0:1"}}}
	assert.Equal(t, host.List[string]{"cuda", "cma", "ib", "rdmacm"}, side.modules())
}

func BenchmarkHost(b *testing.B) {
	pair := Bench(b, "roce8")
	for b.Loop() {
		_, err := capture.Read(pair.facts(b, pair.HostIDA).capture())
		require.NoError(b, err)
	}
}
