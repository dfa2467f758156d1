package words

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPhrases(t *testing.T) {
	require.Equal(t, "1 port, 0 ports", Count(1, "port")+", "+Count(0, "port"))
	require.Equal(t, "a", List([]string{"a"}))
	require.Equal(t, "a, b and c", List(strings.Split("abc", "")))
	require.Equal(t, "a, b, c, d, e, f, g and 3 more", List(strings.Split("abcdefghij", "")))
}

func TestShellQuote(t *testing.T) {
	for text, want := range map[string]string{
		"mlx5_0:1,eth0": "mlx5_0:1,eth0", "": "''", "^tcp": "'^tcp'", "a;b": "'a;b'", "it's\n$(x)": `'it'\''s?$(x)'`,
	} {
		require.Equal(t, want, ShellQuote(text))
	}
}
