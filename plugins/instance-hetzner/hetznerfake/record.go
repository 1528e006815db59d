package hetznerfake

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Server is one server. What it refers to is given by name.
type Server struct {
	ID                          int64
	Name, Status                string
	Type, Image, Location       string
	UserData, PlacementGroup    string
	Labels                      map[string]string
	SSHKeys, Firewalls, Volumes []string
	// Addresses holds the private ones, by network.
	Addresses  map[string]string
	IPv4, IPv6 string
	Created    time.Time
	Protected  bool
	// Deaf makes the guest ignore its power button, and Sick fail every health check.
	Deaf, Sick bool

	// held are its volumes and primary IPs.
	held      []*resource
	locks     int
	deleted   bool
	runningAt time.Time
}

func (s *Server) snapshot() Server {
	copied := *s
	copied.Labels, copied.Addresses, copied.held = maps.Clone(s.Labels), maps.Clone(s.Addresses), nil
	return copied
}

// EventKind is something that happens to a server.
type EventKind string

// The kinds of event.
const (
	Created EventKind = "created"
	Started EventKind = "started"
	// ShutDown is the guest stopping by itself, and PowerCut its being stopped.
	ShutDown EventKind = "shut down"
	PowerCut EventKind = "power cut"
	Reset    EventKind = "reset"
	// Deleted is the request being accepted, and Gone the server letting go of what it had.
	Deleted EventKind = "deleted"
	Gone    EventKind = "gone"
	// These are about load balancers.
	Joined  EventKind = "joined"
	Healthy EventKind = "healthy"
	Left    EventKind = "left"
)

// Event is an entry in the project's record, with the server as it was then.
type Event struct {
	Time   time.Time
	Kind   EventKind
	Server Server
}

// Request is a request that reached the project.
type Request struct {
	Time time.Time
	// Route is such as "GET /servers/{id}".
	Route  string
	Status int
}

func (c *Cloud) record(kind EventKind, server *Server) {
	c.events = append(c.events, Event{c.now, kind, server.snapshot()})
}

// Events returns the events of some kinds, or with none given of all.
func (c *Cloud) Events(kinds ...EventKind) []Event {
	defer c.enter()()
	return lo.Filter(c.events, func(e Event, _ int) bool { return len(kinds) == 0 || slices.Contains(kinds, e.Kind) })
}

// Requests returns the requests for some routes, or with none given for all.
func (c *Cloud) Requests(routes ...string) []Request {
	defer c.enter()()
	return lo.Filter(c.requests, func(r Request, _ int) bool { return len(routes) == 0 || slices.Contains(routes, r.Route) })
}

// Servers returns those that have not been deleted, oldest first.
func (c *Cloud) Servers() []Server {
	defer c.enter()()
	return lo.Map(c.living(), func(s *Server, _ int) Server { return s.snapshot() })
}

// TakeViolations returns the objections so far, which then do not fail the test.
func (c *Cloud) TakeViolations() (violations []string) {
	defer c.enter()()
	violations, c.violations = c.violations, nil
	return violations
}

func (c *Cloud) living() []*Server {
	return lo.FilterMap(slices.Sorted(maps.Keys(c.servers)), func(id int64, _ int) (*Server, bool) { return c.servers[id], !c.servers[id].deleted })
}
