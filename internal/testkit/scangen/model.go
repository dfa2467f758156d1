package scangen

import (
	"bytes"
	"fmt"
)

// Model returns NVL576 domains of 144 hosts each, in Topograph's format.
func Model(domains int) string {
	const racks, hosts = 16, 9
	var core, spines, blocks bytes.Buffer
	for domain := range domains {
		fmt.Fprintf(&core, "    - sw-%04d\n", domain+1)
		fmt.Fprintf(&spines, "  sw-%04d:\n    switches:\n", domain+1)
		for rack := range racks {
			name, first := fmt.Sprintf("rack-%d-%02d", domain+1, rack+1), (domain*racks+rack)*hosts
			fmt.Fprintf(&spines, "    - %s\n", name)
			fmt.Fprintf(&blocks, "- switch: %s\n  nodes:\n  - node[%06d-%06d]\n  annotations:\n", name, first+1, first+hosts)
			fmt.Fprintf(&blocks, "    accelerator.topology.test/domain: domain-%04d\n    accelerator.topology.test/sub-domain: %s\n", domain+1, name)
		}
	}
	return "switches:\n  core:\n    switches:\n" + core.String() + spines.String() + "blocks:\n" + blocks.String()
}
