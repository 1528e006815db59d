package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// lineage is how an instance's tags relate to the group's revisions. Instances that are alike share one.
type lineage struct {
	// slot is the target revision's slot that the instance belongs to, if there is one.
	slot *fleet.Slot
	// current and onStable report whether it satisfies the target and the stable revision.
	current, onStable bool
	// revision and origin are what it was made from. They are zero if the ledger does not know.
	revision int
	origin   *fleet.Slot
}

func (p *pass) traceLineage() {
	type likeness struct{ scope, slot, tag string }
	var (
		last   likeness
		shared *lineage
		seen   = map[likeness]*lineage{}
		quorum = p.group.Policy.Kind == fleet.Quorum
	)
	var own []lineage // members share none, so theirs come in one piece
	if quorum {
		own = make([]lineage, len(p.items))
	}
	for i, it := range p.items {
		tag := cmp.Or(it.Revision, it.mark.Adopted)
		if fleet.NewerTag(tag) && !it.gone() {
			p.frozen = true
			p.block("%s was tagged by a newer Remuda (revision tag %s); upgrade this core", it.label(), tag)
		}
		if quorum {
			own[i] = p.lineageOf(it.Scope, it.Member, tag)
			it.lineage = &own[i]
			continue
		}
		if key := (likeness{it.Scope, it.Placement, tag}); shared == nil || key != last {
			if last, shared = key, seen[key]; shared == nil {
				shared = new(p.lineageOf(key.scope, key.slot, key.tag))
				seen[key] = shared
			}
		}
		it.lineage = shared
	}
}

func (p *pass) lineageOf(scope, name, tag string) lineage {
	var l lineage
	if l.slot = p.fit(p.target, scope, name, tag); l.slot != nil {
		l.current, l.revision, l.origin = true, p.target.Number, l.slot
	} else {
		l.slot = p.slotIn(p.target, name)
		for _, revision := range slices.Backward(p.group.Revisions) {
			if revision == p.target {
				continue
			}
			if l.origin = p.fit(revision, scope, name, tag); l.origin != nil && tag != "" {
				l.revision = revision.Number
				break
			}
		}
	}
	if l.current {
		l.onStable = !p.changed(l.slot)
	} else {
		l.onStable = p.group.Rolling() && (l.revision == p.stable.Number || p.fit(p.stable, scope, name, tag) != nil)
	}
	return l
}

// fit returns the slot of a revision that an instance satisfies, if any. One with no revision tag is
// about to be adopted, and so fits whatever is in its scope. A scaler's instance may fit a placement
// other than its own, so that renaming a placement replaces nothing.
func (p *pass) fit(revision *fleet.Revision, scope, name, tag string) *fleet.Slot {
	fits := func(slot *fleet.Slot) bool {
		return p.scopeOf(slot) == scope && (tag == "" || revision.Satisfies(slot, tag))
	}
	if slot := p.slotIn(revision, name); slot != nil && fits(slot) {
		return slot
	}
	if p.group.Policy.Kind == fleet.Quorum {
		return nil
	}
	var best *fleet.Slot
	for i := range revision.Slots {
		if slot := &revision.Slots[i]; fits(slot) && (best == nil || slot.Priority < best.Priority) {
			best = slot
		}
	}
	return best
}

func (p *pass) scopeOf(slot *fleet.Slot) string {
	if scope, pinned := p.group.Scopes[slot.Provider]; pinned {
		return scope
	}
	return p.in.Views[slot.Provider].Scope
}

// fitLaunch is fit for the instances of a launch.
func (p *pass) fitLaunch(intent *fleet.Intent, revision *fleet.Revision) *fleet.Slot {
	own := p.group.Revision(intent.Revision)
	return p.fit(revision, p.group.Scopes[intent.Provider], intent.Slot, own.Tag(own.Slot(intent.Slot)))
}

// satisfiedBy reports whether the instances of a launch can stay in a revision.
func (p *pass) satisfiedBy(intent *fleet.Intent, revision *fleet.Revision) bool {
	return p.fitLaunch(intent, revision) != nil
}

// isNovel reports a launch of the revision that a rollout is trying out.
func (p *pass) isNovel(intent *fleet.Intent) bool {
	slot := p.fitLaunch(intent, p.target)
	return slot != nil && p.changed(slot)
}

// isSuperseded reports a launch of a template that is no longer in use.
func (p *pass) isSuperseded(intent *fleet.Intent) bool {
	return !p.satisfiedBy(intent, p.target) && !p.satisfiedBy(intent, p.stable)
}

// changed reports whether a slot of the target is one that the rollout has to try out.
func (p *pass) changed(slot *fleet.Slot) bool {
	if !p.group.Rolling() {
		return false
	}
	old := p.slotIn(p.stable, slot.Name)
	if old == nil {
		return p.group.Policy.Kind == fleet.Scaler && p.fit(p.stable, p.scopeOf(slot), slot.Name, p.target.Tag(slot)) == nil
	}
	sameScope := p.scopeOf(old) == p.scopeOf(slot) || p.scopeOf(old) == ""
	return !sameScope || !p.target.Satisfies(slot, p.stable.Tag(old))
}

func (p *pass) anyChanged() bool {
	return slices.ContainsFunc(p.target.Slots, func(slot fleet.Slot) bool { return p.changed(&slot) })
}

// slotIn is Revision.Slot for look-ups that a pass makes once per member.
func (p *pass) slotIn(revision *fleet.Revision, name string) *fleet.Slot {
	if i, found := p.indexOf(revision)[name]; found {
		return &revision.Slots[i]
	}
	return nil
}

// indexOf returns where each of a revision's slots is, by name.
func (p *pass) indexOf(revision *fleet.Revision) map[string]int {
	index := p.indexes[revision]
	if index == nil {
		index = make(map[string]int, len(revision.Slots))
		for i := range revision.Slots {
			index[revision.Slots[i].Name] = i
		}
		p.indexes[revision] = index
	}
	return index
}
