// Command messages lists the errors on the connection and registration paths in the source of
// each program that "reachwire explain" reads, and counts how many of them it recognises.
//
// Usage: messages [-v] FOLDER [PROGRAM...]
//
// FOLDER holds the programs' sources, under the names in programs.go.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/ops/joblog"
)

const targetPercent = 90

// An outcome is what explain makes of one message.
type outcome string

const (
	recognised outcome = "recognised"
	unknown    outcome = "unknown"
	missed     outcome = "missed"
)

func main() {
	verbose := flag.Bool("v", false, "print each message with its outcome")
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("usage: messages [-v] FOLDER [PROGRAM...]")
	}
	status := 0
	for _, p := range programs {
		if only := flag.Args()[1:]; len(only) > 0 && !slices.Contains(only, p.name) {
			continue
		}
		messages := p.messages(filepath.Join(flag.Arg(0), p.folder))
		if len(messages) == 0 {
			log.Fatalf("%s: no message found in %s", p.name, filepath.Join(flag.Arg(0), p.folder))
		}
		counts := map[outcome]int{}
		for _, m := range messages {
			result, code := explain(m.line)
			if counts[result]++; *verbose {
				fmt.Printf("%s\t%s\t%q\n", result, code, m.line)
			}
		}
		percent := 100 * counts[recognised] / len(messages)
		fmt.Printf("%s: %d messages, %d%% recognised, %d reported as unknown, %d missed\n", p.name, len(messages), percent, counts[unknown], counts[missed])
		if percent < targetPercent || counts[missed] > 0 {
			status = 1
		}
	}
	os.Exit(status)
}

// messages returns the program's messages, each wording once.
func (p program) messages(folder string) []message {
	revisions := p.revisions
	if revisions == nil {
		revisions = []string{""}
	}
	var all []message
	for _, revision := range revisions {
		filesRead, whole := 0, strings.Fields(p.wholeFiles)
		for _, file := range slices.Concat(strings.Fields(p.files), whole) {
			source, err := read(folder, revision, file)
			if err != nil {
				continue
			}
			filesRead++
			for _, m := range p.extract(file, string(source), slices.Contains(whole, file)) {
				isNotice := slices.ContainsFunc(p.notices, func(words string) bool { return strings.Contains(m.text, words) })
				if !isNotice && !slices.ContainsFunc(all, func(other message) bool { return other.text == m.text }) {
					all = append(all, m)
				}
			}
		}
		if filesRead == 0 {
			log.Fatalf("%s: %s has none of the files of release %q", p.name, folder, revision)
		}
	}
	return all
}

func read(folder, revision, file string) ([]byte, error) {
	if revision == "" {
		return os.ReadFile(filepath.Join(folder, file))
	}
	return exec.Command("git", "-C", folder, "show", revision+":"+file).Output()
}

// nothingShown is the finding of a log in which nothing is recognised.
var nothingShown = new(joblog.Log).Report().Findings[0]

// explain gives a log of that one line to explain.
func explain(line string) (outcome, fabric.Code) {
	var job joblog.Log
	if err := job.Read("", strings.NewReader(line+"\n")); err != nil {
		log.Fatal(err)
	}
	result := missed
	for _, f := range job.Report().Findings {
		switch {
		case reflect.DeepEqual(f, nothingShown):
		case f.Code != fabric.UnexplainedError:
			return recognised, f.Code
		default:
			result = unknown
		}
	}
	return result, ""
}
