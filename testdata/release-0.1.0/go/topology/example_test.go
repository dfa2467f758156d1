package topology_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/reachwire/reachwire/fabric/topology"
)

func Example() {
	source, err := topology.Read("racks.csv", strings.NewReader(`host,sub-domain,domain,slot
gpu[01-09],rack-1,nvl-a,1
gpu[19-27],rack-3,nvl-a,3
`))
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := topology.Build([]*topology.Source{source}, topology.Options{})
	if err != nil {
		log.Fatal(err)
	}
	conf, err := cluster.SlurmBlock(topology.BlockOptions{Sizes: []int{9, 36}, Slurm: 2505}) // Slurm is an upgrade step.
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(conf.Text))
	// Output:
	// BlockName=nvl-a_b01 Nodes=gpu[01-09]
	// BlockName=nvl-a_b02
	// BlockName=nvl-a_b03 Nodes=gpu[19-27]
	// BlockName=nvl-a_b04
	// BlockSizes=9,36
}
