// Package gcefake is a strict Compute Engine on loopback, for tests.
//
// It fails its test on any request that Google's own description of the API does not allow, keeps a
// record of what really happened, and misbehaves on demand. It shares no code with the plugin or the SDK.
package gcefake

import (
	"maps"
	"net/http/httptest"
	"slices"
	"sort"
	"sync"
	"testing"
	"time"
)

// The fake's one project, and its zones.
const (
	Project = "acme-test"
	ZoneA   = "us-central1-a"
	ZoneB   = "us-central1-b"
	ZoneC   = "us-central1-c"
	FarZone = "europe-west1-b"
)

var zones = []string{FarZone, ZoneA, ZoneB, ZoneC}

// Options set the cloud's pace. The zero value is a cloud that takes no time.
type Options struct {
	// ListLag is how far behind lists of VMs are.
	ListLag time.Duration
	// OperationTime is how long an operation takes, unless it stops, suspends, deletes or drains.
	OperationTime time.Duration
	// StopTime is how long a VM takes to stop or suspend, and holds its address and disks once it is being deleted.
	StopTime time.Duration
	// DrainTime is how long it takes to leave an instance group.
	DrainTime time.Duration
	// CheckTime is how long a VM that joins an instance group stays unhealthy in its backend services.
	CheckTime time.Duration
	// PageSize, if set, keeps pages this short and puts an empty page before each.
	PageSize int
	// TerseOperations makes a bulk insert tell neither its counts nor its parts.
	TerseOperations bool
}

// Cloud is a running fake.
type Cloud struct {
	// URL is the value for the plugin's endpoint setting.
	URL string

	options Options

	mu          sync.Mutex
	now         time.Time // the time of the request or task being handled
	tasks       []task    // in order of time
	serial      uint64
	machines    []*machine // all that were ever made
	byName      map[place]*machine
	byID        map[string]*machine
	addresses   map[string]*machine
	disks       map[place]*disk
	groups      map[place]map[*machine]bool
	templates   map[string]wireVM
	operations  map[string]*operation
	requests    map[place]*operation // by request ID
	reserved    map[string]address
	services    map[string]string // the name of each one's instance groups
	families    map[string]string
	sick        func(VM) bool
	quota       *int
	capacity    map[string]int // by zone, or by zone and machine type
	unreachable map[string]bool
	faults      []*Fault
	events      []Event
	calls       map[string]int
	permissions map[string]bool
	violations  []string
	bulkTimes   []time.Time
	bulkRunning int
}

// place is a name within a zone.
type place struct{ zone, name string }

type task struct {
	at  time.Time
	run func()
}

// New starts a cloud that ends with the test.
func New(t testing.TB, options Options) *Cloud {
	t.Helper()
	api, err := loadDiscovery()
	if err != nil {
		t.Fatalf("reading compute-api.json: %v", err)
	}
	c := &Cloud{
		options:     options,
		serial:      7_000_000_000_000_000_000,
		byName:      map[place]*machine{},
		byID:        map[string]*machine{},
		addresses:   map[string]*machine{},
		disks:       map[place]*disk{},
		groups:      map[place]map[*machine]bool{},
		templates:   map[string]wireVM{},
		operations:  map[string]*operation{},
		requests:    map[place]*operation{},
		reserved:    map[string]address{},
		services:    map[string]string{},
		families:    map[string]string{},
		capacity:    map[string]int{},
		unreachable: map[string]bool{},
		calls:       map[string]int{},
		permissions: map[string]bool{},
	}
	ended := make(chan struct{})
	server := httptest.NewServer(c.routes(api, ended))
	c.URL = server.URL
	t.Cleanup(func() {
		close(ended)
		server.Close()
		for _, violation := range c.violations {
			t.Errorf("request against compute-api.json: %s", violation)
		}
	})
	return c
}

// enter locks the cloud and brings it up to the present. Time passes only here, so no goroutine runs.
func (c *Cloud) enter() (leave func()) {
	c.mu.Lock()
	present := time.Now()
	for len(c.tasks) > 0 && !c.tasks[0].at.After(present) {
		next := c.tasks[0]
		c.tasks, c.now = c.tasks[1:], next.at
		next.run()
	}
	c.now = present
	return c.mu.Unlock
}

func (c *Cloud) after(delay time.Duration, run func()) {
	at := c.now.Add(delay)
	i := sort.Search(len(c.tasks), func(i int) bool { return c.tasks[i].at.After(at) })
	c.tasks = slices.Insert(c.tasks, i, task{at, run})
}

// EventKind is something that happens to a VM.
type EventKind string

// The kinds of event.
const (
	Created  EventKind = "created"
	Running  EventKind = "running"
	Stopped  EventKind = "stopped"
	Waking   EventKind = "waking" // a start or resume found stock
	Reset    EventKind = "reset"
	Deleting EventKind = "deleting" // a delete request was accepted
	Gone     EventKind = "gone"
	Joined   EventKind = "joined"  // an instance group
	Serving  EventKind = "serving" // it began to pass the checks of its group
	Leaving  EventKind = "leaving" // its connections began to drain
	Left     EventKind = "left"
)

// Event is one line of the cloud's record.
type Event struct {
	Time time.Time
	Kind EventKind
	VM   VM
}

func (c *Cloud) record(kind EventKind, m *machine) {
	c.events = append(c.events, Event{c.now, kind, m.report()})
}

// Events returns what has happened, in order: the given kinds, or else all.
func (c *Cloud) Events(kinds ...EventKind) []Event {
	defer c.enter()()
	return slices.DeleteFunc(slices.Clone(c.events), func(e Event) bool { return len(kinds) > 0 && !slices.Contains(kinds, e.Kind) })
}

// VMs returns the VMs that exist, oldest first.
func (c *Cloud) VMs() []VM {
	defer c.enter()()
	var vms []VM
	for _, m := range c.machines {
		if !m.gone {
			vms = append(vms, m.report())
		}
	}
	return vms
}

// Calls counts the requests for a method such as "instances.insert", or with "" for all, refused ones included.
func (c *Cloud) Calls(method string) int {
	defer c.enter()()
	return c.calls[method]
}

// Permissions returns the IAM permissions that the requests so far have needed, sorted.
func (c *Cloud) Permissions() []string {
	defer c.enter()()
	return slices.Sorted(maps.Keys(c.permissions))
}

func (c *Cloud) need(permissions ...string) {
	for _, permission := range permissions {
		c.permissions[permission] = true
	}
}
