package pair_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

var fuzzClusters = [...]hostgen.Cluster{
	{Network: hostgen.InfiniBand, Rails: 2, GPUs: 2},
	{Network: hostgen.FlatRoCE, Rails: 2, GPUs: 1},
}

func questionOf(choice uint8) pair.Options {
	return pair.Options{Require: pair.Requirement(choice % 4), ErrorMode: wireup.ErrorMode(choice / 4 % 3)}
}

func requirePrintable(t *testing.T, r *pair.Report) {
	requireCoherent(t, r, "")
	_, err := json.Marshal(r)
	require.NoError(t, err)
}

// FuzzSettings takes what the command line and the environment say of UCX through a whole check.
func FuzzSettings(f *testing.F) {
	for i, settings := range []string{
		"UCX_TLS=^rc_x,ud:aux\nUCX_NET_DEVICES=mlx5_[0-1]:1,eth0\nUCX_IB_PKEY=0x7fff\nUCX_MAX_RNDV_RAILS=inf\nUCX_IB_NUM_PATHS=2",
		"UCX_IB_ROCE_REACHABILITY_MODE=local_subnet\nUCX_IB_ROCE_SUBNET_PREFIX_LEN=16\nUCX_IB_ROCE_SUBNETS=^10.1.0.0/16",
		"UCX_UNIFIED_MODE=y\nUCX_ADDRESS_VERSION=v2\nUCX_IB_LID_PATH_BITS=0-3\nUCX_DISTANCE_BW=auto,sys:1GBs\nUCX_RC_GDA_NUM_CHANNELS=3",
		"UCX_IB_GID_INDEX=3\nUCX_TCP_MAX_BW=10Gbps\nUCX_KEEPALIVE_INTERVAL=1.5ms\nUCX_MULTI_LANE_MAX_RATIO=2.5\nUCX_NUM_EPS=9\nUCX_NUM_PPN=4",
		"UCX_IB_SUBNET_PREFIX=fe80:0:0:0\nUCX_RC_PATH_MTU=1024\nUCX_RNDV_THRESH=intra:inf,inter:8k\nUCX_IB_GDA_MAX_HCA_PER_GPU=2\nUCX_TSL=rc",
	} {
		f.Add(settings, []string{"1.22.0", "v1.20.1-rc1", "next"}[i%3], "tag,rma,amo,device", "relaxed", uint8(i), i%2 == 1, i < 3)
	}
	f.Fuzz(func(t *testing.T, settings, version, features, policy string, question uint8, roce, bothSides bool) {
		a := wireup.Options{Env: map[string]string{}}
		for line := range strings.SplitSeq(settings, "\n") {
			name, value, _ := strings.Cut(line, "=")
			a.Env[name] = value
		}
		var err error
		if a.Version, err = reach.ParseVersion(version); err == nil {
			again, err := reach.ParseVersion(a.Version.String())
			require.NoError(t, err)
			require.Equal(t, a.Version, again)
		}
		a.Features, _ = wireup.ParseFeatures(features)
		a.GDAPolicy, _ = reach.ParseGDAPolicy(policy)
		b, cluster := a, fuzzClusters[0]
		if !bothSides {
			b.Env = nil
		}
		if roce {
			cluster = fuzzClusters[1]
		}
		if sideA, err := pair.NewSide("a", cluster.Host(0), a); err == nil {
			requirePrintable(t, pair.Diagnose(sideA, side(t, "b", cluster.Host(1), b), questionOf(question)))
		}
	})
}

// FuzzPublished takes the bytes of a running peer through a whole check.
func FuzzPublished(f *testing.F) {
	var sides []*pair.Side
	for i, cluster := range fuzzClusters {
		sides = append(sides, side(f, "a", cluster.Host(0), wireup.Options{Features: wireup.FeatureTag | wireup.FeatureRMA}))
		for _, format := range []string{"v1", "v2"} {
			peer, err := wireup.Open(cluster.Host(1), wireup.Options{Env: map[string]string{"UCX_ADDRESS_VERSION": format, "UCX_TLS": "rc_x,rc_gda,tcp,sysv"}})
			require.NoError(f, err)
			packed, resources, err := peer.Address()
			require.NoError(f, err)
			f.Add(packed, uint8(i), uint8(i*3))
			f.Add(resources[len(resources)-1].DeviceAddress, uint8(i), uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, packed []byte, cluster, question uint8) {
		a := sides[int(cluster)%len(sides)]
		if report, err := pair.CheckWorker(a, packed, questionOf(question)); err == nil {
			requirePrintable(t, report)
		}
		if report, err := pair.CheckDevice(a, packed, questionOf(question)); err == nil {
			requirePrintable(t, report)
		}
	})
}

// FuzzFacts reaches what a snapshot holds as text, and a check reads: CPU lists, PCI paths, rules, sysctls and ucx.conf.
func FuzzFacts(f *testing.F) {
	for i, cluster := range fuzzClusters {
		h := cluster.Host(0)
		h.UCX.Conf = host.List[host.ConfSection]{{When: map[string]string{"CPU vendor": "Int*"}, Settings: map[string]string{"UCX_TLS": "rc,tcp"}}}
		h.IPv4.Rules[1].Other = "fwmark 0/0xff suppress_prefixlength 0"
		var snapshot bytes.Buffer
		require.NoError(f, host.Encode(&snapshot, h))
		f.Add(snapshot.Bytes(), uint8(i), uint8(i*3), false)
	}
	f.Fuzz(func(t *testing.T, snapshot []byte, cluster, question uint8, wireOnly bool) {
		h, err := host.Decode(snapshot)
		if err != nil {
			return
		}
		stack := pair.UCX
		if wireOnly {
			stack, question = pair.Verbs, 0
		}
		if a, err := pair.Open("a", h, pair.Setup{Stack: stack}); err == nil {
			b := open(t, "b", fuzzClusters[int(cluster)%len(fuzzClusters)].Host(1), stack, wireup.Options{})
			requirePrintable(t, pair.Diagnose(a, b, questionOf(question)))
		}
	})
}
