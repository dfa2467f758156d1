package recorded

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
