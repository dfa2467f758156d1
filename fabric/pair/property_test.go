package pair_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

func remarks(r *pair.Report) (texts []string) {
	for _, f := range r.Findings {
		if f.Code == fabric.Assumption || f.Code == fabric.MissingFacts {
			texts = append(texts, fmt.Sprint(f.Hosts, f.Message, f.Values))
		}
	}
	return texts
}

func TestReportsDoNotDependOnMapOrder(t *testing.T) {
	s := scenario{cluster: twoFlat, env: "TLS=rc IB_GID_INDEX=9 NET_DEVICES=mlx5_0:1 RC_PKEY=0x1 IB_PKEY=0x2 NET_DEVICE=x TSL=y"}
	first, err := json.Marshal(s.check(t))
	require.NoError(t, err)
	for range 10 {
		again, err := json.Marshal(s.check(t))
		require.NoError(t, err)
		require.Equal(t, string(first), string(again))
	}
}
