package readings

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/textline"
)

// The limits on a text that is searched for tools' output.
const (
	MaxSavedBytes = 64 << 20
	MaxSavedLines = 1_000_000
)

var (
	tools = []string{"sminfo", "saquery", "smpquery", "ibccquery", "mlnx_qos", "dcb", "mlxreg", "rdma"}
	// signs are words of which each tool's command line or output has one.
	signs = []string{"sminfo", "query", "mlnx_qos", "pfc", "trust state", "mlxreg", "adaptive_routing", "lqpn", "sl2vl", "vlarb", "opervls", "cacongestion"}
)

// command returns the words of a line that starts a command. A lone "# " is a
// prompt only before a tool that we know, since smpquery's headings begin with it.
func command(prompt *regexp.Regexp, line string) []string {
	lead := prompt.FindString(line)
	text, _, _ := strings.Cut(line[len(lead):], "|")
	words := strings.Fields(text)
	for len(words) > 1 && (words[0] == "sudo" || words[0] == "time") {
		words = words[1:]
	}
	if end := slices.IndexFunc(words, func(word string) bool { return word == "#" || strings.ContainsAny(word, ">&") }); end >= 0 {
		words = words[:end]
	}
	// "SMInfo dump:" is a heading of saquery.
	if len(words) == 0 || strings.HasSuffix(words[len(words)-1], ":") {
		return nil
	}
	words[0] = strings.ToLower(words[0])
	if slices.Contains(tools, path.Base(words[0])) || (lead != "" && lead != "# ") {
		return words
	}
	return nil
}

// Split finds in saved text the output of the tools that [Apply] reads, with or without their command lines.
func Split(text []byte) []Output {
	lines, ok := textline.Lines(text, MaxSavedLines)
	if !ok || !slices.ContainsFunc(lines, hasSign) {
		return nil
	}
	prompt := regexp.MustCompile(`^(?:(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[^$#]*[$#] ?|[\w.~/:-]*[$#%] )`)
	outputs := []Output{{Line: 1}}
	for i, line := range lines {
		_, line = textline.CutPrefixes(textline.Clean(line))
		if words := command(prompt, line); words != nil {
			outputs = append(outputs, Output{Command: words, Line: i + 1})
		} else {
			last := &outputs[len(outputs)-1]
			last.Lines = append(last.Lines, line)
		}
	}
	// What is ours says something, or is about a port that an empty host lacks.
	return slices.DeleteFunc(outputs, func(o Output) bool {
		used, err := Apply(&host.Host{}, []Output{o})
		return used == 0 && err == nil
	})
}

// ApplySaved adds to h what saved text says. Text that says nothing is an error.
func ApplySaved(h *host.Host, text []byte) error {
	if len(text) > MaxSavedBytes || bytes.Count(text, []byte("\n")) >= MaxSavedLines {
		return fmt.Errorf("it is past the limit of %d MiB or %d lines", MaxSavedBytes>>20, MaxSavedLines)
	}
	used, err := Apply(h, Split(text))
	if err == nil && used == 0 {
		return fmt.Errorf("it has no whole output of %s", strings.Join(tools, ", "))
	}
	return err
}

func hasSign(line string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) })
}

// Covers reports whether a line of the saved text belongs to the output of a named command.
func (o Output) Covers(line int) bool {
	return o.Command != nil && o.Line <= line && line <= o.Line+len(o.Lines)
}
