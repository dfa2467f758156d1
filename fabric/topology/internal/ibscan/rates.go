package ibscan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// A tally counts the widths and speeds of like links. Index 0 is unknown.
type tally struct {
	widths, speeds [16]int32
	links          int
}

func (t *tally) add(r rate) {
	t.links++
	if int(r.width) < len(t.widths) {
		t.widths[r.width]++
	}
	t.speeds[r.speed]++
}

// usual returns the commonest known width and speed, and of equals the better.
func (t *tally) usual() rate {
	mode := func(counts []int32) (best uint8) {
		most := int32(1)
		for value := 1; value < len(counts); value++ {
			if counts[value] >= most {
				best, most = uint8(value), counts[value]
			}
		}
		return best
	}
	return rate{mode(t.widths[:]), mode(t.speeds[:])}
}

// norms says what to expect of one class of links: those to hosts, or those
// between switches. Each is compared with its own switch, since generations mix.
type norms struct {
	bySwitch []tally
	all      tally
}

func (n *norms) add(id switchID, r rate) {
	n.bySwitch[id].add(r)
	n.all.add(r)
}

func (n *norms) expected() []rate {
	overall := n.all.usual()
	// One lane is a fault wherever wider links exist, even if a whole switch has it.
	floor := uint8(0)
	for width := len(n.all.widths) - 1; width > 1; width-- {
		if n.all.widths[width] > n.all.widths[floor] || floor == 0 && n.all.widths[width] > 0 {
			floor = uint8(width)
		}
	}
	rates := make([]rate, len(n.bySwitch))
	for i := range rates {
		if rates[i] = overall; n.bySwitch[i].links > 1 {
			rates[i] = n.bySwitch[i].usual()
		}
		if rates[i].width == 1 {
			rates[i].width = max(floor, 1)
		}
	}
	return rates
}

type poorLink struct {
	code fabric.Code
	at   switchID
	port uint8
	text string
	ends []End
}

func judge(got, want rate) (fabric.Code, bool) {
	if got.width != 0 && got.width < want.width {
		return fabric.CableNarrow, true
	}
	return fabric.CableSlow, got.speed != 0 && got.speed < want.speed
}

func (r *reduction) poorHostLinks() (poor []poorLink) {
	n := norms{bySwitch: make([]tally, len(r.switches))}
	hosts := append(slices.Clip(r.Hosts), Host{Ports: r.Unnamed})
	for _, h := range hosts {
		for i := range h.Ports {
			n.add(h.Ports[i].leaf, h.Ports[i].rate)
		}
	}
	expected := n.expected()
	for _, h := range hosts {
		for i := range h.Ports {
			p := &h.Ports[i]
			if code, bad := judge(p.rate, expected[p.leaf]); bad {
				poor = append(poor, poorLink{code, p.leaf, p.SwitchPort, fmt.Sprintf("%s %s: %s, not %s", cmp.Or(h.Name, "unnamed"), p.Adapter(), p.rate, expected[p.leaf]), []End{p.end(h.Name)}})
			}
		}
	}
	return poor
}

func (r *reduction) poorTrunks() (poor []poorLink) {
	n := norms{bySwitch: make([]tally, len(r.switches))}
	for _, c := range r.scan.cables {
		if a, b := r.switchOf[c.ends[0].node], r.switchOf[c.ends[1].node]; a >= 0 && b >= 0 && a != b {
			n.add(a, c.rate)
			n.add(b, c.rate)
		}
	}
	expected := n.expected()
	for _, c := range r.scan.cables {
		near, far := c.ends[0], c.ends[1]
		if r.switchOf[near.node] > r.switchOf[far.node] {
			near, far = far, near
		}
		a, b := r.switchOf[near.node], r.switchOf[far.node]
		if a < 0 || a == b {
			continue
		}
		want := rate{max(expected[a].width, expected[b].width), max(expected[a].speed, expected[b].speed)}
		if code, bad := judge(c.rate, want); bad {
			ends := []End{{Switch: r.switches[a].name, Port: near.port}, {Switch: r.switches[b].name, Port: far.port}}
			poor = append(poor, poorLink{code, a, near.port, fmt.Sprintf("%s: %s, not %s", ends[1], c.rate, want), ends})
		}
	}
	return poor
}

// inspectRates reports narrow and slow links, switch by switch.
func (r *reduction) inspectRates() {
	poor := append(r.poorHostLinks(), r.poorTrunks()...)
	slices.SortFunc(poor, func(a, b poorLink) int {
		return cmp.Or(cmp.Compare(a.code, b.code), cmp.Compare(a.at, b.at), cmp.Compare(a.port, b.port))
	})
	for len(poor) > 0 {
		first := poor[0]
		var lines []string
		var ends []End
		for ; len(poor) > 0 && poor[0].code == first.code && poor[0].at == first.at; poor = poor[1:] {
			lines = append(lines, fmt.Sprintf("port %d to %s", poor[0].port, poor[0].text))
			ends = append(ends, poor[0].ends...)
		}
		r.warn(first.code, r.switches[first.at].name, List(fmt.Sprintf("%d links are below the rate of their peers:", len(lines)), lines), ends...)
	}
}

// List makes a finding's message: the only line, or a heading and indented lines.
func List(heading string, lines []string) string {
	if len(lines) == 1 {
		return lines[0] + "."
	}
	return heading + "\n  " + strings.Join(lines, "\n  ")
}
