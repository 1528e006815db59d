package engine

import (
	"context"
	"sync/atomic"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
)

// Relay is a core's part in passing the leader's state on, for cores that share an elector and no state. It implements api.Relay.
type Relay struct {
	*registry.Registry
	engine *Engine
	// copied reports that this core has had all of a leader's state, or has led.
	copied atomic.Bool
	// failure is nil unless the last attempt to copy failed.
	failure atomic.Pointer[error]
}

// Relay returns this core's part.
func (e *Engine) Relay() *Relay { return &e.relay }

// Needed reports whether this core must copy the state while it follows.
func (r *Relay) Needed() bool {
	return r.engine.parts.Wiring.Elector != nil && r.engine.parts.Wiring.State == nil
}

// Report takes the failure of an attempt to copy, or nil once one has caught up or this core leads.
func (r *Relay) Report(err error) {
	if err == nil {
		r.copied.Store(true)
		r.failure.Store(nil)
	} else if r.failure.Swap(&err) == nil {
		r.engine.log.Debug("the leader's state cannot be copied", "error", err)
	}
	r.engine.changed.send()
}

// problem says why a follower's answers may be old or missing.
func (r *Relay) problem() string {
	if failure := r.failure.Load(); failure != nil {
		return "this core cannot copy the leader's state, so its answers may be old: " + (*failure).Error()
	}
	if r.blind() {
		return "this core has yet to copy the leader's state"
	}
	return ""
}

// blind reports a core that has nothing to answer from, not even a copy from an earlier run.
func (r *Relay) blind() bool { return r.Needed() && !r.copied.Load() && len(r.GroupNames()) == 0 }

// AwaitState waits briefly until this core has something to answer from, and otherwise says why it has not.
func (e *Engine) AwaitState(ctx context.Context) error {
	if !e.relay.blind() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	for changed := e.Changed(); e.relay.blind(); changed = e.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return fleet.Refuse(fleet.ErrUnavailable, "this core knows no groups or nodes: %s; ask the leader", e.Status().Problem)
		}
	}
	return nil
}
