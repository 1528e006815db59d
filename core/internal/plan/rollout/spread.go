package rollout

import (
	"math"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Limit is what bounds an unproven revision in a scaler.
type Limit uint8

// The limits, in the order that a rollout meets them.
const (
	// Held admits nothing until other groups are done.
	Held Limit = iota
	// Canary lasts until promotion.
	Canary
	// Trial lasts until an instance has entered service. It admits one round of replacements.
	Trial
	// Wave is any wave but the last.
	Wave
	Open
	// Halted admits nothing.
	Halted
)

// Limit returns the limit that a scaler's rollout is at.
func (r *Rollout) Limit() Limit {
	switch {
	case !r.Index.Unproven || r.Assumed:
		return Open
	case r.Store.Rollout.Halted != nil:
		return Halted
	case r.Store.Rollout.Held:
		return Held
	case r.atCanary():
		return Canary
	case !r.Store.Rollout.Served || !r.Index.Any(served):
		return Trial
	case !r.wave().last():
		return Wave
	default:
		return Open
	}
}

// Round returns how many of a scaler's instances can be replaced at once.
func (r *Rollout) Round() int {
	surge, unavailable := r.Store.Policy.Update.Budget(r.Store.Size)
	return surge + unavailable
}

// reach returns how many instances the present wave may give the revision.
func (r *Rollout) reach() int {
	if w := r.wave(); !w.last() {
		return w.count
	}
	return math.MaxInt
}

// Allowance returns how many more instances of a scaler may be launched from unproven templates,
// whatever the launch is for.
func (r *Rollout) Allowance() int {
	var limit int
	switch r.Limit() {
	case Open:
		return math.MaxInt
	case Canary, Wave:
		limit = r.reach()
	case Trial:
		limit = min(r.Round(), r.reach())
	}
	// A new leader cannot tell what an instance that its lists lack was made from.
	limit -= r.Index.Count(func(c index.Class) bool {
		return (c.Trial || c.Current && c.Condition == index.Missing) && !c.Dead() && c.Phase < index.Terminating
	})
	for intent := range r.Store.Working() {
		if intent.Kind == fleet.Launch && r.Index.OfLaunch(&intent.Intent).Trial {
			limit -= r.Index.Unlisted(intent)
		}
	}
	return max(limit, 0)
}

// Fallback returns the revision for a scaler's launches beyond the allowance, or nil if they should wait.
// A trial is short, and is not worth launching a revision for that may be the very thing being mended.
func (r *Rollout) Fallback() *fleet.Revision {
	if r.Limit() == Trial && !r.Index.Any(func(c index.Class) bool { return c.Serving() && !c.Trial && (c.OnStable || c.Current) }) {
		return nil
	}
	return r.Index.Stable
}

// Replaces reports a rollout that is replacing instances as fast as it can, and so is soon over.
func (r *Rollout) Replaces() bool {
	return r.UnderWay() && (r.Limit() == Trial || r.Limit() == Open) && r.Index.Unproven
}

// Turns gives a quorum's members the unproven templates one at a time, so that a bad one reaches one at most.
type Turns struct {
	*Rollout
	taken []*index.Member
	// most is how many turns the present wave has.
	most int
}

// Turns returns the turns among a quorum's members.
func (r *Rollout) Turns(members []*index.Member) *Turns {
	t := &Turns{Rollout: r, most: r.reach()}
	for _, m := range members {
		switch {
		// It came back on another revision, or was set aside before its turn was used.
		case t.has(m) && (m.Holder != nil && !m.Holder.Trial && m.Holder.Condition != index.Missing || m.Holder == nil && m.Start == nil && m.Standby != nil && !m.Standby.Trial):
			m.Turn = 0
			t.Store.SaveMember(m.Member)
		case t.has(m):
			t.taken = append(t.taken, m)
		case m.Joined() && (m.Holder != nil && m.Holder.Trial || m.Holder == nil && t.launches(m)):
			t.take(m)
		}
	}
	return t
}

// launches reports a member that is being launched from an unproven template, and whose instance no list shows yet.
func (t *Turns) launches(m *index.Member) bool {
	return m.Start != nil && m.Start.Kind == fleet.Launch && m.Start.Stage != fleet.StagePrepare && t.Index.OfLaunch(&m.Start.Intent).Trial
}

func (t *Turns) needs(m *index.Member) bool { return t.Index.IsUnproven(m.Slot) && !t.Assumed }

func (t *Turns) has(m *index.Member) bool {
	return m.Joined() && t.Index.IsUnproven(m.Slot) && m.Turn == t.Store.Rollout.ID
}

func (t *Turns) take(m *index.Member) {
	m.Turn, t.taken = t.Store.Rollout.ID, append(t.taken, m)
	t.Store.SaveMember(m.Member)
}

// Due reports whether a member may have the target's template now. If it only has to wait for another
// member, the cause says so.
func (t *Turns) Due(m *index.Member) (bool, cause.Cause) {
	switch {
	case !t.needs(m):
		return true, cause.Cause{}
	case t.Store.Rollout.Withheld() || !t.has(m) && len(t.taken) >= t.most:
		return false, cause.Cause{}
	}
	for _, other := range t.taken {
		// A member that has never been healthy may need the others to have their new template, and they its.
		if other != m && !other.Serving() && (!m.Joined() || m.Reason == fleet.Replace) {
			return false, cause.Cause{Code: cause.AwaitsMember, Member: m.Name, Other: other.Name}
		}
	}
	return true, cause.Cause{}
}

// Take gives a member that has no instance its turn, if that is due.
func (t *Turns) Take(m *index.Member) {
	if due, _ := t.Due(m); due && t.needs(m) && !t.has(m) {
		t.take(m)
	}
}

// Revision returns what to launch a member from, or nil if its only template has failed or is not due to it yet.
func (t *Turns) Revision(m *index.Member) *fleet.Revision {
	withheld := t.Store.Rollout.Withheld()
	switch {
	case !t.needs(m) || t.has(m) && !withheld:
		return t.Index.Target
	case t.Index.Stable.Slot(m.Name) != nil:
		return t.Index.Stable
	case withheld || m.Reason == fleet.Replace:
		return nil
	default:
		return t.Index.Target // it has never served, and those that have the turn may need it before they can
	}
}

// Rolls reports a member that is launched because its turn has come.
func (t *Turns) Rolls(m *index.Member) bool { return t.has(m) && m.Reason == fleet.Replace }
