//go:build linux

// Command bench times the whole topology command on large made-up clusters.
//
//	bench write DIR            writes the inputs
//	bench time DIR REACHWIRE   times the command on them
//
// These are two steps because a child's peak memory starts from its parent's.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reachwire/reachwire/conformance/internal/cost"
	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

const (
	runs      = 7
	scale     = 10
	mostScale = 12
	mostShare = 0.2
)

type workload struct {
	name, title string
	write       func(times int) string
	args        []string
	// lines is how many the output has, at least, at the base size.
	lines int
	// baseline is Topograph 1.0's time on a 2-core machine.
	baseline time.Duration
}

var workloads = []workload{
	{"scan", "scan of 4,096 hosts x 8 rails", scan, []string{"--format", "slurm-tree"}, 128, 500 * time.Millisecond},
	{"model", "block model of 18,432 hosts", model, []string{"--format", "slurm-block", "--block-sizes", "9,144", "--slurm", "25.05"}, 2048, 400 * time.Millisecond},
}

func scan(times int) string {
	return scangen.Shape{Cores: 16, Pods: 16 * times, Spines: 8, Groups: 8, Rails: 8, Hosts: 32}.Build().Records()
}

func model(times int) string { return scangen.Model(128 * times) }

func (w workload) path(dir string, times int) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%dx", w.name, times))
}

type usage struct {
	wall, cpu time.Duration
	mib       float64
}

// measure returns the least time and the least peak memory of several runs.
func (w workload) measure(reachwire, dir string, times int) (best usage) {
	for run := range runs {
		command := exec.Command(reachwire, append([]string{"topology", w.path(dir, times)}, w.args...)...)
		start := time.Now()
		output, err := command.Output()
		wall := time.Since(start)
		if lines := bytes.Count(output, []byte("\n")); err != nil || lines < w.lines*times {
			log.Fatalf("%s: %d lines, error %v", command, lines, err)
		}
		mib := float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		cpu := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		if run == 0 {
			best = usage{wall, cpu, mib}
		}
		best = usage{min(best.wall, wall), min(best.cpu, cpu), min(best.mib, mib)}
	}
	return best
}

func (w workload) report(reachwire, dir string) {
	small, large := w.measure(reachwire, dir, 1), w.measure(reachwire, dir, scale)
	share := small.wall.Seconds() / w.baseline.Seconds()
	fmt.Printf("topology, %s: %v (CPU %v); Topograph's stated %v; %.2f of it; target %.2f; %s\n",
		w.title, small.wall.Round(time.Millisecond), small.cpu.Round(time.Millisecond), w.baseline, share, mostShare, cost.Verdict(share <= mostShare))
	slower, larger := large.wall.Seconds()/small.wall.Seconds(), large.mib/small.mib
	fmt.Printf("topology, %s at %dx: %v (CPU %v), %.1fx the time; %.0f against %.0f MiB, %.1fx the memory; target %dx; %s\n",
		w.name, scale, large.wall.Round(time.Millisecond), large.cpu.Round(time.Millisecond), slower, large.mib, small.mib, larger, mostScale, cost.Verdict(max(slower, larger) <= mostScale))
}

func main() {
	log.SetFlags(0)
	for _, w := range workloads {
		switch args := os.Args[1:]; {
		case len(args) == 2 && args[0] == "write":
			err := errors.Join(os.MkdirAll(args[1], 0o755),
				os.WriteFile(w.path(args[1], 1), []byte(w.write(1)), 0o644),
				os.WriteFile(w.path(args[1], scale), []byte(w.write(scale)), 0o644))
			if err != nil {
				log.Fatal(err)
			}
		case len(args) == 3 && args[0] == "time":
			w.report(args[2], args[1])
		default:
			log.Fatal("usage: bench write DIR | bench time DIR REACHWIRE")
		}
	}
	cost.Exit(nil)
}
