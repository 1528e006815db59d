package health

import (
	"context"
	"reflect"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// firstRetry starts the ramp on which a new target is probed until it first passes.
const firstRetry = 25 * time.Millisecond

// entry is a tracked target, and decides when it is probed next.
type entry struct {
	Target
	// due is the zero time for a probe that goes ahead of all routine ones.
	due time.Time
	// index is the entry's place in the queue, while it is not being probed.
	index int
	// cancel is set while a probe is in flight.
	cancel context.CancelFunc
	known  fleet.Probe

	// beat is a random moment. Routine probes fall a whole number of intervals after it.
	beat time.Time
	ramp time.Duration
	// countFrom is when another failure counts, so that extra probes do not hasten a verdict.
	countFrom time.Time
	// awaited is set while Recheck waits for a probe that began no earlier.
	awaited time.Time
}

func newEntry(target Target, method Method) *entry {
	e := &entry{Target: target, ramp: firstRetry}
	e.beat = time.Now().Add(-method.Stagger(target, e.interval()))
	return e
}

func (e *entry) interval() time.Duration { return max(e.Check.Interval.Std(), time.Millisecond) }

// probesLike reports whether what is known about the entry also holds for target.
func (e *entry) probesLike(target Target) bool {
	return e.Address == target.Address && e.Port == target.Port &&
		(e.Check == target.Check || reflect.DeepEqual(e.Check, target.Check))
}

// record folds a finished probe into what was known, and sets when the next is due.
// It reports whether the result is news to the supervisor.
func (e *entry) record(known fleet.Probe, began, now time.Time, failure error) (_ fleet.Probe, news bool) {
	if known.CheckedAt.IsZero() || (known.Failures > 0) != (failure != nil) {
		known.Since, news = began, true
	}
	known.CheckedAt = began

	if failure == nil {
		known.Failures, known.Passed, known.Detail = 0, true, ""
		e.due = now.Add(e.interval() - now.Sub(e.beat)%e.interval())
	} else {
		known.Detail = failure.Error()
		if known.Failures == 0 || !began.Before(e.countFrom) {
			known.Failures++
			e.countFrom, news = began.Add(e.interval()), true
		}
		e.due = e.countFrom
		if retry := now.Add(e.ramp); !known.Passed && retry.Before(e.due) {
			e.due, e.ramp = retry, 2*e.ramp
		}
	}

	switch {
	case began.Before(e.awaited):
		e.due = time.Time{}
	case !e.awaited.IsZero():
		e.awaited, news = time.Time{}, true
	}
	return known, news
}

// queue is a heap of the entries that are not being probed, soonest first.
type queue []*entry

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].due.Before(q[j].due) }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(item any) {
	e := item.(*entry)
	e.index = len(*q)
	*q = append(*q, e)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return e
}
