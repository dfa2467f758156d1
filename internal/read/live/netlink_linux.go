package live

import (
	"errors"
	"iter"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// The netlink package's own types drop a rule's action, l3mdev and next-hop
// objects, so it only carries the messages here.

// A dumper returns the kernel's messages of one kind, without their netlink headers.
type dumper func(request, headerBytes int, family uint8) ([][]byte, error)

func dumpKernel(request, headerBytes int, family uint8) (messages [][]byte, err error) {
	const attempts = 5
	header := make([]byte, headerBytes)
	header[0] = family
	for range attempts {
		dump := nl.NewNetlinkRequest(request, unix.NLM_F_DUMP)
		dump.AddRawData(header)
		// A table that changes while it is read may have lost entries.
		if messages, err = dump.Execute(unix.NETLINK_ROUTE, 0); !errors.Is(err, nl.ErrDumpInterrupted) {
			break
		}
	}
	return messages, err
}

// each yields the fixed header and the attributes of every message.
func each(messages [][]byte, headerBytes int) iter.Seq2[[]byte, attributes] {
	return func(yield func([]byte, attributes) bool) {
		for _, message := range messages {
			if len(message) >= headerBytes && !yield(message[:headerBytes], parseAttributes(message[headerBytes:])) {
				return
			}
		}
	}
}

type attributes map[uint16][]byte

func parseAttributes(data []byte) attributes {
	found := attributes{}
	for record := range records(data, unix.SizeofRtAttr) {
		found[native.Uint16(record[2:])&nl.NLA_TYPE_MASK] = record[unix.SizeofRtAttr:]
	}
	return found
}

// records yields the parts of data that each begin with their length and are padded to four bytes.
func records(data []byte, least int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) >= least {
			length := int(native.Uint16(data))
			if length < least || length > len(data) || !yield(data[:length]) {
				return
			}
			data = data[min((length+3)&^3, len(data)):]
		}
	}
}

func (a attributes) has(kind uint16) bool { return a[kind] != nil }

func (a attributes) text(kind uint16) string { return strings.TrimRight(string(a[kind]), "\x00") }

func (a attributes) number(kind uint16) uint32 {
	switch value := a[kind]; len(value) {
	case 1:
		return uint32(value[0])
	case 2:
		return uint32(native.Uint16(value))
	case 4:
		return native.Uint32(value)
	}
	return 0
}

func (a attributes) ip(kind uint16) netip.Addr {
	ip, _ := netip.AddrFromSlice(a[kind])
	return ip
}
