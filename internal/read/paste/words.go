package paste

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
)

// after returns the word that follows key, or "".
func after(words []string, key string) string {
	if i := slices.Index(words, key); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// inner is after for a value that more words follow, which proves that it was not cut.
func inner(words []string, key string) string {
	if i := slices.Index(words, key); i >= 0 && i+2 < len(words) {
		return words[i+1]
	}
	return ""
}

func last(words []string) string { return words[len(words)-1] }

// begins reports whether the words start with those of the phrase, in any letter case.
func begins(words []string, phrase ...string) bool {
	return len(words) >= len(phrase) && slices.EqualFunc(words[:len(phrase)], phrase, strings.EqualFold)
}

// number reads a decimal number, or a hexadecimal one after 0x.
func number(word string, bits int) (int, bool) {
	base := 10
	if len(word) > 2 && (word[:2] == "0x" || word[:2] == "0X") {
		word, base = word[2:], 16
	}
	if word == "" || base == 10 && (word[0] < '0' || word[0] > '9') {
		return 0, false
	}
	n, err := strconv.ParseUint(word, base, bits)
	return int(n), err == nil
}

// numbered reads the "12:" with which ip begins a line.
func numbered(word string) (int, bool) {
	digits, found := strings.CutSuffix(word, ":")
	n, ok := number(digits, 32)
	return n, ok && found
}

// isName reports whether a word can name a device, an interface or a host.
func isName(word string) bool {
	const longest = 253
	return word != "" && len(word) <= longest && word[0] != '-' && word[0] != '.' && !strings.ContainsFunc(word, func(r rune) bool {
		letter := r|0x20 >= 'a' && r|0x20 <= 'z'
		return !letter && (r < '0' || r > '9') && !strings.ContainsRune("_-.+", r)
	})
}

func parseAddr(word string) (netip.Addr, bool) {
	if !strings.ContainsAny(word, ".:") {
		return netip.Addr{}, false
	}
	ip, err := netip.ParseAddr(word)
	return ip.WithZone(""), err == nil
}

// parsePrefix reads an address with a prefix length, or a host's address without one.
func parsePrefix(word string) (netip.Prefix, bool) {
	if !strings.Contains(word, "/") {
		ip, ok := parseAddr(word)
		return netip.PrefixFrom(ip, ip.BitLen()), ok
	}
	prefix, err := netip.ParsePrefix(word)
	return prefix, err == nil
}

// parseMask joins an IPv4 address and a dotted netmask.
func parseMask(address, mask string) (netip.Prefix, bool) {
	ip, _ := parseAddr(address)
	dotted, _ := parseAddr(mask)
	ones, bits := net.IPMask(dotted.AsSlice()).Size()
	return netip.PrefixFrom(ip, ones), ip.Is4() && bits == 32
}

// The lengths of hardware addresses as text.
const ethernetMAC, ipoibMAC = 17, 59

// parseMAC reads an Ethernet or IPoIB hardware address that has all its bytes.
func parseMAC(word string) (string, bool) {
	if len(word) != ethernetMAC && len(word) != ipoibMAC {
		return "", false
	}
	_, err := net.ParseMAC(word)
	return strings.ToLower(word), err == nil
}

// parseGUID reads a GUID that has all its digits.
func parseGUID(word string) (ibaddr.GUID, bool) {
	guid, err := ibaddr.ParseGUID(word)
	return guid, err == nil && len(strings.TrimPrefix(strings.ToLower(word), "0x"))-strings.Count(word, ":") == 16
}

// parseLongGID reads a GID written in full, which cannot be the start of another.
func parseLongGID(word string) (ibaddr.GID, bool) {
	if len(word) != len("0000:0000:0000:0000:0000:0000:0000:0000") {
		return ibaddr.GID{}, false
	}
	gid, err := ibaddr.ParseGID(word)
	return gid, err == nil
}

func parseRoCEVersion(word string) (ibaddr.RoCEVersion, bool) {
	var version ibaddr.RoCEVersion
	err := version.UnmarshalText([]byte(word))
	return version, err == nil && version != ibaddr.RoCEAny
}
