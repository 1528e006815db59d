package leadership

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/elector"
)

// Role is where a core stands.
type Role string

const (
	// Follower is a core that is campaigning, or has won and is still starting its service.
	Follower Role = "follower"
	// Leader is a core whose service has started and whose term lasts.
	Leader Role = "leader"
	// Retired is a core whose term has ended, until it campaigns again.
	Retired Role = "retired"
)

// Status is what a core knows of the leadership.
type Status struct {
	Role Role
	// Leader, with its term, is zero while no core is known to lead. It is this core only in the role Leader.
	Leader elector.Leader
	// Problem says why Leader is zero.
	Problem string
}

// view is everything that Status is worked out from.
type view struct {
	// term is this core's, from winning it until the next campaign. serving is set once it has started.
	term    *term
	serving bool
	// observed is the elector's last word, and blind is why it has stopped telling.
	observed elector.Leader
	blind    error
	// setback is why this core's last campaign or term ended, until some core leads.
	setback error
}

// Status never waits for the elector or the service.
func (e *Election) Status() Status {
	v := e.snapshot()
	status := Status{Role: Follower}
	if v.term != nil && v.term.Check() != nil {
		status.Role, v.setback = Retired, context.Cause(v.term.ctx)
	} else if v.term != nil && v.serving {
		return Status{Role: Leader, Leader: elector.Leader{Candidate: e.candidate, Term: v.term.number}}
	}
	switch {
	case v.blind != nil:
		status.Problem = "cannot tell who leads: " + v.blind.Error()
	case e.isRival(v.observed):
		status.Leader = v.observed
	case v.setback != nil:
		status.Problem = v.setback.Error()
	case v.term != nil:
		status.Problem = "this core is taking the lead"
	case v.observed.Term != 0:
		status.Problem = "waiting for the lease of this core's last run to end"
	default:
		status.Problem = "an election is under way"
	}
	return status
}

// isRival reports whether some other core leads. The elector may still show this core after its term
// has ended or it has restarted, and forwarding commands there would loop.
func (e *Election) isRival(leader elector.Leader) bool {
	return leader.Term != 0 && leader.Candidate != e.candidate
}

// Changed returns a channel that is closed when Status may next have changed. Get it before the status.
func (e *Election) Changed() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.changed
}

func (e *Election) snapshot() view {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.view
}

func (e *Election) update(change func(*view)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.view)
	close(e.changed)
	e.changed = make(chan struct{})
}

// observe follows the elector's stream of leaders, and re-enters it when it breaks.
func (e *Election) observe(ctx context.Context) {
	var retry backoff
	for {
		began := time.Now()
		err := e.provider.Observe(ctx, e.saw)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("the elector closed its stream of leaders")
		}
		e.update(func(v *view) {
			if v.blind == nil {
				e.log.Warn("cannot tell who leads", "error", err)
			}
			v.observed, v.blind = elector.Leader{}, err
			if v.term != nil {
				v.term.renewSoon() // A plugin that ended has resigned.
			}
		})
		pause.For(ctx, retry.after(time.Since(began)))
	}
}

func (e *Election) saw(leader elector.Leader) {
	e.update(func(v *view) {
		if t := v.term; t != nil && leader.Term != t.number {
			// The stream may lag behind a campaign. Only news that is surely later ends the term by itself.
			if leader.Term > t.number || v.observed.Term == t.number {
				t.Abdicate(fmt.Errorf("the elector no longer shows term %d as leading", t.number))
			} else {
				t.renewSoon()
			}
		}
		if v.blind != nil {
			v.setback = nil // It told of an outage that is over, and the next campaign may wait long.
		}
		if e.isRival(leader) {
			v.setback = nil
			if leader != v.observed {
				e.log.Info("following", "leader", leader.Name, "term", leader.Term)
			}
		}
		v.observed, v.blind = leader, nil
	})
}
