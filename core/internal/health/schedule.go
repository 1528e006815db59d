package health

import (
	"context"
	"errors"
	"reflect"
	"time"
)

const (
	// firstRetry starts the ramp on which a new target is probed until it first passes.
	firstRetry = 25 * time.Millisecond
	// beatsPerInterval is how many moments in an interval have routine probes. Waking for each probe singly
	// would cost as much as making it.
	beatsPerInterval = 200
	// hangTime is how long a failing probe takes before it is said to hang, if its timeout is not shorter.
	hangTime = time.Second
)

// entry is a tracked target, and decides when it is probed next.
type entry struct {
	Target
	// cancel is set while a probe is in flight, and otherwise index is the entry's place in its lane.
	cancel context.CancelFunc
	index  int32

	// These are as in fleet.Probe.
	failures         int32
	checkedAt, since moment
	detail           string
	passed           bool

	// unreported is set while the entry is among its set's changes.
	unreported bool
	// urgent puts the next probe ahead of all routine ones, and hung says that the latest one hung.
	urgent, hung, unanswered bool
	// retries counts the steps that it has taken up the ramp.
	retries uint8
	// beat is which of an interval's beats its routine probes fall on.
	beat uint8
	due  moment
	// countFrom is when another failure counts, so that extra probes do not hasten a verdict.
	countFrom moment
	// awaited is set while Recheck waits for a probe that began no earlier.
	awaited moment
}

func newEntry(target Target, method Method, now moment) *entry {
	e := &entry{Target: target, due: now, urgent: true}
	phase := (now + e.interval() - method.Stagger(target, e.interval())) % e.interval()
	e.beat = uint8(min(phase/(e.interval()/beatsPerInterval), beatsPerInterval-1))
	return e
}

func (e *entry) interval() time.Duration { return max(e.Check.Interval.Std(), time.Millisecond) }

// turn orders a lane. It has come if it is not after now.
func (e *entry) turn() moment {
	const ahead = 1 << 62
	if e.urgent {
		return e.due - ahead
	}
	return e.due
}

// probesLike reports whether what is known about the entry also holds for target.
func (e *entry) probesLike(target Target) bool {
	return e.Address == target.Address && e.Port == target.Port &&
		(e.Check == target.Check || reflect.DeepEqual(e.Check, target.Check))
}

// record takes in a finished probe, and sets when the next is due. It reports whether the result is news
// to the supervisor.
func (e *entry) record(began, now moment, failure error) (news bool) {
	if e.checkedAt == 0 || (e.failures > 0) != (failure != nil) {
		e.since, news = began, true
	}
	interval, took := e.interval(), now-began
	e.checkedAt, e.urgent = began, false
	timedOut := failure != nil && took >= e.Check.Timeout.Std() && took > 0
	_, faulty := errors.AsType[faultyCheck](failure)
	news = news || e.unanswered != (timedOut || faulty)
	e.unanswered, e.hung = timedOut || faulty, timedOut || failure != nil && took >= hangTime

	if failure == nil {
		e.failures, e.passed, e.detail = 0, true, ""
		beat := 1 + time.Duration(e.beat)*(interval/beatsPerInterval)
		e.due = now + interval - (now+interval-beat)%interval
	} else {
		e.detail = failure.Error()
		if e.failures == 0 || began >= e.countFrom {
			e.failures++
			// A check that does not count its failures has them as a matter of course.
			e.countFrom, news = began+interval, news || e.Check.Failures > 0
			if e.hung {
				// Its verdict would come at the very end of failures × interval + timeout, and has yet to be published.
				e.countFrom -= min(took, interval) / 20
			}
		}
		e.due = max(e.countFrom, now)
		if retry := now + firstRetry<<e.retries; !e.passed && retry < e.due {
			e.due, e.retries = retry, e.retries+1
		}
	}

	switch {
	case began < e.awaited:
		e.due, e.urgent = now, true
	case e.awaited != 0:
		e.awaited, news = 0, true
	}
	return news
}

// queue is a heap of entries, in the order of their turns.
type queue []*entry

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].turn() < q[j].turn() }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = int32(i), int32(j)
}

func (q *queue) Push(item any) {
	e := item.(*entry)
	e.index = int32(len(*q))
	*q = append(*q, e)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return e
}
