package wireuptest

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Side is one process and its host. Its methods make the usual changes, and
// return it; for any other, change Host or Options.
type Side struct {
	Host    *host.Host
	Options wireup.Options

	err error
}

func (s *Side) note(err error) *Side {
	s.err = errors.Join(s.err, err)
	return s
}

// Env sets UCX_NAME=VALUE settings. One that is misspelt or not modelled is a mistake.
func (s *Side) Env(assignments ...string) *Side {
	if s.Options.Env == nil {
		s.Options.Env = map[string]string{}
	}
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return s.note(fmt.Errorf("setting %q is not of the form UCX_NAME=VALUE", assignment))
		}
		s.Options.Env[name] = value
	}
	return s
}

// UCX pins the version: "1.20.1", or "next".
func (s *Side) UCX(version string) *Side {
	var err error
	s.Options.Version, err = reach.ParseVersion(version)
	return s.note(err)
}

// UseGPUs says on which of the machine's GPUs the process has a context: the current
// one first, or [wireup.NoGPU]. To hide the others, set CUDA_VISIBLE_DEVICES with Env.
func (s *Side) UseGPUs(gpus ...int) *Side {
	s.Options.GPUs = gpus
	return s
}

// Port changes the facts of a port, which is named as UCX names it: mlx5_0:1.
func (s *Side) Port(name string, change func(*host.Port)) *Side {
	var names []string
	for _, device := range s.Host.Devices {
		for i, port := range device.Ports {
			if names = append(names, fmt.Sprintf("%s:%d", device.Name, port.Number)); names[len(names)-1] == name {
				change(&device.Ports[i])
				return s
			}
		}
	}
	return s.note(fmt.Errorf("there is no port %s among %v", name, names))
}

// PortDown pulls a port's cable. Its netdev loses the carrier, and keeps its routes.
func (s *Side) PortDown(name string) *Side {
	return s.Port(name, func(port *host.Port) { hostgen.TakePortDown(s.Host, port) })
}

// PKeys replaces a port's P_Key table.
func (s *Side) PKeys(port string, keys ...ibaddr.PKey) *Side {
	return s.Port(port, func(port *host.Port) {
		port.PKeys, port.PKeysPartial = host.List[host.PKeyEntry]{}, false
		for i, key := range keys {
			port.PKeys = append(port.PKeys, host.PKeyEntry{Index: i, PKey: key})
		}
	})
}

// AddRoute adds a route to a prefix, such as 10.0.0.0/8, to the main table.
func (s *Side) AddRoute(prefix, netdev string) *Side {
	dst, routing := s.routingOf(prefix)
	if s.Host.Netdev(netdev) == nil {
		return s.note(fmt.Errorf("there is no netdev %s", netdev))
	}
	routing.Routes = append(routing.Routes, host.Route{Dst: dst, Dev: netdev})
	return s
}

// DeleteRoute deletes a netdev's routes to a prefix, from all tables.
func (s *Side) DeleteRoute(prefix, netdev string) *Side {
	dst, routing := s.routingOf(prefix)
	before := len(routing.Routes)
	routing.Routes = slices.DeleteFunc(routing.Routes, func(r host.Route) bool { return r.Dst == dst && r.Dev == netdev })
	if len(routing.Routes) == before {
		return s.note(fmt.Errorf("there is no route to %s on %s", prefix, netdev))
	}
	return s
}

func (s *Side) routingOf(prefix string) (netip.Prefix, *host.Routing) {
	dst, err := netip.ParsePrefix(prefix)
	s.note(err)
	if dst.Addr().Is6() {
		return dst.Masked(), &s.Host.IPv6
	}
	return dst.Masked(), &s.Host.IPv4
}
