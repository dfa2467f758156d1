//go:build linux

// Command bench measures "reachwire matrix" on fleets of 12,500 and 1,250 hosts with 8 ports each, beside
// encoding/json decoding the same file, and on 1,000 irregular hosts beside as many tidy ones.
//
// It also measures --memory gpu.
//
// Usage: bench REACHWIRE
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reachwire/reachwire/conformance/internal/cost"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

const (
	small, large    = 1250, 12500
	runs            = 3
	some            = 1000
	irregularTarget = 5
	ncclTarget      = 1.5
	decodeTarget    = 2
	growthTarget    = 12
	gpuTarget       = 1.5
	gpuPairsTarget  = 0.050 // seconds
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench REACHWIRE")
	}
	dir, err := os.MkdirTemp("", "matrix-bench")
	if err == nil {
		err = errors.Join(bench{os.Args[1], dir}.run(), os.RemoveAll(dir))
	}
	cost.Exit(err)
}

type bench struct{ binary, dir string }

func (b bench) run() error {
	routed := hostgen.Cluster{Network: hostgen.RoutedRoCE}
	pods := fleetgen.Plan{Cluster: routed, Traits: []fleetgen.Trait{fleetgen.Containers(10), fleetgen.PodFunctions(8), fleetgen.LogFiles, fleetgen.RandomFaults(0.02)}}
	plans := map[string]fleetgen.Plan{
		"irregular pods": pods, "8 GPUs": {Cluster: hostgen.Cluster{Network: hostgen.RoutedRoCE, GPUs: 8}}, "a subnet on each leaf": {Cluster: routed, PerLeaf: 32},
	}
	for _, trait := range []fleetgen.Trait{
		fleetgen.PodFunctions(8), fleetgen.LogFiles, fleetgen.Affinity, fleetgen.ShiftedGIDs(0.2), fleetgen.RandomFaults(0.08), fleetgen.Containers(30),
		fleetgen.Docker, fleetgen.Generations, fleetgen.Neighbours, fleetgen.PodRoutes, fleetgen.PeerRoutes, fleetgen.SpareFunctions(8, 0.1),
	} {
		plans[trait.Name] = fleetgen.Plan{Cluster: routed, Traits: []fleetgen.Trait{trait}}
	}
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		if err := b.againstTidy(name, plans[name], fleetgen.Plan{Cluster: routed}); err != nil {
			return err
		}
	}
	for _, cluster := range []hostgen.Cluster{routed, {Shape: hostgen.DGXH100}} {
		if err := b.forNCCL(fleetgen.Plan{Cluster: cluster, Faults: fleetgen.Faults(cluster)}); err != nil {
			return err
		}
	}
	faulty := func(network hostgen.Network) fleetgen.Plan {
		cluster := hostgen.Cluster{Network: network}
		return fleetgen.Plan{Cluster: cluster, Faults: fleetgen.Faults(cluster)}
	}
	return errors.Join(b.gpuMemory(), b.atScale("irregular pods", pods, 1024), b.atScale("InfiniBand", faulty(hostgen.InfiniBandRails), 512),
		b.atScale("flat RoCE", faulty(hostgen.FlatRoCE), 512), b.atScale("routed RoCE", faulty(hostgen.RoutedRoCE), 512))
}

func (b bench) againstTidy(name string, plan, tidyPlan fleetgen.Plan) error {
	path, tidyPath := filepath.Join(b.dir, "irregular"), filepath.Join(b.dir, "tidy")
	err := errors.Join(write(path, plan, some), write(tidyPath, tidyPlan, some))
	var own, tidy cost.Cost
	for i := 0; i < runs && err == nil; i++ {
		err = errors.Join(own.Measure("", b.binary, "matrix", path), tidy.Measure("reachable", b.binary, "matrix", tidyPath))
	}
	if ratio := own.CPU / tidy.CPU; err == nil {
		fmt.Printf("matrix, 1,000 hosts, %s: %.2f s of CPU, %.1fx tidy ones, target at most %dx: %s\n", name, own.CPU, ratio, irregularTarget, cost.Verdict(ratio <= irregularTarget))
	}
	return err
}

func (b bench) forNCCL(plan fleetgen.Plan) error {
	path := filepath.Join(b.dir, "nccl")
	err := write(path, plan, small)
	var nccl, plain cost.Cost
	for i := 0; i < runs && err == nil; i++ {
		err = errors.Join(nccl.Measure("unreachable", b.binary, "matrix", "--stack", "nccl", path), plain.Measure("unreachable", b.binary, "matrix", path))
	}
	if ratio := nccl.CPU / plain.CPU; err == nil {
		fmt.Printf("matrix --stack nccl, 1,250 %s hosts with faults: %.2f s of CPU, %.2fx plain matrix, target at most %.1fx: %s\n",
			cmp.Or(plan.Shape, "routed RoCE"), nccl.CPU, ratio, ncclTarget, cost.Verdict(ratio <= ncclTarget))
	}
	return err
}

// gpuMemory measures --memory gpu on DGX H100s: all 64 GPU pairs of two, and a fleet with faults beside its plain matrix.
func (b bench) gpuMemory() error {
	cluster := hostgen.Cluster{Shape: hostgen.DGXH100}
	const fullSubnet = 6000 // about as many hosts with 8 rails as one subnet has LIDs for
	const computePorts = "UCX_NET_DEVICES=mlx5_0:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_6:1,mlx5_9:1,mlx5_10:1,mlx5_11:1"
	fleet, one, other := filepath.Join(b.dir, "gpus"), filepath.Join(b.dir, "one"), filepath.Join(b.dir, "other")
	err := errors.Join(write(fleet, fleetgen.Plan{Cluster: cluster, Faults: fleetgen.Faults(cluster)}, fullSubnet),
		writeHost(one, cluster.Host(0)), writeHost(other, cluster.Host(1)))
	var pair, gpu, plain cost.Cost
	for i := 0; i < runs && err == nil; i++ {
		err = errors.Join(pair.Measure("reachable", b.binary, "check", "-e", computePorts, "--memory", "gpu", one, other),
			gpu.Measure("unreachable", b.binary, "matrix", "-e", computePorts, "--memory", "gpu", fleet),
			plain.Measure("unreachable", b.binary, "matrix", "-e", computePorts, fleet))
	}
	if ratio := gpu.CPU / plain.CPU; err == nil {
		fmt.Printf("check --memory gpu, 64 GPU pairs: %.0f ms, %.0f ms of CPU, target under %.0f ms: %s\n",
			pair.Elapsed*1e3, pair.CPU*1e3, gpuPairsTarget*1e3, cost.Verdict(pair.Elapsed < gpuPairsTarget))
		fmt.Printf("matrix --memory gpu, 6,000 hosts: %.2f s of CPU, %.2fx plain matrix, target at most %gx: %s\n", gpu.CPU, ratio, gpuTarget, cost.Verdict(ratio <= gpuTarget))
	}
	return err
}

func writeHost(path string, h *host.Host) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(host.Encode(file, h), file.Close())
}

// atScale measures a fleet with faults. memoryTarget is in MiB.
func (b bench) atScale(name string, plan fleetgen.Plan, memoryTarget int64) error {
	fewPath, manyPath := filepath.Join(b.dir, "few"), filepath.Join(b.dir, "many")
	if err := errors.Join(write(fewPath, plan, small), write(manyPath, plan, large)); err != nil {
		return err
	}
	var few, many cost.Cost
	decoding := time.Hour
	for range runs {
		start := time.Now()
		err := decode(manyPath)
		decoding = min(decoding, time.Since(start))
		if err := errors.Join(err, few.Measure("unreachable", b.binary, "matrix", fewPath), many.Measure("unreachable", b.binary, "matrix", manyPath)); err != nil {
			return err
		}
	}
	ratio := many.Elapsed / decoding.Seconds()
	fmt.Printf("matrix, %s, 12,500 hosts: %.2f s, encoding/json %.2f s, ratio %.2f, target at most %d: %s\n",
		name, many.Elapsed, decoding.Seconds(), ratio, decodeTarget, cost.Verdict(ratio <= decodeTarget))
	fmt.Printf("matrix, %s, 12,500 hosts: peak %d MiB, target under %d: %s\n", name, many.Mebibytes, memoryTarget, cost.Verdict(many.Mebibytes < memoryTarget))
	slower, bigger := many.Elapsed/few.Elapsed, float64(many.Mebibytes)/float64(few.Mebibytes)
	fmt.Printf("matrix, %s, against 1,250 hosts: %.1fx the time, %.1fx the memory, target at most %dx: %s\n",
		name, slower, bigger, growthTarget, cost.Verdict(max(slower, bigger) <= growthTarget))
	return nil
}

func write(path string, plan fleetgen.Plan, hosts int) error {
	plan.Hosts, plan.Seed = hosts, 1
	fleet, err := fleetgen.New(plan)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(fleet.Write(file), file.Close())
}

func decode(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, 1<<24); lines.Scan(); {
		var snapshot any
		if err := json.Unmarshal(lines.Bytes(), &snapshot); err != nil {
			return err
		}
	}
	return lines.Err()
}
