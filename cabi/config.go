//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"bytes"
	"fmt"
	"net/netip"
	"runtime/debug"
	"strings"
	"unsafe"

	"github.com/reachwire/reachwire/cabi/internal/view"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/live"
	"github.com/reachwire/reachwire/internal/textline"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// The limits of a config.
const (
	maxSettings = 1 << 16
	maxRoutes   = 1 << 20
)

var gdaPolicies = [...]reach.GDAPolicy{
	C.REACHWIRE_GDA_RELAXED:    reach.GDARelaxed,
	C.REACHWIRE_GDA_IB:         reach.GDAIB,
	C.REACHWIRE_GDA_ALWAYS:     reach.GDAAlways,
	C.REACHWIRE_GDA_BY_VERSION: reach.GDAByVersion,
}

var stacks = [...]pair.Stack{C.REACHWIRE_STACK_UCX: pair.UCX, C.REACHWIRE_STACK_VERBS: pair.Verbs}

func badConfig(format string, args ...any) error {
	return failf(C.REACHWIRE_ERR_ARGUMENT, "config."+format, args...)
}

// factsFrom gathers what a config names. The result refers to none of the caller's memory.
func factsFrom(config *C.reachwire_config_t) (*view.Facts, error) {
	if err := checkSource(config); err != nil {
		return nil, err
	}
	environ, err := environFrom(config.settings)
	if err != nil {
		return nil, err
	}
	options, err := optionsFrom(config, environ)
	if err != nil {
		return nil, err
	}
	setup := pair.Setup{Stack: stacks[config.stack], Process: options}
	switch config.source {
	case C.REACHWIRE_FROM_FIELDS:
		own, err := ownIfaceFrom(config)
		if err != nil {
			return nil, err
		}
		return view.OfIface(own, options)
	case C.REACHWIRE_FROM_SNAPSHOT:
		h, err := host.Decode(textline.Decode(borrow(unsafe.Pointer(config.snapshot), config.snapshot_length, host.MaxSnapshotBytes+1)))
		if err != nil {
			return nil, err
		}
		return view.OfHost(h, setup, nil)
	}
	// Reading a machine leaves megabytes of garbage, and later calls may never make enough to collect it.
	defer debug.FreeOSMemory()
	machine, err := live.Read(live.Options{Environ: environ})
	if err != nil {
		return nil, failure{C.REACHWIRE_ERR_SYSTEM, err}
	}
	return view.OfHost(machine.Host, setup, machine.Warnings)
}

// checkSource refuses members that the source would ignore: the view would be of another host than was meant.
func checkSource(config *C.reachwire_config_t) error {
	hasFields := config.transport != 0 || config.prefix_length != 0 || config.own != C.reachwire_peer_t{} ||
		config.netdev != nil || config.routes != nil || config.route_count != 0
	switch {
	case config.source > C.REACHWIRE_FROM_FIELDS:
		return badConfig("source is %d, which is no REACHWIRE_FROM_* value", config.source)
	case int(config.stack) >= len(stacks):
		return badConfig("stack is %d, which is no REACHWIRE_STACK_* value", config.stack)
	case config.memory > C.REACHWIRE_MEMORY_GPU:
		return badConfig("memory is %d, which is no REACHWIRE_MEMORY_* value", config.memory)
	case config.source == C.REACHWIRE_FROM_FIELDS && (config.memory != C.REACHWIRE_MEMORY_HOST || config.gpus != nil):
		return badConfig("memory and gpus need a machine or a snapshot as their source")
	case config.source == C.REACHWIRE_FROM_FIELDS && config.stack != C.REACHWIRE_STACK_UCX:
		return badConfig("stack needs a machine or a snapshot as its source")
	case config.source == C.REACHWIRE_FROM_SNAPSHOT && config.snapshot == nil:
		return badConfig("snapshot is NULL")
	case config.source != C.REACHWIRE_FROM_SNAPSHOT && (config.snapshot != nil || config.snapshot_length != 0):
		return badConfig("snapshot is set, but the source is not REACHWIRE_FROM_SNAPSHOT")
	case config.source != C.REACHWIRE_FROM_FIELDS && hasFields:
		return badConfig("source is not REACHWIRE_FROM_FIELDS, but some of its members are set")
	}
	return nil
}

func environFrom(list **C.char) ([]string, error) {
	var environ []string
	for at := list; at != nil && *at != nil; at = (**C.char)(unsafe.Add(unsafe.Pointer(at), unsafe.Sizeof(*at))) {
		if len(environ) == maxSettings {
			return nil, failf(C.REACHWIRE_ERR_LIMIT, "config.settings has more than the limit of %d strings", maxSettings)
		}
		variable, err := goString(*at)
		if err != nil {
			return nil, fmt.Errorf("config.settings[%d]: %w", len(environ), err)
		}
		environ = append(environ, variable)
	}
	return environ, nil
}

func optionsFrom(config *C.reachwire_config_t, environ []string) (wireup.Options, error) {
	options := wireup.Options{Features: wireup.Features(config.features), Memory: wireup.Memory(config.memory), Env: map[string]string{}}
	if int(config.gda_policy) >= len(gdaPolicies) {
		return options, badConfig("gda_policy is %d, which is no REACHWIRE_GDA_* value", config.gda_policy)
	}
	options.GDAPolicy = gdaPolicies[config.gda_policy]
	if config.features >= C.REACHWIRE_FEATURE_DEVICE<<1 {
		return options, badConfig("features is %#x, which has other bits than REACHWIRE_FEATURE_*", config.features)
	}
	for _, variable := range environ {
		if !strings.HasPrefix(variable, "UCX_") && !strings.HasPrefix(variable, "CUDA_VISIBLE_DEVICES=") {
			continue
		}
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			return options, failf(C.REACHWIRE_ERR_SETTING, "setting %q is not NAME=VALUE", variable)
		}
		options.Env[name] = value
	}
	gpus, err := goString(config.gpus)
	if err == nil && config.gpus != nil {
		options.GPUs, err = wireup.ParseGPUs(gpus)
	}
	if err != nil {
		return options, badConfig("gpus: %w", err)
	}
	release, err := goString(config.ucx_version)
	if err == nil && release != "" {
		options.Version, err = reach.ParseVersion(release)
	}
	if err != nil {
		return options, badConfig("ucx_version: %w", err)
	}
	return options, nil
}

func ownIfaceFrom(config *C.reachwire_config_t) (own wireup.OwnIface, err error) {
	if config.transport == 0 || int(config.transport) > len(reach.Transports()) {
		return own, badConfig("transport is %d, which is no REACHWIRE_TRANSPORT_* value", config.transport)
	}
	if config.prefix_length > 128 {
		return own, badConfig("prefix_length is %d, longer than any IP address", config.prefix_length)
	}
	if !isWhole(&config.own) {
		return own, badConfig("own has a length without an address")
	}
	own.Transport, own.PrefixBits = reach.Transport(config.transport), int(config.prefix_length)
	own.DeviceAddress = bytes.Clone(borrow(config.own.device_address, config.own.device_length, maxPartBytes))
	own.IfaceAddress = bytes.Clone(borrow(config.own.iface_address, config.own.iface_length, maxPartBytes))
	if own.Netdev, err = goString(config.netdev); err != nil {
		return own, fmt.Errorf("config.netdev: %w", err)
	}
	own.Routes, err = routesFrom(config.routes, config.route_count)
	return own, err
}

func routesFrom(list *C.reachwire_route_t, count C.size_t) (*reach.Routes, error) {
	switch {
	case list == nil && count > 0:
		return nil, badConfig("routes is NULL, but route_count is %d", count)
	case list == nil:
		return nil, nil
	case count > maxRoutes:
		return nil, failf(C.REACHWIRE_ERR_LIMIT, "config.route_count is %d, above the limit of %d", count, maxRoutes)
	}
	routes := make([]reach.Route, count)
	for i := range routes {
		var err error
		if routes[i], err = routeFrom(&unsafe.Slice(list, count)[i]); err != nil {
			return nil, fmt.Errorf("config.routes[%d]: %w", i, err)
		}
	}
	return reach.NewRoutes(routes, reach.Gaps{}), nil
}

func routeFrom(in *C.reachwire_route_t) (route reach.Route, err error) {
	if in.destination == nil || in.netdev == nil || in.reserved != 0 {
		return route, failf(C.REACHWIRE_ERR_ARGUMENT, "it needs a destination and a netdev, and reserved must be 0")
	}
	destination, err := goString(in.destination)
	if err != nil {
		return route, err
	}
	if ip, notIP := netip.ParseAddr(destination); notIP == nil {
		route.Dst = netip.PrefixFrom(ip, ip.BitLen())
	} else if route.Dst, err = netip.ParsePrefix(destination); err != nil {
		return route, fmt.Errorf("destination %q is not like 10.1.0.0/16, 10.1.0.7, 0.0.0.0/0 or ::/0", destination)
	}
	route.Local = in.is_local != 0
	route.Netdev, err = goString(in.netdev)
	return route, err
}
