package host

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func decode(t testing.TB, members string) *Host {
	t.Helper()
	h, err := Decode([]byte(`{"reachwire":1,` + members + `}`))
	require.NoError(t, err)
	return h
}

func encode(t require.TestingT, h *Host) string {
	var text bytes.Buffer
	require.NoError(t, Encode(&text, h))
	return text.String()
}

func stored(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	return data
}

// The stored snapshots stand for those that users keep. They are never edited:
// a new field goes into a new file, testdata/format1-NAME.json.
func TestStoredSnapshotsOpenWholeAndHoldEveryField(t *testing.T) {
	files, err := filepath.Glob("testdata/format1*.json")
	require.NoError(t, err)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		h, err := Decode(data)
		require.NoError(t, err)
		line := encode(t, h)
		assert.JSONEq(t, string(data), line)
		assert.True(t, strings.HasPrefix(line, `{"reachwire":1,`))
		assert.Equal(t, len(line)-1, strings.Index(line, "\n"))
		all = append(all, data...)
	}
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch kind := of.Kind(); {
		case kind == reflect.Slice, kind == reflect.Map, kind == reflect.Pointer:
			visit(of.Elem())
		case isFact(of):
			visit(of.Field(0).Type)
		case isRecord(of):
			for i := range of.NumField() {
				field := of.Field(i)
				assert.True(t, bytes.Contains(all, []byte(`"`+jsonName(field)+`":`)), "no stored snapshot has %s.%s", of.Name(), field.Name)
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[Host]())
}

func TestMissingIsUnknownAndNullIsAbsent(t *testing.T) {
	h := decode(t, `"hostname":null,"devices":null,"gpus":[],"ipv4":null,"ucx":{"env":null},"netdevs_partial":null`)
	assert.True(t, h.Name.IsAbsent())
	assert.True(t, h.BootID.IsUnknown())
	assert.True(t, h.Netdevs.IsUnknown())
	assert.Equal(t, List[Device]{}, h.Devices)
	assert.Equal(t, List[GPU]{}, h.GPUs)
	assert.Equal(t, Routing{Routes: List[Route]{}, Rules: List[Rule]{}}, h.IPv4)
	assert.Equal(t, map[string]string{}, h.UCX.Env)
}

func TestSpellingsOfOneSnapshot(t *testing.T) {
	const members = `"hostname":"né","devices":[{"name":"a","ports":[{"number":1,"state":"active"},{"number":2}]}],"ipv4":{"routes":[{"dst":"0.0.0.0/0"}]}`
	plain := `{"reachwire":1,` + members + `}`
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, []byte(plain), "", "\t"))
	for name, text := range map[string]string{
		"indented, CRLF": strings.ReplaceAll(indented.String(), "\n", "\r\n") + "\r\n",
		"BOM":            "\ufeff" + plain,
		"format last":    `{` + members + `,"reachwire":1}`,
		"unknown keys":   `{"reachwire":1,"new":{"a":[1,-2.5e3,null,true,"}\""]},` + members + `}`,
		"escapes":        strings.Replace(plain, `"hostname":"né"`, `"host\u006eame":"n\u00e9"`, 1),
		"floats":         strings.Replace(plain, `"number":2`, `"number":2.0`, 1),
		"letter case":    strings.NewReplacer("active", "ACTIVE", "devices", "Devices").Replace(plain),
		"ip's words":     strings.Replace(plain, `/0"`, `/0","table":"main","type":"unicast"`, 1),
		"ports unsorted": strings.Replace(plain, `{"number":1,"state":"active"},{"number":2}`, `{"number":2},{"state":"active","number":1}`, 1),
	} {
		h, err := Decode([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, decode(t, members), h, name)
	}
}

func TestBadSnapshotsNameThePlaceAndCause(t *testing.T) {
	port := func(members string) string {
		return `{"reachwire":1,"devices":[{"name":"a","ports":[{"number":1,` + members + `}]}]}`
	}
	for text, want := range map[string]string{
		``:                                 "not a snapshot",
		`[1]`:                              "not a snapshot",
		`{"devices":[]}`:                   "not a snapshot",
		`{"reachwire":2}`:                  "format 2, newer",
		`{"devices":7,"reachwire":2}`:      "format 2, newer",
		`{"reachwire":0}`:                  "format 0",
		`{"reachwire":"1"}`:                "at reachwire (byte 13): expected a number",
		`{"reachwire":1,"hostname":"a`:     "cut short",
		`{"reachwire":1}{"reachwire":1}`:   "more follows",
		`{"reachwire":1,}`:                 "at byte 15: expected a string",
		`{"reachwire":1,"x":tru}`:          "expected a value",
		`{"reachwire":1,"devices":{}}`:     "at devices (byte 25): expected a list",
		`{"reachwire":1,"devices":[{}]}`:   `devices[0] (byte 28): the key "name" is missing`,
		`{"reachwire":1,"devices":[null]}`: "expected an object",
		`{"reachwire":1,"devices":[{"name":"a"},{"name":"a"}]}`: `name "a" is given twice`,
		`{"reachwire":1,"ucx":{"env":{"UCX_IB_GID_INDEX":3}}}`:  `ucx.env["UCX_IB_GID_INDEX"] (byte 48): expected a string`,
		`{"reachwire":1,"ipv4":{"routes":[{"dst":"default"}]}}`: `"default" is not an address with a prefix length`,
		port(`"state":"up"`):      `devices[0].ports[0].state (byte 67): "up" is not one of [down init`,
		port(`"lid":65536`):       "65536 is not a whole number from 0 to 65535",
		port(`"lid":-1`):          "-1 is not a whole number",
		port(`"lid":1.5`):         "1.5 is not a whole number",
		port(`"lid":01`):          "expected a number",
		port(`"lid":1,"lid":2`):   `the key "lid" is given twice`,
		port(`"rate_gbps":1e999`): "too large",
		port(`"active_mtu":1500`): "MTU 1500 is not",
		port(`"gids":[{"index":2,"gid":"::1"},{"index":0,"gid":"::1"},{"index":2,"gid":"::1"}]`): "index 2 is given twice",
		port(`"gids":[{"index":0,"gid":"fe80"}]`):                                                `gids[0].gid`,

		`{"reachwire":1,"x":` + strings.Repeat("[", 1000): "nested deeper than the limit of 100",
	} {
		h, err := Decode([]byte(text))
		assert.ErrorContains(t, err, want, "%.100s", text)
		assert.Nil(t, h)
	}
	_, err := Decode(make([]byte, MaxSnapshotBytes+1))
	assert.ErrorContains(t, err, "limit of 64 MiB")

	// The budget is cut here, because filling the real one takes a second.
	for _, text := range []string{`{"devices":[{"name":"a"},{"name":"b"}]}`, `{"sysctls":{"a":"","b":""}}`} {
		err = snapshotPlan()(&scanner{data: []byte(text), budget: 100}, unsafe.Pointer(new(snapshot)))
		assert.ErrorContains(t, err, "more than the limit of 128 MiB")
	}
}

// views generates hosts from the stored one, with parts left out, emptied, reordered or changed.
func views(t *testing.T) *rapid.Generator[*Host] {
	var whole map[string]any
	require.NoError(t, json.Unmarshal(stored(t), &whole))
	required := []string{"reachwire", "name", "number", "index", "id", "gid", "pkey", "dst", "dev", "ip", "priority", "transport", "device", "lid", "guid", "state"}
	var vary func(t *rapid.T, value any) any
	vary = func(t *rapid.T, value any) any {
		one := func(in int) bool { return rapid.IntRange(1, in).Draw(t, "") == in/2 }
		switch value := value.(type) {
		case map[string]any:
			object := map[string]any{}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if slices.Contains(required, key) {
					object[key] = value[key]
				} else if !one(4) {
					object[key] = vary(t, value[key])
				}
			}
			return object
		case []any:
			list := []any{}
			for _, member := range value {
				if !one(6) {
					list = append(list, vary(t, member))
				}
			}
			if one(4) {
				slices.Reverse(list)
			}
			return list
		case bool:
			return value != one(4)
		}
		return value
	}
	return rapid.Custom(func(t *rapid.T) *Host {
		text, err := json.Marshal(vary(t, whole))
		require.NoError(t, err)
		h, err := Decode(text)
		require.NoError(t, err)
		return h
	})
}

func TestSnapshotRoundTripsAndAgreesWithEncodingJSON(t *testing.T) {
	hosts := views(t)
	proptest.Check(t, func(t *rapid.T) {
		h := hosts.Draw(t, "host")
		line := []byte(encode(t, h))
		var reference Host
		require.NoError(t, json.Unmarshal(line, &reference))
		again, err := Decode(line)
		require.NoError(t, err)
		clear(line)
		require.Equal(t, encode(t, h), encode(t, again))
		require.Equal(t, &reference, again)
	})
}

func TestCloneSharesNothing(t *testing.T) {
	h, err := Decode(stored(t))
	require.NoError(t, err)
	before, clone := encode(t, h), h.Clone()
	require.Equal(t, h, clone)
	clone.Devices[0].Ports[0].PKeys[0].PKey = 1
	clone.IPv4.Routes[3].NextHops[0].Dev = "x"
	clone.UCX.Conf[0].Settings["UCX_TLS"] = "tcp"
	clone.Health.Devices[0].QueuePairs.ByState["RTS"] = 0
	assert.Equal(t, before, encode(t, h))
}

func FuzzSnapshot(f *testing.F) {
	var line bytes.Buffer
	require.NoError(f, json.Compact(&line, stored(f)))
	f.Add(line.Bytes())
	f.Add([]byte(`{"reachwire":1,"x":[{"\u00e9":-1.5e3}],"ucx":null,"devices":[{"name":"a","ports":[{"number":2},{"number":1}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := Decode(data)
		if err != nil {
			require.Nil(t, h)
			return
		}
		require.True(t, json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))))
		line := encode(t, h)
		again, err := Decode([]byte(line))
		require.NoError(t, err)
		_, conflicts := Merge(h, again)
		require.Empty(t, conflicts)
	})
}
