package wireup_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

func gdaDevices(w *wireup.Worker) (devices []string) {
	for _, r := range w.Resources {
		if r.Transport == reach.RCGDA {
			devices = append(devices, r.Device)
		}
	}
	return devices
}

func TestCUDAVisibleDevices(t *testing.T) {
	h := wireuptest.Cluster{Rails: 4, GPUs: 4}.Host(0)
	for i := range h.GPUs {
		h.GPUs[i].UUID = host.Known(fmt.Sprintf("GPU-%d0ab-cdef", i))
	}
	h.CUDA.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "2"}
	w, err := wireup.Open(h, wireup.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"cuda0-mlx5_2:1"}, gdaDevices(w), "the snapshot's own setting")

	for list, want := range map[string][]int{
		"3,1": {3, 1}, "3, 1": {3, 1}, "0,2,-1,1": {0, 2}, "1,9,2": {1}, "GPU-30ab,0": {3, 0}, "": nil, "NoDevFiles": nil, "GPU-ffff": nil,
	} {
		w, err := wireup.Open(h, wireup.Options{Env: map[string]string{"CUDA_VISIBLE_DEVICES": list}})
		require.NoError(t, err, list)
		assert.Equal(t, want, w.VisibleGPUs(), list)
		assert.Len(t, gdaDevices(w), len(want), list)
		assert.Empty(t, w.Ignored, list)
	}

	_, err = wireup.Open(h, wireup.Options{GPUs: []int{0}})
	require.ErrorContains(t, err, "GPU 0 is hidden by CUDA_VISIBLE_DEVICES=2")
	_, err = wireup.Open(h, wireup.Options{Env: map[string]string{"CUDA_VISIBLE_DEVICES": "1,1"}})
	require.ErrorContains(t, err, "GPU 1 twice")

	h.GPUs[0].UUID = host.Fact[string]{}
	w, err = wireup.Open(h, wireup.Options{Env: map[string]string{"CUDA_VISIBLE_DEVICES": "GPU-ffff"}})
	require.NoError(t, err)
	require.Len(t, w.Ignored, 1)
	assert.True(t, w.Ignored[0].Unmodelled)
}

// ucx_info has no CUDA context, so from 1.21 it lists no rc_gda even where a job gets it.
func TestUCXInfoDoesNotRuleOutGDA(t *testing.T) {
	h := wireuptest.Cluster{Rails: 1, GPUs: 1}.Host(0)
	h.UCX.Resources = host.List[host.UCXResource]{{Transport: "rc_mlx5", Device: "mlx5_0:1"}, {Transport: "cuda_copy", Device: "cuda"}}
	for version, want := range map[reach.Version]int{1_20_01: 0, 1_22_00: 1} {
		w, err := wireup.Open(h, wireup.Options{Version: version})
		require.NoError(t, err)
		assert.Len(t, gdaDevices(w), want, version)
	}
}

func FuzzParseGPUs(f *testing.F) {
	for _, seed := range []string{"none", "3,0", "-1", "1,,2"} {
		f.Add(seed)
	}
	h := wireuptest.Cluster{Rails: 2, GPUs: 2}.Host(0)
	f.Fuzz(func(t *testing.T, list string) {
		gpus, err := wireup.ParseGPUs(list)
		require.Equal(t, err == nil, len(gpus) > 0)
		if w, err := wireup.Open(h, wireup.Options{GPUs: gpus, Env: map[string]string{"CUDA_VISIBLE_DEVICES": list}}); err == nil {
			require.Subset(t, []int{0, 1}, w.VisibleGPUs())
		}
	})
}
