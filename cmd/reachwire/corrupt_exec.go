package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/words"
)

// A predicateProgram is a shell command that judges the address on its standard input.
type predicateProgram struct {
	command string
	hex     bool
	timeout time.Duration
}

// The statuses with which a shell says that it could not start a command.
const shellCannotRun, shellNotFound = 126, 127

var errCannotRun = errors.New("the shell cannot run it")

// ask runs the program once. An error means that there is no reply.
func (p *predicateProgram) ask(ctx context.Context, address []byte) (fuzz.Reply, error) {
	if p.hex {
		address = fmt.Appendf(nil, "%x\n", address)
	}
	limited, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var said firstBytes
	process := exec.CommandContext(limited, "sh", "-c", p.command)
	process.Stdin, process.Stdout, process.Stderr, process.Env = bytes.NewReader(address), &said, &said, crashLoudly()
	// A group of its own lets a hang be ended with all that the shell started.
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = 100 * time.Millisecond
	err := process.Run()
	switch {
	case ctx.Err() != nil:
		return fuzz.Reply{}, errors.New("interrupted")
	case limited.Err() != nil && err != nil:
		return fuzz.Reply{Reaction: fuzz.Hang, Reason: fmt.Sprintf("no answer in %v", p.timeout)}, nil
	case process.ProcessState == nil:
		return fuzz.Reply{}, err
	}
	reply := fuzz.Reply{Reaction: fuzz.Crash, Reason: said.gist()}
	switch status := exitCode(process.ProcessState.ExitCode()); {
	case status == exitYes:
		reply.Reaction = fuzz.Accept
	case said.hasTraceback():
	case status == exitNo, status == exitBadInput:
		reply.Reaction = fuzz.Refuse
	case status == exitUnknown:
		reply.Reaction = fuzz.Unsure
	case status == shellCannotRun, status == shellNotFound:
		return reply, fmt.Errorf("%w: %s", errCannotRun, reply.Reason)
	default:
		reply.Reason = strings.TrimSuffix(process.ProcessState.String()+": "+reply.Reason, ": ")
	}
	return reply, nil
}

// crashLoudly returns an environment in which sanitizers and Go die of a signal, since status 1 or 2 is a refusal.
func crashLoudly() []string {
	environment := append(os.Environ(), "GOTRACEBACK="+cmp.Or(os.Getenv("GOTRACEBACK"), "crash"))
	for _, name := range []string{"ASAN_OPTIONS", "MSAN_OPTIONS", "UBSAN_OPTIONS"} {
		environment = append(environment, name+"=halt_on_error=1:abort_on_error=1:"+os.Getenv(name))
	}
	return environment
}

// firstBytes keeps the start of a program's output, however much it prints.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const kept = 16 << 10
	*b = append(*b, p[:min(len(p), kept-len(*b))]...)
	return len(p), nil
}

// hasTraceback spots an exception in Python, which exits with status 1 too.
func (b *firstBytes) hasTraceback() bool {
	return bytes.Contains(*b, []byte("Traceback (most recent call last):"))
}

// gist returns the first line that has words, or the last of a traceback.
func (b *firstBytes) gist() string {
	lines := strings.Split(string(*b), "\n")
	if b.hasTraceback() {
		slices.Reverse(lines)
	}
	for _, line := range lines {
		if strings.Trim(line, "= \t\r") != "" {
			return fmt.Sprintf("%.200s", strings.TrimSpace(line))
		}
	}
	return ""
}

func (c *corruptCommand) testProgram(ctx context.Context, variants iter.Seq[fuzz.Variant]) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	var report fuzz.Report
	for v := range variants {
		reply, err := c.askAbout(ctx, v)
		if err != nil {
			return fmt.Errorf("--exec: %w", err)
		}
		result := newCorruptResult(v)
		result.Reaction, result.Reason, result.Breach = &reply.Reaction, reply.Reason, report.Add(v, reply)
		if c.tolerates(result.Breach) {
			result.Breach = 0
		}
		if c.json {
			if err := json.NewEncoder(c.stdout).Encode(result); err != nil {
				return err
			}
		} else if c.verbose && result.Breach != 0 {
			c.warnf("%v: %s (%v: %s)", result.Breach, hexOrNothing(v.Address), v.Corruption, v.Change)
		}
		if report.Over() {
			break
		}
	}
	broken := slices.ContainsFunc(report.Failures, func(f fuzz.Failure) bool { return !c.tolerates(f.Breach) })
	if !c.json {
		c.printReport(&report, broken)
	}
	if broken {
		return exitNo
	}
	return nil
}

func (c *corruptCommand) tolerates(breach fuzz.Breach) bool {
	return breach == fuzz.GaveNoReason && !c.requireReason
}

// askAbout also finds out, from the healthy address, that a program wants hex.
func (c *corruptCommand) askAbout(ctx context.Context, v fuzz.Variant) (fuzz.Reply, error) {
	reply, err := c.program.ask(ctx, v.Address)
	if v.Corruption != fuzz.None && errors.Is(err, errCannotRun) {
		return reply, nil // It has run before, so this is its own doing.
	}
	if err != nil || v.Corruption != fuzz.None || reply.Reaction == fuzz.Accept || reply.Reaction == fuzz.Hang || c.program.hex {
		return reply, err
	}
	inHex := c.program
	inHex.hex = true
	if second, err := inHex.ask(ctx, v.Address); err == nil && second.Reaction == fuzz.Accept {
		c.warnf("the command accepts the healthy address only in hex, so --hex is on")
		c.program, reply = inHex, second
	}
	return reply, nil
}

func (c *corruptCommand) printReport(report *fuzz.Report, broken bool) {
	tried := words.Count(report.Tried-1, "variant")
	switch missed := report.Missed(); {
	case !broken:
		c.out.Answer(term.Good, "kept", "the command accepts the healthy address, and is right on "+tried)
	case report.Failures[0].Breach == fuzz.MissedRefusal:
		var rules []string
		for _, rule := range missed {
			rules = append(rules, rule.String())
		}
		c.out.Answer(term.Bad, "broken", "the command does not check "+words.List(rules))
	default:
		c.out.Answer(term.Bad, "broken", "the command "+report.Failures[0].Title())
	}
	for _, f := range report.Failures {
		c.out.Blank()
		if c.tolerates(f.Breach) {
			c.out.Paragraph("note: ", "the command printed no reason for "+words.Count(f.Count, "refusal"))
			continue
		}
		if f.First.Corruption == fuzz.None {
			c.out.Linef("%s", f.Title())
		} else {
			c.out.Linef("%s: %d of %s", f.Title(), f.Count, tried)
			c.out.Paragraph("  first:   ", fmt.Sprintf("%v: %s", f.First.Corruption, f.First.Change))
		}
		c.out.Linef("  address: %s", hexOrNothing(f.First.Address))
		if f.Reply.Reason != "" {
			c.out.Paragraph("  said:    ", f.Reply.Reason)
		}
		if hint := corruptHint(f); hint != "" {
			c.out.Paragraph("  note:    ", hint)
		}
	}
	if report.Over() && report.Healthy > 0 {
		c.out.Blank()
		c.out.Linef("The run ended early, after the third hang.")
	}
}

func corruptHint(f fuzz.Failure) string {
	switch {
	case f.Breach == fuzz.RefusedHealthy:
		return "Give the address of a peer that the predicate reaches. It must exit with status 0 for that one."
	case f.Breach == fuzz.MissedRefusal && f.First.Corruption == fuzz.Route:
		return "If the port has a default route, add --unrouted IP or --skip route."
	case f.Breach == fuzz.RefusedHarmless && f.First.Corruption == fuzz.PKeyMembership:
		return "If the judging port is a limited member, give its address with --local."
	}
	return ""
}
