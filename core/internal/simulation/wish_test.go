package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// group is all that is known from outside about one of the user's groups.
type group struct {
	*world
	traits
	file block
	// demand is how many instances the jobs need just now.
	demand int

	// wishes are what the user has wanted of it, oldest first.
	wishes []*wish
	told
	// abandoned holds when each intent was given up.
	abandoned map[string]moment

	machines []*machine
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
	// numbered holds the revisions by the numbers that status has given them.
	numbered map[int]*revision
	tags     map[string]tagged
	// promotedAt holds when the user first promoted each image.
	promotedAt map[int]moment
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

func (r *revision) has(matches func(slot) bool) bool {
	for _, s := range r.slots {
		if matches(s) {
			return true
		}
	}
	return false
}

func (r *revision) uses(p *provider) bool { return r.has(func(s slot) bool { return s.provider == p }) }

func (r *revision) hasImage(image int) bool {
	return r.vague || r.has(func(s slot) bool { return s.template.Image == image })
}

func (r *revision) equals(other *revision) bool {
	return !r.vague && !other.vague && r.restartedAt == other.restartedAt && maps.Equal(r.slots, other.slots)
}

// backTo returns what going back to an earlier revision gives. A member that has joined since goes back to
// what it last served on, which status does not say.
func (w *wish) backTo(earlier *revision) *revision {
	next := w.withTemplatesOf(earlier)
	for member, s := range w.slots {
		differs := func(r *revision) bool { return r.slots[member] != s && r.slots[member] != slot{} }
		if w.quorum && earlier.slots[member] == (slot{}) && slices.ContainsFunc(w.life.revisions, differs) {
			next.vague = true
		}
	}
	return next
}

// withTemplatesOf leaves a quorum its members.
func (r *revision) withTemplatesOf(earlier *revision) *revision {
	if !r.quorum {
		return earlier
	}
	next := &revision{quorum: true, slots: maps.Clone(r.slots), restartedAt: earlier.restartedAt, vague: r.vague || earlier.vague}
	for name, s := range earlier.slots {
		if _, member := next.slots[name]; member {
			next.slots[name] = s
		}
	}
	return next
}

func (l *life) restarted() bool {
	return slices.ContainsFunc(l.revisions, func(r *revision) bool { return r.restartedAt > 0 })
}

// restartRange bounds the restart that a machine was launched after.
type restartRange struct{ earliest, latest moment }

// tagged is what a revision tag has been found to stand for.
type tagged struct {
	template template
	restarts restartRange
}

// restartsOf tells restarts apart without reading tags: a new tag for a template stands for a revision that has none yet.
func (l *life) restartsOf(tag string, t template) restartRange {
	if known, ok := l.tags[tag]; ok {
		return known.restarts
	}
	restarts, taken := restartRange{earliest: never}, slices.Collect(maps.Values(l.tags))
	for _, r := range l.revisions {
		at := r.restartedAt
		if r.has(func(s slot) bool { return s.template == t }) && !slices.Contains(taken, tagged{t, restartRange{at, at}}) {
			restarts = restartRange{min(restarts.earliest, at), max(restarts.latest, at)}
		}
	}
	if restarts.earliest == never {
		restarts = restartRange{0, never}
	}
	l.tags[tag] = tagged{t, restarts}
	return restarts
}

// fits compares values, and not hashes, so that it is a second opinion on G7.
func (m *machine) fits(r *revision, exactly bool) bool {
	for name, s := range r.slots {
		if !exactly {
			s.template.Note = m.template.Note
		}
		if (!r.quorum || name == m.member) && s.provider == m.provider && s.template == m.template {
			return true
		}
	}
	return false
}

// mayBeCurrent and surelyCurrent differ where the record cannot tell which revision a machine counts as.
func (m *machine) mayBeCurrent(w *wish) bool {
	if m.launch == nil || w.vague {
		return w.vague || w.uses(m.provider)
	}
	return m.fits(w.revision, false) && m.launch.restarts.latest >= w.restartedAt
}

func (m *machine) surelyCurrent(w *wish) bool {
	if w.vague {
		return false
	}
	if m.launch == nil {
		unchanged := !slices.ContainsFunc(m.group.wishesIn(span{m.adoptedAt, max(m.adoptedAt, w.lasted.from)}), func(other *wish) bool { return other.revision != w.revision })
		return unchanged && w.uses(m.provider) && (!w.quorum || w.slots[m.member].provider == m.provider)
	}
	return m.fits(w.revision, m.launch.life != w.life) && m.launch.restarts.earliest >= w.restartedAt
}

// mayHaveExpired allows for the tenth that is taken off the limit.
func (m *machine) mayHaveExpired(w *wish, t moment) bool {
	return w.maxAge > 0 && t-m.createdAt >= w.maxAge-w.maxAge/10
}

// needed reports a machine that there is no reason to replace.
func (m *machine) needed(w *wish, t moment) bool {
	return m.surelyCurrent(w) && !m.unwanted.touch(span{t - time.Nanosecond, t}) && !m.mayHaveExpired(w, t)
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
