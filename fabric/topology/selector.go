package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
)

// A selector picks names. Nil picks all.
type selector struct {
	take, drop matcher
}

type matcher struct {
	names    map[string]bool
	patterns []*regexp.Regexp
}

// newSelector reads expressions, each /a regexp/ or a comma-separated list of
// hostlists and globs. After a leading '^' the expression excludes.
func newSelector(expressions []string) (*selector, error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	s := &selector{take: matcher{names: map[string]bool{}}, drop: matcher{names: map[string]bool{}}}
	for _, expression := range expressions {
		side := &s.take
		if rest, excludes := strings.CutPrefix(expression, "^"); excludes {
			side, expression = &s.drop, rest
		}
		if err := side.add(strings.TrimSpace(expression)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

var (
	// term keeps the commas inside brackets.
	term  = regexp.MustCompile(`(?:[^,\s\[]|\[[^\]]*\]?)+`)
	globs = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)
)

func (m *matcher) add(expression string) error {
	if len(expression) > 2 && expression[0] == '/' && strings.HasSuffix(expression, "/") {
		return m.addPattern(expression[1 : len(expression)-1])
	}
	terms := term.FindAllString(expression, -1)
	if len(terms) == 0 {
		return fmt.Errorf("the selection %q is empty", expression)
	}
	for _, text := range terms {
		if strings.ContainsAny(text, "*?") {
			if strings.Contains(text, "[") {
				return fmt.Errorf("%q mixes a glob with a hostlist; write a regular expression between slashes", text)
			}
			if err := m.addPattern("^" + globs.Replace(regexp.QuoteMeta(text)) + "$"); err != nil {
				return err
			}
			continue
		}
		list, port, hasPort := strings.Cut(text, ":")
		names, err := hostlist.Expand(list)
		if err != nil {
			return err
		}
		for _, name := range names {
			if hasPort {
				name += ":" + port
			}
			m.names[name] = true
		}
	}
	return nil
}

func (m *matcher) addPattern(expression string) error {
	pattern, err := regexp.Compile(expression)
	m.patterns = append(m.patterns, pattern)
	return err
}

func (m *matcher) has(name string) bool {
	return m.names[name] || slices.ContainsFunc(m.patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}

// has reports whether a thing with these names is selected.
func (s *selector) has(names ...string) bool {
	if s == nil {
		return true
	}
	takesAll := len(s.take.names)+len(s.take.patterns) == 0
	return (takesAll || slices.ContainsFunc(names, s.take.has)) && !slices.ContainsFunc(names, s.drop.has)
}

// hasAdapter takes both mlx5_0 and mlx5_0:1.
func (s *selector) hasAdapter(device string, port int) bool {
	return s == nil || s.has(device, device+":"+strconv.Itoa(port))
}

// missing returns the names that were listed one by one, and that are not found.
func (s *selector) missing(found func(string) bool) (names []string) {
	if s == nil {
		return nil
	}
	for name := range s.take.names {
		if !found(name) && !s.drop.has(name) {
			names = append(names, name)
		}
	}
	return names
}
