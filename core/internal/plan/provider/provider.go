// Package provider says how far each of a group's providers can be relied on. G5 is read here.
package provider

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

const (
	// listGrace is how long a list may take, on top of three polls, before the last one is too old to use.
	listGrace = 30 * time.Second
	// MaxBatch bounds the instances in one intent, whatever the provider allows.
	MaxBatch = 1000
)

// Provider is one of the group's providers that has been listed in this term.
type Provider struct {
	fleet.View
	Name string
	// Sound reports a recent, whole list. Without one, the provider authorises nothing.
	Sound bool
	step  *step.Step
	asked time.Time
}

// Batch returns how many instances one intent may have.
func (p *Provider) Batch() int { return min(max(p.Info.MaxBatch, 1), MaxBatch) }

// CanStop reports whether the provider can put instances in the given state, and start them again.
func (p *Provider) CanStop(state fleet.PoolState) bool {
	return p.Abilities.PowerOff && (state != fleet.PoolSuspended || p.Abilities.Suspend)
}

// ListedSince reports whether a list has begun at or after the given time, and if not arranges for one.
func (p *Provider) ListedSince(t time.Time) bool {
	if !p.ListedAt.Before(t) {
		return true
	}
	if p.step.Reached(t) && t.After(p.asked) {
		p.asked = t
		p.step.Do(effect.Relist{Provider: p.Name, Since: t})
	}
	return false
}

// Shows reports whether a list must by now show what happened at the given time, and if not arranges for one.
func (p *Provider) Shows(t time.Time) bool { return p.ListedSince(t.Add(p.Info.ListLag)) }

// Expect arranges to see the effect of a call that ended at the given time, without waiting for a poll.
func (p *Provider) Expect(ended time.Time) {
	if !p.Watching {
		p.Shows(ended)
	}
}

// Current reports whether the instances are known as they were at the given time, and if not arranges for that.
func (p *Provider) Current(t time.Time) bool {
	if !p.Watching {
		return p.ListedSince(t)
	}
	return p.Polled(t)
}

// Polled reports whether the spacing of lists has hidden nothing that a poll would have shown by the given time,
// and if not arranges for a list. A watch may lose an event, so it counts only beside such a list.
func (p *Provider) Polled(t time.Time) bool {
	return p.Spacing == 0 || p.ListedSince(t.Add(-p.PollInterval))
}

// Poll has a provider whose lists are spaced listed at every poll after the given time.
func (p *Provider) Poll(from time.Time) {
	if p.Spacing > 0 {
		p.ListedSince(step.Latest(from, p.ListedAt).Add(p.PollInterval))
	}
}

// Set is a group's providers.
type Set struct {
	// Views holds those that this core has, listed or not, by name.
	Views map[string]fleet.View
	// Listed is in name order.
	Listed []*Provider
}

// Named returns a provider, or nil if it has never been listed.
func (s *Set) Named(name string) *Provider {
	return s.find(func(p *Provider) bool { return p.Name == name })
}

// Of returns the provider that speaks for a scope: the first that sees it, or nil.
func (s *Set) Of(scope string) *Provider {
	return s.find(func(p *Provider) bool { return p.Scope == scope })
}

// OfMember returns the provider that is to retire a member which has no instance.
func (s *Set) OfMember(revisions []*fleet.Revision, member string) *Provider {
	for _, revision := range slices.Backward(revisions) {
		if slot := revision.Slot(member); slot != nil && s.Named(slot.Provider) != nil {
			return s.Named(slot.Provider)
		}
	}
	return s.Listed[0]
}

// AllSound reports whether every listed provider is sound.
func (s *Set) AllSound() bool { return s.find(func(p *Provider) bool { return !p.Sound }) == nil }

func (s *Set) find(match func(*Provider) bool) *Provider {
	if i := slices.IndexFunc(s.Listed, match); i >= 0 {
		return s.Listed[i]
	}
	return nil
}

// Review weighs the views, and reports whether every place that may hold an instance has been seen.
func (s *Set) Review(now *step.Step, store *record.Store, views map[string]fleet.View) (complete bool) {
	*s = Set{Views: views}
	s.followRenames(store)
	firstLook := len(store.Scopes) == 0
	complete = true
	for _, name := range store.Providers() {
		view, wired := views[name]
		pinned, used := store.Scopes[name]
		switch {
		case !wired:
			now.Note(cause.Cause{Code: cause.NoProvider, Provider: name})
		case used && view.Scope != "" && view.Scope != pinned:
			now.Note(cause.Cause{Code: cause.ScopeChanged, Provider: name, Detail: view.Scope, Other: pinned})
		case view.ListedAt.IsZero():
			noteUnlisted(now, name, view, used || firstLook)
		default:
			doubt := unsound(now, name, view)
			now.Note(doubt)
			s.Listed = append(s.Listed, &Provider{View: view, Name: name, Sound: doubt.None(), step: now})
			continue
		}
		// A provider that the group has never used holds nothing of it, so the others can carry on.
		complete = complete && !used && !firstLook
	}
	for _, p := range s.Listed {
		if _, pinned := store.Scopes[p.Name]; complete && !pinned {
			scopes := map[string]string{p.Name: p.Scope}
			maps.Copy(scopes, store.Scopes)
			store.Edit().Scopes = scopes
		}
	}
	return complete
}

func noteUnlisted(now *step.Step, name string, view fleet.View, needed bool) {
	switch failure := view.Failure; {
	case failure != nil && failure.NeedsPerson():
		now.Note(cause.Cause{Code: cause.ListDenied, Provider: name, Detail: failure.Message})
	case failure != nil && needed:
		now.Note(cause.Cause{Code: cause.NeverListed, Provider: name, Detail: failure.Message})
	case needed:
		now.Note(cause.Cause{Code: cause.FirstList, Provider: name})
	default:
		now.Warn(cause.Cause{Code: cause.NotListedYet, Provider: name})
	}
}

// unsound says why a provider's last list cannot be relied on, if it cannot.
func unsound(now *step.Step, name string, view fleet.View) cause.Cause {
	patience := 3 * view.PollInterval
	switch failure := view.Failure; {
	case failure == nil && !now.Reached(view.ListedAt.Add(view.Spacing+patience+listGrace)):
		return cause.Cause{}
	case failure == nil:
		return cause.Cause{Code: cause.ListHangs, Provider: name, At: view.ListedAt}
	case failure.NeedsPerson():
		return cause.Cause{Code: cause.ListDenied, Provider: name, Detail: failure.Message}
	case now.Reached(view.FailingSince.Add(patience)):
		return cause.Cause{Code: cause.ListsFail, Provider: name, At: view.FailingSince, Detail: failure.Message}
	default:
		return cause.Cause{Code: cause.ListFailed, Provider: name, Detail: failure.Message}
	}
}

// followRenames moves a pin from a provider block that is gone to a new one that sees the same scope.
func (s *Set) followRenames(store *record.Store) {
	for _, old := range slices.Sorted(maps.Keys(store.Scopes)) {
		if _, wired := s.Views[old]; wired || store.Revision(store.Target).Uses(old) {
			continue
		}
		names := store.Providers()
		heir := slices.IndexFunc(names, func(name string) bool { return s.Views[name].Scope == store.Scopes[old] })
		if heir < 0 {
			continue
		}
		scopes := maps.Clone(store.Scopes)
		scopes[names[heir]] = scopes[old]
		delete(scopes, old)
		store.Edit().Scopes = scopes
		for _, intent := range store.Intents() {
			if intent.Provider == old {
				intent.Provider = names[heir]
				store.Save(intent)
			}
		}
	}
}
