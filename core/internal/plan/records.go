package plan

import (
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// historyLimit is how many revisions are kept, apart from older ones that are still in use.
const historyLimit = 10

// keepRecords brings the ledger's memory of instances up to date, and drops what nothing needs any more.
func (p *pass) keepRecords() {
	if p.group.Life == fleet.Removed {
		return
	}
	p.keepRoster()
	if !p.allSound() {
		return
	}
	p.dropMarks()
	if !slices.ContainsFunc(p.intents, func(intent *fleet.Intent) bool { return intent.Stage != "" }) {
		p.dropRevisions()
		p.dropScopes()
	}
}

func (p *pass) keepRoster() {
	if p.group.Policy.Kind == fleet.Scaler && !p.hasDestroyHooks("") {
		p.group.Roster = nil
		return
	}
	// The old roster is shared for as long as the new one agrees with it.
	old := p.group.Roster
	roster := old[:0:0]
	for _, it := range p.items {
		switch n := len(roster); {
		case it.doomed() || it.gone() && !p.owedHooks(it):
		case n < len(old) && old[n] == it.known():
			roster = old[: n+1 : n+1]
		default:
			roster, old = append(slices.Grow(roster, len(p.items)-n), it.known()), nil
		}
	}
	p.group.Roster = roster
}

func (p *pass) dropMarks() {
	var changed []fleet.Mark
	for _, mark := range p.group.Marks {
		it := p.named[mark.Ref]
		switch {
		case it == nil && p.absentForGood(mark.Ref), it != nil && it.gone() && it.removal == nil && !p.owedHooks(it):
			changed = append(changed, fleet.Mark{Ref: mark.Ref})
		case it != nil && it.Revision != "" && mark.Adopted != "":
			mark.Adopted = ""
			changed = append(changed, mark)
		}
	}
	if len(changed) > 0 {
		p.group.Marks = withMarks(p.group.Marks, changed...)
	}
}

// absentForGood reports whether an instance that no list shows has been absent for longer than lists lag.
func (p *pass) absentForGood(ref fleet.Ref) bool {
	for _, s := range p.sources {
		if s.Scope == ref.Scope {
			return !s.ListedAt.Before(latest(s.FirstListedAt, p.memory.changedAt).Add(s.Info.ListLag))
		}
	}
	return true
}

func (p *pass) dropRevisions() {
	excess := len(p.group.Revisions) - historyLimit
	if excess <= 0 {
		return
	}
	// A member that has yet to retire needs the hooks of its last revision.
	if slices.ContainsFunc(p.group.Seats, func(seat fleet.Seat) bool { return p.target.Slot(seat.Member) == nil }) {
		return
	}
	used := map[int]bool{p.group.Target: true, p.group.Stable: true}
	for _, it := range p.items {
		if !it.current && !it.gone() {
			used[it.revision] = true
		}
	}
	old := slices.DeleteFunc(slices.Clone(p.group.Revisions[:excess]), func(r *fleet.Revision) bool { return !used[r.Number] })
	if len(old) < excess {
		p.group.Revisions = append(old, p.group.Revisions[excess:]...)
	}
}

// dropScopes stops listing a provider that the group has left.
func (p *pass) dropScopes() {
	if len(p.sources) < 2 || p.group.Rolling() {
		return
	}
	for _, s := range p.sources {
		holds := slices.ContainsFunc(p.items, func(it *item) bool { return it.Scope == s.Scope && (!it.gone() || p.owedHooks(it)) })
		if !holds && !usesProvider(p.target, s.name) && !s.ListedAt.Before(p.group.LastClosed.Add(s.Info.ListLag)) {
			p.group.Scopes = maps.Clone(p.group.Scopes)
			delete(p.group.Scopes, s.name)
		}
	}
}
