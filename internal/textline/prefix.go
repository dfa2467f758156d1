package textline

import (
	"regexp"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

// An Origin is what a line's prefixes say about who printed it.
type Origin struct {
	// Host is a host name, a pod name or an IP address.
	Host string
	Rank string
}

const mpirunTag = `\[\d+,(?P<rank>\d+)\](?:\[(?P<host>[\w.-]+):\d+\])?<std(?:out|err|diag)>:`

var (
	tagAnywhere = lazy.Regexp(`(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]{8} \d{4} ?)?` + mpirunTag)

	prefixes = []struct {
		starts  string // the bytes with which it can begin
		pattern func() *regexp.Regexp
	}{
		{"[MTWFS", lazy.Regexp(`^\[?[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]{8} (?:[A-Z]{3,4} )?\d{4}\]?(?:<std(?:out|err)>:)?`)},
		{"[", lazy.Regexp(`^` + mpirunTag)},
		// kubectl, CI and the container runtime's own files.
		{"[12", lazy.Regexp(`^\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: std(?:out|err) [FP])?`)},
		{"[", lazy.Regexp(`^\[\d\d:\d\d:\d\d(?:\.\d+)?\]`)},
		{"[", lazy.Regexp(`^\[pod/(?P<host>[\w.-]+)/[\w.-]+\]`)},
		// torchrun, and MPICH's -prepend-rank.
		{"[", lazy.Regexp(`^\[(?:rank|default)?(?P<rank>\d+)\]:?`)},
		// Ray and vLLM.
		{"(", lazy.Regexp(`^\([^()]*?(?:\([^()]*\) )?pid=\d+(?:, ip=(?P<host>[\da-fA-F.:]+))?\)`)},
	}
)

// Unglue splits a line in which mpirun joined the output of several ranks.
func Unglue(line string) []string {
	if !strings.Contains(line, "]<std") {
		return []string{line}
	}
	var pieces []string
	start := 0
	for _, at := range tagAnywhere().FindAllStringIndex(line, -1) {
		if _, text := CutPrefixes(line[start:at[0]]); text != "" {
			pieces, start = append(pieces, line[start:at[0]]), at[0]
		}
	}
	return append(pieces, line[start:])
}

// maxPrefixes is how many prefixes one line may have.
const maxPrefixes = 16

// CutPrefixes removes from a clean line the indentation, mail quoting, time stamps
// and launchers' tags that no tool's own output begins with. See also [CutLabel].
func CutPrefixes(line string) (Origin, string) {
	var origin Origin
	for range maxPrefixes {
		line = strings.TrimLeft(line, " >")
		rest := cutPrefix(line, &origin)
		if len(rest) == len(line) {
			break
		}
		line = rest
	}
	return origin, line
}

func cutPrefix(line string, origin *Origin) string {
	for _, prefix := range prefixes {
		if line == "" || strings.IndexByte(prefix.starts, line[0]) < 0 {
			continue
		}
		match := prefix.pattern().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if i := prefix.pattern().SubexpIndex("host"); i > 0 && match[i] != "" {
			origin.Host = match[i]
		}
		if i := prefix.pattern().SubexpIndex("rank"); i > 0 {
			origin.Rank = match[i]
		}
		return line[len(match[0]):]
	}
	return line
}

// CutLabel splits off what may be the "host: " of pdsh and clush or the "12: " of
// srun -l. Field names look the same, so the caller judges by what follows.
func CutLabel(line string) (origin Origin, rest string, ok bool) {
	label, rest, found := strings.Cut(line, ":")
	if !found || label == "" || (rest != "" && rest[0] != ' ') || strings.ContainsFunc(label, notInLabel) {
		return Origin{}, line, false
	}
	if strings.Trim(label, "0123456789") == "" {
		return Origin{Rank: label}, rest, true
	}
	return Origin{Host: label}, rest, true
}

func notInLabel(r rune) bool {
	letter := r|0x20 >= 'a' && r|0x20 <= 'z'
	return !letter && (r < '0' || r > '9') && !strings.ContainsRune("-._@", r)
}
