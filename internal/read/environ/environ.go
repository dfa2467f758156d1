// Package environ picks from an environment the variables that a host keeps, and reads nccl.conf.
package environ

import (
	"strings"

	"github.com/reachwire/reachwire/host"
)

// Prefixes holds the start of the kept variables' names, for each program.
var Prefixes = []string{"UCX_", "NCCL_", "CUDA_VISIBLE_DEVICES"}

// place returns the map of h that holds a variable, or nil.
func place(h *host.Host, name string) *map[string]string {
	switch {
	case strings.HasPrefix(name, "UCX_"):
		return &h.UCX.Env
	case strings.HasPrefix(name, "NCCL_"):
		return &h.NCCL.Env
	case name == "CUDA_VISIBLE_DEVICES", name == "CUDA_DEVICE_ORDER":
		return &h.CUDA.Env
	}
	return nil
}

// Keeps reports whether a host keeps that variable.
func Keeps(name string) bool {
	var h host.Host
	return place(&h, name) != nil
}

// Know records that h's variables with one of the Prefixes are known, even if there are none.
func Know(h *host.Host, prefix string) {
	if env := place(h, prefix); env != nil && *env == nil {
		*env = map[string]string{}
	}
}

// Set records a variable, if it is one that a host keeps.
func Set(h *host.Host, name, value string) {
	if env := place(h, name); env != nil {
		Know(h, name)
		(*env)[name] = value
	}
}

// Read replaces h's variables by those of a whole environment. The first of two wins, as in getenv.
func Read(h *host.Host, environ []string) {
	for _, prefix := range Prefixes {
		*place(h, prefix) = map[string]string{}
	}
	for i := len(environ) - 1; i >= 0; i-- {
		if name, value, ok := strings.Cut(strings.ToValidUTF8(environ[i], "\ufffd"), "="); ok {
			Set(h, name, value)
		}
	}
}

// NCCLConf reads nccl.conf files, the user's first. NCCL takes each line as it stands, with any
// quotes and spaces, and the first value of a name wins.
func NCCLConf(texts ...string) map[string]string {
	conf := map[string]string{}
	for _, text := range texts {
		for line := range strings.Lines(strings.ToValidUTF8(text, "\ufffd")) {
			name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			if _, seen := conf[name]; ok && !seen && strings.HasPrefix(name, "NCCL_") && !strings.ContainsAny(name, " \t") {
				conf[name] = value
			}
		}
	}
	return conf
}
