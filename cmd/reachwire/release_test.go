package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// released holds 0.1.0's examples and Go programs, files that it wrote, and its answers to the commands of its manual.
const released = "testdata/release-0.1.0"

// A releasedCommand is a command line, and what a script may rely on in the answer.
type releasedCommand struct {
	Line string `json:"line"`
	// Upgrade is what the changelog says to add to the line.
	Upgrade string `json:"upgrade,omitempty"`
	// IsFile tells that the output is for another program. Otherwise it is a report, which scripts read with --json.
	IsFile bool `json:"is_file,omitempty"`

	Exit int    `json:"exit"`
	Text string `json:"text,omitempty"`
	// Facts must all be in the answer: the values of a file in JSON, or a report's fields, verdict and errors.
	Facts []string `json:"facts,omitempty"`
}

// answer runs the line with the reachwire that is first in path.
func (c releasedCommand) answer(t *testing.T, path, more string) releasedCommand {
	if !c.IsFile {
		more += " --json"
	}
	command := exec.Command("sh", "-c", c.Line+" "+more)
	command.Dir, command.Env = filepath.Join(checkout, released), []string{"HOME=" + t.TempDir(), "PATH=" + path}
	output, err := command.Output()
	require.NotNil(t, command.ProcessState, "%v", err)
	c.Exit, c.Text, c.Facts = command.ProcessState.ExitCode(), "", nil
	var value any
	// Of JSON lines, the first will do.
	if json.NewDecoder(bytes.NewReader(output)).Decode(&value) != nil {
		c.Text = string(output)
		return c
	}
	facts := map[string]bool{}
	collectFacts(facts, "", value, c.IsFile)
	c.Facts = slices.Sorted(maps.Keys(facts))
	return c
}

// collectFacts adds each value of a file. Of a report it adds only what programs decide by, since words may improve.
func collectFacts(facts map[string]bool, path string, value any, isFile bool) {
	switch value := value.(type) {
	case map[string]any:
		if value["severity"] == "error" {
			facts[fmt.Sprint(path, " has the error ", value["code"])] = true
		}
		for key, member := range value {
			collectFacts(facts, path+"."+key, member, isFile)
		}
	case []any:
		if !isFile {
			facts[path+" is a list"] = true
		}
		for i, member := range value {
			if isFile {
				collectFacts(facts, fmt.Sprintf("%s[%d]", path, i), member, isFile)
			} else {
				collectFacts(facts, path+"[]", member, isFile)
			}
		}
	default:
		if isFile || slices.Contains([]string{".verdict", ".status", ".exclude[]", ".lanes[].transport"}, path) {
			facts[fmt.Sprint(path, " = ", value)] = true
		} else if value != nil {
			facts[fmt.Sprintf("%s is a %T", path, value)] = true
		}
	}
}

func releasedCommands(t *testing.T) (commands []releasedCommand) {
	text, err := os.ReadFile(filepath.Join(checkout, released, "commands.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &commands))
	require.NotEmpty(t, commands)
	return commands
}

func TestReleasedCommandsStillWork(t *testing.T) {
	for _, then := range releasedCommands(t) {
		_, args, _ := strings.Cut(then.Line, "reachwire ")
		t.Run(strings.Fields(args)[0], func(t *testing.T) {
			t.Parallel()
			now := then.answer(t, os.Getenv("PATH"), then.Upgrade)
			assert.Equal(t, then.Exit, now.Exit, then.Line)
			assert.Equal(t, then.Text, now.Text, then.Line)
			assert.Empty(t, slices.DeleteFunc(then.Facts, func(fact string) bool { return slices.Contains(now.Facts, fact) }), "%s\nno longer says this", then.Line)
		})
	}
}

// TestReleasedAnswersAreTheReleases needs the folder of the old command. make conformance-release builds it.
func TestReleasedAnswersAreTheReleases(t *testing.T) {
	folder := os.Getenv("RELEASED_COMMAND")
	if folder == "" {
		t.Skip("RELEASED_COMMAND is not set")
	}
	commands := releasedCommands(t)
	for i, c := range commands {
		commands[i] = c.answer(t, folder+string(os.PathListSeparator)+os.Getenv("PATH"), "")
		assert.NotEmpty(t, cmp.Or(commands[i].Text, strings.Join(commands[i].Facts, "")), c.Line)
	}
	text, err := json.MarshalIndent(commands, "", " ")
	require.NoError(t, err)
	requireFile(t, filepath.Join(released, "commands.json"), string(text)+"\n")
}

func TestReleasedGoProgramsStillWork(t *testing.T) {
	t.Parallel()
	run := func(args ...string) string {
		command := exec.Command("go", args...)
		command.Dir = filepath.Join(checkout, released)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	assert.Regexp(t, `^unreachable: .*\nerror pkey-mismatch: `, run("run", "./go/check", "examples/check/gpu01.json", "examples/check/gpu03.json"))
	assert.NotContains(t, run("test", "-vet=off", "./go/manual", "./go/wireuptest", "./go/fuzztest", "./go/topology"), "no test")
}
