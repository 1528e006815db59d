// Package hetznerfake is a strict stand-in for one Hetzner Cloud project, for tests. It shares no code with the
// official client. A request that the API does not define, or that asks for a name that is taken, fails the test.
//
// Where Hetzner does not say what happens, it does what is hardest on a client: a server is "off" while it is started
// or reset, every action locks its resource, and a deleted server keeps its volumes and addresses for a moment.
// As its users report, the volumes in a create arrive after the server has started, and never if it is not started.
package hetznerfake

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// The tokens that a project accepts.
const (
	Token      = "not-a-real-token"
	OtherToken = "nor-is-this-one"
)

// Options say how the project behaves. The zero value does everything at once.
type Options struct {
	// InMemory opens no socket, for tests on fake time. The Cloud is then reached as an http.RoundTripper.
	InMemory bool
	// Limit is the requests in an hour; by default 3,600.
	Limit int
	// PageSize, if set, is the most that a page holds, whatever was asked for.
	PageSize int
	// CreateTime is how long a server takes to be made, and ActionTime how long any other action takes.
	CreateTime, ActionTime time.Duration
	// ShutdownTime is how long a guest takes to stop, and HealthTime a target to pass its checks.
	ShutdownTime, HealthTime time.Duration
	// ListLag is how long lists omit a new server.
	ListLag time.Duration
	// FirstID keeps the IDs of two projects apart.
	FirstID int64
}

// Cloud is the project. Its methods are safe for concurrent use.
type Cloud struct {
	// URL is the endpoint.
	URL string

	options     Options
	description *description
	handler     http.Handler
	ended       chan struct{}

	mu sync.Mutex
	// now is the time of the step that is being taken, and agenda what is yet to happen, in order.
	now       time.Time
	agenda    []appointment
	lastID    int64
	servers   map[int64]*Server
	resources map[int64]*resource
	ids       map[kindAndName]int64
	actions   map[int64]*action
	capacity  map[string]int
	allowance allowance

	faults     []*Fault
	requests   []Request
	events     []Event
	violations []string
}

type appointment struct {
	at time.Time
	do func()
}

// New starts a project that lasts as long as the test.
func New(t testing.TB, options Options) *Cloud {
	t.Helper()
	description, err := loadDescription()
	if err != nil {
		t.Fatal(err)
	}
	options.Limit = cmp.Or(options.Limit, 3600)
	c := &Cloud{
		URL: "http://127.0.0.1:0/v1", options: options, description: description, ended: make(chan struct{}),
		lastID: cmp.Or(options.FirstID, 1000), servers: map[int64]*Server{}, resources: map[int64]*resource{}, actions: map[int64]*action{},
		ids: map[kindAndName]int64{}, capacity: map[string]int{}, allowance: allowance{limit: options.Limit},
	}
	c.handler = c.routes()
	if !options.InMemory {
		server := httptest.NewServer(c.handler)
		c.URL = server.URL + "/v1"
		t.Cleanup(server.Close)
	}
	t.Cleanup(func() {
		close(c.ended)
		for _, violation := range c.TakeViolations() {
			t.Error("the fake of Hetzner objects: " + violation)
		}
	})
	return c
}

// enter takes the lock, and brings the project up to the present. It returns what lets go of the lock.
func (c *Cloud) enter() (leave func()) {
	c.mu.Lock()
	now := time.Now()
	for len(c.agenda) > 0 && !c.agenda[0].at.After(now) {
		next := c.agenda[0]
		c.agenda, c.now = c.agenda[1:], next.at
		next.do()
	}
	c.now = now
	return c.mu.Unlock
}

func (c *Cloud) after(d time.Duration, do func()) {
	at := c.now.Add(d)
	i := slices.IndexFunc(c.agenda, func(a appointment) bool { return a.at.After(at) })
	if i < 0 {
		i = len(c.agenda)
	}
	c.agenda = slices.Insert(c.agenda, i, appointment{at, do})
}

func (c *Cloud) newID() int64 {
	c.lastID++
	return c.lastID
}
