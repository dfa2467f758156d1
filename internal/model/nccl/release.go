package nccl

import (
	"fmt"
	"regexp"
	"strconv"
)

// A Version is a release of NCCL, numbered as ncclGetVersion does: 2.27.3 is 22703.
type Version int

// Oldest and Newest bound the releases whose source or behaviour the model was drawn from.
const (
	Oldest Version = 2_18_01
	Newest Version = 2_32_03
)

// What differs between releases. Each constant is the first release with that behaviour.
const (
	mergesPorts         Version = 2_20_03 // the two ports of one card become one device
	choosesGID          Version = 2_21_05 // before, RoCE takes GID 0 unless an index is set
	routesByFLID        Version = 2_22_03 // InfiniBand peers in other subnets are addressed by GID
	mergesAllOrNone     Version = 2_22_03 // one card with another number of ports turns merging off
	refusesOtherRelease Version = 2_23_04 // all ranks must run one release
	mergesByDistance    Version = 2_24_03 // the topology merges, up to NCCL_NET_MERGE_LEVEL
	directOverC2C       Version = 2_27_03 // a Grace CPU between GPU and adapter does not stop GPUDirect
	knowsXDR            Version = 2_27_06 // before, an XDR port counts as NDR
	skipsIdleNetdevs    Version = 2_28_03 // interfaces without a link are left out, and virbr comes last
	sortsByPCIAddress   Version = 2_29_07 // before, adapters are in the order in which verbs lists them
	relayNeedsDirect    Version = 2_30_03 // PXN goes only through a GPU that has GPUDirect
	honoursGRHRequired  Version = 2_30_07 // a port that needs a GRH gets one
	spreadsByLocalGPUs  Version = 2_30_07 // a GPU's first adapter depends on its place among those that share it
	knowsZen3           Version = 2_31_00 // AMD's link between sockets counts for more
	spreadsByIndex      Version = 2_32_03 // on its index again, as in earlier releases
	portOrderVaries     Version = 2_32_03 // one input has given both orders of a card's unmerged ports
	ignoresWords        Version = 2_32_03 // a word in place of a number leaves the default; before, it is 0
	findsPKeyByValue    Version = 2_32_03 // NCCL_IB_PKEY_VALUE
)

var versionText = regexp.MustCompile(`^v?(\d)\.(\d\d?)(?:\.(\d\d?))?(?:$|[-+.])`)

// ParseVersion reads a version as NCCL and its packages print it: 2.27.3, 2.27.3+cuda12.9, 2.27.
// Without a third number it is the last release of that series.
func ParseVersion(text string) (Version, error) {
	parts := versionText.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a version of NCCL, such as %v", text, Newest)
	}
	version := 0
	for _, part := range parts[1:] {
		number, err := strconv.Atoi(part)
		if err != nil {
			number = lastOfSeries
		}
		version = 100*version + number
	}
	return Version(version), nil
}

const lastOfSeries = 99

func (v Version) String() string {
	if v%100 == lastOfSeries {
		return fmt.Sprintf("%d.%d", v/10000, v/100%100)
	}
	return fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100)
}

// IsModelled reports whether the release is of a series from [Oldest] to [Newest].
func (v Version) IsModelled() bool { return Oldest/100 <= v/100 && v/100 <= Newest/100 }

// ChoosesGID reports whether the release looks for a routable GID when no index is set.
func (v Version) ChoosesGID() bool { return v >= choosesGID }

// Refuses reports whether a job ends because its ranks run these two releases.
func (v Version) Refuses(other Version) bool {
	series := v%100 == lastOfSeries || other%100 == lastOfSeries
	return max(v, other) >= refusesOtherRelease && v != other && (!series || v/100 != other/100)
}
