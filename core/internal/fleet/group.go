package fleet

import (
	"slices"
	"time"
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

// Group is all that the ledger holds about one group. A Group that has been shared is never changed:
// copy the struct, and replace any slice or map that must differ.
type Group struct {
	Name   string `json:"name"`
	Life   Life   `json:"life"`
	Policy Policy `json:"policy"`
	// Generation, Change and Reverted are as in GroupStatus.
	Generation int64      `json:"generation"`
	Change     int64      `json:"change"`
	Reverted   *Reversion `json:"reverted,omitempty"`

	// Size is the number of instances that a scaler wants now.
	Size int `json:"size"`
	// Scaled reports that Size came from the scale command.
	Scaled bool `json:"scaled,omitempty"`
	Paused bool `json:"paused,omitempty"`
	// Provisional is a group that a starting core committed, and that no person has applied.
	// It may not act until it is known to harm no instance that already exists.
	Provisional bool `json:"provisional,omitempty"`
	// Hold, unless empty, says why nothing may happen until an apply.
	Hold string `json:"hold,omitempty"`

	// Target is the revision to run. Stable is the last one that was rolled out in full.
	// While they differ, a rollout is under way.
	Target  int     `json:"target"`
	Stable  int     `json:"stable"`
	Rollout Rollout `json:"rollout,omitzero"`

	// Scopes pins, by provider name, where the group's instances may be.
	Scopes map[string]string `json:"scopes,omitempty"`
	// Seats are the members that have joined a quorum and not retired.
	Seats []Seat `json:"seats,omitempty"`
	Marks []Mark `json:"marks,omitempty"`
	// FailedLaunches are the latest tokens that were given up although they may yet produce instances.
	FailedLaunches []string `json:"failed_launches,omitempty"`
	// LastClosed is when an intent last closed, for all of its instances or for some. Lists may not show
	// its effect until their lag has passed.
	LastClosed time.Time `json:"last_closed,omitzero"`

	// Revisions are in the order that they were last the target.
	Revisions []*Revision `json:"revisions,omitempty"`
	Intents   []Intent    `json:"intents,omitempty"`
	// Roster names the instances of a quorum, or of a scaler with destroy hooks, so that one that
	// vanishes while no core is looking is still accounted for.
	Roster []Known `json:"roster,omitempty"`
}

// Rollout is the position of a move from the stable revision to the target.
type Rollout struct {
	Promoted bool `json:"promoted,omitempty"`
	// Failure, unless empty, says why the rollout has halted.
	Failure string `json:"failure,omitempty"`
	// Rolled names the members whose turn has come. Others come back from death on the stable revision.
	Rolled []string `json:"rolled,omitempty"`
}

// Seat is a member's place in a quorum.
type Seat struct {
	Member string `json:"member"`
	// Reason is what hooks are told of the member's next launch: Bootstrap or Join until it has once
	// been healthy, and Replace ever after.
	Reason Reason `json:"reason"`
}

// Mark is what has been said about one instance. It is dropped when the instance is gone.
type Mark struct {
	Ref
	Protected bool `json:"protected,omitempty"`
	Replace   bool `json:"replace,omitempty"`
	// Force waives availability for the replacement.
	Force bool `json:"force,omitempty"`
	// SkipDrain follows an abandoned drain: the next removal goes straight to the destroy.
	SkipDrain bool `json:"skip_drain,omitempty"`
	// Abandoned follows an abandoned destroy: the group carries on as if the instance were gone.
	Abandoned bool `json:"abandoned,omitempty"`
	// Adopted stands in for the revision tag until the provider shows one.
	Adopted string `json:"adopted,omitempty"`
}

// Known is what hooks need to be told about an instance, even once it is gone.
type Known struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	Member   string `json:"member,omitempty"`
	Address  string `json:"address,omitempty"`
	Port     int    `json:"port,omitempty"`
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

// Rolling reports whether a rollout is under way.
func (g *Group) Rolling() bool { return g.Target != g.Stable }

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
