package wireuptest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/wireup"
)

// UpdateVariable names the environment variable that, unless empty, makes [Result.Golden] write its file.
const UpdateVariable = "WIREUPTEST_UPDATE"

// A Result is UCX's choice. An assertion on it fails, with the trace, if it does
// not hold or if the choice rests on a verdict that the facts cannot decide.
type Result struct {
	// Endpoint is nil if Err is not.
	Endpoint *wireup.Endpoint
	Err      error

	// invalid says that Err is a mistake in the scenario.
	invalid bool
}

// String returns a line for each lane and one for the auxiliary transport, or else why there are none.
func (r *Result) String() string {
	failure, selected := errs.As[*wireup.UnreachableError](r.Err)
	switch {
	case r.Err == nil:
		return r.Endpoint.String()
	case !selected:
		return r.Err.Error() + "\n"
	}
	text := failure.Summary() + "\n"
	for _, refusal := range wireup.Refusals(failure.Dropped) {
		text += "  " + refusal.String() + "\n"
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
func (r *Result) Want(t testing.TB, lines ...string) {
	t.Helper()
	want := strings.Join(lines, "\n") + "\n"
	r.assert(t, r.String() == want, "want:\n"+want, nil)
}

// WantRole asserts that UCX connects, and that [Result.Role] gives exactly these pairs.
func (r *Result) WantRole(t testing.TB, role wireup.Role, pairs ...string) {
	t.Helper()
	r.assert(t, r.Err == nil && slices.Equal(r.Role(role), pairs), fmt.Sprintf("want %v on %q, got %q\n", role, pairs, r.Role(role)), &role)
}

// WantUnreachable asserts that UCX does not connect, and that its reasons contain the text.
func (r *Result) WantUnreachable(t testing.TB, reason string) {
	t.Helper()
	r.assert(t, r.Err != nil && strings.Contains(r.String(), reason), fmt.Sprintf("want no connection, because of %q\n", reason), nil)
}

// Golden asserts that a file holds [Result.String]. See [UpdateVariable].
func (r *Result) Golden(t testing.TB, path string) {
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
	r.assert(t, strings.ReplaceAll(string(want), "\r\n", "\n") == r.String(),
		fmt.Sprintf("want %s (%s=1 rewrites it):\n%s", path, UpdateVariable, want), nil)
}

// assert shows the trace of one role, or with nil of all.
func (r *Result) assert(t testing.TB, holds bool, want string, role *wireup.Role) {
	t.Helper()
	if r.invalid {
		t.Errorf("wireuptest: invalid scenario: %v", r.Err)
		return
	}
	var unknown []wireup.Candidate
	var steps []wireup.Step
	if failure, ok := errs.As[*wireup.UnreachableError](r.Err); ok {
		unknown, steps, role = failure.Unknown, failure.Trace, nil
	} else if r.Err == nil {
		unknown, steps = r.Endpoint.Unknown, r.Endpoint.Trace
	}
	if holds && len(unknown) == 0 {
		return
	}
	var message strings.Builder
	fmt.Fprintf(&message, "wireuptest: %sgot:\n%v", want, r)
	for _, refusal := range wireup.Refusals(unknown) {
		fmt.Fprintf(&message, "which rests on a missing fact: %v\n", refusal)
	}
	message.WriteString("trace:\n")
	for _, step := range steps {
		if role == nil || *role == step.Role || *role == wireup.RoleWireup {
			message.WriteString(step.String())
		}
	}
	t.Error(message.String())
}
