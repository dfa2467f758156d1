// Package ucxconf reads UCX's settings from ucx.conf files.
package ucxconf

import (
	"maps"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// MaxBytes bounds a ucx.conf file.
const MaxBytes = 1 << 20

const prefix = "UCX_"

// Read joins the files that exist, each once, at the last place where it is named.
// It returns nil if there are none.
func Read(files ...tree.Node) host.List[host.ConfSection] {
	last := map[tree.Node]int{}
	for i, file := range files {
		last[file] = i
	}
	var sections host.List[host.ConfSection]
	for i, file := range files {
		if last[file] != i {
			continue
		}
		if text, err := file.Read(MaxBytes); err == nil {
			if sections == nil {
				sections = host.List[host.ConfSection]{}
			}
			sections = append(sections, Parse(string(text))...)
		}
	}
	return sections
}

// Parse reads one file as UCX 1.22's ucs_config_parse_config_file does. A
// condition governs only the lines after it, so it may split a section in two.
func Parse(text string) []host.ConfSection {
	var (
		sections      []host.ConfSection
		open          host.ConfSection
		heading, name string
	)
	closeWith := func(when map[string]string) {
		if len(open.Settings) > 0 {
			sections = append(sections, open)
		}
		open = host.ConfSection{When: when, Settings: map[string]string{}}
	}
	closeWith(nil)
	for raw := range strings.Lines(strings.TrimPrefix(strings.ToValidUTF8(text, "\ufffd"), "\ufeff")) {
		line := withoutComment(raw)
		var value string
		switch separator := strings.IndexAny(line, "=:"); {
		case line == "":
			continue
		case name != "" && (raw[0] == ' ' || raw[0] == '\t'):
			// UCX takes an indented line as a new value of the name above it.
			value = line
		case line[0] == '[':
			if next, _, ok := strings.Cut(line[1:], "]"); ok && next != heading {
				heading = next
				closeWith(nil)
			}
			name = ""
			continue
		case separator < 0:
			continue
		default:
			name, value = strings.TrimSpace(line[:separator]), strings.TrimSpace(line[separator+1:])
		}
		if name == "CPU vendor" || name == "CPU model" || name == "Product name" {
			when := map[string]string{}
			maps.Copy(when, open.When)
			when[name] = value
			closeWith(when)
		} else if strings.HasPrefix(name, prefix) {
			open.Settings[name] = value
		}
	}
	closeWith(nil)
	return sections
}

func withoutComment(line string) string {
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
		return ""
	}
	line, _, _ = strings.Cut(line, " ;")
	line, _, _ = strings.Cut(line, "\t;")
	return strings.TrimSpace(line)
}
