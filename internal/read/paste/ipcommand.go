package paste

import (
	"net/netip"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A family is an IP version.
type family uint8

const (
	anyFamily family = iota
	inet
	inet6
)

func familyOf(ip netip.Addr) family {
	switch {
	case ip.Is4():
		return inet
	case ip.Is6():
		return inet6
	}
	return anyFamily
}

func (f family) String() string { return [...]string{"IP", "IPv4", "IPv6"}[f] }

// ipOptions is what the arguments of ip say about its output.
type ipOptions struct {
	family family
	// addresses tells ip addr from ip link.
	addresses bool
	// selected says that a selector hides some interfaces, routes or rules, and
	// someAddresses that one hides some addresses of an interface.
	selected, someAddresses bool
	// lookup marks ip route get, whose answer is no route of any table.
	lookup bool
	// ip leaves out of each line the table and the device that it was asked for.
	table    host.Table
	vrf, dev string
}

const allTables host.Table = "all"

// ipShows tells the commands of ip that print one kind of output, and notes their options.
func ipShows(kind tool) func(*invocation) bool {
	return func(c *invocation) bool {
		var shown tool
		shown, c.ip = parseIP(c.args)
		return shown == kind
	}
}

func parseIP(args []string) (tool, ipOptions) {
	var o ipOptions
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := "-" + strings.TrimLeft(args[0], "-")
		if (option == "-f" || option == "-family" || option == "-n" || option == "-netns") && len(args) > 1 {
			args = args[1:]
			option = args[0]
		}
		switch option {
		case "-4", "inet":
			o.family = inet
		case "-6", "inet6":
			o.family = inet6
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return anyTool, o
	}
	var kind tool
	switch object := args[0]; {
	case abbreviates(object, "address"):
		kind, o.addresses = ipLinks, true
	case abbreviates(object, "route"):
		kind = ipRoutes
	case abbreviates(object, "rule"):
		kind = ipRules
	case abbreviates(object, "neighbour", "neighbor"):
		kind = ipNeighbours
	case abbreviates(object, "link"):
		kind = ipLinks
	}
	args = args[1:]
	if len(args) > 0 {
		switch verb := args[0]; {
		case abbreviates(verb, "show", "list", "lst", "ls"):
			args = args[1:]
		case abbreviates(verb, "get"):
			o.lookup = true
		case abbreviates(verb, "add", "delete", "set", "replace", "change", "flush"):
			return anyTool, o
		}
	}
	o.readSelectors(args)
	return kind, o
}

// readSelectors skips other words: they are an interface's name, which the
// output confirms, or prose after the command.
func (o *ipOptions) readSelectors(args []string) {
	for i := 0; i < len(args); i++ {
		word, value := args[i], ""
		if i+1 < len(args) {
			value = args[i+1]
		}
		switch word {
		case "t", "ta", "tab", "tabl", "table":
			o.table = tableNamed(value)
			if value == "0" {
				o.table = allTables
			}
			i++
		case "vrf":
			o.vrf, o.selected = value, true
		case "dev", "oif":
			o.dev, o.selected = value, true
		case "scope", "to", "label", "primary", "secondary", "dynamic", "permanent":
			o.selected, o.someAddresses = true, true
		case "up", "type", "master", "group", "default", "proto", "protocol", "via", "src", "match", "root", "exact",
			"cache", "cached", "metric", "nud", "lookup", "pref", "priority", "iif":
			o.selected = true
		default:
			if _, ok := parsePrefix(word); ok || strings.Contains(word, "/") {
				o.selected = true
			}
		}
	}
}

func tableNamed(name string) host.Table {
	switch name {
	case "main", "254":
		return host.TableMain
	case "255":
		return host.TableLocal
	case "253":
		return host.TableDefault
	}
	return host.Table(name)
}
