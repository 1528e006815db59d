package simulation

import (
	"maps"
	"slices"
	"time"
)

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
// While a request has an unknown outcome, that may be a restart.
func (l *life) restartsOf(tag string, t template, undecided bool) restartRange {
	if known, ok := l.tags[tag]; ok {
		if l.pruned && known.restarts.earliest > 0 {
			known.restarts.latest = never // a restart that no machine has, once pruned, leaves its tag to a later one
		}
		return known.restarts
	}
	restarts, taken := restartRange{earliest: never}, slices.Collect(maps.Values(l.tags))
	for _, r := range l.revisions {
		at := r.restartedAt
		if r.has(func(s slot) bool { return s.template == t }) && !slices.Contains(taken, tagged{t, restartRange{at, at}}) {
			restarts = restartRange{min(restarts.earliest, at), max(restarts.latest, at)}
		}
	}
	if restarts.earliest == never || undecided {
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
	// A ledger that was released has forgotten which hashes a change in place handed on.
	if w.vague || m.group.balanced && (m.launch == nil && m.adoptedAt < w.life.began || m.launch != nil && m.launch.life != w.life) {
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
	return m.surelyCurrent(w) && !m.unwanted.touch(span{t - time.Nanosecond, t}) && !m.mayHaveExpired(w, t) && t < m.disturbedAt
}
