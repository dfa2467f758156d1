// Package sysctl reads the kernel settings that bear on reachability.
package sysctl

import (
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/read/tree"
)

const ptraceScope, confPath = "kernel/yama/ptrace_scope", "net/ipv4/conf/"

var perInterface = []string{"arp_announce", "arp_filter", "arp_ignore", "rp_filter"}

// Matters reports whether Read would keep the setting at that path.
func Matters(name string) bool {
	return name == ptraceScope || strings.HasPrefix(name, confPath) && slices.Contains(perInterface, path.Base(name))
}

// Read takes /proc/sys, and returns nil if it has none of them.
func Read(dir tree.Node) map[string]string {
	sysctls := map[string]string{}
	if value := dir.Text(ptraceScope); value != "" {
		sysctls[ptraceScope] = value
	}
	conf := dir.At(confPath)
	for _, netdev := range conf.Names() {
		home := conf.At(netdev)
		for _, name := range perInterface {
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
