package paste

import (
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

var (
	// memlockLine matches the line of ulimit -a in bash, dash and zsh, of /proc/PID/limits, and of prlimit.
	memlockLine = lazy.Regexp(`^(?:max locked memory \(kbytes, -l\)|locked memory\(kbytes\)|-l: locked-in-memory size \(kbytes\)) (\w+)$|` +
		`^(?:Max locked memory|MEMLOCK max locked-in-memory address space) (\w+) \w+ bytes$`)
	otherLimit = lazy.Regexp(`^[a-zA-Z -]+\((?:[\w ]+, )?-[a-zA-Z]\) \w+$|^Max [a-z ]+ (?:\d+|unlimited) (?:\d+|unlimited)\b|^Limit Soft Limit Hard Limit`)
)

// readLimit reads the soft limit on locked memory.
func (p *parser) readLimit(words []string) bool {
	const kibibyte = 1024
	command := p.waiting(limits)
	if s := p.in(limits); s != nil {
		command = s.command
	}
	if _, isNumber := number(last(words), 62); !isNumber && last(words) != "unlimited" && words[0] != "Max" && words[0] != "Limit" && words[0] != "MEMLOCK" {
		return false
	}
	text, value, unit := strings.Join(words, " "), "", kibibyte
	if len(words) == 1 && p.in(limits) == nil && command != nil && len(command.args) > 0 && strings.HasSuffix(last(command.args), "l") {
		value = text
	} else if !strings.ContainsAny(text, "(ML") {
		return false
	} else if match := memlockLine().FindStringSubmatch(text); match != nil {
		if value = match[1]; value == "" {
			value, unit = match[2], 1
		}
	} else if !otherLimit().MatchString(text) {
		return false
	}
	p.open(limits)
	if value == "" || command != nil && command.hasFlag("H") {
		return true
	}
	p.hold(last(words), false, func(whole bool) {
		if n, ok := number(value, 52); ok && whole {
			setFact(p, "host", "locked-memory limit", &p.host.Process.Memlock, host.Known(uint64(n*unit)))
		} else if value == "unlimited" {
			setFact(p, "host", "locked-memory limit", &p.host.Process.Memlock, host.Absent[uint64]())
		}
	})
	return true
}
