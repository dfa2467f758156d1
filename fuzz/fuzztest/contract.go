// Package fuzztest tests a reachability predicate from a Go test: [Contract] runs
// it on the variants of package fuzz, and the generators give rapid addresses,
// hosts, settings and pairs of hosts, which shrink to the plainest that still fail.
package fuzztest

import (
	"fmt"
	"testing"
	"time"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/reach"
)

// A Predicate judges a peer's packed address, which it may change.
type Predicate func(address []byte) fuzz.Reply

const (
	randomVariants = 200
	patience       = 10 * time.Second
)

// Contract fails the test unless the predicate accepts the healthy address and
// what is harmless, refuses with a reason what must be refused, and never accepts
// what is malformed.
func Contract(t testing.TB, c *fuzz.Corrupter, predicate Predicate) {
	t.Helper()
	for _, failure := range Run(c, predicate).Failures {
		t.Errorf("the predicate %v", failure)
	}
}

// Run tries the predicate on the healthy address, the systematic variants and 200
// random ones. A panic is a crash, and 10 seconds without a reply are a hang.
func Run(c *fuzz.Corrupter, predicate Predicate) *fuzz.Report {
	report := &fuzz.Report{}
	report.Add(c.Healthy(), ask(predicate, c.Healthy().Address))
	for v := range c.Variants(randomVariants) {
		if report.Over() {
			break
		}
		report.Add(v, ask(predicate, v.Address))
	}
	return report
}

func ask(predicate Predicate, address []byte) fuzz.Reply {
	// No spare capacity, so that slicing past the end panics.
	exact := make([]byte, len(address))
	copy(exact, address)
	replies := make(chan fuzz.Reply, 1)
	go func() {
		reply := fuzz.Reply{Reaction: fuzz.Crash, Reason: "it ended its goroutine"}
		defer func() {
			if cause := recover(); cause != nil {
				reply.Reason = fmt.Sprint("panic: ", cause)
			}
			replies <- reply
		}()
		reply = predicate(exact)
	}()
	select {
	case reply := <-replies:
		return reply
	case <-time.After(patience):
		return fuzz.Reply{Reaction: fuzz.Hang}
	}
}

// Reply returns a verdict as a reply, for a predicate that is built on package reach.
func Reply(verdict reach.Verdict) fuzz.Reply {
	switch verdict.Answer() {
	case reach.Reachable:
		return fuzz.Reply{Reaction: fuzz.Accept}
	case reach.Unreachable:
		return fuzz.Reply{Reaction: fuzz.Refuse, Reason: verdict.Why()}
	}
	return fuzz.Reply{Reaction: fuzz.Unsure, Reason: verdict.Why()}
}
