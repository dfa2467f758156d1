package wireup

import (
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
)

// defaultModules is the order that we take for an installation that is not known.
var defaultModules = []string{"cuda", "cuda_gdrcopy", "ib", "ib_mlx5", "ib_mlx5_gda", "ib_efa", "rdmacm", "rocm", "ze", "gaudi", "cma", "knem", "xpmem"}

// linkedBy names the module that brings another along as its library, whatever UCX_MODULES says.
var linkedBy = map[string]string{"ib": "rdmacm", "cuda": "ib_mlx5_gda"}

// loadedModules returns the installed modules that UCX loads under UCX_MODULES. That has patterns
// for the last part of a name: ib_mlx5_gda is gda, and ib_mlx5 must be loaded to load it.
func loadedModules(installed []string, allowed allowList) []string {
	if !allowed.restricted {
		return installed
	}
	var loads func(module string) bool
	loads = func(module string) bool {
		cut := strings.LastIndexByte(module, '_')
		named := slices.ContainsFunc(allowed.names, func(pattern string) bool {
			matches, _ := path.Match(pattern, module[cut+1:])
			return matches
		})
		if allowed.admits(named) && (cut < 0 || loads(module[:cut])) {
			return true
		}
		return slices.Contains(installed, linkedBy[module]) && loads(linkedBy[module])
	}
	return group.Where(installed, loads)
}
