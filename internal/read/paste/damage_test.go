package paste_test

import (
	"encoding/json"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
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
		{"UTF-16 without BOM", utf16(unicode.LittleEndian, unicode.IgnoreBOM)},
	},
}

func TestEachDamageGivesTheSameHost(t *testing.T) {
	names, err := filepath.Glob("../../../testdata/cases/*/a.txt")
	require.NoError(t, err)
	for _, name := range append(names, "testdata/tools.txt", "../../../testdata/softroce/vlan-mismatch/a.txt") {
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
	outputs := strings.Split(prompt.ReplaceAllString(clean, "\x00$0"), "\x00")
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

// A text that ends anywhere may know less than the whole, but nothing else.
func TestACutNeverChangesAValue(t *testing.T) {
	for _, output := range strings.Split(prompt.ReplaceAllString(read(t, "testdata/tools.txt"), "\x00$0"), "\x00")[1:] {
		command, _, _ := strings.Cut(output, "\n")
		if strings.Contains(command, "env") || strings.Contains(command, "topo") {
			continue // nothing tells a whole setting or legend from the start of one
		}
		output = strings.Replace(output, "v1\t\n", "v1\tib0\n", 1) // a whole row shows that this v1 means nothing
		whole := leaves(t, output)
		for end := len(command); end < len(output); end++ {
			if output[end-1] == '\t' {
				continue
			}
			text := output[:end] + "..."
			if !strings.Contains(command, "route") && !strings.Contains(command, "rdma") && !strings.Contains(command, "ucx_info") {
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
func leaves(t *testing.T, text string) map[string]bool {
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
					walk(fmt.Sprint(path, node["name"], node["dst"], "/", key), child)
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
	for _, output := range prompt.Split(read(f, "testdata/tools.txt"), -1) {
		f.Add([]byte("$ " + output))
	}
	f.Add([]byte(read(f, "testdata/ip.json")))
	f.Add([]byte("n1: eth0: flags=4163<UP> mtu 1500\nn2: inet 10.0.0.1 netmask 255.0.0.0\n...\n$ cat /sys/class/infiniband/a/ports/1/pkeys/{0..2}\n0xffff"))
	f.Fuzz(func(t *testing.T, text []byte) {
		result, err := paste.Parse(text)
		require.NotEqual(t, err == nil, result.Host == nil)
		results, _ := paste.ParseMany(text)
		for _, r := range append(results, result) {
			if r.Host != nil {
				var snapshot strings.Builder
				require.NoError(t, host.Encode(&snapshot, r.Host))
				_, err := host.Decode([]byte(snapshot.String()))
				require.NoError(t, err)
			}
		}
	})
}
