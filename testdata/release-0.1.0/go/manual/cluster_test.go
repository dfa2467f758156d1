package cluster_test

import (
	"testing"

	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

func TestJobSurvivesADeadRail(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Network: wireuptest.RoutedRoCE, Rails: 2})
	s.UCX("1.22.0").Env("UCX_TLS=rc")
	s.B.PortDown("mlx5_0:1")

	s.Lanes().WantRole(t, wireup.RoleAM, "rc_mlx5 mlx5_1:1 -> mlx5_1:1")
}

func TestWrongPartitionFailsLoudly(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1}).Env("UCX_TLS=^tcp")
	s.B.PKeys("mlx5_0:1", 0x8012)

	s.Lanes().WantUnreachable(t, "different partitions")
}
