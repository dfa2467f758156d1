// Package paste reads a [host.Host] from the output of the usual tools.
package paste

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// ErrNotUnderstood reports text that holds no output of a known tool.
var ErrNotUnderstood = errors.New("no output of a known tool found")

// A Result is what a text says about one host.
type Result struct {
	Host *host.Host
	// Ignored holds the lines that were not understood.
	Ignored []Line
	// Conflicts holds the facts to which the text gives two values.
	Conflicts []Conflict
}

// A Line is a line of the text. Numbers start at 1.
type Line struct {
	Number int
	Text   string
}

// A Conflict is a fact with two values. The later one, on Line, is kept.
type Conflict struct {
	Line           int
	Fact           string
	Earlier, Later string
}

// Parse reads the output of any number of tools, with or without their command lines.
func Parse(text []byte) (Result, error) { return ParseOutput("", text) }

type jsonItem struct {
	Ifindex                 int
	Ifname, Operstate, Link string
	Address, Master         string
	LinkType                string `json:"link_type"`
	MTU                     int
	Flags                   []string
	Addrs                   []struct {
		Local     netip.Addr
		Prefixlen int
	} `json:"addr_info"`
	Linkinfo struct {
		Kind string           `json:"info_kind"`
		Data struct{ ID int } `json:"info_data"`
	}
	Type, Dst, Dev, Table string
	Gateway, Prefsrc      netip.Addr
	Metric                uint32
	Nexthops              []jsonItem
}

// ParseOutput reads what one command printed. Underscores may stand for the
// command's spaces, as they do in the file names of a sosreport.
func ParseOutput(command string, text []byte) (Result, error) {
	var items []jsonItem
	if json.Unmarshal(text, &items) != nil {
		return Result{}, ErrNotUnderstood
	}
	h := &host.Host{}
	routing, anywhere := &h.IPv4, netip.MustParsePrefix("0.0.0.0/0")
	if strings.Contains(command, "-6") {
		routing, anywhere = &h.IPv6, netip.MustParsePrefix("::/0")
	}
	if strings.Contains(command, "route") {
		*routing = host.Routing{Routes: host.List[host.Route]{}, Coverage: host.MainTable}
		if strings.HasSuffix(command, "all") {
			routing.Coverage = host.AllTables
		}
	}
	for _, item := range items {
		if item.Ifname != "" {
			h.Netdevs = append(h.Netdevs, item.netdev())
		} else if item.Dst != "" {
			routing.Routes = append(routing.Routes, item.route(anywhere))
		}
	}
	return Result{Host: h}, nil
}

func (j jsonItem) netdev() host.Netdev {
	up := slices.Contains(j.Flags, "UP")
	n := host.Netdev{
		Name: j.Ifname, Index: host.Known(j.Ifindex), Type: host.Known(j.LinkType), MTU: host.Known(j.MTU),
		Up: host.Known(up), Running: host.Known(up && (j.Operstate == "UP" || j.Operstate == "UNKNOWN")),
	}
	if j.Linkinfo.Kind != "" {
		n.Kind = host.Known(j.Linkinfo.Kind)
	}
	if j.Addrs != nil {
		n.IPv4, n.IPv6 = host.List[netip.Prefix]{}, host.List[netip.Prefix]{}
	}
	for _, a := range j.Addrs {
		if a.Local.Is4() {
			n.IPv4 = append(n.IPv4, netip.PrefixFrom(a.Local, a.Prefixlen))
		} else {
			n.IPv6 = append(n.IPv6, netip.PrefixFrom(a.Local, a.Prefixlen))
		}
	}
	return n
}

func (j jsonItem) route(dst netip.Prefix) host.Route {
	if prefix, err := netip.ParsePrefix(j.Dst); err == nil {
		dst = prefix
	} else if ip, err := netip.ParseAddr(j.Dst); err == nil {
		dst = netip.PrefixFrom(ip, ip.BitLen())
	}
	r := host.Route{
		Dst: dst, Type: host.RouteType(j.Type), Table: host.Table(j.Table), Dev: j.Dev, Gateway: j.Gateway,
		Source: j.Prefsrc, Metric: j.Metric, LinkDown: slices.Contains(j.Flags, "linkdown"),
	}
	for _, hop := range j.Nexthops {
		r.NextHops = append(r.NextHops, host.NextHop{Dev: hop.Dev, Gateway: hop.Gateway})
	}
	return r
}
