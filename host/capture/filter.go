package capture

import (
	"slices"
	"strings"
)

// wantedFacts matches the paths from a capture's root that a reader of this package may ask for.
var wantedFacts = pattern(`^(` +
	`sys/(class|devices|bus/pci|module|kernel/mm/memory_peers|kernel/debug/mlx5|kernel/iommu_groups)|` +
	`proc/(cmdline|cpuinfo|modules|uptime|self|[0-9]+/(ns|status|environ|limits)|driver|sys/(kernel|net/ipv[46]/conf)|([0-9]+/)?net/vlan)|` +
	`etc/(hostname|machine-id|nccl.conf)|(usr/)?etc/ucx|var/lib/dbus/machine-id|dev)(/|$)`)

// An entryFilter picks the entries of an archive that are worth keeping, as
// they go by. A sosreport has tens of thousands that are not.
type entryFilter struct {
	// top is the deepest folder that holds every file so far. It can only get
	// shorter, and until then entries below it pass for text and are kept.
	top     []string
	started bool
}

// sizeLimit returns the size up to which an entry is kept, or 0.
func (f *entryFilter) sizeLimit(name string, isDir bool) int64 {
	parts := strings.Split(name, "/")
	if !isDir && !slices.ContainsFunc(parts, isClutter) {
		f.narrow(parts[:len(parts)-1])
	}
	inside := parts[commonLength(f.top, parts):]
	switch {
	case len(inside) <= 1 || !f.started:
		return maxFileBytes
	case inside[0] == sosCommands:
		// One plugin's folder is enough to show that this is a sosreport.
		if len(inside) == 2 || len(inside) == 3 && sosCommand().MatchString(inside[2]) {
			return maxFileBytes
		}
	case wantedFacts().MatchString(strings.Join(inside, "/")):
		return maxProcBytes
	case !slices.Contains(factFolders, inside[0]) && !slices.Contains(otherFolders, inside[0]) && !isSosreport(parts[0]):
		return maxFileBytes
	}
	return 0
}

func (f *entryFilter) narrow(dir []string) {
	if f.started {
		f.top = f.top[:commonLength(f.top, dir)]
		return
	}
	f.top, f.started = dir, true
	if at := slices.IndexFunc(dir, marksRoot); at >= 0 {
		f.top = dir[:at]
	}
	if len(dir) > 0 && isSosreport(dir[0]) {
		f.top = dir[:1]
	}
}

func isSosreport(folder string) bool { return strings.HasPrefix(folder, "sosreport-") }

func commonLength(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
