package wireuptest

import (
	"errors"
	"testing"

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
func (s *Scenario) WantGPURoute(t testing.TB, kind wireup.RouteKind) {
	t.Helper()
	routes, err := s.GPURoutes()
	if err != nil {
		t.Errorf("wireuptest: %v", err)
	} else if len(routes) == 0 {
		t.Error("wireuptest: a side has no GPU")
	}
	for _, route := range routes {
		if route.Unknown {
			t.Errorf("wireuptest: the route from GPU %d to GPU %d rests on missing facts", route.GPU, route.PeerGPU)
		} else if route.Kind != kind {
			t.Errorf("wireuptest: want %v from GPU %d to GPU %d, got %v on %v", kind, route.GPU, route.PeerGPU, route.Kind, route.Lanes)
		}
	}
}
