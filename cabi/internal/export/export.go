// Package export packs what one process tells its peers about itself: its host's
// facts and its own settings, in a few hundred bytes for each port.
//
// The bytes are a signature and a zlib stream of two lines of JSON: the settings,
// and a snapshot. So they carry a checksum, and releases read each other's as they do snapshots.
package export

import (
	"bytes"
	"compress/zlib"
	_ "embed" // for the dictionary
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// The signature ends in the format's number.
const signature = "RW\x01"

// dictionary holds the usual keys and values, which would otherwise be most of a small host's bytes. It is part of the format.
//
//go:embed dictionary.txt
var dictionary []byte

// settings is the part of [wireup.Options] that describes a real process. A caller's rule for rc_gda is not UCX's.
type settings struct {
	Env      map[string]string `json:"env,omitempty"`
	Version  uint32            `json:"ucx,omitempty"`
	Features uint32            `json:"features,omitempty"`
	GPUs     []int             `json:"gpus,omitempty"`
	Memory   wireup.Memory     `json:"memory,omitempty"`
}

// Pack returns the bytes of a process.
func Pack(h *host.Host, options wireup.Options) ([]byte, error) {
	packed := bytes.NewBufferString(signature)
	w, err := zlib.NewWriterLevelDict(packed, zlib.BestCompression, dictionary)
	if err != nil {
		return nil, err
	}
	own := settings{options.Env, uint32(options.Version), uint32(options.Features), options.GPUs, options.Memory}
	err = errors.Join(json.NewEncoder(w).Encode(own), host.Encode(w, forPeers(h)), w.Close())
	return packed.Bytes(), err
}

// Unpack reads what Pack wrote, and ignores bytes after it: a collective operation may pad them.
func Unpack(packed []byte) (*host.Host, wireup.Options, error) {
	text, err := inflate(packed)
	var h *host.Host
	var theirs settings
	if line, snapshot, _ := bytes.Cut(text, []byte("\n")); err == nil {
		h, err = host.Decode(snapshot)
		err = errors.Join(err, json.Unmarshal(line, &theirs))
	}
	if err != nil {
		return nil, wireup.Options{}, fmt.Errorf("the peer's facts: %w", err)
	}
	return h, wireup.Options{
		Env: theirs.Env, Version: reach.Version(theirs.Version), Features: wireup.Features(theirs.Features), GPUs: theirs.GPUs, Memory: theirs.Memory,
	}, nil
}

func inflate(packed []byte) ([]byte, error) {
	stream, signed := bytes.CutPrefix(packed, []byte(signature))
	if !signed {
		return nil, errors.New("the bytes are not from reachwire_export, or have a newer format")
	}
	var text []byte
	r, err := zlib.NewReaderDict(bytes.NewReader(stream), dictionary)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(r, host.MaxSnapshotBytes+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the bytes are cut or damaged (%w)", err)
	case len(text) > host.MaxSnapshotBytes:
		return nil, fmt.Errorf("they unpack to more than the limit of %d MiB", host.MaxSnapshotBytes>>20)
	}
	return text, nil
}

// forPeers leaves out what can be large and has no part in an answer about two hosts.
func forPeers(h *host.Host) *host.Host {
	h = h.Clone()
	h.Health = nil
	h.Neighbours = wire.NeighboursThatMatter(h)

	// A Kubernetes node has a veth, with routes and sysctls, for each pod.
	toPods, diverting := map[string]bool{}, divertingNetdevs(h)
	h.Netdevs = slices.DeleteFunc(h.Netdevs, func(n host.Netdev) bool {
		routable := slices.ContainsFunc(slices.Concat(n.IPv4, n.IPv6), func(p netip.Prefix) bool { return p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast() })
		toPods[n.Name] = n.Kind.Is("veth") && !routable && !diverting[n.Name] && !hasPort(h, n.Name)
		return toPods[n.Name]
	})
	for _, routing := range []*host.Routing{&h.IPv4, &h.IPv6} {
		routing.Routes = slices.DeleteFunc(routing.Routes, func(r host.Route) bool { return toPods[r.Dev] })
	}
	maps.DeleteFunc(h.Sysctls, func(name, _ string) bool {
		parts := strings.Split(name, "/")
		return len(parts) > 1 && toPods[parts[len(parts)-2]]
	})
	return h
}

// divertingNetdevs names the interfaces with a route that could take a peer's traffic. One to a single
// address outside the RDMA interfaces' subnets and routes leads to a pod.
func divertingNetdevs(h *host.Host) map[string]bool {
	routes, diverting := slices.Concat(h.IPv4.Routes, h.IPv6.Routes), map[string]bool{}
	var fabric []netip.Prefix
	for _, alike := range group.By(routes, func(r host.Route) string { return r.Dev }) {
		if dev := alike[0].Dev; dev == "" || hasPort(h, dev) {
			fabric = append(fabric, group.Map(alike, func(r host.Route) netip.Prefix { return r.Dst })...)
		}
	}
	for _, r := range routes {
		if to := r.Dst.Addr(); !diverting[r.Dev] && !to.IsLinkLocalUnicast() && !to.IsMulticast() {
			diverting[r.Dev] = !r.Dst.IsSingleIP() || slices.ContainsFunc(fabric, func(p netip.Prefix) bool { return p.Bits() > 0 && p.Contains(to) })
		}
	}
	return diverting
}

func hasPort(h *host.Host, netdev string) bool {
	for _, device := range h.Devices {
		for _, port := range device.Ports {
			if port.Netdev.Is(netdev) || slices.ContainsFunc(port.GIDs, func(e host.GIDEntry) bool { return e.Netdev.Is(netdev) }) {
				return true
			}
		}
	}
	return false
}
