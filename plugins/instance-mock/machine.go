package mock

import (
	"container/heap"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// machine is an instance with its whole history, so that it can be shown as it was at any moment.
type machine struct {
	id, name, address, zone string
	cpus, memoryMB          int
	createdAt, runningAt    time.Time
	// released is set once the machine no longer counts against its zone's capacity.
	released bool
	*condition
}

// condition is the part of a machine that journal entries change.
type condition struct {
	since time.Time
	prior *condition

	tags                                 map[string]string
	impaired, stopped, killed, protected bool
	// goneAt is zero until the machine is destroyed or killed.
	goneAt time.Time
}

func (c *condition) destroyed() bool { return !c.goneAt.IsZero() }

func (c *condition) goneBy(t time.Time) bool { return c.destroyed() && !c.goneAt.After(t) }

// at returns the instance as it was at t, unless it did not exist yet.
func (m *machine) at(t time.Time) (_ instance.Instance, existed bool) {
	then := m.condition
	for then != nil && then.since.After(t) {
		then = then.prior
	}
	if then == nil {
		return instance.Instance{}, false
	}
	view := instance.Instance{
		ID: m.id, Name: m.name, Address: m.address, Tags: then.tags,
		LaunchedAt: m.createdAt, CPUs: m.cpus, MemoryMB: m.memoryMB,
	}
	switch {
	case then.killed:
		view.State, view.Detail = instance.Gone, "killed"
	case then.goneBy(t):
		view.State = instance.Gone
	case then.destroyed():
		view.State = instance.Stopping
	case then.stopped:
		view.State, view.Detail = instance.Stopped, "stopped by the cloud"
	case t.Before(m.runningAt):
		view.State = instance.Pending
	case then.impaired:
		view.State, view.Impaired, view.Detail = instance.Running, true, "failing the cloud's status check"
	default:
		view.State = instance.Running
	}
	return view, true
}

// moment is a time at which something happens to a machine.
type moment struct {
	at      time.Time
	machine *machine
}

// agenda is a heap of moments, soonest first.
type agenda []moment

func (a *agenda) add(at time.Time, m *machine) { heap.Push(a, moment{at, m}) }

// next removes the soonest moment, if it is no later than t, and returns its machine.
func (a *agenda) next(t time.Time) *machine {
	if len(*a) == 0 || (*a)[0].at.After(t) {
		return nil
	}
	return heap.Pop(a).(moment).machine
}

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at.Before(a[j].at) }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(item any)     { *a = append(*a, item.(moment)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
