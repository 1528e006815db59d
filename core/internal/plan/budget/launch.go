package budget

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
)

const (
	// MaxUnanswered bounds a scaler's launches that await the provider's answer.
	MaxUnanswered = 32
	// maxRoom is as many instances as those could ask for.
	maxRoom = MaxUnanswered * provider.MaxBatch
)

// Room implements Reviewer. It is G2: what exists or may exist counts, less what the provider has agreed to destroy.
func (b *Budget) Room(surge bool) int {
	live := b.launched + b.Index.In(b.Section).Count(counts)
	for _, intent := range b.Store.Intents() {
		if b.Owns(intent) {
			live += b.Index.Unlisted(intent)
		}
	}
	return min(max(b.ceiling(surge)-live, 0), maxRoom)
}

func counts(c index.Class) bool { return c.Exists() && c.Phase != index.Terminating }

// ceiling has a place beyond the surge for the substitute of each instance that the provider is about to end.
func (b *Budget) ceiling(surge bool) int {
	size := b.Store.Size
	switch {
	case b.Section == index.Pool:
		return b.Store.PoolSize()
	case !surge:
		return size
	}
	extra, _ := b.Store.Policy.Update.Budget(size)
	return size + extra + min(b.Index.Count(func(c index.Class) bool { return counts(c) && c.Ends() }), size)
}

// Launch implements Reviewer. For a member it is G3: nothing may be left of an earlier instance, not even hooks to run.
func (b *Budget) Launch(l Launch) {
	if m := l.Member; m == nil {
		l.Count = min(l.Count, b.Room(true))
	} else if len(m.Instances) > 0 || m.Removal != nil || m.Start != nil && m.Start.Stage != fleet.StagePrepare {
		return
	}
	if l.Count > 0 {
		b.Launches, b.launched = append(b.Launches, l), b.launched+l.Count
	}
}

// Join implements Reviewer. A member joins once all the others are healthy, and none is being removed.
func (b *Budget) Join(m *index.Member) Verdict {
	if b.changing {
		return Deferred
	}
	if b.count().down > 0 || slices.ContainsFunc(b.Members, beingRemoved) {
		b.wait(cause.JoinsWhenHealthy, m, "")
		return Deferred
	}
	b.changing = true
	return Admitted
}
