package recorded

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"testing/fstest"
)

// defaultCPUInfo is the processor of recordings that name none.
const defaultCPUInfo = "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n"

// facts is a line of a hosts file.
type facts struct {
	Description json.RawMessage
	// Sysfs has a string for a file, and {"link": target} for a link.
	Sysfs    map[string]any
	Procfs   map[string]string
	CPUInfo  string
	IPAddr   json.RawMessage `json:"ip_addr"`
	IPRoute  json.RawMessage `json:"ip_route"`
	IPRoute6 json.RawMessage `json:"ip_route6"`

	described struct {
		Hostname  string
		BootID    string `json:"boot_id"`
		MachineID string `json:"machine_id"`
		NS        map[string]uint64
		HCAs      []describedHCA
		NVIDIA    struct{ NVML bool }
		GPUs      []struct {
			NVLinkDomain *string `json:"nvlink_domain"`
		}
	}
}

type describedHCA struct {
	Name         string
	DC, DEVX     bool
	LAG          int
	TagMatching  bool   `json:"tag_matching"`
	DeviceMemory uint64 `json:"device_memory"`
	Ports        []struct {
		MTU         int
		GRHRequired bool `json:"grh_required"`
	}
}

// capture returns the files that the lab's captures command writes.
func (f *facts) capture() fs.FS {
	files := fstest.MapFS{}
	add := func(name, content string, mode fs.FileMode) {
		files[name] = &fstest.MapFile{Data: []byte(content), Mode: mode | 0o644}
		for dir := path.Dir(name); dir != "." && files[dir] == nil; dir = path.Dir(dir) {
			files[dir] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
		}
	}
	for name, content := range f.Sysfs {
		switch content := content.(type) {
		case string:
			add("sys/"+name, content, 0)
		case map[string]any:
			add("sys/"+name, fmt.Sprint(content["link"]), fs.ModeSymlink)
		}
	}
	for name, content := range f.Procfs {
		add("proc/"+name, content, 0)
	}
	if len(f.described.GPUs) > 0 {
		add("nvml.json", f.nvmlSnapshot(), 0)
	}
	for kind, inode := range f.described.NS {
		add("proc/self/ns/"+kind, fmt.Sprintf("%s:[%d]", kind, inode), fs.ModeSymlink)
	}
	for name, content := range map[string]string{
		"proc/cpuinfo":                   cmp.Or(f.CPUInfo, defaultCPUInfo),
		"proc/sys/kernel/hostname":       f.described.Hostname + "\n",
		"proc/sys/kernel/random/boot_id": f.described.BootID + "\n",
		"etc/machine-id":                 f.described.MachineID + "\n",
		"ip_-j_addr":                     string(f.IPAddr),
		"ip_-j_-4_route_show_table_all":  string(f.IPRoute),
		"ip_-j_-6_route_show_table_all":  string(f.IPRoute6),
		"verbs.json":                     f.verbsSnapshot(),
	} {
		add(name, content, 0)
	}
	return listedFS{files}
}

// A listedFS has an entry for every folder, which spares it a MapFS's search
// of all names before it can say that one is missing.
type listedFS struct{ fstest.MapFS }

func (l listedFS) Lstat(name string) (fs.FileInfo, error) {
	if parent := l.MapFS[path.Dir(name)]; parent != nil && parent.Mode.IsDir() && l.MapFS[name] == nil {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrNotExist}
	}
	return l.MapFS.Lstat(name)
}

// verbsSnapshot returns what sysfs does not show, as a partial snapshot.
func (f *facts) verbsSnapshot() string {
	type object = map[string]any
	devices := []object{}
	for _, hca := range f.described.HCAs {
		ports := []object{}
		for i, port := range hca.Ports {
			ports = append(ports, object{"number": i + 1, "active_mtu": port.MTU, "grh_required": port.GRHRequired})
		}
		devices = append(devices, object{
			"name": hca.Name, "dc": hca.DC, "devx": hca.DEVX, "lag": hca.LAG,
			"tag_matching": hca.TagMatching, "device_memory": hca.DeviceMemory, "ports": ports,
		})
	}
	text, _ := json.Marshal(object{"reachwire": 1, "devices": devices}) // plain values always encode
	return string(text)
}

// nvmlSnapshot returns what only NVML tells, as a partial snapshot.
func (f *facts) nvmlSnapshot() string {
	type object = map[string]any
	var gpus []object
	for i, gpu := range f.described.GPUs {
		gpus = append(gpus, object{"index": i, "nvlink_domain": gpu.NVLinkDomain})
	}
	text, _ := json.Marshal(object{"reachwire": 1, "gpus": gpus, "gpudirect": object{"nvml": f.described.NVIDIA.NVML}})
	return string(text)
}
