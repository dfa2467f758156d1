package topology

import (
	"testing"

	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

func BenchmarkScanToTree(b *testing.B) {
	scan := scangen.Shape{Cores: 16, Pods: 16, Spines: 8, Groups: 8, Rails: 8, Hosts: 32}.Build().Records()
	b.SetBytes(int64(len(scan)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := build(b, Options{}, scan).SlurmTree(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkModelToBlocks(b *testing.B) {
	model := scangen.Model(128)
	b.SetBytes(int64(len(model)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := build(b, Options{}, model).SlurmBlock(BlockOptions{Sizes: []int{9, 144}, Slurm: slurmGaps}); err != nil {
			b.Fatal(err)
		}
	}
}
