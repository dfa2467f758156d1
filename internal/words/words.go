// Package words builds the small phrases that messages share.
package words

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Count returns "1 port" or "2 ports".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List returns "a, b and c". Of a long list it names the first few.
func List(items []string) string {
	const most = 8
	switch last := len(items) - 1; {
	case last < 1:
		return strings.Join(items, "")
	case last < most:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), len(items)-most+1)
}

// ShellQuote returns text as one word of a shell command. Line breaks and other
// control characters become "?", so that a comment that holds the word stays one.
func ShellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@+="
	// zsh expands a leading =.
	if text != "" && text[0] != '=' && strings.Trim(text, plain) == "" {
		return text
	}
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return '?'
		}
		return r
	}, text)
	return "'" + strings.ReplaceAll(printable, "'", `'\''`) + "'"
}

// Export returns the shell command that sets some variables.
func Export(env map[string]string) string {
	command := "export"
	for _, name := range slices.Sorted(maps.Keys(env)) {
		command += " " + ShellQuote(name) + "=" + ShellQuote(env[name])
	}
	return command
}

// OneLine writes the line breaks in a name as \n. In a report they would start a line that looks like our own.
func OneLine(name string) string {
	if strings.IndexByte(name, '\n') < 0 {
		return name
	}
	return strings.ReplaceAll(name, "\n", `\n`)
}
