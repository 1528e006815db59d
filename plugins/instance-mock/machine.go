package mock

import (
	"container/heap"
	"time"
	"unique"

	"github.com/remuda/remuda/sdk/instance"
)

// machine is an instance with its whole history, so that it can be shown as it was at any moment.
type machine struct {
	id, name, address string
	model             unique.Handle[model]
	createdAt         time.Time
	// counted is set while the machine counts against its zone's capacity.
	counted bool
	*condition
}

// model is what a machine keeps of its template. Machines that are alike share one.
type model struct {
	zone, console  string
	cpus, memoryMB int
}

func (m *machine) zone() string { return m.model.Value().zone }

// power says whether a machine is meant to run and, if not, why.
type power uint8

const (
	poweredOn power = iota
	poweredOff
	suspended
	preempted
)

var stopDetails = [...]string{poweredOff: "powered off", suspended: "suspended", preempted: "stopped by the cloud"}

// condition is the part of a machine that journal entries change.
type condition struct {
	since time.Time
	prior *condition
	// remark is what the console says of the change, if anything.
	remark string

	tags  map[string]string
	power power
	// booted is set if this very change started the machine afresh.
	booted                                       bool
	impaired, lasting, killed, protected, hidden bool
	// settledAt is when the machine is no longer pending or, if its power is off, stopping.
	settledAt time.Time
	// goneAt is zero until the machine is destroyed or killed.
	goneAt time.Time
	notice *instance.Notice
}

func (c *condition) destroyed() bool { return !c.goneAt.IsZero() }

// reclaimedBy reports whether a notice of termination has taken effect by t.
func (c *condition) reclaimedBy(t time.Time) bool {
	return c.notice != nil && c.notice.Kind == instance.Termination && !c.notice.At.After(t) &&
		(!c.destroyed() || c.notice.At.Before(c.goneAt))
}

func (c *condition) goneBy(t time.Time) bool {
	return c.destroyed() && !c.goneAt.After(t) || c.reclaimedBy(t)
}

func (c *condition) stoppedBy(t time.Time) bool { return c.power != poweredOn && !c.settledAt.After(t) }

// noticeAt leaves out maintenance that is over.
func (c *condition) noticeAt(t time.Time) instance.Notice {
	if c.notice == nil || c.notice.Kind == instance.Maintenance && !c.notice.At.After(t) {
		return instance.Notice{}
	}
	return *c.notice
}

// listedAt returns the instance as it was at t, unless it was hidden or did not exist yet.
func (m *machine) listedAt(t time.Time) (_ instance.Instance, listed bool) {
	then := m.condition
	for then != nil && then.since.After(t) {
		then = then.prior
	}
	if then == nil || then.hidden {
		return instance.Instance{}, false
	}
	return m.view(then, t), true
}

func (m *machine) view(then *condition, t time.Time) instance.Instance {
	model := m.model.Value()
	view := instance.Instance{
		ID: m.id, Name: m.name, Address: m.address, Tags: then.tags,
		LaunchedAt: m.createdAt, CPUs: model.cpus, MemoryMB: model.memoryMB, Notice: then.noticeAt(t),
	}
	switch {
	case then.killed:
		view.State, view.Detail = instance.Gone, "killed"
	case then.reclaimedBy(t):
		view.State, view.Detail = instance.Gone, reclaimed
	case then.goneBy(t):
		view.State = instance.Gone
	case then.destroyed():
		view.State = instance.Stopping
	case then.stoppedBy(t):
		view.State, view.Detail = instance.Stopped, stopDetails[then.power]
	case then.power != poweredOn:
		view.State = instance.Stopping
	case t.Before(then.settledAt):
		view.State = instance.Pending
	case then.impaired:
		view.State, view.Impaired, view.Detail = instance.Running, true, failingCheck
	default:
		view.State = instance.Running
	}
	return view
}

// What both an instance's detail and its console say.
const (
	reclaimed    = "taken back by the cloud"
	failingCheck = "failing the cloud's status check"
)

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
