package paste

import (
	"cmp"
	"encoding/json"
	"strings"
)

// A scalar is a JSON string or number. A null, with which ip marks a flag, is "null".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	*s = scalar(strings.ReplaceAll(strings.Trim(string(data), `"`), `\/`, "/"))
	return nil
}

// A jsonItem is an element of what ip -j or rdma -j prints. It is read by
// putting it into the words of the same tool's text, so that both agree.
type jsonItem struct {
	Ifindex, Ifname, Link, MTU, Master, Operstate, Address, Promiscuity scalar
	LinkIndex                                                           scalar `json:"link_index"`
	LinkType                                                            scalar `json:"link_type"`
	Flags                                                               []string
	Addresses                                                           []jsonItem `json:"addr_info"`
	Index, Local, Prefixlen                                             scalar
	Linkinfo                                                            struct {
		Kind   scalar                           `json:"info_kind"`
		Data   struct{ ID, Table, Mode scalar } `json:"info_data"`
		Member struct {
			Link scalar `json:"mii_status"`
		} `json:"info_slave_data"`
	}

	Type, Dst, Gateway, Dev, Table, Prefsrc, Metric, Pref, UID, Lladdr scalar
	Via                                                                struct{ Family, Host scalar }
	Nexthops                                                           []jsonItem
	State                                                              json.RawMessage

	Priority, Not, Src, Srclen, Dstlen, Iif, Oif, L3mdev, Action scalar
	Fwmark, Fwmask, Goto, Tos, Ipproto, Sport, Dport, Nop        scalar
	UIDStart                                                     scalar `json:"uid_start"`
	UIDEnd                                                       scalar `json:"uid_end"`
	Suppress                                                     scalar `json:"suppress_prefixlen"`

	Port, LID, LMC, Netdev scalar
	SubnetPrefix           scalar `json:"subnet_prefix"`
	SMLID                  scalar `json:"sm_lid"`
	PhysicalState          scalar `json:"physical_state"`
}

func startsJSON(text string) bool {
	rest, ok := strings.CutPrefix(text, "[")
	rest = strings.TrimLeft(rest, " ")
	return ok && (rest == "" || rest == "]" || rest[0] == '{')
}

// continuesJSON takes a line of indented JSON, or one that a terminal broke off.
func continuesJSON(above, text string) bool {
	return text == "" || strings.ContainsAny(text[:1], `"{}[]`) || len(above) >= narrowest && !isGap(text) && !strings.Contains(text, " ")
}

// maxItemBytes bounds one element of a JSON array.
const maxItemBytes = 256 << 10

// readJSON reads the array that begins on the first line, and returns how many lines it took.
func (p *parser) readJSON(lines []*line) int {
	var text strings.Builder
	taken, depth := 0, 0
	for _, l := range lines {
		if taken > 0 && (depth <= 0 || l.prompted || l.markup || !continuesJSON(lines[taken-1].text, l.text)) {
			break
		}
		text.WriteString(l.text)
		taken, depth = taken+1, depth+strings.Count(l.text, "[")-strings.Count(l.text, "]")
	}
	p.close()
	p.elided = false
	decoder := json.NewDecoder(strings.NewReader(text.String()))
	_, err := decoder.Token()
	items, damaged := 0, false
	for ; err == nil && decoder.More() && p.records <= MaxRecords; items++ {
		var (
			raw  json.RawMessage
			item jsonItem
		)
		if err = decoder.Decode(&raw); err == nil && (len(raw) > maxItemBytes || json.Unmarshal(raw, &item) != nil || !p.readItem(&item)) {
			damaged = true
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	switch {
	case p.section != nil:
		p.section.cut = p.section.cut || err != nil || damaged
		p.section.afterGap = false
		if damaged {
			p.ignore()
		}
	case err == nil && items == 0 && (p.waiting(ipRoutes) != nil || p.waiting(ipNeighbours) != nil || p.waiting(rdmaLink) != nil):
		p.open(cmp.Or(p.waiting(ipRoutes), p.waiting(ipNeighbours), p.waiting(rdmaLink)).tool).exact = true
	default:
		p.ignore()
	}
	p.close()
	p.silent = nil
	return taken
}

// A phrase collects the words of a line.
type phrase []string

// with adds a key and its value, if there is a value.
func (w phrase) with(key string, value scalar) phrase {
	if value == "" {
		return w
	}
	return append(w, key, string(value))
}

func joined(first scalar, separator string, second scalar) scalar {
	if first == "" || second == "" {
		return first
	}
	return first + scalar(separator) + second
}

func (p *parser) readItem(j *jsonItem) bool {
	open := func(kind tool) { p.open(kind).exact = true }
	switch {
	case j.Ifname != "" && j.Port != "":
		open(rdmaLink)
		return p.readRDMALink(phrase{"link", string(joined(j.Ifname, "/", j.Port))}.with("subnet_prefix", j.SubnetPrefix).
			with("lid", j.LID).with("sm_lid", j.SMLID).with("lmc", j.LMC).with("state", j.state()).
			with("physical_state", j.PhysicalState).with("netdev", j.Netdev))
	case j.Ifname != "" && (j.Flags != nil || j.Operstate != "" || j.Addresses != nil):
		open(ipLinks)
		return p.readLinkItem(j)
	case j.Addresses != nil:
		open(ipLinks)
		for _, a := range j.Addresses {
			p.readLink([]string{string(a.Index) + ":", string(a.Dev), "inet", string(joined(a.Local, "/", a.Prefixlen))})
		}
		return true
	case j.Priority != "" && j.Src != "":
		open(ipRules)
		return p.readRule(j.ruleWords())
	case j.Dst != "" && (j.State != nil || j.Lladdr != ""):
		open(ipNeighbours)
		return p.readNeighbour(append(phrase{string(j.Dst)}.with("dev", j.Dev).with("lladdr", j.Lladdr), string(j.state())))
	case j.Dst != "" && j.UID == "":
		open(ipRoutes)
		head := phrase{string(cmp.Or(j.Type, "unicast")), string(j.Dst)}
		ok := p.readRoute(append(j.hopWords(head).with("table", j.Table).with("src", j.Prefsrc).with("metric", cmp.Or(j.Metric, "0")).with("pref", j.Pref), j.Flags...))
		for _, hop := range j.Nexthops {
			ok = ok && p.readRoute(append(hop.hopWords(phrase{"nexthop"}).with("weight", "1"), hop.Flags...))
		}
		return ok
	}
	// ip leaves an empty object for each interface that a selector hid.
	return j.Ifname == "" && j.Dst == "" && p.section != nil && p.section.command.ip.selected
}

func (j *jsonItem) state() scalar {
	first, _, _ := strings.Cut(string(j.State), ",")
	return scalar(strings.Trim(first, `[]" `))
}

func (j *jsonItem) hopWords(head phrase) phrase {
	if j.Via.Host != "" {
		head = append(head, "via", string(j.Via.Family), string(j.Via.Host))
	}
	return head.with("via", j.Gateway).with("dev", j.Dev)
}

func (j *jsonItem) ruleWords() []string {
	words := phrase{string(j.Priority) + ":"}
	if j.Not != "" {
		words = append(words, "not")
	}
	table := j.Table
	if j.L3mdev != "" {
		table = "[l3mdev-table]"
	}
	words = words.with("from", joined(j.Src, "/", j.Srclen)).with("to", joined(j.Dst, "/", j.Dstlen)).with("tos", j.Tos).
		with("fwmark", joined(j.Fwmark, "/", j.Fwmask)).with("iif", j.Iif).with("oif", j.Oif).
		with("uidrange", joined(j.UIDStart, "-", j.UIDEnd)).with("ipproto", j.Ipproto).with("sport", j.Sport).with("dport", j.Dport).
		with("lookup", table).with("suppress_prefixlength", j.Suppress).with("goto", j.Goto)
	if j.Nop != "" {
		words = append(words, "nop")
	}
	if j.Action != "" {
		words = append(words, string(j.Action))
	}
	return words
}

func (p *parser) readLinkItem(j *jsonItem) bool {
	parent := j.Link
	if parent == "null" {
		parent = ""
	} else if parent == "" && j.LinkIndex != "" {
		parent = "if" + j.LinkIndex
	}
	name, flags := string(joined(j.Ifname, "@", parent)), "<"+strings.Join(j.Flags, ",")+">"
	if j.Flags == nil {
		flags = "<"
	}
	index, _ := number(string(j.Ifindex), 32)
	heading := phrase{name + ":", flags}.with("mtu", j.MTU).with("master", j.Master)
	if !p.readLinkHeading(index, heading.with("state", cmp.Or(j.Operstate, "?"))) {
		return false
	}
	s := p.section
	s.exact, s.links.brief = true, j.Ifindex == ""
	if j.LinkType != "" {
		hardware := phrase{"link/" + string(j.LinkType), string(j.Address)}
		if j.Promiscuity != "" && j.Linkinfo.Kind == "" {
			hardware = append(hardware, "numtxqueues")
		}
		p.readHardware(hardware)
	}
	if info := j.Linkinfo; info.Kind != "" {
		p.readKind(append(phrase{string(info.Kind)}.with("id", info.Data.ID).with("table", info.Data.Table).with("mode", info.Data.Mode), ""))
	}
	if link := j.Linkinfo.Member.Link; link != "" {
		p.readLink([]string{"bond_slave", "mii_status", string(link), ""})
	}
	for _, a := range j.Addresses {
		if a.Local != "" {
			p.addAddress(s, s.links.current, []string{"", string(joined(a.Local, "/", a.Prefixlen))})
		}
	}
	return true
}
