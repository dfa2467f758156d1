package wireuptest

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/wireup"
)

// GPURoutes returns how UCX on A moves GPU memory, for each two GPUs that the sides use.
// The error is a mistake in the scenario, or says that UCX would not start.
func (s *Scenario) GPURoutes() ([]wireup.Route, error) {
	a, errA := s.A.open("A")
	b, errB := s.B.open("B")
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	own, _ := ucx.WorkerOf(a)
	theirs, _ := ucx.WorkerOf(b)
	return own.GPURoutes(theirs, s.Request), nil
}

// WantGPURoute asserts that the sides have GPUs, and that the facts show a route of that kind between each two.
func (s *Scenario) WantGPURoute(t T, kind wireup.RouteKind) {
	t.Helper()
	routes, err := s.GPURoutes()
	wrong := group.Where(routes, func(r wireup.Route) bool { return r.Unknown || r.Kind != kind })
	switch {
	case err != nil:
		t.Error("wireuptest: " + err.Error())
	case len(routes) == 0:
		t.Error("wireuptest: a side has no GPU")
	case len(wrong) > 0:
		lines := group.Map(group.By(wrong, describeRoute), func(alike []wireup.Route) string {
			return fmt.Sprintf("%d of %d pairs, first GPU %d to GPU %d: %s", len(alike), len(routes), alike[0].GPU, alike[0].PeerGPU, describeRoute(alike[0]))
		})
		t.Error(fmt.Sprintf("wireuptest: want %v between each two GPUs\ngot:%s", kind, block(lines)))
	}
}

func describeRoute(r wireup.Route) string {
	switch {
	case r.Unknown:
		return r.Kind.String() + ", which rests on a missing fact"
	case r.Detour != 0:
		return fmt.Sprintf("%v, because %v (%s)", r.Kind, r.Detour, ucx.CodeOf(r.Detour))
	}
	return r.Kind.String()
}
