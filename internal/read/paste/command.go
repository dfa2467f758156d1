package paste

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

// A tool is a kind of output.
type tool uint8

const (
	anyTool tool = iota
	devinfo
	devices
	ibstat
	ibstatus
	showGIDs
	ibdev2netdev
	rdmaLink
	rdmaDev
	ipLinks
	ifconfig
	ipRoutes
	routeTable
	ipRules
	ipNeighbours
	files
	settings
	ucxInfo
	nvidiaSMI
	hostname
)

var programs = map[string]tool{
	"ibv_devinfo": devinfo, "ibv_devices": devices, "ibstat": ibstat, "ibstatus": ibstatus,
	"show_gids": showGIDs, "show_gids.sh": showGIDs, "ibdev2netdev": ibdev2netdev, "ifconfig": ifconfig,
	"ucx_info": ucxInfo, "nvidia-smi": nvidiaSMI,
}

// An invocation is one pipeline of a command line.
type invocation struct {
	tool    tool
	program string
	args    []string
	ip      ipOptions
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
		switch word {
		case "ip", "rdma", "route", "netstat", "cat", "grep", "hostname":
			return true
		}
		if programs[word] != anyTool {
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
		if word != "|" && word != ";" && word != "&&" && word != "||" {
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

var unquote = strings.NewReplacer(`"`, "", `'`, "").Replace

func firstStage(words []string, unwrap bool) []*invocation {
	for i, word := range words {
		if c := recognise(path.Base(strings.Trim(word, "$#>:(")), words[i+1:], i == 0); c != nil {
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

// recognise returns the invocation of a known program. first says that it begins the command.
func recognise(program string, words []string, first bool) *invocation {
	c := &invocation{tool: programs[program], program: program}
	switch program {
	case "ip", "rdma", "route", "netstat", "hostname", "cat", "grep", "egrep":
	default:
		if c.tool == anyTool {
			return nil
		}
	}
	for _, word := range words {
		if strings.HasPrefix(word, "#") {
			break
		}
		if !strings.ContainsAny(word, "<>") || strings.ContainsAny(word, `"'`) {
			c.args = append(c.args, unquote(word))
		}
	}
	switch program {
	case "ip":
		c.tool, c.ip = parseIP(c.args)
	case "rdma":
		c.tool = rdmaObject(c.args)
	case "route", "netstat":
		if c.hasFlag("n") && (program == "route" || c.hasFlag("r")) {
			c.tool = routeTable
		}
	case "hostname":
		if len(c.args) == 0 || slices.Equal(c.args, []string{"-f"}) || slices.Equal(c.args, []string{"-s"}) {
			c.tool = hostname
		}
	case "cat", "grep", "egrep":
		if first || slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, "/") }) {
			c.tool = files
		}
	}
	if c.tool == anyTool {
		return nil
	}
	return c
}

func rdmaObject(args []string) tool {
	for _, arg := range args {
		switch {
		case abbreviates(arg, "link"):
			return rdmaLink
		case abbreviates(arg, "dev"):
			return rdmaDev
		case !strings.HasPrefix(arg, "-"):
			return anyTool
		}
	}
	return anyTool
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
		return filter{contiguous: true}, true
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
