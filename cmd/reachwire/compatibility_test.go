package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/ops/telemetry"
)

const module = "github.com/reachwire/reachwire/"

type goPackage struct {
	name, export string
	imports      []string
}

// goPackages returns the module's packages and all that they import, by import path.
func goPackages(t *testing.T) map[string]goPackage {
	list := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Name}} {{or .Export `-`}} {{join .Imports ` `}}",
		"./ibaddr/...", "./host/...", "./reach/...", "./wireup/...", "./fuzz/...", "./fabric/...", "./cmd/...")
	list.Dir, list.Stderr = checkout, os.Stderr
	text, err := list.Output()
	require.NoError(t, err)
	packages := map[string]goPackage{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		packages[words[0]] = goPackage{words[1], words[2], words[3:]}
	}
	return packages
}

// forOurselves matches what only our own packages can use, since its type is internal.
var forOurselves = regexp.MustCompile(`\b(stack|cause|wire)\.[A-Z]`)

func goAPI(t *testing.T, packages map[string]goPackage) (lines []string) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(packages[path].export) })
	for path, listed := range packages {
		short, ours := strings.CutPrefix(path, module)
		if !ours || listed.name == "main" || slices.Contains(strings.Split(short, "/"), "internal") {
			continue
		}
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if ast.IsExported(name) {
				for _, line := range describe(pkg.Scope().Lookup(name)) {
					if !forOurselves.MatchString(line) {
						lines = append(lines, "go "+short+" "+line)
					}
				}
			}
		}
	}
	return lines
}

// describe gives a line for each thing that a caller can rely on. Parameter names are not among them.
func describe(object types.Object) []string {
	var typeOf func(types.Type) string
	typeOf = func(t types.Type) string {
		signature, ok := t.(*types.Signature)
		if !ok {
			// Package wireup publishes Port and Doubt as aliases.
			return strings.ReplaceAll(types.TypeString(t, (*types.Package).Name), "ports.", "wireup.")
		}
		list := func(tuple *types.Tuple) string {
			var names []string
			for v := range tuple.Variables() {
				names = append(names, typeOf(v.Type()))
			}
			return "(" + strings.Join(names, ", ") + ")"
		}
		return "func" + list(signature.Params()) + map[bool]string{true: "..."}[signature.Variadic()] + " " + list(signature.Results())
	}
	name := object.Name()
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprintf("%s %s = %s", name, typeOf(object.Type()), constant.Val())}
	}
	named, isNamed := types.Unalias(object.Type()).(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !isNamed {
		return []string{name + " " + typeOf(types.Unalias(object.Type()))}
	}
	lines := []string{"type " + name}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+typeOf(field.Type()))
			}
		}
	} else {
		lines[0] += " " + typeOf(named.Underlying())
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, name+"."+method.Name()+" "+typeOf(method.Type()))
		}
	}
	return lines
}

func promises(t *testing.T, packages map[string]goPackage) []string {
	lines := goAPI(t, packages)
	for _, command := range allCommands() {
		lines = append(lines, "command "+command.Name())
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("flag %s --%s %s", command.Name(), flag.Name, flag.Value.Type()))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("flag %s -%s is --%s", command.Name(), flag.Shorthand, flag.Name))
			}
		})
	}
	for name := range outputs {
		for _, field := range fieldsOf(name) {
			lines = append(lines, "json "+name+" "+field)
		}
	}
	for _, chapter := range fabric.Manual() {
		for _, entry := range chapter.Entries {
			lines = append(lines, "code "+string(entry.Code))
		}
	}
	for _, metric := range telemetry.Metrics() {
		for _, name := range []string{metric.OTel, metric.Prometheus} {
			if name != "" {
				lines = append(lines, strings.TrimSpace("metric "+name+" "+strings.Join(metric.Labels, " ")))
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// The list only grows: make generate adds what is new, and never removes a line.
func TestGeneratedListOfPromises(t *testing.T) {
	const path = "testdata/promises.txt"
	packages := goPackages(t)
	now := promises(t, packages)
	released, err := os.ReadFile(filepath.Join(checkout, path))
	require.NoError(t, err)
	for line := range strings.Lines(string(released)) {
		_, kept := slices.BinarySearch(now, strings.TrimSuffix(line, "\n"))
		require.True(t, kept, "this was released, and programs rely on it: %s", line)
	}
	requireFile(t, path, strings.Join(now, "\n")+"\n")
}
