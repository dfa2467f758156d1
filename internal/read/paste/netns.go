package paste

import (
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

// netnsState keeps the output of other network namespaces out of the host.
type netnsState struct {
	// wanted is the namespace that is read beside the shell's own, if any.
	wanted string
	// first is the first that the text names, shell that of an interactive shell, and current that of this line.
	first, shell, current string
	// skipped and read hold the tools that ran in other namespaces, and those whose output was read.
	skipped, read [toolCount]bool
}

var (
	ipNetns = lazy.Regexp(`\bip(?: +-\w+)* +(?:net(?:ns?)? +e(?:xec|xe|x)?|--?n(?:etns)?) +(\S+)(.*)`)
	nsenter = lazy.Regexp(`\bnsenter((?: +(?:-\S*|\d+|\$\S+))+)(.*)`)
	joinNet = lazy.Regexp(` (?:-[a-zA-Z]*[na]|--net|--all)\b`)
	shell   = lazy.Regexp(`^(?: +(?:\S*/)?(?:ba|z|da)?sh(?: +-[il]+)?)? *$`)
)

// netnsOf returns a name for the network namespace that a command line enters, and whether it stays there.
func netnsOf(command string) (name string, stays bool) {
	if len(command) > maxCommandLength || !strings.Contains(command, " net") && !strings.Contains(command, "-n") && !strings.Contains(command, "nsenter") {
		return "", false
	}
	if match := ipNetns().FindStringSubmatch(command); match != nil {
		return match[1], match[2] != "" && shell().MatchString(match[2])
	}
	if match := nsenter().FindStringSubmatch(command); match != nil && joinNet().MatchString(match[1]) {
		return match[1], shell().MatchString(match[2])
	}
	return "", false
}

// skipForeign reports whether the line is a command in another network namespace, or its output.
func (p *parser) skipForeign() bool {
	l, ns := p.line, &p.netns
	name, stays := netnsOf(l.text)
	if l.prompted || (name != "" || ns.current != "") && findCommand(l.text) != nil && !standsAlone(l.text) {
		if stays {
			ns.shell = name
		} else if l.text == "exit" || l.text == "logout" {
			ns.shell = ""
		}
		if ns.current = name; name == "" {
			ns.current = ns.shell
		}
		if ns.first == "" {
			ns.first = ns.current
		}
		if ns.current != "" && ns.current != ns.wanted {
			for _, c := range findCommand(l.text) {
				ns.skipped[c.tool] = true
			}
			p.silent = nil // its output may be among what is skipped
			p.readPrompted(nil)
		}
	}
	foreign := ns.current != "" && ns.current != ns.wanted
	if foreign && l.text != "" {
		p.ignore()
	}
	return foreign
}

// showsOwn reports whether the text has the shell's own view of the network, or of anything that was skipped.
func (ns *netnsState) showsOwn() bool {
	for kind, read := range ns.read {
		if read && (ns.skipped[kind] || formats[kind].network) {
			return true
		}
	}
	return false
}

// readSpeakers reads one view of the network: the shell's own, or else that of the first namespace named.
func readSpeakers(speakers []*speaker, command string) *parser {
	read := func(wanted string) *parser {
		p := newParser()
		p.netns.wanted = wanted
		for _, s := range speakers {
			p.readSpeaker(s, commandOfFile(command))
		}
		return p
	}
	p := read("")
	if p.netns.first == "" || p.netns.showsOwn() {
		return p
	}
	return read(p.netns.first)
}
