//go:build linux

// Package cost measures whole processes for the benchmarks.
package cost

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A Cost holds the least times, in seconds, and the highest peak of some runs.
type Cost struct {
	Elapsed, CPU float64
	Mebibytes    int64
}

// Measure runs a command once more. Its output must start with want, and goes to
// a pipe, since grep stops at the first match if it goes to /dev/null.
// A child's peak memory starts from its parent's, so the caller has to stay small.
func (c *Cost) Measure(want string, args ...string) error {
	command, start := exec.Command(args[0], args[1:]...), time.Now()
	output, err := command.Output()
	elapsed := time.Since(start).Seconds()
	if len(output) == 0 || !bytes.HasPrefix(output, []byte(want)) {
		return errors.Join(fmt.Errorf("%s printed %.80q", args[0], output), err)
	}
	state := command.ProcessState
	cpu := (state.UserTime() + state.SystemTime()).Seconds()
	c.Elapsed, c.CPU = min(elapsed, cmp.Or(c.Elapsed, elapsed)), min(cpu, cmp.Or(c.CPU, cpu))
	c.Mebibytes = max(c.Mebibytes, state.SysUsage().(*syscall.Rusage).Maxrss>>10)
	return nil
}

var missed bool

// Verdict says whether a target is met, and keeps a miss for [Exit].
func Verdict(met bool) string {
	if met {
		return "met"
	}
	missed = true
	return "missed"
}

// Exit ends a benchmark, with a failure if it met err or missed any target.
func Exit(err error) {
	if err == nil && missed {
		err = errors.New("a target was missed")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
