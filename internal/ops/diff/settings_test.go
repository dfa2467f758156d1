package diff_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/diff"
)

func TestSettingsOfNCCLAndCUDA(t *testing.T) {
	with := func(nccl, cuda map[string]string) *host.Host {
		return &host.Host{NCCL: host.NCCL{Env: nccl}, CUDA: host.CUDA{Env: cuda}}
	}
	none := map[string]string{}
	assert.True(t, diff.Compare(with(none, none), with(map[string]string{"NCCL_IB_HCA": "mlx5_0"}, none)).Matters())
	assert.True(t, diff.Compare(with(none, none), with(none, map[string]string{"CUDA_VISIBLE_DEVICES": "0"})).Matters())
	quiet := diff.Compare(with(none, none), with(map[string]string{"NCCL_DEBUG": "INFO"}, none))
	assert.Len(t, quiet.Changes, 1)
	assert.False(t, quiet.Matters())
}
