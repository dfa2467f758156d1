package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/wireup"
)

var routeNames = map[wireup.RouteKind]string{
	wireup.RouteNone: "none", wireup.RouteTCP: "TCP", wireup.RouteStaged: "staged",
	wireup.RouteGPUDirect: "GPUDirect", wireup.RoutePCIe: "PCIe", wireup.RouteNVLink: "NVLink",
}

// printRoutes gives alike routes one line, or with -v each its own.
func (a *app) printRoutes(routes []pair.Route) {
	if len(routes) == 0 {
		return
	}
	type likeness struct {
		kind       wireup.RouteKind
		gbps       string
		code       fabric.Code
		gpuA, gpuB int
	}
	heading := []string{"GPUs", "route", "Gb/s", "devices", ""}
	var rows [][]term.Cell
	for _, alike := range group.By(routes, func(r pair.Route) likeness {
		if a.verbose {
			return likeness{gpuA: r.GPUA, gpuB: r.GPUB}
		}
		return likeness{kind: r.Kind, gbps: lanesGbps(r.Bandwidth), code: r.Code}
	}) {
		first, tone := alike[0], term.Good
		if first.Code != "" {
			heading[len(heading)-1], tone = "why not", term.Bad
		}
		devices := deviceNames(alike, func(r pair.Route) []string { return r.DevicesA })
		if theirs := deviceNames(alike, func(r pair.Route) []string { return r.DevicesB }); theirs != devices {
			devices += " -> " + theirs
		}
		rows = append(rows, slices.Concat(term.Row(gpuPairNames(alike)), []term.Cell{{Text: routeNames[first.Kind], Tone: tone}},
			term.Row(lanesGbps(first.Bandwidth), devices, string(first.Code))))
	}
	a.out.Blank()
	a.out.Table(heading, rows)
}

// deviceNames leaves out the number of a first port, so that the names fold: mlx5_[0,3-6].
func deviceNames(routes []pair.Route, of func(pair.Route) []string) string {
	names := group.Map(slices.Concat(group.Map(routes, of)...), func(name string) string { return strings.TrimSuffix(name, ":1") })
	if len(names) == 0 {
		return "-"
	}
	return hostlist.Compress(group.Distinct(names))
}

// gpuPairNames returns "0-3 -> 4-7" for all pairs of those GPUs, and otherwise counts the pairs.
func gpuPairNames(routes []pair.Route) string {
	numbers := func(of func(pair.Route) int) []string {
		return group.Distinct(group.Map(routes, func(r pair.Route) string { return strconv.Itoa(of(r)) }))
	}
	short := func(numbers []string) string { return strings.Trim(hostlist.Compress(numbers), "[]") }
	own, theirs := numbers(func(r pair.Route) int { return r.GPUA }), numbers(func(r pair.Route) int { return r.GPUB })
	switch {
	case len(own)*len(theirs) == len(routes):
		return short(own) + " -> " + short(theirs)
	case !slices.ContainsFunc(routes, func(r pair.Route) bool { return r.GPUA != r.GPUB }):
		return short(own) + " -> same"
	}
	return hostCount(len(routes), "pair")
}
