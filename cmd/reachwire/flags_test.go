package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/ops/filekind"
)

// eachValueFlag visits the flags that take a value, in every command.
func eachValueFlag(t *testing.T, visit func(t *testing.T, command *cobra.Command, flag *pflag.Flag)) {
	for _, command := range newRootCommand(newApp(nil, nil, nil)).Commands() {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal == "" {
				t.Run(command.Name()+"/"+flag.Name, func(t *testing.T) { visit(t, command, flag) })
			}
		})
	}
}

var errRan = errors.New("the command ran")

// start executes a command line up to the point where the command's own work would begin.
func start(args ...string) error {
	var output bytes.Buffer
	a := newApp(nil, &output, &output)
	a.args = args
	root := newRootCommand(a)
	root.SetArgs(args)
	for _, command := range root.Commands() {
		command.Args, command.RunE = nil, func(*cobra.Command, []string) error { return errRan }
	}
	return root.Execute()
}

func TestEveryFlagRefusesAnEmptyValue(t *testing.T) {
	// Skipping nothing switches no check off.
	meaningful := []string{"skip"}
	eachValueFlag(t, func(t *testing.T, command *cobra.Command, flag *pflag.Flag) {
		name := "--" + flag.Name
		if slices.Contains(meaningful, flag.Name) {
			require.ErrorIs(t, start(command.Name(), name, ""), errRan)
			return
		}
		for _, args := range [][]string{{name, ""}, {name + "="}, {name, " "}, {name, ","}, {name, "", name, "1"}} {
			assert.ErrorContains(t, start(append([]string{command.Name()}, args...)...), name, "%q", args)
		}
	})
}

func TestFilesAreWrittenOnlyThroughOutputFlags(t *testing.T) {
	writes := regexp.MustCompile(`(?i)\b(write|writes|wrote|append|save|store)\b.*` + "`(FILE|DIR|PATH)`")
	eachValueFlag(t, func(t *testing.T, _ *cobra.Command, flag *pflag.Flag) {
		_, isOutput := flag.Value.(*outputFile)
		assert.Equal(t, writes.MatchString(flag.Usage), isOutput, "declare it with outputFlag, and say in its usage that it writes")
	})
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range files {
		if text, _ := os.ReadFile(file); file != "output.go" && !strings.HasSuffix(file, "_test.go") {
			assert.Empty(t, regexp.MustCompile(`\b(atomicfile|renameio)\.|\bos\.(Create|WriteFile|OpenFile|Rename)\(`).FindString(string(text)), file)
		}
	}
}

// inputsOfEachKind returns files that commands read, by their paths.
func inputsOfEachKind(t *testing.T) map[string]filekind.Kind {
	kinds := map[string]filekind.Kind{}
	for path, kind := range map[string]filekind.Kind{
		"health/gpu02.json": filekind.Snapshot, "health/before.jsonl": filekind.Fleet, "health/full.yaml": filekind.Manifest,
		"logs/job.out": filekind.JobLog, "gke/runtime.yaml": filekind.Kubernetes, "gke/shapes.yaml": filekind.Shapes,
		"topology/nodes.json": filekind.Kubernetes, "topology/nvl576.csv": filekind.Topology,
		"topology/plan.yaml": filekind.Topology, "topology/scan.txt": filekind.Topology,
	} {
		text, err := os.ReadFile(filepath.Join("../../examples", path))
		require.NoError(t, err)
		kinds[fileWith(t, string(text))] = kind
	}
	for text, kind := range map[string]filekind.Kind{
		"\x1f\x8b\x08": filekind.Archive, "162a000007040180\n": filekind.Hex, "0x1070fd0300b1 \"gpu01 mlx5_0\"\n": filekind.NameMap,
		"$ ip route\n10.1.0.0/24 dev eth2 proto kernel scope link src 10.1.0.5\n": filekind.ToolsOutput,
		`{"reachwire_state":1,"clock":0,"places":{}}`:                             filekind.State,
		`{"reachwire":1,"hostname":"cut sho`:                                      filekind.Snapshot,
		"{\n  \"summary\": \"1 host\",\n  \"levels\": []}":                        filekind.TopologyJSON,
	} {
		kinds[fileWith(t, text)] = kind
	}
	return kinds
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	kinds, notes := inputsOfEachKind(t), fileWith(t, "some notes\n")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(notes, link))
	eachValueFlag(t, func(t *testing.T, command *cobra.Command, flag *pflag.Flag) {
		output, isOutput := flag.Value.(*outputFile)
		if !isOutput {
			return
		}
		with := func(args ...string) error {
			return start(append([]string{command.Name(), "--" + flag.Name}, args...)...)
		}
		for path, kind := range kinds {
			if kind == output.kind() {
				assert.ErrorIs(t, with(path), errRan, kind)
				assert.ErrorContains(t, with(path, path), "which this run reads", kind)
			} else {
				assert.ErrorContains(t, with(path), "would overwrite", kind)
			}
		}
		for _, input := range []string{notes, link, "@" + notes, filepath.Dir(notes), filepath.Dir(notes) + "/*"} {
			assert.ErrorContains(t, with(notes, input), "which this run reads", input)
		}
		command.Flags().VisitAll(func(other *pflag.Flag) {
			if other != flag && regexp.MustCompile("`(FILE|DIR|HOST|SOURCE|INVENTORY|DUMP)`").MatchString(other.Usage) {
				assert.NotErrorIs(t, with(notes, "--"+other.Name, notes), errRan, other.Name)
			}
		})
		assert.ErrorIs(t, with(fileWith(t, "")), errRan)
		assert.Equal(t, output.kind() != filekind.State, errors.Is(with(notes), errRan))
	})
}

func TestEveryOutputReplacesItselfAndAddsToAStream(t *testing.T) {
	const examples = "../../examples/"
	runs := map[string][]string{
		"corrupt/out":     {"162a000007040180 --random 1"},
		"health/csv":      {examples + "health/after.jsonl"},
		"health/state":    {examples + "health/gpu02.json"},
		"matrix/html":     {examples + "health/after.jsonl"},
		"snapshot/output": {examples + "health/gpu02.json"},
	}
	for format := range strings.SplitSeq(topologyFormats, ", ") {
		runs["topology/output"] = append(runs["topology/output"], examples+"topology/scan.txt "+examples+"topology/nodes.json -f "+format)
	}
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "sys/class/infiniband"), 0o755))
	runs["monitor/jsonl"] = []string{root + " --count 1"}
	eachValueFlag(t, func(t *testing.T, command *cobra.Command, flag *pflag.Flag) {
		if _, isOutput := flag.Value.(*outputFile); !isOutput {
			return
		}
		lines := runs[command.Name()+"/"+flag.Name]
		require.NotEmpty(t, lines, "add a command line for this flag")
		for _, line := range lines {
			path := filepath.Join(t.TempDir(), "out")
			run := func(redirection string) string {
				shell := exec.Command("/bin/sh", "-c", "reachwire "+command.Name()+" "+line+" --"+flag.Name+" "+redirection)
				shell.Env = []string{"PATH=" + os.Getenv("PATH")}
				output, _ := shell.CombinedOutput()
				return string(output)
			}
			for range 2 {
				require.NotContains(t, run(path), "overwrite", line)
				_, err := os.Stat(path)
				require.NoError(t, err, line)
			}
			if flag.Name != "out" && flag.Name != "state" {
				log := fileWith(t, "earlier\n")
				run("/dev/stdout >>" + log)
				text, _ := os.ReadFile(log)
				require.Regexp(t, "^earlier\n.", string(text), line)
			}
		}
	})
}
