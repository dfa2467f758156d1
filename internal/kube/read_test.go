package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	nodeA    = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`
	nodeB    = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"b"}}`
	jsonList = "{\"apiVersion\":\"v1\",\"items\":[\n" + nodeA + ",\n" + nodeB + "],\n\"kind\":\"List\"}\n"
	yamlList = "apiVersion: v1\nitems:\n- kind: Node\n  metadata: {name: a}\n- kind: Node\n  metadata:\n    name: b\nkind: List\n"
)

func readAll(text string) ([]Object, error) {
	var objects []Object
	err := Read(strings.NewReader(text), "f", func(object Object) error {
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

func TestReadFindsEachObjectAndItsLine(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(yamlList)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		text string
		a, b int
	}{
		"JSON list":       {jsonList, 2, 3},
		"JSON stream":     {nodeA + "\n\n" + nodeB, 1, 3},
		"JSON array":      {"[" + nodeA + ",\n" + nodeB + "]", 1, 2},
		"kind first":      {`{"kind":"NodeList","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`, 1, 1},
		"kind last":       {`{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList"}`, 1, 1},
		"YAML list":       {yamlList, 3, 5},
		"YAML documents":  {"# c\n---\n" + nodeA + "\n---\n---\nkind: Node\nmetadata: {name: b}\n...\n", 3, 6},
		"two commands":    {"apiVersion: v1\nitems: []\nkind: List\n" + yamlList, 6, 8},
		"merge keys":      {"- &n {kind: Node, metadata: {name: a}}\n- {<<: *n, metadata: {name: b}}\n", 1, 2},
		"CRLF and BOM":    {"\ufeff" + strings.ReplaceAll(yamlList, "\n", "\r\n"), 3, 5},
		"CR alone":        {"# c\r" + strings.ReplaceAll(yamlList, "\n", "\r"), 4, 6},
		"JSON documents":  {nodeA + "\n---\n" + nodeB, 1, 3},
		"UTF-16":          {utf16, 3, 5},
		"terminal, JSON":  {"My cluster\n[me@box ~]$ kubectl get nodes -o json\n" + jsonList + "me@box:~$ ", 4, 5},
		"Markdown, YAML":  {"Warning: old\n```yaml\n" + yamlList + "```\n", 5, 7},
		"YAML directives": {"%YAML 1.1\n---\n" + yamlList, 5, 7},
	} {
		objects, err := readAll(c.text)
		require.NoError(t, err, name)
		assert.Equal(t, fmt.Sprintf("[f:%d: Node a f:%d: Node b]", c.a, c.b), fmt.Sprint(objects), name)
	}
}

func TestReadNamesThePlaceOfAFault(t *testing.T) {
	bomb := "kind: X\na0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		"":                             "f: holds no Kubernetes object",
		"NAME STATUS\na Ready\n":       "f: holds no Kubernetes object",
		jsonList[:len(jsonList)-20]:    "f:3: the JSON is cut short",
		jsonList[:len(jsonList)-2]:     "f:4: the JSON is cut short",
		yamlList[:len(yamlList)-11]:    "f:1: the list has no kind",
		"{\"items\":[\n{\"a\":\n\n1,}": "f:4: bad JSON",
		"kind: A\n---\na: b\n c: d\n":  "f:4: bad YAML",
		"${PODS}\n---\nkind: A\n":      "f:1: expected a Kubernetes object",
		"kind: A\nb: 1\nb: 2\n":        `f:3: bad YAML: mapping key "b" already defined`,
		`{"items":[],"items":[]}`:      `f:1: the key "items" appears twice`,
		`{"kind":"List","items":[1]}`:  "f:1: expected a Kubernetes object",
		"metadata: {name: a}\n":        "f:1: object a: has no kind",
		`{"kind":"Status","code":403}`: "error reply",
		"[" + jsonList + "]":           "a list inside a list",
		"kind: A\nb: {{ .Values }}\n":  "f:2: a key is not plain text",
		"kind: A\nb: &b [*b]\n":        "nested more than 200 deep",
		bomb:                           "more than 20 times its size",

		"kind: Node\nmetadata: {name: a, labels: {rack: 1}}\n":        "f:1: Node a: metadata.labels has a value of type number",
		`{"kind":"NodeList","metadata":{"continue":"x"},"items":[]}`:  "only one page",
		jsonList + "Error from server (Forbidden): networks denied\n": "f:5: kubectl failed",
		"error: no such resource type\n" + yamlList:                   "f:1: kubectl failed",
	} {
		_, err := readAll(text)
		assert.ErrorContains(t, err, want, "%.80s", text)
	}
}

func TestYAMLValuesStayAsWritten(t *testing.T) {
	objects, err := readAll("kind: A\nspec: {day: 2024-01-01, 1: .inf, size: 1.5, on: true}\n")
	require.NoError(t, err)
	assert.JSONEq(t, `{"kind":"A","spec":{"day":"2024-01-01","1":".inf","size":1.5,"on":true}}`, string(objects[0].JSON))
	_, err = readAll("kind: A\nspec: {" + strings.Repeat("a: 1,", maxKeys+1) + "}\n")
	assert.ErrorContains(t, err, "f:2: a mapping has more than 5000 keys")
}

type endless byte

func (e endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(e)
	}
	return len(into), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for start, want := range map[string]string{`{"a":"`: "larger than 8 MiB", "a: b": "larger than 8 MiB", "": "neither JSON nor YAML"} {
		assert.ErrorContains(t, Read(io.MultiReader(strings.NewReader(start), endless('x')), "f", nil), want)
	}
	full := &collector{name: "f", count: MaxObjects}
	assert.ErrorContains(t, readJSON(strings.NewReader(nodeA), full), "more than 1000000 objects")
	long := newTranscript(strings.NewReader(nodeA))
	long.size = MaxInputBytes
	_, err := io.ReadAll(long)
	assert.ErrorContains(t, err, "larger than 4 GiB")
}

func TestLongYAMLListIsStreamed(t *testing.T) {
	const count = 300
	var text strings.Builder
	text.WriteString("apiVersion: v1\nitems:\n")
	for i := range count {
		fmt.Fprintf(&text, "  - kind: Node\n    metadata: {name: n%d}\n    spec:\n    - %s\n", i, strings.Repeat("x", 4000))
	}
	objects, err := readAll(text.String() + "kind: List\n")
	require.NoError(t, err)
	require.Len(t, objects, count)
	for i, object := range objects {
		require.Equal(t, fmt.Sprintf("f:%d: Node n%d", 3+4*i, i), object.String())
	}

	seen, broken := 0, errors.New("broken")
	err = Read(io.MultiReader(strings.NewReader(text.String()), iotest.ErrReader(broken)), "f", func(Object) error {
		seen++
		return nil
	})
	require.ErrorIs(t, err, broken)
	assert.Greater(t, seen, count/2, "items arrive before the list ends")
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{jsonList, yamlList, nodeA + nodeB, "- &n {kind: A, b: [1, ~, .inf]}\n- {<<: [*n]}\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := readAll(text)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f:"), err.Error())
		}
		for _, object := range objects {
			require.NotEmpty(t, object.Kind)
			require.True(t, json.Valid(object.JSON), "%s", object.JSON)
		}
	})
}
