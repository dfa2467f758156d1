package stack

import (
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Router is a Model that can say how it moves GPU memory.
type Router interface {
	// Route is asked only about two processes that connect, and whose hosts are known.
	Route(peer *Process, q Question, hopeful bool) Routing
}

// A Routing is what the program does with GPU memory under one reading of the missing facts.
type Routing struct {
	Routes []Route
	// Answer is not yes if something else than a route's kind stands in the way, which Causes then name.
	Answer reach.Answer
	Causes []cause.Cause
	// Undecided says that a hopeful reading could give other routes.
	Undecided   bool
	Assumptions []cause.Cause
}

// A Route is the way between a GPU of A and one of B, by their machines' numbers. It is the worse of the two directions'.
type Route struct {
	A, B int
	Kind wireup.RouteKind
	// Paths carry the data, and Leads are the first of each direction. Lanes are all that the two processes open.
	Paths, Leads, Lanes []Path
	// Bandwidth is that of the narrowest link, in bytes a second.
	Bandwidth float64
	// Detour is nil if the route is direct.
	Detour *cause.Cause
}
