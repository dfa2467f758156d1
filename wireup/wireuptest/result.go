package wireuptest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/wireup"
)

// UpdateVariable names the environment variable that, unless empty, makes [Result.Golden] write its file.
const UpdateVariable = "WIREUPTEST_UPDATE"

// A T is what an assertion needs of a test: a [testing.TB], or the *rapid.T of a property.
type T interface {
	Helper()
	Error(args ...any)
}

// A Result is UCX's choice. An assertion on it fails, with the main reasons, if it does
// not hold or if the choice rests on a verdict that the facts cannot decide.
type Result struct {
	// Endpoint is nil if Err is not.
	Endpoint *wireup.Endpoint
	Err      error

	// invalid says that Err is a mistake in the scenario.
	invalid bool
	lanes   []stack.Lane
}

// String returns a line for each lane and one for the auxiliary transport, or else why there are none.
func (r *Result) String() string {
	refusal, selected := errs.As[*wireup.UnreachableError](r.Err)
	switch {
	case r.Err == nil:
		return r.Endpoint.String()
	case !selected:
		return r.Err.Error() + "\n"
	}
	text := refusal.Summary() + "\n"
	for _, reason := range wireup.Refusals(refusal.Dropped) {
		text += "  " + reason.String() + "\n"
	}
	return text
}

// Role returns the pairs that have a role, in the order of their lanes: "rc_mlx5 mlx5_0:1 -> mlx5_0:1".
func (r *Result) Role(role wireup.Role) []string {
	e := r.Endpoint
	if e == nil {
		return nil
	}
	if role == wireup.RoleAuxiliary && e.Auxiliary != nil {
		return []string{e.Auxiliary.String()}
	}
	var pairs []string
	for i, lane := range e.Lanes {
		if lane.Roles.Has(role) || (role == wireup.RoleWireup && i == e.Wireup) {
			pairs = append(pairs, lane.String())
		}
	}
	return pairs
}

// Want asserts that these are the lines of [Result.String].
func (r *Result) Want(t T, lines ...string) {
	t.Helper()
	r.assertText(t, "want", strings.Join(lines, "\n")+"\n")
}

// WantRole asserts that UCX connects, and that [Result.Role] gives exactly these pairs.
func (r *Result) WantRole(t T, role wireup.Role, pairs ...string) {
	t.Helper()
	r.assert(t, r.Err == nil && slices.Equal(r.Role(role), pairs), failure{want: fmt.Sprintf("want %v on %q, got %q", role, pairs, r.Role(role)), role: &role})
}

// WantUnreachable asserts that UCX does not connect, and that its reasons contain the text.
func (r *Result) WantUnreachable(t T, reason string) {
	t.Helper()
	r.assert(t, r.Err != nil && strings.Contains(r.String(), reason), failure{want: fmt.Sprintf("want no connection, because of %q", reason)})
}

// Golden asserts that a file holds [Result.String]. See [UpdateVariable].
func (r *Result) Golden(t T, path string) {
	t.Helper()
	if os.Getenv(UpdateVariable) != "" && !r.invalid {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(r.String()), 0o644)); err != nil {
			t.Error(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		want = []byte(err.Error() + "\n")
	}
	r.assertText(t, fmt.Sprintf("want %s (%s=1 rewrites it)", path, UpdateVariable), strings.ReplaceAll(string(want), "\r\n", "\n"))
}

func (r *Result) assertText(t T, title, want string) {
	t.Helper()
	r.assert(t, want == r.String(), failure{want: title, lines: linesOf(want)})
}

func (r *Result) assert(t T, holds bool, f failure) {
	t.Helper()
	if r.invalid {
		t.Error("wireuptest: invalid scenario: " + r.Err.Error())
	} else if unknown, _ := r.history(); !holds || len(unknown) > 0 {
		t.Error(f.describe(r))
	}
}

// history returns the pairs whose verdict is unknown, and the steps of the selection.
func (r *Result) history() ([]wireup.Candidate, []wireup.Step) {
	if refusal, ok := errs.As[*wireup.UnreachableError](r.Err); ok {
		return refusal.Unknown, refusal.Trace
	}
	if fatal, ok := errs.As[*wireup.FatalError](r.Err); ok {
		return fatal.Endpoint.Unknown, fatal.Endpoint.Trace
	}
	if r.Err != nil {
		return nil, nil
	}
	return r.Endpoint.Unknown, r.Endpoint.Trace
}

// Trace returns every step of the selection: the winner, the runners-up with their scores, and why the rest was dropped.
func (r *Result) Trace() string {
	var text strings.Builder
	_, steps := r.history()
	for _, step := range steps {
		text.WriteString(step.String())
	}
	return text.String()
}
