package fleet

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
)

// Life is how far a group is from being forgotten.
type Life string

// The stages of a group's life.
const (
	Active  Life = "active"
	Leaving Life = "destroying"
	// Removed is a group that was destroyed or released. The ledger remembers the name, so that a core
	// restarted with an old file does not bring the group back.
	Removed Life = "removed"
)

// Group is what the ledger holds about one group, apart from its Records. A Group that has been shared is
// never changed: copy the struct, and replace any slice or map that must differ.
type Group struct {
	Definition
	Progress
	// Revisions are in the order that they were last the target.
	Revisions []*Revision `json:"revisions,omitempty"`
}

// Definition is what a group is asked to be.
type Definition struct {
	Name string `json:"name"`
	// OtherTag is its Tag, unless that is its name.
	OtherTag string `json:"tag,omitempty"`
	Life     Life   `json:"life"`
	Policy   Policy `json:"policy"`
	// Generation, Change and Reverted are as in GroupStatus.
	Generation int64      `json:"generation"`
	Change     int64      `json:"change"`
	Reverted   *Reversion `json:"reverted,omitempty"`
	// Revert is the Change that the last revert made.
	Revert int64 `json:"revert,omitempty"`
	// TakenBack is the Change that the last revert or undo made, until an apply changes the group.
	TakenBack int64 `json:"taken_back,omitempty"`
	// Failed is the revision that the last revert left, until an undo or any apply, even one that changes nothing.
	Failed int `json:"failed,omitempty"`

	// InPlace names, by provider, the template fields that it changes on running instances.
	InPlace map[string][]string `json:"in_place,omitempty"`
	// Target is the revision to run.
	Target int `json:"target"`
	// Size is the number of instances that a scaler wants now.
	Size int `json:"size"`
	// Scaled reports that Size came from the scale command.
	Scaled bool `json:"scaled,omitempty"`
	Paused bool `json:"paused,omitempty"`
	// ResumedAt is when a pause or a halt last ended. Deadlines start no earlier.
	ResumedAt time.Time `json:"resumed_at,omitzero"`
	// Provisional is a group that a starting core committed, and that no person has applied.
	// It may not act until it is known to harm no instance that already exists.
	Provisional bool `json:"provisional,omitempty"`
	// Hold, unless nil, says why nothing may happen until an apply.
	Hold *cause.Cause `json:"hold,omitempty"`
	// PruneBefore has the revisions dropped that were last the target before this generation, once nothing needs them.
	PruneBefore int64 `json:"prune_before,omitempty"`
	// LastNumber is the highest number that a revision had then, so that none is given twice.
	LastNumber int `json:"last_number,omitempty"`
	// RemovedAt is when the group was destroyed or released.
	RemovedAt time.Time `json:"removed_at,omitzero"`
	// MovedTo is set if it was neither, but took that name.
	MovedTo string `json:"moved_to,omitempty"`
}

// Progress is how far a group has come toward its definition.
type Progress struct {
	// Stable is the last revision that was proven. While it is not the target, there is a rollout.
	Stable  int     `json:"stable"`
	Rollout Rollout `json:"rollout,omitzero"`
	// Scopes pins, by provider name, where the group's instances may be.
	Scopes map[string]string `json:"scopes,omitempty"`
	// FailedLaunches are the latest tokens that were given up although they may yet produce instances.
	FailedLaunches []string `json:"failed_launches,omitempty"`
	// LastClosed is when an intent last closed, for all of its instances or for some. Lists may not show
	// its effect until their lag has passed.
	LastClosed time.Time `json:"last_closed,omitzero"`
	// Awaits are the groups that come first. Unstarted has the first launch wait for them, and Rollout.Held the
	// rollout. A destroy always does.
	Awaits    []Prerequisite `json:"awaits,omitempty"`
	Unstarted bool           `json:"unstarted,omitempty"`
	// Living is how many instances there were at the last write, so that a new leader can doubt a short list.
	Living int `json:"living,omitempty"`
}

// Rollout is the record of a move from the stable revision to the target.
type Rollout struct {
	// ID is the generation at which it began.
	ID       int64 `json:"id,omitempty"`
	Promoted bool  `json:"promoted,omitempty"`
	// Held is one that may not begin before the groups in Awaits are done.
	Held bool `json:"held,omitempty"`
	// Ungated is a return to a proven revision, which has no waves, bake or gates: they would judge it by the
	// harm that it is meant to undo.
	Ungated bool `json:"ungated,omitempty"`
	// Passed is the latest of the group's waves to have passed, and Bake that of the next, once it is complete.
	Passed Amount `json:"passed,omitzero"`
	Bake   *Bake  `json:"bake,omitempty"`
	// Readings has the latest of each gate, by name.
	Readings map[string]Reading `json:"readings,omitempty"`
	// Served reports that one of its instances has been seen in service.
	Served bool `json:"served,omitempty"`
	// Failures counts the new instances that have failed, and Rounds the launches that they came from.
	Failures int    `json:"failures,omitempty"`
	Rounds   Streak `json:"rounds,omitzero"`
	// RefusedSince is when the provider began to refuse the target's launches.
	RefusedSince time.Time `json:"refused_since,omitzero"`
	// Failure, unless nil, is a verdict that has yet to be acted on, as while the group is paused.
	Failure *cause.Cause `json:"failure,omitempty"`
	// Halted, unless nil, says why the rollout has stopped.
	Halted *cause.Cause `json:"halted,omitempty"`
}

// Streak counts failures, taking instances that were launched together as one.
type Streak struct {
	Count  int       `json:"count"`
	At     time.Time `json:"at"`
	Launch string    `json:"launch"`
}

// Covers reports whether the failure of an instance belongs to one that is already counted.
func (s Streak) Covers(born time.Time, launch string) bool {
	return born.Before(s.At) || s.Count > 0 && launch == s.Launch
}

// With returns the streak after one more failure.
func (s Streak) With(now time.Time, launch string) Streak { return Streak{s.Count + 1, now, launch} }

// maxFailedLaunches bounds Progress.FailedLaunches.
const maxFailedLaunches = 100

// GiveUp adds a token to FailedLaunches.
func (p *Progress) GiveUp(token string) {
	p.FailedLaunches = slices.Concat(p.FailedLaunches[max(len(p.FailedLaunches)+1-maxFailedLaunches, 0):], []string{token})
}

// Frozen reports a group that is observed but not changed.
func (d *Definition) Frozen() bool { return d.Paused || d.Provisional || d.Hold != nil }

// Prunes reports a revision that a person wants dropped.
func (d *Definition) Prunes(r *Revision) bool { return r.Generation < d.PruneBefore }

// Secrets returns those of all the revisions that are kept.
func (g *Group) Secrets() (secrets []string) {
	for _, revision := range g.Revisions {
		secrets = append(secrets, revision.Secrets...)
	}
	return secrets
}

// PutRevision replaces the revision that has the given one's number.
func (g *Group) PutRevision(changed Revision) {
	g.Revisions = slices.Clone(g.Revisions)
	g.Revisions[slices.IndexFunc(g.Revisions, func(r *Revision) bool { return r.Number == changed.Number })] = &changed
}

// Revision returns the revision with the given number, or nil.
func (g *Group) Revision(number int) *Revision {
	for _, revision := range slices.Backward(g.Revisions) {
		if revision.Number == number {
			return revision
		}
	}
	return nil
}

// Rolling reports a target that has yet to be proven.
func (g *Group) Rolling() bool { return g.Target != g.Stable }

// HeldSinceSeeded reports a group that a starting core took from its file, and that has never been let act.
func (g *Group) HeldSinceSeeded() bool {
	return g.Hold != nil && (g.Hold.Code == cause.LedgerLost || g.Hold.Code == cause.Unresolved)
}

// Reconfiguring reports that some instance may have yet to be changed in place.
func (g *Group) Reconfiguring() bool {
	return slices.ContainsFunc(g.Revisions, func(r *Revision) bool { return len(r.Former) > 0 })
}

// Desired returns how many instances the group wants.
func (g *Group) Desired() int {
	switch {
	case g.Life != Active:
		return 0
	case g.Policy.Kind == Quorum:
		return len(g.Revision(g.Target).Slots)
	default:
		return g.Size
	}
}

// Providers returns, in order, the providers that hold the group's instances or are to hold them.
func (g *Group) Providers() []string {
	var names []string
	for name := range g.Scopes {
		names = append(names, name)
	}
	if target := g.Revision(g.Target); target != nil {
		for i := range target.Slots {
			if name := target.Slots[i].Provider; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Receipt acknowledges the group's latest change.
func (g *Group) Receipt(message string) Receipt {
	return Receipt{Group: g.Name, Generation: g.Generation, Change: g.Change, Message: message}
}
