//go:build conformance

package limits_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// filled writes head, as many pieces as fit in size bytes, and tail. It writes at most count pieces.
func filled(size, count int, head string, piece func(i int) string, tail string) input {
	return func(w io.Writer) {
		room := size - len(head) - len(tail)
		fmt.Fprint(w, head)
		for i := range count {
			next := piece(i)
			if room -= len(next); room < 0 {
				break
			}
			fmt.Fprint(w, next)
		}
		fmt.Fprint(w, tail)
	}
}

// numbered returns pieces in which # is the piece's number, and @ an address of its own.
func numbered(piece string) func(int) string {
	return func(i int) string {
		return strings.ReplaceAll(strings.ReplaceAll(piece, "#", fmt.Sprint(i+1)), "@", fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255))
	}
}

// fabricScan has leaves with 64 hosts each.
func fabricScan(leaf int) string {
	var switchText, hosts strings.Builder
	fmt.Fprintf(&switchText, "\nSwitch\t64 \"S-%016x\"\t\t# \"leaf%d\" enhanced port 0 lid 2 lmc 0\n", leaf+1, leaf)
	for port := 1; port <= 64; port++ {
		guid := 1<<32 + leaf*64 + port
		name := fmt.Sprintf("n%d mlx5_%d", leaf/8*64+port, leaf%8)
		fmt.Fprintf(&switchText, "[%d]\t\"H-%016x\"[1](%[2]x) \t\t# %q lid 3 4xNDR\n", port, guid, name)
		fmt.Fprintf(&hosts, "\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=0x%x\ncaguid=0x%[1]x\nCa\t1 \"H-%016[1]x\"\t\t# %q\n", guid, name)
		fmt.Fprintf(&hosts, "[1](%x) \t\"S-%016x\"[%d]\t\t# lid 3 lmc 0 \"leaf%d\" lid 2 4xNDR\n", guid, leaf+1, port, leaf)
	}
	return switchText.String() + hosts.String()
}

const plenty = 1 << 30

var (
	routesSnapshot = filled(64*mib, 400_000, snapshot+`"ipv4":{"routes":[`, numbered(`{"dst":"@/32","dev":"eth0","gateway":"10.0.0.1"},`), `{"dst":"0.0.0.0/0"}]}}`)
	fleet          = repeated("", snapshot+`"hostname":"h#"}`+"\n", 250_000, "")
	inventory      = filled(64*mib, 250_000, "host,tier-0,tier-1,tier-2,tier-3,tier-4,domain\n", func(i int) string {
		return fmt.Sprintf("h%d,a%d,b%d,c%d,d%d,e,n%d\n", i, i/16, i/256, i/4096, i/65536, i/16)
	}, "")
)

// Each input is at a limit of docs/limits.md. answer matches standard output.
var largest = []struct {
	name, command, answer string
	input                 input
}{
	{"snapshot size", "snapshot -", `"reachwire"`, filled(64*mib, plenty, snapshot+`"ucx":{"env":{"UCX_X":"`, numbered(letters), `"}}}`)},
	{"snapshot lists", "snapshot --redact-key k -", `"redaction"`, routesSnapshot},
	{"snapshot lists for check", "check FILE FILE", "^(un)?(reachable|known)", routesSnapshot},
	{"snapshot lists for diff", "diff FILE" + gpu01, "^unknown", routesSnapshot},
	{"snapshot lists for matrix", "matrix FILE" + gpu01, "^un(reachable|known)", routesSnapshot},
	{"text size", "snapshot -", `"reachwire"`, filled(64*mib, plenty, "$ hostname\ngpu01\n$ dmesg\n", numbered(letters[:100]+"\n"), "")},
	{"text lines", "snapshot -", `"reachwire"`, repeated("$ hostname\ngpu01\n$ dmesg\n", "x\n", 1_999_990, "")},
	{"text of routes", "snapshot -", `"routes"`, filled(64*mib, 249_990, "$ ip route\n", numbered("@ via 10.0.0.1 dev eth0 proto bgp metric 20\n"), "")},
	{"archive entries", "snapshot -", `"reachwire"`, archive("sys/class/net/eth#/mtu", 30_000, "1500")},
	{"archive text files", "snapshot -", `"reachwire"`, archive("notes#.txt", 10_000, "$ hostname\ngpu01\n")},
	{"archive kept bytes", "snapshot -", `"reachwire"`, archive("notes#.txt", 7, "$ hostname\ngpu01\n$ dmesg\n"+strings.Repeat(letters+"\n", 4096))},
	{"key file", "snapshot --redact-key @FILE" + gpu01, `"redaction"`, repeated("", letters, 16, "")},
	{"address list", "decode -", "LID", filled(64*mib, plenty, "", numbered("162a000007040180"+strings.Repeat(" ", 47)+"\n"), "")},
	{"variants", "corrupt --random 1000000 162a000007040180", "variants", text("")},
	{"hostlist", "matrix --expect a[1-1024]b[1-1024]" + gpu01, "^unknown", text("")},
	{"fleet hosts", "matrix -", "250,000", fleet},
	{"fleet hosts for health", "health -", "250,?000", fleet},
	{"fleet hosts for diff", "diff FILE FILE", "250,?000", fleet},
	{"fleet broken lines", "matrix -", "^unknown", repeated(strings.Repeat(snapshot+`"hostname":"a"}`+"\n", 2), "rubbish #\n", 100_000, "")},
	{"manifest", "health -m FILE" + gpu01, "^OK", filled(mib, plenty, "skip: [qps]\n", numbered("\n"), "")},
	{"tool output", "health --tool-output FILE" + gpu01, "^(OK|WARNING|CRITICAL)",
		filled(64*mib, 999_000, "$ sminfo\nsminfo: sm lid 1 sm guid 0x2c90300000010, activity count 5 priority 0 state 3 SMINFO_MASTER\n$ dmesg\n", numbered(letters[:66]+"\n"), "")},
	{"scan", "topology -", "hosts", filled(512*mib, 250_000/64*8, "", fabricScan, "")},
	{"inventory", "topology - --json", `"hosts"`, inventory},
	{"inventory as labels", "topology - -f labels", "tier-0", inventory},
	{"inventory as NFD objects", "topology - -f nfd", "NodeFeature", inventory},
	{"inventory in YAML", "topology -", "hosts", repeated("groups:\n", "  - hosts: h#\n    fabric: [a#, b, c]\n", 170_000, "")},
	{"name map", "topology ../../examples/topology/scan.txt --name-map -", "hosts", filled(32*mib, plenty, "", numbered("0x# \"h# mlx5_0\"\n"), "")},
	{"object size", "gke --from -", "^skipped", filled(8*mib, plenty, list+`{"apiVersion":"v1","kind":"Node","metadata":{"name":"n"},"x":[`, numbered("{},"), "{}]}]}")},
	{"object size in YAML", "gke --from -", "^skipped", filled(8*mib-4096, plenty, "apiVersion: v1\nkind: Node\nmetadata: {name: n1}\nx:\n", numbered("- a\n"), "")},
	{"workload size", "gke --runtime -" + cluster, "^usable", filled(8*mib, plenty, `{"kind":"Job","x":[`, numbered("{},"), "{}]}")},
	{"objects", "gke --from -" + cluster, "^usable", repeated(list, `{"apiVersion":"v1","kind":"Event"},`, 999_990, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n"}}]}`)},
	{"nodes", "gke --from -", "^skipped", repeated(list, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n#"}},`, 199_999, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n"}}]}`)},
	{"log", "explain -", "hosts|peer", repeated("", "[1700000000.000000] [h#:1:0] wireup.c:1087 UCX  ERROR no active messages transport to p#:7: self/memory - Destination is unreachable\n", 200_000, "")},
}

func TestTheLargestInputIsAnswered(t *testing.T) {
	for _, c := range largest {
		t.Run(c.name, func(t *testing.T) {
			_, stdout, stderr := run(t, c.command, c.input)
			require.Regexp(t, c.answer, stdout, stderr)
		})
	}
}
