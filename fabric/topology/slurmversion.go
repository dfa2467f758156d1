package topology

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// A SlurmVersion is a release of Slurm, such as 2505 for 25.05. Zero stands for every release from 24.05 on.
type SlurmVersion int

const (
	// slurmBlocks brought the block plugin, with BlockLevels and blocks of one size.
	slurmBlocks SlurmVersion = 2311
	// slurmSizes brought BlockSizes, and blocks above the base size.
	slurmSizes SlurmVersion = 2405
	// slurmGaps brought topology.yaml, and empty and short blocks. Before it, slurmctld exits on those.
	slurmGaps SlurmVersion = 2505
)

var slurmVersionText = regexp.MustCompile(`^(?:slurm(?:-wlm)?[ -])?(\d\d)\.(0\d|1[0-2])(?:[.-].*)?$`)

// ParseSlurmVersion reads "25.05", "25.05.3" or what "sinfo --version" prints.
func ParseSlurmVersion(text string) (SlurmVersion, error) {
	match := slurmVersionText.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a release of Slurm, such as 25.05", text)
	}
	number, err := strconv.Atoi(match[1] + match[2])
	return SlurmVersion(number), err
}

func (v SlurmVersion) String() string { return fmt.Sprintf("%02d.%02d", v/100, v%100) }

// fitSlurm rewrites the layout where that release would not start with it.
//
// Without empty blocks, nothing keeps the larger blocks aligned with the domains.
// Each NVLink domain then becomes one base block, which keeps the promise that
// matters. keepBase tells that the user chose the base size.
func (l *blockLayout) fitSlurm(version SlurmVersion, keepBase bool) {
	if version = cmp.Or(version, slurmSizes); version >= slurmGaps {
		return
	}
	// Padding at the end aligns nothing.
	for len(l.blocks[len(l.blocks)-1].hosts) == 0 {
		l.blocks = l.blocks[:len(l.blocks)-1]
	}
	refused := func(b block) bool {
		return len(b.hosts) < l.sizes[0] || version < slurmSizes && len(b.hosts) > l.sizes[0]
	}
	if !slices.ContainsFunc(l.blocks, refused) {
		return
	}
	planned, level := l.sizes, max(slices.Index(l.levels, Domain), 0)
	l.blocks, l.names = nil, ident.Set{}
	for _, g := range l.groupsAt(level) {
		name := g.id
		if g.fallback {
			name = ident.Clean("no-" + l.levels[level] + "-" + g.id)
		}
		l.blocks = append(l.blocks, block{l.names.Take(name), g.group(l.levels, level).AllHosts()})
	}
	l.sizes = planned[:1]
	if !keepBase || level > 0 || !slices.ContainsFunc(l.blocks, func(b block) bool { return len(b.hosts) >= planned[0] }) {
		l.sizes = []int{fullestBase(l.blocks, planned[0], level > 0)}
	}
	// Notes on sizes and positions are about the layout that is not written.
	l.findings = nil
	if !slices.Equal(l.sizes, planned) {
		l.findings = append(l.findings, finding(fabric.BlocksReduced, fabric.Warning, "BlockSizes="+joinSizes(l.sizes, ","),
			"BlockSizes=%s needs empty or short blocks, at which slurmctld before %s exits. So each %s is one block, and only a job of up to %s is sure to stay in one.",
			joinSizes(planned, ","), slurmGaps, l.levels[level], words.Count(l.sizes[0], "host")))
	}
	l.dropRefused(version)
}

// fullestBase returns the base size at which Slurm can plan with the most hosts.
// A smaller one keeps more blocks, and a larger one more hosts of each.
func fullestBase(blocks []block, limit int, unlimited bool) (base int) {
	sizes := make([]int, len(blocks))
	for i, b := range blocks {
		if sizes[i] = len(b.hosts); !unlimited {
			sizes[i] = min(sizes[i], limit)
		}
	}
	slices.Sort(sizes)
	most := 0
	for i, size := range sizes {
		if hosts := size * (len(sizes) - i); hosts >= most {
			base, most = size, hosts
		}
	}
	return base
}

// dropRefused leaves out the short blocks, and for the first release the hosts above the base size.
func (l *blockLayout) dropRefused(version SlurmVersion) {
	base := l.sizes[0]
	var kept []block
	var spares []string
	leftOut := func(hosts []string, format string, args ...any) {
		for _, f := range aboutHosts(fabric.HostLeftOut, fabric.Warning, hosts, format, args...) {
			f.Fix = fmt.Sprintf("Slurm starts no job on a host that is in no block. With Slurm %s or later, add --slurm %[1]s. Otherwise add the missing hosts to a source, or lower --block-sizes.", slurmGaps)
			l.findings = append(l.findings, f)
		}
	}
	for _, b := range l.blocks {
		if len(b.hosts) < base {
			leftOut(b.hosts, "Block %s has %d of %d hosts, at which slurmctld before %s exits.", b.name, len(b.hosts), base, slurmGaps)
			continue
		}
		if version < slurmSizes {
			hosts := slices.SortedFunc(slices.Values(b.hosts), hostlist.Compare)
			b.hosts, spares = hosts[:base], append(spares, hosts[base:]...)
		}
		kept = append(kept, b)
	}
	leftOut(spares, "Slurm %s wants exactly %d hosts in each block.", version, base)
	l.blocks = kept
}
