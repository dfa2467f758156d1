// Command mutate deletes each row of the IB decision table and each bounds check of
// the two address parsers in turn, and fails if the tests do not notice.
// It runs in the checkout, and changes no file there.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A subject holds the conditions that match, in the functions that match, of one file.
type subject struct{ file, functions, conditions string }

var subjects = []subject{
	{"reach/ib.go", `^(decide.*|roceRouteRule|byteAt)$`, "."},
	{"ibaddr/pack.go", `^(UnmarshalBinary|truncated)$`, `len\(|BothSubnets`},
	{"wireup/address/unpack.go", ".", `len\(|cap\(|failed\(`},
}

// A mutant puts text in place of the bytes from start to end.
type mutant struct {
	start, end int
	text       string
}

func main() {
	log.SetFlags(0)
	tried, survived := 0, 0
	for _, s := range subjects {
		source, err := os.ReadFile(s.file)
		if err != nil {
			log.Fatal(err)
		}
		mutants, err := s.mutants(string(source))
		if noticed, testErr := s.try(string(source)); err != nil || testErr != nil || noticed || len(mutants) == 0 {
			log.Fatalf("%s: has no mutants, or fails its tests as it is: %v", s.file, errors.Join(err, testErr))
		}
		for _, m := range mutants {
			before, deleted := string(source[:m.start]), source[m.start:m.end]
			noticed, err := s.try(before + m.text + string(source[m.end:]))
			if err != nil {
				log.Fatal(err)
			}
			if tried++; !noticed {
				survived++
				fmt.Printf("%s:%d: no test needs %s\n", s.file, strings.Count(before, "\n")+1, deleted)
			}
		}
	}
	fmt.Printf("%d of %d deletions make a test fail\n", tried-survived, tried)
	if survived > 0 {
		os.Exit(1)
	}
}

func (s subject) mutants(source string) (found []mutant, err error) {
	file, err := parser.ParseFile(token.NewFileSet(), s.file, source, 0)
	if err != nil {
		return nil, err
	}
	// replace keeps the old text in the new, so that no variable goes unused.
	replace := func(e ast.Expr, format string) {
		start, end := int(e.Pos()-file.FileStart), int(e.End()-file.FileStart)
		if old := source[start:end]; regexp.MustCompile(s.conditions).MatchString(old) {
			found = append(found, mutant{start, end, fmt.Sprintf(format, old)})
		}
	}
	never := func(condition ast.Expr) {
		for _, e := range operands(condition, token.LOR) {
			replace(e, "(false && (%s))")
		}
	}
	visit := func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.IfStmt:
			never(n.Cond)
		case *ast.ForStmt:
			for _, e := range operands(n.Cond, token.LAND) {
				replace(e, "(true || (%s))")
			}
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				for _, e := range clause.(*ast.CaseClause).List {
					if n.Tag == nil {
						never(e)
					} else {
						replace(e, "%s + 128")
					}
				}
			}
		}
		return true
	}
	for _, declaration := range file.Decls {
		if f, ok := declaration.(*ast.FuncDecl); ok && regexp.MustCompile(s.functions).MatchString(f.Name.Name) {
			ast.Inspect(f, visit)
		}
	}
	return found, nil
}

func operands(e ast.Expr, operator token.Token) []ast.Expr {
	if binary, ok := e.(*ast.BinaryExpr); ok && binary.Op == operator {
		return slices.Concat(operands(binary.X, operator), operands(binary.Y, operator))
	} else if e == nil {
		return nil
	}
	return []ast.Expr{e}
}

// try reports whether the package's own tests fail with that source in place of the file's.
func (s subject) try(source string) (noticed bool, err error) {
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	plan, err := json.Marshal(map[string]any{"Replace": map[string]string{s.file: changed}})
	if err := errors.Join(err, os.WriteFile(changed, []byte(source), 0o600), os.WriteFile(overlay, plan, 0o600)); err != nil {
		return false, err
	}
	// Without a bounds check a loop may never end.
	output, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-timeout=30s", "-exec=prlimit --as=4000000000",
		"./"+filepath.Dir(s.file), "-rapid.nofailfile", "-rapid.shrinktime=0").CombinedOutput()
	if err != nil && !regexp.MustCompile(`(?m)^FAIL\t\S+\t[\d.]+s$`).Match(output) {
		return false, fmt.Errorf("%s: the tests did not run: %w\n%s", s.file, err, output)
	}
	return err != nil, nil
}
