package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reachwire/reachwire/internal/atomicfile"
	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/redact"
)

// An outputFile is the value of a flag that names a file to write. Commands write files in no other way.
type outputFile struct {
	path string
	// kind returns what this run writes there.
	kind func() filekind.Kind
	// flag and inputs are set before the command runs.
	flag   string
	inputs []string
}

// outputFlag adds a flag that names a file of the given kind.
func outputFlag(command *cobra.Command, name, shorthand string, kind filekind.Kind, usage string) *outputFile {
	o := &outputFile{kind: func() filekind.Kind { return kind }}
	command.Flags().VarP(o, name, shorthand, usage)
	return o
}

func (o *outputFile) String() string { return o.path }
func (o *outputFile) Type() string   { return "string" }

func (o *outputFile) Set(path string) error {
	o.path = path
	return nil
}

// isFile reports whether the flag was given, and is not "-" for standard output.
func (o *outputFile) isFile() bool { return o.path != "" && o.path != "-" }

// write replaces the file, whole or not at all.
func (o *outputFile) write(fill func(io.Writer) error) error { return atomicfile.Write(o.path, fill) }

// writeInside writes a file in the folder that the flag names, and returns its path.
func (o *outputFile) writeInside(name string, content []byte) (string, error) {
	file := *o
	file.path = filepath.Join(o.path, name)
	if err := os.MkdirAll(o.path, 0o777); err != nil {
		return "", fmt.Errorf("--%s: %w", o.flag, err)
	}
	if err := file.check(); err != nil {
		return "", err
	}
	return file.path, file.write(bytesOf(content))
}

func bytesOf(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// checkOutputs refuses the outputs that would destroy something, before any work is done.
func checkOutputs(command *cobra.Command, inputs []string) (err error) {
	var earlier []*outputFile
	command.Flags().Visit(func(flag *pflag.Flag) {
		o, isOutput := flag.Value.(*outputFile)
		if !isOutput || !o.isFile() || atomicfile.IsStream(o.path) || err != nil {
			return
		}
		o.flag, o.inputs = flag.Name, inputPaths(inputs)
		err = o.check()
		for _, other := range earlier {
			if realPath(other.path) == realPath(o.path) {
				err = fmt.Errorf("--%s and --%s both name %s", other.flag, o.flag, o.path)
			}
		}
		earlier = append(earlier, o)
	})
	return err
}

// inputPaths returns the files and folders that a run with these arguments may read.
func inputPaths(args []string) []string {
	keyFile, _ := redact.KeyFile()
	paths := []string{"/dev/stdin", keyFile}
	for _, arg := range args {
		paths = append(paths, arg)
		if _, file, ok := strings.Cut(arg, "@"); ok {
			paths = append(paths, file)
		}
		if _, err := os.Stat(arg); err != nil {
			matches, _ := filepath.Glob(arg)
			paths = append(paths, matches...)
		}
	}
	return paths
}

func (o *outputFile) check() error {
	if info, err := os.Stat(o.path); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // nothing is there to lose, and writing reports any fault
	}
	found, err := filekind.Of(o.path)
	if err != nil {
		return fmt.Errorf("--%s: cannot tell what it would overwrite: %w", o.flag, errors.Unwrap(err))
	}
	// What an earlier run left in a folder of hosts is no host.
	leftBefore := found == o.kind() && found != filekind.Snapshot && found != filekind.Other
	switch {
	case isAmong(o.path, o.inputs), !leftBefore && found != filekind.Empty && isBelow(o.path, o.inputs):
		return fmt.Errorf("--%s would overwrite %s, which this run reads", o.flag, o.path)
	case found == o.kind() || found == filekind.Empty:
		return nil
	case o.kind() == filekind.State:
		return fmt.Errorf("%s is not a state file, and --%s would overwrite it\nTo compare with snapshots, use --baseline", o.path, o.flag)
	case found.IsInput():
		return fmt.Errorf("--%s would overwrite %s, which holds %s\nName another file after --%[1]s, or remove this one first", o.flag, o.path, found)
	}
	return nil
}

// isAmong reports whether a path is the same file as one of the others.
func isAmong(path string, others []string) bool {
	file, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(others, func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(file, info)
	})
}

// isBelow reports whether a path is inside one of the folders.
func isBelow(path string, folders []string) bool {
	for path = realPath(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if isAmong(filepath.Dir(path), folders) {
			return true
		}
	}
	return false
}

// realPath returns an absolute path without links, also for a file that is not there yet.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
	}
	if err != nil {
		return path
	}
	return resolved
}
