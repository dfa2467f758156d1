package fabric_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/reach"
)

func TestEveryCodeHasOneWholeEntry(t *testing.T) {
	seen := map[fabric.Code]bool{}
	for _, chapter := range fabric.Manual() {
		for _, entry := range chapter.Entries {
			require.False(t, seen[entry.Code], "%s is listed twice", entry.Code)
			seen[entry.Code] = true
			require.Regexp(t, `^[a-z0-9]+(-[a-z0-9]+)*$`, entry.Code)
			require.True(t, entry.Summary != "" && entry.Cause != "" && entry.Fix != "", entry.Code)
		}
	}
}

func TestEveryReasonHasACode(t *testing.T) {
	for _, reason := range reach.Reasons() {
		_, documented := fabric.CodeOf(reason).Entry()
		require.Equal(t, reason != reach.OK, documented, reason)
	}
}
