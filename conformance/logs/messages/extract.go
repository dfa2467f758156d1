package main

import (
	"regexp"
	"strconv"
	"strings"
)

// A printer is a macro or function with which a program reports an error.
type printer struct {
	// call matches the start of the statement.
	call string
	// line is how it appears in a log: {file} and {function} are its place, and {text} its message.
	line string
}

var (
	// A function is on the connection or registration path if its name says so, unless it tears down.
	onPath = regexp.MustCompile(`(?i)init|open|creat|construct|connect|accept|listen|handshake|setup|wireup|select|resolv|bind|gid|pkey|` +
		`addr|reg|modify|rtr|rts|event|complet|attach|insert|load|exch|keys|hand_shake|watchdog|timeout|health|transport_map|check|add_proc|mem_map|dmabuf`)
	tearsDown = regexp.MustCompile(`(?i)destr|clean|free|dereg|unreg|close|fini|disconn|deconstr|release|unload|remove|detach|dump`)

	// thenFails matches the rest of a statement, if the function gives up within the next three.
	thenFails = regexp.MustCompile(`^(?:[^;{}]*;){1,3}\s*(?:return|goto|exit|break)\b`)

	heading    = regexp.MustCompile(`(?m)^(?:[A-Za-z_][\w:<>,*& \t]*?[ \t*&])?([A-Za-z_][\w:~]*)\(([\w ]*)`)
	literal    = regexp.MustCompile(`^"(?:[^"\\\n]|\\.)*"`)
	conversion = regexp.MustCompile(`%[-+ #0]*[\d*]*(?:\.[\d*]+)?(?:hh?|ll?|[zjtL])?[a-zA-Z%]|\{\}`)
	errorText  = regexp.MustCompile(`(?i)strerror|status_string|error_?str|what\(\)`)
	twoWords   = regexp.MustCompile(`[A-Za-z]{2}[^A-Za-z]+[A-Za-z]{2}|[a-z]{4}`)
	comment    = regexp.MustCompile(`(?s)/\*.*?\*/|(?m:^\s*//[^\n]*)`)
)

// The values that fill a message. The error is one from which no cause follows, so that the words must be known.
const (
	someName   = "mlx5_0"
	someNumber = "3"
	someError  = "Input/output error"
)

// A message is one statement of a program's source that reports an error.
type message struct{ text, line string }

// extract returns the messages of a C or C++ file's functions that are on the path.
func (p program) extract(file, source string, wholeFile bool) []message {
	source = comment.ReplaceAllString(source, "")
	headings := heading.FindAllStringSubmatchIndex(source, -1)
	var found []message
	for _, printer := range p.printers {
		for _, at := range regexp.MustCompile(printer.call).FindAllStringIndex(source, -1) {
			function := ""
			for _, h := range headings {
				if h[0] < at[0] {
					function = source[h[2]:h[3]]
				}
			}
			if tearsDown.MatchString(function) || !wholeFile && !onPath.MatchString(function) {
				continue
			}
			if p.printsNotices && !thenFails.MatchString(source[at[1]:min(len(source), at[1]+1000)]) {
				continue
			}
			if text, ok := render(source[at[1]:]); ok {
				place := strings.NewReplacer("{file}", file[strings.LastIndexByte(file, '/')+1:], "{path}", file, "{function}", function, "{text}", text)
				found = append(found, message{text, place.Replace(printer.line)})
			}
		}
	}
	return found
}

// render returns what a statement prints: printf's format filled in, or the operands of << joined.
func render(statement string) (string, bool) {
	operands, streamed := split(statement)
	var text strings.Builder
	for i, operand := range operands {
		words, isText := unquote(operand)
		switch {
		case isText && !streamed:
			filled := fill(words, operands[i+1:])
			return filled, twoWords.MatchString(conversion.ReplaceAllString(words, ""))
		case isText:
			text.WriteString(words)
		case streamed && strings.TrimSpace(operand) != "":
			text.WriteString(value(operand))
		}
	}
	return strings.TrimSpace(text.String()), twoWords.MatchString(strings.NewReplacer(someName, "", someError, "").Replace(text.String()))
}

// split cuts a statement at its commas, or at its << if it begins with one.
func split(statement string) (operands []string, streamed bool) {
	separator := ","
	if streamed = strings.HasPrefix(strings.TrimSpace(statement), "<<"); streamed {
		separator = "<<"
	}
	for i, start, depth := 0, 0, 0; i < len(statement); i++ {
		switch c := statement[i]; {
		case c == '"':
			i += max(len(literal.FindString(statement[i:]))-1, 0)
		case c == '(':
			depth++
		case c == ';' || c == ')' && depth == 0:
			return append(operands, statement[start:i]), streamed
		case c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(statement[i:], separator):
			operands, start = append(operands, statement[start:i]), i+len(separator)
		}
	}
	return nil, streamed
}

// unquote joins the string literals of an operand that begins with one. A macro between them stands for a value.
func unquote(operand string) (string, bool) {
	operand = strings.TrimLeft(operand, " \t\n\\")
	if name, rest, _ := strings.Cut(operand, `"`); strings.HasSuffix(strings.TrimSpace(name), "_FMT") {
		operand = `"` + rest
	}
	var text strings.Builder
	isText := strings.HasPrefix(operand, `"`)
	for isText && operand != "" {
		if quoted := literal.FindString(operand); quoted != "" {
			words, _ := strconv.Unquote(strings.ReplaceAll(quoted, `\'`, "'"))
			text.WriteString(words)
			operand = strings.TrimLeft(operand[len(quoted):], " \t\n\\")
			continue
		}
		if strings.HasPrefix(operand, "PRI") {
			text.WriteString("d")
		} else {
			text.WriteString(someName)
		}
		next := strings.IndexByte(operand[1:], '"')
		if next < 0 {
			break
		}
		operand = operand[1+next:]
	}
	return text.String(), isText
}

func fill(format string, arguments []string) string {
	return strings.TrimSpace(conversion.ReplaceAllStringFunc(format, func(verb string) string {
		switch verb {
		case "%%":
			return "%"
		case "%m":
			return someError
		}
		argument := ""
		if len(arguments) > 0 {
			argument, arguments = arguments[0], arguments[1:]
		}
		if strings.HasSuffix(verb, "s") || verb == "{}" {
			return value(argument)
		}
		return someNumber
	}))
}

func value(expression string) string {
	if words, isText := unquote(expression); isText {
		return words
	}
	if errorText.MatchString(expression) {
		return someError
	}
	return someName
}
