package nccl

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
)

func TestEveryVariableThatIsReadBearsOnTheAnswer(t *testing.T) {
	source, err := os.ReadFile("settings.go")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`"(NCCL_\w+)"`).FindAllSubmatch(source, -1) {
		assert.True(t, BearsOn(string(name[1])), "%s", name[1])
	}
	assert.False(t, BearsOn("NCCL_DEBUG"))
}

func TestUnmodelled(t *testing.T) {
	assert.Empty(t, Env{"NCCL_DEBUG": "INFO", "NCCL_NET_PLUGIN": "none", Net: "ib", HCA: "mlx5_0:1,mlx5_1:1", "NCCL_TOPO_FILE": ""}.Unmodelled())
	assert.Equal(t, []string{HCA, Net, "NCCL_TOPO_FILE"}, Env{HCA: "mlx5_0:1:0", Net: "gIB", "NCCL_TOPO_FILE": "/etc/topo.xml"}.Unmodelled())
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]string{"2.27.3": "2.27.3", "2.27.3+cuda12.9": "2.27.3", "v2.21.5-1": "2.21.5", "2.32.3.1": "2.32.3", "2.27": "2.27"} {
		version, err := ParseVersion(text)
		require.NoError(t, err)
		assert.Equal(t, want, version.String())
	}
	for _, text := range []string{"", "2", "22703", "2.x", "2.270.3"} {
		_, err := ParseVersion(text)
		assert.ErrorContains(t, err, "not a version of NCCL")
	}
	assert.True(t, Version(2_27_03).Refuses(2_27_05))
	assert.False(t, Version(2_27_99).Refuses(2_27_05))
	assert.False(t, Version(2_21_05).Refuses(2_22_03))
}

func FuzzSettings(f *testing.F) {
	f.Add(uint8(0), "^=mlx5_0:1,,:2,mlx5_1:")
	f.Add(uint8(1), "-0x7fffffffffffffffff")
	h := ports.Read("a", &host.Host{
		Devices: []host.Device{{Name: "mlx5_0", Ports: []host.Port{{Number: 1}, {Number: 2}}}},
		GPUs:    []host.GPU{{Proximity: map[string]host.Proximity{"mlx5_0": host.OneBridge}}},
	})
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		node := Open(h, Newest, Env{modelled[int(which)%len(modelled)]: value})
		assert.Equal(t, node.Network == IB, len(Connect(node, node)) > 0)
	})
}
