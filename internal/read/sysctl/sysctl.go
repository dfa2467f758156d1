// Package sysctl reads the kernel settings that bear on reachability.
package sysctl

import (
	"path"
	"slices"

	"github.com/reachwire/reachwire/internal/read/tree"
)

const ptraceScope = "kernel/yama/ptrace_scope"

// perInterface holds the settings of each family's folder of interfaces.
var perInterface = map[string][]string{
	"net/ipv4/conf": {"accept_local", "arp_announce", "arp_filter", "arp_ignore", "ignore_routes_with_linkdown", "rp_filter"},
	"net/ipv6/conf": {"ignore_routes_with_linkdown"},
}

// Matters reports whether Read would keep the setting at that path.
func Matters(name string) bool {
	return name == ptraceScope || slices.Contains(perInterface[path.Dir(path.Dir(name))], path.Base(name))
}

// Read takes /proc/sys, and returns nil if it has none of them.
func Read(dir tree.Node) map[string]string {
	sysctls := map[string]string{}
	if value := dir.Text(ptraceScope); value != "" {
		sysctls[ptraceScope] = value
	}
	for folder, names := range perInterface {
		conf := dir.At(folder)
		for _, netdev := range conf.Names() {
			home := conf.At(netdev)
			for _, name := range names {
				if value := home.Text(name); value != "" {
					sysctls[path.Join(folder, netdev, name)] = value
				}
			}
		}
	}
	if len(sysctls) == 0 {
		return nil
	}
	return sysctls
}
