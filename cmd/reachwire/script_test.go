package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reachwire/reachwire/internal/errs"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"reachwire": main})
}

// TestScripts runs testdata/script/TOPIC/*.txtar. $REPO is the checkout. Scripts
// inherit no KUBECONFIG, OTEL_* or UCX_* variables. UPDATE_SCRIPTS=1 rewrites
// the files that cmp compares with.
func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	topics, err := filepath.Glob("testdata/script/*")
	if err != nil || len(topics) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, topic := range topics {
		t.Run(filepath.Base(topic), func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Dir:                 topic,
				RequireExplicitExec: true,
				UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
				Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
				Setup: func(env *testscript.Env) error {
					env.Setenv("REPO", repo)
					return nil
				},
			})
		})
	}
}

// exits is "exec" that demands one exit status: exits 3 reachwire check a b.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS COMMAND...")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errs.As[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
