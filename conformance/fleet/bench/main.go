//go:build linux

// Command bench measures "reachwire matrix" on fleets of 12,500 and 1,250 hosts with
// 8 ports each and every kind of fault, beside encoding/json decoding the same file.
//
// Usage: bench REACHWIRE
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/reachwire/reachwire/conformance/internal/cost"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

const (
	small, large = 1250, 12500
	runs         = 3
	memoryTarget = 512 // MiB
	decodeTarget = 2
	growthTarget = 12
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench REACHWIRE")
	}
	for _, sort := range []struct {
		name    string
		network hostgen.Network
	}{{"InfiniBand", hostgen.InfiniBandRails}, {"flat RoCE", hostgen.FlatRoCE}, {"routed RoCE", hostgen.RoutedRoCE}} {
		if err := compare(os.Args[1], sort.name, hostgen.Cluster{Network: sort.network}); err != nil {
			log.Fatal(err)
		}
	}
	cost.Exit(nil)
}

func compare(binary, name string, cluster hostgen.Cluster) error {
	dir, err := os.MkdirTemp("", "matrix-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fewPath, manyPath := filepath.Join(dir, "few"), filepath.Join(dir, "many")
	if err := errors.Join(write(fewPath, cluster, small), write(manyPath, cluster, large)); err != nil {
		return err
	}
	var few, many cost.Cost
	decoding := time.Hour
	for range runs {
		start := time.Now()
		err := decode(manyPath)
		decoding = min(decoding, time.Since(start))
		if err := errors.Join(err, few.Measure("unreachable", binary, "matrix", fewPath), many.Measure("unreachable", binary, "matrix", manyPath)); err != nil {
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

func write(path string, cluster hostgen.Cluster, hosts int) error {
	fleet, err := fleetgen.New(fleetgen.Plan{Cluster: cluster, Hosts: hosts, Seed: 1, Faults: fleetgen.Faults(cluster)})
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
