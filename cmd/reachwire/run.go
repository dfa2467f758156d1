package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func init() { register(newRunCommand) }

const guardName = "libreachwire-guard.so"

func newRunCommand(*app) *cobra.Command {
	var guard string
	var reportOnly bool
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run an unmodified UCX program under the guard",
		Long: `Run a command with ` + guardName + ` preloaded. The guard turns a crash on
a damaged worker address into an error, and refuses a lane that the wire is
certain not to carry, so that UCX takes another. It logs each refusal once, on
standard error. When in doubt, it changes nothing.

The command takes this process's place, so its exit status is the result. Put
reachwire run after mpirun or srun, so that every rank has the guard.`,
		Example: `  mpirun -n 16 reachwire run -- ./train
  reachwire run --report-only -- ucx_perftest gpu02 -t tag_bw`,
		Args: wantArgs(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			guard, err := findGuard(guard)
			if err != nil {
				return err
			}
			program, err := exec.LookPath(args[0])
			if err != nil {
				return err
			}
			if reportOnly {
				_ = os.Setenv("REACHWIRE_GUARD", "report") // the name is valid
			}
			// The guard goes last, because sanitizers must come first.
			if loaded := os.Getenv("LD_PRELOAD"); !slices.Contains(strings.FieldsFunc(loaded, separatesLibraries), guard) {
				_ = os.Setenv("LD_PRELOAD", strings.TrimPrefix(loaded+":"+guard, ":"))
			}
			return fmt.Errorf("%s: %w", program, syscall.Exec(program, args, os.Environ()))
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().BoolVar(&reportOnly, "report-only", false, "log what the guard would refuse, and refuse nothing")
	command.Flags().StringVar(&guard, "guard", "", "the guard's `FILE` (default: the one installed with this command)")
	return command
}

func separatesLibraries(r rune) bool { return r == ':' || r == ' ' }

// findGuard returns the guard's absolute path. The loader would only warn of a missing one, and run the program unguarded.
func findGuard(named string) (string, error) {
	candidates := []string{named}
	if named == "" {
		candidates = guardPlaces()
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		path, err := filepath.Abs(path)
		if err == nil && strings.ContainsFunc(path, separatesLibraries) {
			err = fmt.Errorf("%s: LD_PRELOAD cannot hold a path with a space or a colon", path)
		}
		return path, err
	}
	if named != "" {
		return "", fmt.Errorf("--guard: there is no file %s", named)
	}
	return "", fmt.Errorf("%s is not installed: install reachwire's package or run make install, or name it with --guard", guardName)
}

// guardPlaces lists where a build or an installation puts the guard: near this command first.
func guardPlaces() (paths []string) {
	prefixes := []string{"/usr/local", "/usr"}
	if self, err := os.Executable(); err == nil {
		paths, prefixes = []string{filepath.Join(filepath.Dir(self), guardName)}, slices.Insert(prefixes, 0, filepath.Dir(filepath.Dir(self)))
	}
	machine := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
	for _, prefix := range prefixes {
		for _, folder := range []string{"lib", "lib64", "lib/" + machine + "-linux-gnu"} {
			paths = append(paths, filepath.Join(prefix, folder, guardName))
		}
	}
	return paths
}
