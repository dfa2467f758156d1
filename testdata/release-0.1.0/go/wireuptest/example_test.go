package wireuptest_test

import (
	"fmt"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

func Example() {
	s := wireuptest.New(wireuptest.Cluster{Network: wireuptest.RoutedRoCE, Rails: 2}).Env("UCX_IB_NUM_PATHS=1")
	fmt.Print(s.Lanes())
	// Output:
	// rc_mlx5 mlx5_0:1 -> mlx5_0:1 path 0: am rma_bw#1
	// rc_mlx5 mlx5_1:1 -> mlx5_1:1 path 0: rma_bw#0 wireup
	// ud_mlx5 mlx5_0:1 -> mlx5_0:1: auxiliary
}

// One wrong P_Key does not fail the job: it moves it to TCP.
func ExampleSide_PKeys() {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1})
	s.B.PKeys("mlx5_0:1", 0x8012)
	fmt.Print(s.Lanes())
	fmt.Print(s.Env("UCX_TLS=rc_x").Lanes())
	// Output:
	// tcp eth0 -> eth0 path 0: am rma_bw#0 wireup
	// no active messages transport
	//   rc_mlx5 on mlx5_0:1 -> mlx5_0:1: P_Keys 0xffff and 0x8012 are in different partitions
	//   ud_mlx5 on mlx5_0:1: UCX_TLS allows it for wireup only
}

// UCX looks at RoCE routes from 1.19 on.
func ExampleScenario_UCX() {
	s := wireuptest.New(wireuptest.Cluster{Network: wireuptest.IsolatedRoCE, Rails: 1}).Env("UCX_TLS=rc")
	s.A.DeleteRoute("10.0.0.0/16", "rail0")
	fmt.Println(s.UCX("1.18").Lanes().Role(wireup.RoleAM))
	fmt.Println(s.UCX("1.22").Lanes().Role(wireup.RoleAM))
	// Output:
	// [rc_mlx5 mlx5_0:1 -> mlx5_0:1]
	// []
}

// Two GPUs on different rails, with routes between the rails.
func ExampleScenario_GDAPolicy() {
	s := wireuptest.New(wireuptest.Cluster{Network: wireuptest.RoutedRoCE, GPUs: 8}).Features(wireup.FeatureAM | wireup.FeatureDevice)
	s.A.Env("CUDA_VISIBLE_DEVICES=0") // An upgrade step, from UseGPUs.
	s.B.Env("CUDA_VISIBLE_DEVICES=1") // Likewise. CUDA then numbers that GPU 0.
	for _, policy := range []reach.GDAPolicy{reach.GDAAlways, reach.GDAIB, reach.GDARelaxed} {
		fmt.Println(policy, s.GDAPolicy(policy).Lanes().Role(wireup.RoleDevice))
	}
	// Output:
	// always [rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_1:1]
	// ib []
	// relaxed [rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_1:1]
}

// A rule of one's own replaces UCX's: here, that rails must not be crossed.
func Example_predicate() {
	s := wireuptest.New(wireuptest.Cluster{Rails: 2}).Env("UCX_TLS=rc_x")
	s.B.PortDown("mlx5_0:1")
	s.Request.ByTransport = map[reach.Transport]wireup.Predicate{reach.RCMlx5: func(pair wireup.Pair) reach.Verdict {
		if pair.Local.Device != pair.RemoteDevice() {
			return reach.Verdict{Reason: reach.Refused}
		}
		return pair.Check()
	}}
	fmt.Println(s.Lanes().Role(wireup.RoleAM))
	// Output: [rc_mlx5 mlx5_1:1 -> mlx5_1:1]
}
