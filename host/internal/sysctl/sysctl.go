// Package sysctl reads the kernel settings that bear on reachability.
package sysctl

import "github.com/reachwire/reachwire/host/internal/tree"

// Read takes /proc/sys, and returns nil if it has none of them.
func Read(dir tree.Node) map[string]string {
	sysctls := map[string]string{}
	if value := dir.Text("kernel/yama/ptrace_scope"); value != "" {
		sysctls["kernel/yama/ptrace_scope"] = value
	}
	const confPath = "net/ipv4/conf/"
	conf := dir.At(confPath)
	for _, netdev := range conf.Names() {
		home := conf.At(netdev)
		for _, name := range []string{"arp_announce", "arp_filter", "arp_ignore", "rp_filter"} {
			if value := home.Text(name); value != "" {
				sysctls[confPath+netdev+"/"+name] = value
			}
		}
	}
	if len(sysctls) == 0 {
		return nil
	}
	return sysctls
}
