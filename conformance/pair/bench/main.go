//go:build linux

// Command bench measures the forms of "reachwire check" on hosts with hundreds of SR-IOV functions.
//
// Usage: bench REACHWIRE
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/reachwire/reachwire/conformance/internal/cost"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

const (
	many, most  = 256, 1024
	runs        = 5
	ratioTarget = 5
	timeTarget  = 3 // seconds
)

// forms starts with the plain one.
var forms = []string{"", "--wire-only", "-e UCX_NET_DEVICES=mlx5_0:1", "-e UCX_TLS=rc", "-e UCX_IB_GID_INDEX=9", "--require any", "--stack nccl", "-v", "--json"}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench REACHWIRE")
	}
	cost.Exit(errors.Join(compare(os.Args[1], "InfiniBand", hostgen.InfiniBand), compare(os.Args[1], "RoCE", hostgen.IsolatedRoCE)))
}

func compare(binary, name string, network hostgen.Network) error {
	for _, functions := range []int{many, most} {
		costs, err := measure(binary, hostgen.Cluster{Network: network, Rails: 2}, functions)
		if err != nil {
			return err
		}
		worst := 0
		for i := range costs {
			if costs[i].Elapsed > costs[worst].Elapsed {
				worst = i
			}
		}
		plain, slowest := costs[0].Elapsed, costs[worst].Elapsed
		fmt.Printf("check, %s, %d functions: plain %.3f s, slowest %.3f s (%s), ", name, functions, plain, slowest, forms[worst])
		if functions == many {
			fmt.Printf("%.1fx, target at most %dx: %s\n", slowest/plain, ratioTarget, cost.Verdict(slowest <= ratioTarget*plain))
		} else {
			fmt.Printf("target under %d s: %s\n", timeTarget, cost.Verdict(slowest < timeTarget))
		}
	}
	return nil
}

func measure(binary string, cluster hostgen.Cluster, functions int) ([]cost.Cost, error) {
	dir, err := os.MkdirTemp("", "check-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	command := []string{binary, "check"}
	for index := range 2 {
		h, path := cluster.Host(index), filepath.Join(dir, fmt.Sprint(index))
		hostgen.AddFunctions(h, index, functions)
		var snapshot bytes.Buffer
		if err := errors.Join(host.Encode(&snapshot, h), os.WriteFile(path, snapshot.Bytes(), 0o600)); err != nil {
			return nil, err
		}
		command = append(command, path)
	}
	costs := make([]cost.Cost, len(forms))
	for range runs {
		for i, form := range forms {
			if err := costs[i].Measure("", append(command[:4:4], strings.Fields(form)...)...); err != nil {
				return nil, err
			}
		}
	}
	return costs, nil
}
