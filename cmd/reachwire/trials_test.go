package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A trial is a command line on inputs shaped after real ones, with the right answer. The answers are model-labelled.
type trial struct {
	Args   []string
	Why    string
	Expect struct {
		Exit    []int
		Verdict string
		// Codes are looked for anywhere in the JSON, and Mentions in the plain output.
		Codes          []string
		AbsentCodes    []string `json:"absent_codes"`
		Mentions       []string
		AbsentMentions []string `json:"absent_mentions"`
		// Quiet wants no error and no warning.
		Quiet bool
		// Assumes is a pattern that an assumption must match if the verdict is reachable.
		Assumes string
		// Facts holds JSON values by dotted path, in which * is each member of a list.
		Facts map[string]any
	}
}

// TestTrials runs each testdata/trials/TOPIC/CASE/case.json in its folder, plainly and with --json.
func TestTrials(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(checkout, "testdata/trials/*/*/case.json"))
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	for _, path := range cases {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(filepath.Dir(folder))+"/"+filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			var c trial
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &c))
			c.run(t, folder)
		})
	}
}

func (c *trial) run(t *testing.T, folder string) {
	command := func(more ...string) *exec.Cmd {
		command := exec.Command("reachwire", slices.Concat(c.Args, more)...)
		command.Dir, command.Env = folder, []string{"HOME=" + t.TempDir()}
		return command
	}
	plain := command()
	output, _ := plain.CombinedOutput()
	require.NotNil(t, plain.ProcessState)
	t.Logf("%s\n%s", c.Why, output)
	var answer any
	asJSON, _ := command("--json").Output()
	jsonErr := json.Unmarshal(asJSON, &answer)

	want, text := c.Expect, strings.Join(strings.Fields(string(output)), " ")
	if want.Exit != nil {
		assert.Contains(t, want.Exit, plain.ProcessState.ExitCode())
	} else {
		require.NoError(t, jsonErr)
	}
	if want.Verdict != "" {
		assert.Equal(t, want.Verdict, valueAt(answer, "verdict"))
	}
	var codes []any
	var assumed string
	for _, object := range objectsIn(answer) {
		codes = append(codes, object["code"])
		if message, ok := object["message"].(string); ok && object["code"] == "assumption" {
			assumed += message + "\n"
		}
		if severity, ok := object["severity"]; ok && want.Quiet {
			assert.Equal(t, "info", severity, object["code"])
		}
	}
	if want.Assumes != "" && valueAt(answer, "verdict") == "reachable" {
		assert.Regexp(t, "(?i)"+want.Assumes, assumed)
	}
	for _, code := range want.Codes {
		assert.Contains(t, codes, code)
	}
	for _, code := range want.AbsentCodes {
		assert.NotContains(t, codes, code)
	}
	for _, words := range want.Mentions {
		assert.Contains(t, text, words)
	}
	for _, words := range want.AbsentMentions {
		assert.NotContains(t, text, words)
	}
	for path, value := range want.Facts {
		assert.Equal(t, value, valueAt(answer, path), path)
	}
}

func objectsIn(value any) (objects []map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		objects = append(objects, value)
		for _, member := range value {
			objects = append(objects, objectsIn(member)...)
		}
	case []any:
		for _, member := range value {
			objects = append(objects, objectsIn(member)...)
		}
	}
	return objects
}

func valueAt(value any, path string) any {
	if path == "" {
		return value
	}
	step, rest, _ := strings.Cut(path, ".")
	switch value := value.(type) {
	case map[string]any:
		if member, ok := value[step]; ok {
			return valueAt(member, rest)
		}
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i < len(value) {
			return valueAt(value[i], rest)
		}
		if step == "*" {
			each := []any{}
			for _, member := range value {
				each = append(each, valueAt(member, rest))
			}
			return each
		}
	}
	return "<absent>"
}
