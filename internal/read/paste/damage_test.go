package paste_test

import (
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func read(t testing.TB, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

// facts returns the snapshot of a text, without the name, which only prompts and labels give.
func facts(t require.TestingT, text string) string {
	result, err := paste.Parse([]byte(text))
	require.NoError(t, err)
	require.Empty(t, result.Conflicts)
	result.Host.Name = host.Fact[string]{}
	snapshot, err := json.MarshalIndent(result.Host, "", " ")
	require.NoError(t, err)
	return string(snapshot)
}

var prompt = regexp.MustCompile(`(?m)^(\[\w+@\w+ ~\][$#]|(\(\w+\) )?\w+@[\w-]+:\S*[$#]|\$) `)

func eachLine(format string) func(string) string {
	return func(text string) string {
		var damaged strings.Builder
		for line := range strings.Lines(text) {
			fmt.Fprintf(&damaged, format+"\n", strings.TrimRight(line, "\r\n"))
		}
		return damaged.String()
	}
}

// eachOutputLine prefixes what the tools printed and leaves the commands, as a launcher does.
func eachOutputLine(prefix string) func(string) string {
	return func(text string) string {
		var damaged strings.Builder
		for line := range strings.Lines(text) {
			if !prompt.MatchString(line) {
				damaged.WriteString(prefix)
			}
			damaged.WriteString(prompt.ReplaceAllLiteralString(line, "me@login:~$ "))
		}
		return damaged.String()
	}
}

func replacing(pattern, with string) func(string) string {
	compiled := regexp.MustCompile(pattern)
	return func(text string) string { return compiled.ReplaceAllString(text, with) }
}

func eachCommand(with string) func(string) string {
	return replacing(prompt.String()+`(?P<c>[^\r\n]+)`, with)
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
		return encoded
	}
}

type damage struct {
	name  string
	apply func(string) string
}

// damages holds, stage by stage, what can happen to a paste on its way to us.
var damages = [][]damage{
	{
		{"root prompt", eachCommand("# $c")},
		{"no prompt", eachCommand("$c")},
		{"zsh prompt", eachCommand("➜  src git:(main) ✗ $c")},
		{"bash prompt", eachCommand("bash-5.1$$ sudo $c")},
		{"mac prompt", eachCommand("me@laptop ~ % $c")},
		{"suse prompt", eachCommand("node3:~ # $c")},
		{"coloured prompt", eachCommand("\x1b]0;me@n1: ~\a\x1b[01;32mme@n1\x1b[00m:\x1b[01;34m~\x1b[00m$$ $c")},
		{"ssh", eachCommand("me@login:~$$ ssh n1 \"$c\"")},
		{"kubectl", eachCommand("$$ kubectl exec pod-0 -- $c")},
		{"bold", eachCommand("**$c**")},
		{"fences", eachCommand("```\nOutput of `$c`:\n```console")},
		{"details", eachCommand("~~~\n</details>\n<details><summary>$c</summary>\n\n~~~")},
		{"prose", eachCommand("That looks fine to me, so I went on.\n# second try\n$$ $c  # as asked")},
		{"pdsh", eachOutputLine("node-7.example.org: ")},
		{"srun", eachOutputLine(" 12: ")},
		{"srun rank 0", eachOutputLine("0: ")},
		{"mpirun", eachOutputLine("[1,0]<stdout>:")},
		{"mpirun with date", eachOutputLine("Tue Mar  5 10:01:02 2024[1,0]<stdout>:")},
	},
	{
		{"8 spaces", replacing("\t", "        ")},
		{"one space", replacing("[\t ]+", " ")},
		{"no-break spaces", replacing("\t", "\u00a0\u00a0 ")},
		{"no indentation", replacing(`(?m)^[\t ]+|[\t ]+$`, "")},
		{"no blank lines", replacing(`\n\r?\n`, "\n")},
		{"double spaced", replacing(`\n`, "\n\n")},
		{"remarks", replacing(`(?m)(LinkUp|scope link|\(Up\)|v2\t\w+) ?$`, "$1   # <- this one")},
		{"colours", replacing(`\b(UP|mlx5_\d+|10\.\d+\.\d+\.\d+)\b`, "\x1b[01;31m\x1b[K$1\x1b[m\x1b[K")},
	},
	{
		{"quoted", eachLine("> > %s")},
		{"stamped", eachLine("2025-03-05T10:01:02.123456789Z %s")},
		{"ray", eachLine("\x1b[36m(Worker pid=4411)\x1b[0m %s")},
		{"entities", html.EscapeString},
	},
	{
		{"CRLF", replacing(`\r?\n`, "\r\n")},
		{"CR", replacing(`\r?\n`, "\r")},
		{"no last newline", func(text string) string { return strings.TrimRight(text, " \r\n") }},
	},
	{
		{"BOM", func(text string) string { return "\ufeff" + text }},
		{"UTF-16LE", utf16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16BE", utf16(unicode.BigEndian, unicode.UseBOM)},
	},
}

func TestEachDamageGivesTheSameHost(t *testing.T) {
	names, err := filepath.Glob("../../../testdata/cases/*/a.txt")
	require.NoError(t, err)
	for _, name := range append(names, "testdata/tools.txt", "testdata/gpu-server.txt", "../../../testdata/softroce/vlan-mismatch/a.txt") {
		clean := strings.NewReplacer("stint1: ", "", "pdsh -w stint1 ", "").Replace(read(t, name))
		want := facts(t, clean)
		for _, stage := range damages {
			for _, d := range stage {
				t.Run(filepath.Base(filepath.Dir(name))+"/"+d.name, func(t *testing.T) {
					assert.Equal(t, want, facts(t, d.apply(clean)))
				})
			}
		}
	}
}

func TestDamagesAndOrderCombine(t *testing.T) {
	clean := read(t, "testdata/tools.txt")
	want := facts(t, clean)
	outputs := outputs(t, "tools.txt")
	proptest.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.Permutation(outputs).Draw(t, "order"), "")
		for _, stage := range damages {
			if i := rapid.IntRange(0, len(stage)).Draw(t, "damage"); i < len(stage) {
				t.Log(stage[i].name)
				text = stage[i].apply(text)
			}
		}
		require.Equal(t, want, facts(t, text))
	})
}

// outputs returns each command of those files with its output.
func outputs(t testing.TB, names ...string) (all []string) {
	for _, name := range names {
		all = append(all, strings.Split(prompt.ReplaceAllString(read(t, "testdata/"+name), "\x00$0"), "\x00")[1:]...)
	}
	return all
}

// wrapped breaks the lines at a width: between words as mail does, or anywhere as a terminal does.
func wrapped(text string, width int, betweenWords bool) string {
	var broken strings.Builder
	for line := range strings.Lines(text) {
		for strings.Contains(line, "\t") {
			at := strings.Index(line, "\t")
			line = line[:at] + strings.Repeat(" ", 8-at%8) + line[at+1:]
		}
		for line = strings.TrimRight(line, " \n"); len(line) > width; {
			head, rest := line[:width], line[width:]
			if betweenWords {
				at := strings.LastIndex(line[:width+1], " ")
				if at < 0 || strings.TrimSpace(line[:at]) == "" {
					break
				}
				head, rest = strings.TrimRight(line[:at], " "), strings.TrimLeft(line[at:], " ")
			}
			broken.WriteString(head + "\n")
			line = rest
		}
		broken.WriteString(line + "\n")
	}
	return broken.String()
}

func TestWrappedRowsReadAsTheCleanOnes(t *testing.T) {
	for _, name := range []string{"tools.txt", "gpu-server.txt", "ip.txt", "ifconfig.txt"} {
		clean := read(t, "testdata/"+name)
		want := facts(t, clean)
		for _, width := range []int{72, 76, 80, 100} {
			assert.Equal(t, want, facts(t, wrapped(clean, width, true)), "%s in mail at %d", name, width)
			assert.Equal(t, want, facts(t, wrapped(clean, width, false)), "%s in a terminal at %d", name, width)
		}
		assert.Equal(t, want, facts(t, eachLine("> %s")(wrapped(clean, 72, true))), "%s, quoted", name)
	}
	clean := read(t, "testdata/ip.json")
	assert.Equal(t, facts(t, clean), facts(t, wrapped(clean, 80, false)))
}

// otherOutput holds what stands between the outputs in a report.
var otherOutput = []string{
	"Thanks\n", "It hangs here, and 2 nodes fail:\n", "$ uname -a\nLinux tern07 5.15.0-91-generic #101-Ubuntu SMP x86_64 GNU/Linux\n",
	"$ ss -ltn\nState Recv-Q Send-Q Local Address:Port\nLISTEN 0 128 0.0.0.0:22\n...\n",
	"$ ping -c1 10.8.0.1\nPING 10.8.0.1 (10.8.0.1) 56(84) bytes of data.\n64 bytes from 10.8.0.1: icmp_seq=1 ttl=64 time=0.1 ms\n",
	"$ ethtool ens1f0\nSettings for ens1f0:\n\tSpeed: 100000Mb/s\n\tPort: Direct Attach Copper\n\tLink detected: yes\n",
	"[1700000000.000100] [tern07:77   :0]  ib_iface.c:1030 UCX  ERROR ibv_create_cq(cqe=1024) failed: Cannot allocate memory\n",
	"$ mlxlink -d mlx5_1\nState : Polling\nPhysical state : Disabled\nSpeed : N/A\n",
	"$ ib_write_bw\n Device : mlx5_7\n Link type : IB\n GID index : 3\n local address: LID 0x05 QPN 0x0108\n",
}

func TestADamagedPasteYieldsOnlyFactsOfTheWholeOne(t *testing.T) {
	all := outputs(t, "tools.txt", "gpu-server.txt")
	whole := leaves(t, strings.Join(all, ""))
	for _, output := range all {
		maps.Copy(whole, leaves(t, output+"$ \n"))
	}
	proptest.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for _, output := range rapid.Permutation(all).Draw(t, "order")[:6] {
			lines := slices.Collect(strings.Lines(output))
			from := rapid.IntRange(1, len(lines)).Draw(t, "cut from")
			switch to := rapid.IntRange(from, len(lines)).Draw(t, "cut to"); {
			case from == to:
			case to == len(lines) && rapid.Bool().Draw(t, "unmarked"):
				lines = lines[:from]
			default:
				lines = slices.Replace(lines, from, to, "...\n")
			}
			text.WriteString(strings.Join(lines, ""))
			if rapid.Bool().Draw(t, "mixed") {
				text.WriteString(rapid.SampledFrom(otherOutput).Draw(t, "other"))
			}
		}
		damaged := wrapped(text.String(), rapid.IntRange(60, 140).Draw(t, "width"), rapid.Bool().Draw(t, "mail"))
		for leaf := range leaves(t, damaged) {
			// An empty list or a null may only say that a cut left no trace.
			if !whole[leaf] && !strings.HasSuffix(leaf, "=<nil>") {
				t.Fatalf("%s is not a fact of the whole paste:\n%s", leaf, damaged)
			}
		}
	})
}

// A text that ends anywhere may know less than the whole, but nothing else.
func TestACutNeverChangesAValue(t *testing.T) {
	for _, output := range outputs(t, "tools.txt", "gpu-server.txt") {
		command, _, _ := strings.Cut(output, "\n")
		if strings.Contains(command, "env") || strings.Contains(command, "topo") || strings.Contains(command, "nccl") {
			continue // nothing tells a whole setting or legend from the start of one
		}
		output = strings.Replace(output, "v1\t\n", "v1\tib0\n", 1) // a whole row shows that this v1 means nothing
		whole := leaves(t, output)
		for end := len(command); end < len(output); end++ {
			if output[end-1] == '\t' {
				continue
			}
			text := output[:end] + "..."
			if !strings.Contains(command, "route") && !strings.Contains(command, "rdma") && !strings.Contains(command, "ucx_info") && !strings.Contains(command, "ulimit") {
				text = output[:end] // these lines need no mark to show that they were cut
			}
			for leaf := range leaves(t, text) {
				if !whole[leaf] {
					t.Errorf("%s after %q", leaf, text[max(0, len(text)-60):])
				}
			}
		}
	}
}

// leaves returns "path=value" for every value of a text's host.
func leaves(t require.TestingT, text string) map[string]bool {
	result, err := paste.Parse([]byte(text))
	if err != nil {
		return nil
	}
	snapshot, err := json.Marshal(result.Host)
	require.NoError(t, err)
	var tree any
	require.NoError(t, json.Unmarshal(snapshot, &tree))
	found := map[string]bool{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				if !strings.HasSuffix(key, "partial") && key != "coverage" {
					walk(fmt.Sprint(path, node["name"], node["dst"], node["priority"], node["gid"], "/", key), child)
				}
			}
		case []any:
			for _, child := range node {
				walk(path, child)
			}
		default:
			found[fmt.Sprint(path, "=", node)] = true
		}
	}
	walk("", tree)
	return found
}

func FuzzParse(f *testing.F) {
	for _, output := range outputs(f, "tools.txt", "gpu-server.txt") {
		f.Add([]byte(output))
		f.Add([]byte(wrapped(output, 60, false)))
	}
	f.Add([]byte(read(f, "testdata/ip.json")))
	f.Add([]byte("n1: eth0: flags=4163<UP> mtu 1500\nn2: inet 10.0.0.1 netmask 255.0.0.0\n...\n$ cat /sys/class/infiniband/a/ports/1/pkeys/{0..2}\n0xffff"))
	f.Fuzz(func(t *testing.T, text []byte) {
		result, err := paste.Parse(text)
		require.NotEqual(t, err == nil, result.Host == nil)
		for _, r := range append(parseMany(t, string(text)), paste.Part{Result: result}) {
			if r.Host != nil {
				var snapshot strings.Builder
				require.NoError(t, host.Encode(&snapshot, r.Host))
				_, err := host.Decode([]byte(snapshot.String()))
				require.NoError(t, err)
			}
		}
	})
}
