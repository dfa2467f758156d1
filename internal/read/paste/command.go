package paste

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

// An invocation is one pipeline of a command line.
type invocation struct {
	tool    tool
	program string
	args    []string
	// leads says that the program begins its command, and is no word of a sentence.
	leads bool
	ip    ipOptions
	// filters are the later stages of the pipeline that can drop lines.
	filters []filter
	// sorted says that a later stage changes the order of the lines.
	sorted bool
	used   bool
}

// A filter is one stage of a pipeline.
type filter struct {
	// pattern is that of a grep. It is nil for any other program.
	pattern *regexp.Regexp
	invert  bool
	// contiguous says that the lines that it lets through were neighbours, up to a "--".
	contiguous bool
	// most is the number of lines after which head or tail stops, or 0.
	most int
}

// keeps reports whether every line that holds the word gets through the filters.
func (c *invocation) keeps(word string) bool {
	return !slices.ContainsFunc(c.filters, func(f filter) bool {
		return f.pattern == nil || f.invert || !f.pattern.MatchString(word)
	})
}

func (c *invocation) filtered() bool { return len(c.filters) > 0 }

// scattered reports whether neighbouring lines of the output may have been far apart.
func (c *invocation) scattered() bool {
	return slices.ContainsFunc(c.filters, func(f filter) bool { return !f.contiguous })
}

// option returns the value of a short or long option.
func (c *invocation) option(short, long string) string {
	for i, arg := range c.args {
		isShort := len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.HasSuffix(arg, short[1:])
		switch {
		case strings.HasPrefix(arg, long+"="):
			return arg[len(long)+1:]
		case (isShort || arg == long) && i+1 < len(c.args):
			return c.args[i+1]
		case strings.HasPrefix(arg, short) && len(arg) > len(short)+1:
			return arg[len(short):]
		}
	}
	return ""
}

func (c *invocation) hasFlag(letter string) bool {
	return slices.ContainsFunc(c.args, func(arg string) bool {
		return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.Contains(arg, letter)
	})
}

// maxCommandLength is the longest line that can be a command, and maxInvocations
// how many commands can wait for their output.
const (
	maxCommandLength = 4096
	maxInvocations   = 64
)

var shellWord = lazy.Regexp(`\|\||&&|[|;]|(?:'[^']*'|"[^"]*"|\\.|[^\s|;'"])+`)

// findCommand returns the invocations of known tools anywhere in a line, so that
// neither the shape of a prompt nor sudo, ssh or kubectl exec before them matters.
func findCommand(text string) []*invocation {
	if len(text) > maxCommandLength || !mentionsProgram(text) {
		return nil
	}
	found := slices.DeleteFunc(parseCommand(text), func(c *invocation) bool { return c.tool == anyTool })
	if len(found) == 0 {
		return nil
	}
	return found
}

func mentionsProgram(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" `'\"/:($#>", r) }) {
		if toolsOf[word] != nil {
			return true
		}
	}
	return false
}

// parseCommand splits a command line into its pipelines.
func parseCommand(text string) []*invocation {
	// A loop over plain words reads the same files as braces would.
	if loop := shellLoop().FindStringSubmatch(text); loop != nil {
		values := strings.Join(strings.Fields(loop[2]), ",")
		if strings.Contains(values, ",") {
			values = "{" + values + "}"
		}
		text = strings.NewReplacer("${"+loop[1]+"}", values, "$"+loop[1], values).Replace(strings.Replace(strings.Replace(loop[3], ";", "", 1), "done", "", 1))
	}
	return parseWords(text, true)
}

var shellLoop = lazy.Regexp(`\bfor (\w+) in ([^;$]{1,200}); *do ((?:cat|grep) [^;]{1,200}; *done.{0,200})`)

func parseWords(text string, unwrap bool) []*invocation {
	if parts := strings.Split(text, "`"); len(parts) > 2 {
		text = ""
		for i := 1; i < len(parts); i += 2 {
			text += parts[i] + ";"
		}
	}
	var found []*invocation
	var stage []string
	var current []*invocation
	for _, word := range append(shellWord().FindAllString(strings.TrimSuffix(text, ":"), -1), ";") {
		if !isOperator(word) {
			stage = append(stage, word)
			continue
		}
		if current == nil {
			current = firstStage(stage, unwrap)
		} else if f, drops := laterStage(stage); drops {
			for _, c := range current {
				c.filters = append(c.filters, f)
			}
		}
		for _, c := range current {
			c.sorted = c.sorted || len(stage) > 0 && stage[0] == "sort"
		}
		stage = nil
		if word != "|" {
			found, current = append(found, current...), nil
		}
	}
	return found[:min(len(found), maxInvocations)]
}

// simpleCommands returns the words of each command in a line.
func simpleCommands(text string) (commands [][]string) {
	var words []string
	for _, word := range append(shellWord().FindAllString(text, -1), ";") {
		if !isOperator(word) {
			words = append(words, word)
		} else if words != nil {
			commands, words = append(commands, words), nil
		}
	}
	return commands
}

func isOperator(word string) bool { return word == "|" || word == ";" || word == "&&" || word == "||" }

var unquote = strings.NewReplacer(`"`, "", `'`, "").Replace

func firstStage(words []string, unwrap bool) []*invocation {
	for i, word := range words {
		if c := recognise(path.Base(strings.Trim(word, "$#>:(")), words[i+1:], i == 0 || words[i-1] == "sudo" || !isPlainWord(words[i-1])); c != nil {
			return []*invocation{c}
		}
		// The quoted command of ssh, pdsh or sh -c.
		if unwrap && len(word) > 2 && (word[0] == '"' || word[0] == '\'') && mentionsProgram(word) {
			return parseWords(word[1:len(word)-1], false)
		}
	}
	if len(words) == 0 {
		return nil
	}
	return []*invocation{{program: words[0], args: words[1:]}}
}

// recognise returns the invocation of a known program, or nil.
func recognise(program string, words []string, leads bool) *invocation {
	if toolsOf[program] == nil {
		return nil
	}
	c := &invocation{program: program, leads: leads}
	for _, word := range words {
		if strings.HasPrefix(word, "#") {
			break
		}
		if !strings.ContainsAny(word, "<>") || strings.ContainsAny(word, `"'`) {
			c.args = append(c.args, unquote(word))
		}
	}
	if c.tool = toolOf(c); c.tool == anyTool {
		return nil
	}
	return c
}

func abbreviates(short string, words ...string) bool {
	return short != "" && slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, short) })
}

// laterStage describes a stage that reads a pipe, and reports whether it can drop lines.
func laterStage(words []string) (filter, bool) {
	if len(words) == 0 {
		return filter{}, false
	}
	switch path.Base(words[0]) {
	case "cat", "tee", "less", "more", "column", "sort", "dshbak", "clubak", "expand", "xclip", "pbcopy":
		return filter{}, false
	case "jq":
		return filter{}, len(words) > 1 && unquote(words[len(words)-1]) != "."
	case "head", "tail":
		most, _ := number(strings.TrimLeft(last(words), "-n"), 31)
		if len(words) == 1 {
			most = 10
		} else if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-c") }) || len(words) > 2 && last(words)[0] == '-' {
			most = 0
		}
		return filter{contiguous: true, most: most}, true
	case "grep", "egrep", "fgrep", "rg":
		f, _ := parseGrep(words[1:])
		return f, true
	}
	return filter{}, true
}

// parseGrep returns grep's filter and the files that it reads.
func parseGrep(args []string) (f filter, operands []string) {
	var patterns []string
	flags := ""
	for i := 0; i < len(args); i++ {
		arg := unquote(args[i])
		switch {
		case arg == "-e" && i+1 < len(args):
			i++
			patterns = append(patterns, unquote(args[i]))
		case arg == "-A" || arg == "-B" || arg == "-C" || arg == "-m":
			flags += arg
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-"):
			flags += arg
		default:
			operands = append(operands, arg)
		}
	}
	if patterns == nil && operands != nil {
		patterns, operands = operands[:1], operands[1:]
	}
	pattern := strings.ReplaceAll(strings.Join(patterns, "|"), `\|`, "|")
	if strings.Contains(flags, "i") {
		pattern = "(?i)" + pattern
	}
	if !strings.ContainsAny(flags, "mo") {
		f.pattern, _ = regexp.Compile(pattern) // one that Go cannot read counts as an unknown filter
	}
	f.invert = strings.Contains(flags, "v")
	f.contiguous = f.invert || strings.ContainsAny(flags, "ABC")
	return f, operands
}

var optionInFileName = lazy.Regexp(`_(-\w)_|_(-)`)

// commandOfFile reads a command whose spaces may have become underscores.
func commandOfFile(name string) []*invocation {
	if !strings.Contains(name, " ") {
		name = path.Base(name)
		for _, extension := range []string{".txt", ".json", ".out", ".log"} {
			name = strings.TrimSuffix(name, extension)
		}
		if program, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"ip", "rdma", "ibstat", "ibstatus"}, program) {
			name = strings.ReplaceAll(name, "_", " ")
			name = strings.NewReplacer("mlx4 ", "mlx4_", "mlx5 ", "mlx5_").Replace(name)
		} else {
			name = optionInFileName().ReplaceAllStringFunc(name, func(s string) string { return strings.ReplaceAll(s, "_", " ") })
		}
	}
	return findCommand(name)
}
