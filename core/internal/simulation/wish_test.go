package simulation

import (
	"fmt"
)

// group is all that is known from outside about one of the user's groups.
type group struct {
	*world
	traits
	naming
	file block
	// poolChoice is the user's own stream for the block's warm pool.
	poolChoice dice
	// demand is how many instances the jobs need just now.
	demand int

	// wishes are what the user has wanted of it, oldest first.
	wishes []*wish
	told
	gate
	leadership
	stack
	balancing
	aliasing
	// promotions are when the user promoted a rollout.
	promotions []moment
	// abandoned holds when each intent was given up.
	abandoned map[string]moment

	// machines are the working ones, and pool those of the warm pool.
	machines, pool []*machine
	// consoles are the calls for logs.
	consoles []step
	// starting are those whose launch has not been shown as closed.
	starting    []*machine
	launches    map[string]*launch
	launchOrder []*launch
	// prepared counts, by member, the before_create hooks that no launch has followed yet.
	prepared    map[string]int
	retirements []retirement
	readings    []reading
	// delays are worked out once the run is over.
	delays spans
}

// presence is whether a group is wanted.
type presence string

const (
	active  presence = "active"
	leaving presence = "leaving"
	absent  presence = "absent"
)

// wish is what the user's commands add up to for a stretch of time. Two overlap where the moment of a change is not known.
type wish struct {
	lasted     span
	generation int64
	presence   presence
	life       *life
	paused     bool
	// size is what is wanted of a scaler, and fileSize what the last apply gave.
	size, fileSize int
	// balancers is empty after an undo or a revert, until status has shown where that led.
	balancers string
	// wentBack reports that no apply has followed the undo or revert.
	wentBack bool
	limits
	*revision
	// triedSince is when its revision was last asked for, or resumed.
	triedSince moment
}

// life is a group from its creation until it is destroyed or released.
type life struct {
	began moment
	// firstImage has nothing to be reverted to, so it is never on trial.
	firstImage int
	revisions  []*revision
	pruned     bool
	// numbered holds the revisions by the numbers that status has given them.
	numbered map[int]*revision
	tags     map[string]tagged
	// balancers holds those of each revision, by number.
	balancers map[int]string
	// promotedAt holds when the user first promoted each image.
	promotedAt map[int]moment
	// passed keeps what wavesPassed has worked out.
	passed map[int][]moment
}

// revision is a set of templates.
type revision struct {
	quorum bool
	slots  map[string]slot
	// restartedAt is when the restart was asked for that its instances must have been launched after, or zero.
	restartedAt moment
	// vague reports that only its members are known for sure. No machine can then be told to be outdated.
	vague bool
}

type slot struct {
	provider *provider
	template template
}

func (s slot) String() string { return fmt.Sprint(s.provider.name, s.template) }

func (w *wish) String() string {
	return fmt.Sprintf("%s at generation %d, paused %t, size %d, %v restarted %s, %+v",
		w.presence, w.generation, w.paused, w.desired(), w.slots, brief(w.restartedAt), w.limits)
}

func (w *wish) desired() int {
	if w.quorum {
		return len(w.slots)
	}
	return w.size
}

// allowedSurge is as the manual has it: a percentage rounds up.
func (w *wish) allowedSurge() int {
	surge := w.surge
	for surge*100 < w.size*w.surgePercent {
		surge++
	}
	return surge
}

// allowedDown is never zero without surge, as the manual has it.
func (w *wish) allowedDown() int {
	if w.allowedSurge() == 0 {
		return max(w.unavailable, 1)
	}
	return w.unavailable
}

// wish returns the latest.
func (g *group) wish() *wish { return g.wishes[len(g.wishes)-1] }

func (g *group) wishesIn(window span) []*wish {
	return filter(g.wishes, func(w *wish) bool { return w.lasted.from <= window.to && window.from <= w.lasted.to })
}

func (g *group) wishAt(t moment) *wish {
	wishes := g.wishesIn(instant(t))
	return wishes[len(wishes)-1]
}

// change adds a wish that came into force at some moment of the window.
func (g *group) change(window span, edit func(*wish)) {
	old := g.wish()
	next := *old
	old.lasted.to, next.lasted = window.to, span{window.from, never}
	edit(&next)
	if next.life == old.life && (next.revision == old.revision || next.equals(old.revision)) {
		next.revision = old.revision
	} else {
		next.life.revisions, next.triedSince = append(next.life.revisions, next.revision), window.to
	}
	g.wishes = append(g.wishes, &next)
}

// machinesIn returns the group's machines that existed at some moment of the window.
func (g *group) machinesIn(window span) []*machine {
	return filter(g.machines, func(m *machine) bool { return m.createdAt <= window.to && window.from < m.goneAt })
}
