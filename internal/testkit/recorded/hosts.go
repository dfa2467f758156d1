package recorded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
)

// Host returns the recorded host of that id, from any file of the current
// corpus. It says nothing about UCX; the methods of the lines do. The struct is
// the caller's own, but its lists are shared: Clone it before changing those.
func Host(t testing.TB, id string) *host.Host {
	t.Helper()
	return holder(t, id).host(t, id)
}

// Capture returns the capture from which [Host] is read.
func Capture(t testing.TB, id string) fs.FS {
	t.Helper()
	return holder(t, id).facts(t, id).capture()
}

// Description returns what the lab needs to set that host up again.
func Description(t testing.TB, id string) json.RawMessage {
	t.Helper()
	return holder(t, id).facts(t, id).Description
}

// Host returns the line's host, with the settings and the UCX release that answered.
func (r *Reach) Host(t testing.TB) *host.Host {
	t.Helper()
	return r.running(t, r.HostID, r.Env, &Side{UCX: r.UCX}, nil)
}

// HostA returns host A, with its settings, UCX release and order of modules.
func (p *Pair) HostA(t testing.TB) *host.Host {
	t.Helper()
	return p.running(t, p.HostIDA, p.EnvA, &p.A, p.CUDAA)
}

// HostB is like [Pair.HostA].
func (p *Pair) HostB(t testing.TB) *host.Host {
	t.Helper()
	return p.running(t, p.HostIDB, p.EnvB, &p.B, p.CUDAB)
}

func (o origin) running(t testing.TB, id string, env map[string]string, side *Side, cuda *CUDA) *host.Host {
	t.Helper()
	h := o.host(t, id)
	h.UCX.Version = host.Known(side.UCX)
	h.UCX.Env = maps.Clone(env)
	h.UCX.Modules = side.modules()
	if cuda != nil && cuda.Visible != nil {
		h.CUDA.Env = map[string]string{"CUDA_VISIBLE_DEVICES": strings.ReplaceAll(strings.Trim(fmt.Sprint(cuda.Visible), "[]"), " ", ",")}
	}
	return h
}

// modules gives the transport modules in the order in which the side loaded them.
func (s *Side) modules() host.List[string] {
	first := func(module string) int {
		return slices.IndexFunc(s.Resources, func(r Resource) bool {
			return strings.HasPrefix(r.TL, module) || (module == "ib" && strings.Contains(r.Device, ":"))
		})
	}
	modules := host.List[string]{"cuda", "ib", "cma"}
	slices.SortStableFunc(modules, func(a, b string) int { return first(a) - first(b) })
	// These are the modules of conda-forge's builds.
	for _, later := range [][2]string{{"", "rdmacm"}, {"1.18", "ib_mlx5"}, {"1.19", "ib_efa"}, {"1.22", "ib_mlx5_gda"}} {
		if s.UCX >= later[0] {
			modules = append(modules, later[1])
		}
	}
	return modules
}

func holder(t testing.TB, id string) origin {
	t.Helper()
	dir := Current(t).dir
	for _, name := range []string{"bench", "reach", "versions", "pairs", "rules", "efa", "gpu"} {
		o := origin{filepath.Join(dir, name+".hosts.jsonl.gz")}
		if lines, _ := o.hostLines(); lines[id] != nil {
			return o
		}
	}
	t.Fatalf("%s has no host %s", dir, id)
	return origin{}
}

// hostLines returns the lines of the hosts file by id, not yet decoded.
func (o origin) hostLines() (map[string][]byte, error) {
	return once(o.hostsPath, func() (map[string][]byte, error) {
		lines := map[string][]byte{}
		return lines, eachLine(o.hostsPath, func(text []byte) error {
			id, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte(`{"id":"`)), []byte(`"`))
			lines[string(id)] = bytes.Clone(text)
			return nil
		})
	})
}

func (o origin) decodeFacts(id string) (*facts, error) {
	lines, err := o.hostLines()
	if err != nil {
		return nil, err
	}
	var f facts
	if err := json.Unmarshal(lines[id], &f); err != nil {
		return nil, fmt.Errorf("%s: host %s: %w", o.hostsPath, id, err)
	}
	return &f, json.Unmarshal(f.Description, &f.described)
}

func (o origin) facts(t testing.TB, id string) *facts {
	t.Helper()
	f, err := o.decodeFacts(id)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (o origin) host(t testing.TB, id string) *host.Host {
	t.Helper()
	shared, err := once(o.hostsPath+"#"+id, func() (*host.Host, error) {
		f, err := o.decodeFacts(id)
		if err != nil {
			return nil, err
		}
		read, err := capture.Read(f.capture())
		return read.Host, err
	})
	if err != nil {
		t.Fatalf("host %s: %v", id, err)
	}
	own := *shared
	return &own
}
