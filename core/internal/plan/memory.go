package plan

import (
	"hash/fnv"
	"maps"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Memory is what one supervisor's passes hand on to each other. It is lost with the term, so forgetting
// any of it must only ever make the planner wait longer or retry sooner.
type Memory struct {
	// inherited holds the launches that another leader may have sent, and when each was come upon.
	inherited map[string]time.Time
	// inheritedChange is the last time that an earlier leader saw an intent through.
	inheritedChange time.Time

	generation int64
	// changedAt is when this supervisor first saw the present generation. Deadlines start no earlier.
	changedAt time.Time

	refusals map[string]refusal   // by slot
	crashes  map[string]crashLoop // by slot
	// healthySince is kept for instances that are still starting.
	healthySince map[fleet.Ref]time.Time
	// started holds the instances of failed launches that this term has seen to.
	started map[fleet.Ref]bool

	// rolloutCrashes counts the launches of the target revision that lost an instance young.
	rolloutCrashes int
	// rolloutCrashed says why those fail the rollout. They may be counted after the pass has steered it.
	rolloutCrashed string
	// rolloutRefusedAt is when the provider began to refuse the target revision.
	rolloutRefusedAt time.Time

	breakerOpen     bool
	breakerClosedAt time.Time
	// wantedAt is when the planner began to want a removal that needs fresh observations.
	wantedAt time.Time
	// blockedOn is the reason last announced for being blocked.
	blockedOn string
}

// refusal is a slot whose launches the provider has been refusing.
type refusal struct {
	Failure
	streak int
	until  time.Time
}

// crashLoop is a slot whose instances have been dying young.
type crashLoop struct {
	streak int
	// countedAt and launch keep instances that were launched together from counting more than once.
	countedAt time.Time
	launch    string
	until     time.Time
	detail    string
}

// next returns the copy of the memory that a pass may change.
func (m Memory) next(in Input) Memory {
	group, now := in.Group, in.Now
	if m.changedAt.IsZero() {
		m.inheritedChange = earliest(group.LastClosed, now)
	}
	inherited := map[string]time.Time{}
	for _, intent := range group.Intents {
		_, sent := in.Attempts[TaskKey{Intent: intent.ID, Step: Create}]
		if since, known := m.inherited[intent.ID]; known {
			inherited[intent.ID] = since
		} else if intent.Stage == fleet.StageCreate && !sent {
			inherited[intent.ID] = now
		}
	}
	m.inherited = inherited
	if m.generation != group.Generation || m.changedAt.IsZero() {
		// A person has acted, perhaps on the very cause, so everything gets a fresh try.
		m.generation, m.changedAt = group.Generation, now
		m.refusals, m.crashes = map[string]refusal{}, map[string]crashLoop{}
		m.rolloutCrashes, m.rolloutCrashed, m.rolloutRefusedAt = 0, "", time.Time{}
		return m
	}
	m.refusals, m.crashes = maps.Clone(m.refusals), maps.Clone(m.crashes)
	return m
}

// backoff returns the pause after the given number of failures in a row. It doubles from base up to
// limit, less a jitter of up to a third that is fixed by the key.
func backoff(base, limit time.Duration, failures int, key string) time.Duration {
	pause := min(base<<min(max(failures-1, 0), 20), limit)
	return pause - durationShare(pause/3, scatter(key, failures))
}

// scatter maps its arguments evenly onto [0, 1).
func scatter(key string, round int) float64 {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	hash.Write([]byte{byte(round)})
	// FNV leaves keys that differ only at the end close together; the multiplication spreads them.
	return float64((hash.Sum64()*0x9e3779b97f4a7c15)>>11) / (1 << 53)
}

func durationShare(d time.Duration, share float64) time.Duration {
	return time.Duration(float64(d) * share)
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
