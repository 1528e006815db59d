package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// listGrace is how long a list may take, on top of three polls, before the last one is too old to use.
const listGrace = 30 * time.Second

// source is one of the group's providers, as far as it can be relied on.
type source struct {
	View
	name string
	// sound reports a recent, whole list. Without one, the source authorises nothing.
	sound bool
}

// source returns the named provider, or nil if it has never been listed.
func (p *pass) source(name string) *source {
	for _, s := range p.sources {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (p *pass) allSound() bool {
	return !slices.ContainsFunc(p.sources, func(s *source) bool { return !s.sound })
}

// checkProviders reports whether every place that may hold an instance has been seen in this term.
func (p *pass) checkProviders() bool {
	p.followRenames()
	firstLook := len(p.group.Scopes) == 0
	complete := true
	for _, name := range p.group.Providers() {
		view, wired := p.in.Views[name]
		pinned, used := p.group.Scopes[name]
		switch {
		case !wired:
			p.block("this core has no provider instance.%s; add its block and restart the core", name)
		case used && view.Scope != "" && view.Scope != pinned:
			p.block("instance.%s now sees %s, but the group's instances are in %s; point it back, or release the group to start afresh",
				name, view.Scope, pinned)
		case view.ListedAt.IsZero():
			p.noteUnlisted(name, view, used || firstLook)
		default:
			p.sources = append(p.sources, &source{View: view, name: name, sound: p.isSound(name, view)})
			continue
		}
		// A provider that the group has never used holds nothing of it, so the others can carry on.
		complete = complete && !used && !firstLook
	}
	if complete {
		p.pinScopes()
	}
	return complete
}

func (p *pass) noteUnlisted(name string, view View, needed bool) {
	switch {
	case view.Failure != nil && view.Failure.needsPerson():
		p.block("instance.%s cannot be listed: %s", name, view.Failure.Message)
	case view.Failure != nil && needed:
		p.blind("instance.%s cannot be listed: %s", name, view.Failure.Message)
	case needed:
		p.blind("waiting for the first list from instance.%s", name)
	default:
		p.warn("instance.%s has not been listed yet", name)
	}
}

func (p *pass) isSound(name string, view View) bool {
	patience := 3 * view.PollInterval
	switch {
	case view.Failure == nil && !p.reached(view.ListedAt.Add(patience+listGrace)):
		return true
	case view.Failure == nil:
		p.blind("instance.%s has not answered a list since %s", name, clock(view.ListedAt))
	case view.Failure.needsPerson():
		p.block("instance.%s cannot be listed: %s", name, view.Failure.Message)
	case p.reached(view.FailingSince.Add(patience)):
		p.blind("instance.%s cannot be listed since %s: %s", name, clock(view.FailingSince), view.Failure.Message)
	default:
		p.wait("listing instance.%s failed, and will be retried: %s", name, view.Failure.Message)
	}
	return false
}

func (p *pass) pinScopes() {
	for _, s := range p.sources {
		if _, pinned := p.group.Scopes[s.name]; !pinned {
			scopes := map[string]string{s.name: s.Scope}
			maps.Copy(scopes, p.group.Scopes)
			p.group.Scopes = scopes
		}
	}
}

// followRenames moves a pin from a provider block that is gone to a new one that sees the same scope.
func (p *pass) followRenames() {
	for _, old := range slices.Sorted(maps.Keys(p.group.Scopes)) {
		if _, wired := p.in.Views[old]; wired || usesProvider(p.target, old) {
			continue
		}
		names := p.group.Providers()
		heir := slices.IndexFunc(names, func(name string) bool { return p.in.Views[name].Scope == p.group.Scopes[old] })
		if heir >= 0 {
			p.renameProvider(old, names[heir])
		}
	}
}

func (p *pass) renameProvider(old, heir string) {
	p.group.Scopes = maps.Clone(p.group.Scopes)
	p.group.Scopes[heir] = p.group.Scopes[old]
	delete(p.group.Scopes, old)
	for _, intent := range p.intents {
		if intent.Provider == old {
			intent.Provider = heir
			if intent.Subject != nil {
				intent.Subject = new(*intent.Subject)
				intent.Subject.Provider = heir
			}
		}
	}
	p.group.Roster = slices.Clone(p.group.Roster)
	for i := range p.group.Roster {
		if p.group.Roster[i].Provider == old {
			p.group.Roster[i].Provider = heir
		}
	}
}

func usesProvider(revision *fleet.Revision, name string) bool {
	return slices.ContainsFunc(revision.Slots, func(slot fleet.Slot) bool { return slot.Provider == name })
}

// listedSince reports whether a list has begun at or after the given time, and if not arranges for one.
func (p *pass) listedSince(s *source, t time.Time) bool {
	if !s.ListedAt.Before(t) {
		return true
	}
	if p.reached(t) {
		if p.out.Relist == nil {
			p.out.Relist = map[string]time.Time{}
		}
		p.out.Relist[s.name] = latest(p.out.Relist[s.name], t)
	}
	return false
}

// expect arranges to see the effect of a call that ended at the given time, without waiting for a poll.
func (p *pass) expect(s *source, ended time.Time) {
	if !s.Watching {
		p.listedSince(s, ended.Add(s.Info.ListLag))
	}
}

// settled reports whether lists must by now show all that an earlier leader did.
func (p *pass) settled() bool {
	for _, s := range p.sources {
		if !p.listedSince(s, p.memory.inheritedChange.Add(s.Info.ListLag)) {
			p.notes.held = "waiting until lists from instance." + s.name + " must show the previous leader's last change"
			return false
		}
	}
	return true
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }
