package wireup

import (
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

// shareCachedNetdevs models a quirk of uct_ib_device_get_roce_ndev_index. From
// 1.20.1 it caches a GID's netdev by system device, not by adapter. So adapters
// that share a PCI function, or have none as Soft-RoCE, all check the routes of
// the first one's netdev.
func (o *opener) shareCachedNetdevs() {
	if !o.rules.CachesNetdev {
		return
	}
	type key struct {
		systemDevice, port, gidIndex int
		// A peer of the other family is refused before the cache is filled.
		ipv6 bool
	}
	first := map[key]*Resource{}
	for _, r := range o.Resources {
		if r.Port == nil || r.Netdev == "" || r.GIDIndex == UnknownGIDIndex ||
			r.IB.Mode != reach.ModeRoute || r.IB.Address.RoCEVersion() != ibaddr.RoCEv2 {
			continue
		}
		k := key{r.SystemDevice, r.Port.Facts.Number, r.GIDIndex, r.IP.Is6()}
		if first[k] == nil {
			first[k] = r
		}
		r.Link = first[k].Link
	}
}
