package term

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
)

func TestSafe(t *testing.T) {
	require.Equal(t, `\x1b[2J\x0d\x9b\u202e`+"\ufffd\n\té", Safe("\x1b[2J\r\u009b\u202e\xff\n\té"))
}

func TestFindingsWrapProseButNotCommands(t *testing.T) {
	command := "  " + strings.Repeat("word ", 20) + "end"
	var out strings.Builder
	NewPrinter(&out).Findings([]fabric.Finding{{
		Code: fabric.NoRoute, Severity: fabric.Error, Subject: "a\nb",
		Message: strings.Repeat("123456789 ", 9), Fix: "Run:\n" + command,
	}})
	require.Equal(t, "\nerror no-route: a\\nb\n  "+strings.Repeat("123456789 ", 6)+"123456789\n"+
		"  123456789 123456789\n  fix: Run:\n       "+command+"\n", out.String())
}

func TestTableWrapsItsLastColumn(t *testing.T) {
	var out strings.Builder
	NewPrinter(&out).Table([]string{"port", "why"}, [][]Cell{Row("mlx5_0:1", strings.Repeat("123456789 ", 7)+"end")})
	require.Equal(t, "  port      why\n  mlx5_0:1  "+strings.Repeat("123456789 ", 5)+"123456789\n"+
		"            123456789 end\n", out.String())
}

func TestWideCharactersTakeTwoColumns(t *testing.T) {
	var out strings.Builder
	NewPrinter(&out).Table([]string{"host", "why"}, [][]Cell{Row("計算01", "down")})
	require.Equal(t, "  host    why\n  計算01  down\n", out.String())
	require.Equal(t, []string{"計算", "--wire-only", "a b"}, wrap("計算  --wire-only a b", 5))
}
