// Command fleet writes the snapshots of a made-up fleet with planted faults, to
// try reachwire matrix on:
//
//	go run ./examples/fleet | reachwire matrix -
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

var networks = map[string]hostgen.Network{
	"ib": hostgen.InfiniBandRails, "ib-one-subnet": hostgen.InfiniBand,
	"flat": hostgen.FlatRoCE, "routed": hostgen.RoutedRoCE, "isolated": hostgen.IsolatedRoCE,
}

func main() {
	log.SetFlags(0)
	var plan fleetgen.Plan
	network := flag.String("network", "ib", "ib (a subnet for each rail), ib-one-subnet, or RoCE: flat, routed, isolated")
	faults := flag.String("faults", "some", "none, some, all, or a list such as pkey,port-down")
	tell := flag.Bool("tell", false, "say on standard error where the faults are")
	flag.StringVar((*string)(&plan.Shape), "shape", "", fmt.Sprint("a vendor's machine, in place of -rails and -gpus: ", hostgen.Shapes()))
	flag.IntVar(&plan.Hosts, "hosts", 1000, "how many hosts")
	flag.IntVar(&plan.Rails, "rails", 8, "adapters in each host")
	flag.IntVar(&plan.GPUs, "gpus", 0, "GPUs in each host")
	flag.IntVar(&plan.PerLeaf, "per-leaf", 0, "give each so many hosts IP subnets of their own")
	flag.Uint64Var(&plan.Seed, "seed", 1, "chooses the hosts with faults")
	flag.Parse()

	var known bool
	if plan.Network, known = networks[*network]; !known || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	plan.Faults = choose(*faults, plan.Cluster)
	fleet, err := fleetgen.New(plan)
	if err != nil {
		log.Fatalf("%v\nThe faults of these hosts are %v", err, fleetgen.Faults(plan.Cluster))
	}
	for i, hosts := range fleet.Planted {
		if *tell {
			fmt.Fprintf(os.Stderr, "%s: %s\n", plan.Faults[i], hostlist.Compress(hosts))
		}
	}
	if err := fleet.Write(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func choose(list string, cluster hostgen.Cluster) (faults []fleetgen.Fault) {
	switch list {
	case "none":
	case "all":
		faults = fleetgen.Faults(cluster)
	case "some":
		for _, fault := range []fleetgen.Fault{fleetgen.WrongPKey, fleetgen.NoRoutes, fleetgen.DuplicateLID, fleetgen.DuplicateAddress, fleetgen.PortDown} {
			if fault.Fits(cluster) {
				faults = append(faults, fault)
			}
		}
	default:
		for name := range strings.SplitSeq(list, ",") {
			faults = append(faults, fleetgen.Fault(name))
		}
	}
	return faults
}
