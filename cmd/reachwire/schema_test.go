package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/diff"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/ops/joblog"
	"github.com/reachwire/reachwire/internal/ops/telemetry"
)

type snapshot struct {
	Format int `json:"reachwire"`
	host.Host
}

// outputs has the type of each JSON output, by the name of its schema.
var outputs = map[string]any{
	"snapshot": snapshot{}, "decode": decodeResult{}, "check": pair.Report{}, "lanes": lanesResult{},
	"explain": joblog.Report{}, "explain-code": fabric.Entry{}, "diff": diff.Result{}, "health": healthResult{},
	"monitor": telemetry.Line{}, "topology": topologyResult{}, "gke": gke.Report{}, "version": versionResult{},
	"matrix": fleet.Report{}, "corrupt": corruptResult{}, "lanes-nccl": ncclLanes{},
}

func TestGeneratedSchemas(t *testing.T) {
	for name := range outputs {
		text, err := json.MarshalIndent(schemaOf(name, false), "", "  ")
		require.NoError(t, err)
		requireFile(t, "docs/schemas/"+name+".json", string(text)+"\n")
	}
	for _, command := range allCommands() {
		assert.True(t, outputs[command.Name()] != nil || !command.HasParent() || command.Name() == "run", "%s has no schema", command.Name())
	}
}

func compile(t *testing.T, name string) *validator.Schema {
	text, err := json.Marshal(schemaOf(name, true))
	require.NoError(t, err)
	document, err := validator.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := validator.NewCompiler()
	require.NoError(t, compiler.AddResource(name+".json", document))
	schema, err := compiler.Compile(name + ".json")
	require.NoError(t, err)
	return schema
}

// TestSchemasFitRealOutput runs the docs' commands with --json, and some that the docs lack.
func TestSchemasFitRealOutput(t *testing.T) {
	lines := []string{
		"reachwire version", "reachwire snapshot host/testdata/format1.json", "reachwire decode 00 002a00",
		"reachwire check examples/check/gpu01.json examples/check/gpu03.json", "reachwire check -v examples/check/gpu01.json device:002a00",
		"reachwire check --wire-only examples/check/roce01.json examples/check/roce02.json",
		"reachwire lanes -v -e UCX_TLS=rc examples/check/gpu01.json examples/check/gpu03.json",
		"reachwire lanes --stack nccl examples/check/roce01.json examples/check/roce02.json",
		"reachwire monitor --count 1", "reachwire matrix examples/check", "reachwire corrupt 002a00",
		"reachwire corrupt 002a00 --random 0 --only lid --exec true",
	}
	for _, e := range examples(t) {
		line := strings.Replace(e.command, "go run ./cmd/reachwire", "reachwire", 1)
		if strings.HasPrefix(line, "reachwire ") && !strings.ContainsAny(line, "|>#") && !strings.Contains(line, "--init") {
			lines = append(lines, line)
		}
	}
	unseen := maps.Clone(outputs)
	for _, line := range lines {
		words := strings.Fields(line)
		name := words[1]
		if _, isCode := fabric.Code(words[len(words)-1]).Entry(); name == "explain" && isCode {
			name = "explain-code"
		}
		if name == "lanes" && strings.Contains(line, "--stack nccl") {
			name = "lanes-nccl"
		}
		delete(unseen, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			printed, _ := shell(line + " --json").Output()
			require.NotEmpty(t, printed, line)
			schema, decoder := compile(t, name), json.NewDecoder(bytes.NewReader(printed))
			decoder.UseNumber()
			for {
				var value any
				err := decoder.Decode(&value)
				if err == io.EOF {
					return
				}
				require.NoError(t, err, line)
				require.NoError(t, schema.Validate(value), line)
			}
		})
	}
	require.Empty(t, unseen, "no command tries these schemas")
}
