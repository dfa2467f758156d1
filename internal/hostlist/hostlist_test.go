package hostlist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"":                                    "",
		"node0030 node0028 node0029 node0032": "node[0028-0030,0032]",
		"n9 n10":                              "n[9-10]",
		"n8 n09 n10":                          "n[8,09-10]",
		"n099 n100":                           "n[099-100]",
		"gpu1 gpu2 gpu gpu1":                  "gpu,gpu[1-2]",
		"1101 1102":                           "[1101-1102]",
		"r10n1 r2n1 r2n2":                     "r2n[1-2],r10n1",
		"a1-ib a2-ib":                         "a1-ib,a2-ib",
	} {
		assert.Equal(t, want, Compress(strings.Fields(names)))
	}
}

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"r[1-2]n[1,3]":        "r1n1 r1n3 r2n1 r2n3",
		"n[08-10], login\nx1": "n08 n09 n10 login x1",
		"a[9-10]-ib":          "a9-ib a10-ib",
		"b,a,b":               "b a b",
	} {
		names, err := Expand(list)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(want), names)
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-2":                      "not closed",
		"n1]":                        "contains ']'",
		"n[]":                        "not a number",
		"n[a-b]":                     "not a number",
		"n[3-1]":                     "backwards",
		"n[0-65536]":                 "more than 65536",
		"a[1-9999]b[1-9999]":         "more than 1048576",
		"$(id)":                      "contains '$'",
		"-rf":                        "starts with '-'",
		strings.Repeat("[1]", 10000): "longer than 253",
	} {
		_, err := Expand(list)
		assert.ErrorContains(t, err, want)
	}
}

func TestLongRunsAreCutAtSlurmsLimit(t *testing.T) {
	names := make([]string, MaxRange+2)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	assert.Equal(t, "n[0-65535,65536-65537]", Compress(names))
}

func TestSafe(t *testing.T) {
	assert.True(t, Safe("gpu-01.rack_2"))
	for _, name := range []string{"", "a b", "a,b", "a[1]", "a;b", "-a", "a\n", "é", "a=b", "a#", strings.Repeat("a", 254)} {
		assert.False(t, Safe(name), name)
	}
}

var smallNames = rapid.StringMatching(`(n|r[12]n|0|a-)?[0189]{1,3}x?|n|[19]{17,20}`)

func TestRoundTrip(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(smallNames, 0, 80, rapid.ID).Draw(t, "names")
		list := Compress(names)
		back, err := Expand(list)
		require.NoError(t, err)
		require.ElementsMatch(t, names, back)
		require.Equal(t, list, Compress(rapid.Permutation(names).Draw(t, "shuffled")))
	})
}

func TestCompareIsATotalOrder(t *testing.T) {
	assert.Negative(t, Compare("r2", "r10"))
	proptest.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfDistinct(smallNames, rapid.ID).Draw(t, "names")
		slices.SortFunc(names, Compare)
		for i, a := range names {
			for _, b := range names[i+1:] {
				require.True(t, Compare(a, b) < 0 && Compare(b, a) > 0, "%s %s", a, b)
			}
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("r[1-2]n[08-11,3],login 7")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil || len(names) > 5000 {
			return
		}
		back, err := Expand(Compress(names))
		require.NoError(t, err)
		slices.Sort(names)
		slices.Sort(back)
		require.Equal(t, slices.Compact(names), back)
	})
}
