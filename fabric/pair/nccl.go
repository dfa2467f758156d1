package pair

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/wireup"
)

// ncclSettings names the lanes' ports for NCCL. It takes one GID index and one
// P_Key index for all ports, so those are given only where the ports agree.
func ncclSettings(lanes []lane, a *Side) *Settings {
	var ports [2][]string
	var pkeyIndexes [2][]int
	var gidIndexes []int
	for _, l := range lanes {
		side := 1
		if l.from == a {
			side = 0
		}
		port, gidIndex := l.local.Port, wireup.UnknownGIDIndex
		if port == nil || l.roles == 0 {
			continue
		}
		if isRoCE(port) {
			gidIndex = l.local.GIDIndex
		}
		ports[side], gidIndexes = appendNew(ports[side], port.Name), appendNew(gidIndexes, gidIndex)
		pkeyIndexes[side] = appendNew(pkeyIndexes[side], pkeyIndex(l.local))
	}
	if ports[0] == nil || ports[1] == nil {
		return nil
	}
	var env [2]map[string]string
	for i := range env {
		slices.SortFunc(ports[i], hostlist.Compare)
		// The leading = asks for exact names: mlx5_1 would match mlx5_10 too.
		env[i] = map[string]string{"NCCL_IB_HCA": "=" + strings.Join(ports[i], ",")}
		if len(gidIndexes) == 1 && gidIndexes[0] != wireup.UnknownGIDIndex {
			env[i]["NCCL_IB_GID_INDEX"] = strconv.Itoa(gidIndexes[0])
		}
		if len(pkeyIndexes[i]) == 1 && pkeyIndexes[i][0] > 0 {
			env[i]["NCCL_IB_PKEY"] = strconv.Itoa(pkeyIndexes[i][0])
		}
	}
	return &Settings{env[0], env[1]}
}

// pkeyIndex returns the slot of a resource's P_Key, by which verbs programs name it.
func pkeyIndex(r *wireup.Resource) int {
	for _, entry := range r.Port.Facts.PKeys {
		if entry.PKey == r.IB.Address.PKey {
			return entry.Index
		}
	}
	return 0
}
