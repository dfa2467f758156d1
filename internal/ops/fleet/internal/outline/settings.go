package outline

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
)

// SelectsByMarks reports whether a process's settings look at what its shape leaves
// out. Then each host of that shape has to be opened and given to [Settled].
func SelectsByMarks(p *stack.Process, renamed bool) bool {
	return p.TellsApart&(stack.ByAddress|stack.ByIdentity) != 0 || (renamed && p.TellsApart&stack.ByName != 0)
}

// Settled returns what the settings make of one host: more of its shape, and more claims.
func Settled(p *stack.Process) (shape []byte, claims []Mark) {
	if p.TellsApart&stack.ByIdentity != 0 {
		shape = fmt.Append(shape, p.Identity, ";")
	}
	shape = fmt.Append(shape, p.HidesRDMA, p.HidesSockets, ";")
	for _, skip := range p.Skips {
		shape = fmt.Append(shape, skip.Port.Name, skip.Depth, ";")
	}
	for _, i := range p.Ifaces {
		device := i.Name
		if i.Medium == wire.Socket {
			device = fmt.Sprint(slices.IndexFunc(p.Host.Netdevs, func(n host.Netdev) bool { return n.Name == i.Name }))
		}
		shape = append(append(shape, device...), 0, byte(i.Transport), byte(i.Doubts), byte(i.Doubts>>8), byte(i.GIDIndex), byte(i.GIDIndex>>8))
		if i.Subnet.IsValid() {
			claims = append(claims, rangeMark(i.Subnet, uint64(i.Index)|1<<62))
		}
	}
	return shape, merged(claims)
}
