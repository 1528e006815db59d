package budget

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// Input is what a budget reads.
type Input struct {
	Step      *step.Step
	Store     *record.Store
	Providers *provider.Set
	Index     *index.Index
	// Section is the one that is being planned: the working one, or the pool. Backoff is that section's own.
	Section index.Section
	Backoff *backoff.Slots
}

// Owns reports an intent of the section that is being planned.
func (in Input) Owns(intent *record.Intent) bool {
	return index.SectionOf(&intent.Intent) == in.Section
}

// Memory is what one step's budget hands on to the next. A new leader starts without it.
type Memory struct {
	tripped  bool
	closedAt time.Time
	// missingTogether holds the instances that dropped out of lists many at once, until polls confirm that.
	missingTogether map[fleet.Ref]bool
	// wantedAt is when the planner began to want a removal that needs fresh observations.
	wantedAt time.Time
	// proposedAt is the same for each instance whose own checks are asked. One may take another's place meanwhile.
	proposedAt map[fleet.Ref]time.Time
	// listWantedAt is the same, for one that needs only a recent list.
	listWantedAt time.Time
	// recheckedAt is the latest time from which fresh probes were asked for.
	recheckedAt time.Time
}

// Budget reviews one step's proposals, each in the light of those that it has admitted.
type Budget struct {
	Input
	Outcome
	memory *Memory
	// Members is a quorum's, and nil in a scaler.
	Members []*index.Member

	breakerOpen bool
	admitted    map[*index.Instance]bool
	// awaited holds the classes of the awaited instances that have been proposed again.
	awaited []index.Class
	// staying counts by worth the instances that cover for others, and votes the members that do.
	staying [Serving + 1]int
	votes   *votes
	// changing reports that a quorum's one change at a time has been admitted.
	changing bool
	// launched counts the instances that have been admitted.
	launched int
	// opened is the fewest intents that the removals can fit in. It ends a review that could open no more.
	opened float64
}

// Outcome is what a budget has made of a step's proposals.
type Outcome struct {
	Launches []Launch
	removals []Removal
	// Pending counts the replacements, reboots and moves to standby that were admitted or deferred.
	Pending int
	// Breaker and Protection say what was forbidden. They need a person only if nothing else is going on.
	Breaker, Protection cause.Cause
	// ProtectsAiling reports a protected instance that is unhealthy, and so may hold up all the others.
	ProtectsAiling bool
	// ToAwait are the busy instances that a removal has just begun to wait for.
	ToAwait []*index.Instance
	// Handover, unless nil, is a removal whose instance has to give up the lead first.
	Handover *Removal
	// SelfIsNext reports that only another core can go on, since this one's own instance is to go.
	SelfIsNext bool
}

// New returns the budget for one step.
func New(in Input, memory *Memory) *Budget {
	b := &Budget{Input: in, memory: memory, admitted: map[*index.Instance]bool{}}
	for _, intent := range b.Store.Intents() {
		if intent.Kind == fleet.Removal && b.Owns(intent) {
			b.opened++
		}
	}
	if b.Section == index.Pool {
		return b // nothing there serves, so there is no health to keep
	}
	b.setBreaker()
	for c, count := range b.Index.Classes() {
		if covers(c) {
			b.staying[b.Worth(c)] += count
		}
	}
	if b.Store.Policy.Kind == fleet.Quorum {
		b.Members = b.Index.Members()
	}
	return b
}

// Worth implements Reviewer.
func (b *Budget) Worth(c index.Class) Worth {
	switch {
	case c.Undecided():
		return Unknown
	case c.Dead() || c.Vetoed || c.Condition == index.Booting || c.Condition == index.Unhealthy && (c.New || !b.breakerOpen) || c.Condition == index.Unready && c.New:
		return Nothing
	case c.Condition != index.Healthy:
		return Doubtful
	case c.New || c.Phase == index.Restoring:
		return Warming
	default:
		return Serving
	}
}

// Removing reports whether any removal has been admitted.
func (b *Budget) Removing() bool { return len(b.removals) > 0 }
