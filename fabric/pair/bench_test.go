package pair_test

import (
	"testing"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

func BenchmarkCheckWithManyFunctions(b *testing.B) {
	cluster := hostgen.Cluster{Network: hostgen.IsolatedRoCE, Rails: 2}
	hosts := [2]*host.Host{cluster.Host(0), cluster.Host(1)}
	for i, h := range hosts {
		hostgen.AddFunctions(h, i, 1024)
	}
	options := wireup.Options{Env: settings("NET_DEVICES=mlx5_0:1")}
	for b.Loop() {
		pair.Check(side(b, "a", hosts[0], options), side(b, "b", hosts[1], options), pair.Options{})
	}
}
