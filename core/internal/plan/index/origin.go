package index

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Origin is how an instance's tags relate to the group's revisions. Instances that are alike share one.
type Origin struct {
	// Slot is the target's slot that the instance belongs to, if there is one.
	Slot *fleet.Slot
	// Stock is the slot of Proven that has its very template, if the target keeps that placement.
	Stock *fleet.Slot
	// Current reports that it satisfies the target. OnStable, that it satisfies only the stable revision.
	Current, OnStable bool
	// Trial reports that it was launched from a template that has yet to be proven.
	Trial bool
	// Revision and Template are what it counts as made from. They are zero if the ledger does not know.
	Revision int
	Template *fleet.Slot
	// Former is what it may still have for the in-place fields of Template, oldest first.
	Former []fleet.Fields

	tags tags
	// instances counts those in the index that have it.
	instances int
}

// Launched reports instances that the group made itself, and did not adopt.
func (o *Origin) Launched() bool { return o.tags.launched }

// Revisions relates tags to one state of a group's revisions and scopes.
type Revisions struct {
	Target, Stable *fleet.Revision
	// Unproven reports that some template of the target has yet to be proven.
	Unproven bool
	// Update reports that the target also takes the place of instances of the stable revision.
	Update bool
	// Readiness reports that some slot of the two has a ready check.
	Readiness bool
	// ProbeWindow is the longest that any of their health checks takes to reach a verdict.
	ProbeWindow time.Duration

	all    []*fleet.Revision
	scopes map[string]string
	quorum bool
	// unproven holds the target's slots whose templates the stable revision lacks, and reworked those of them
	// that differ from it in more than ignored fields.
	unproven, reworked map[*fleet.Slot]bool
	origins            map[tags]*Origin
}

type tags struct {
	scope, slot, revision string
	launched              bool
}

func newRevisions(g *fleet.Group) *Revisions {
	r := &Revisions{
		Target: g.Revision(g.Target), Stable: g.Revision(g.Stable), all: g.Revisions, scopes: g.Scopes,
		quorum: g.Policy.Kind == fleet.Quorum, unproven: map[*fleet.Slot]bool{}, reworked: map[*fleet.Slot]bool{}, origins: map[tags]*Origin{},
	}
	proven, replaces := map[tags]bool{}, false
	for i := range r.Stable.Slots {
		old := &r.Stable.Slots[i]
		proven[r.tagsOf(r.Stable, old)] = true
		stays := !r.quorum || r.Target.Slot(old.Name) != nil
		replaces = replaces || stays && r.fit(r.Target, r.tagsOf(r.Stable, old).scope, old.Name, r.Stable.Tag(old)) == nil
	}
	for i := range r.Target.Slots {
		slot := &r.Target.Slots[i]
		same := proven[r.tagsOf(r.Target, slot)]
		if old := r.Stable.Slot(slot.Name); r.quorum && old != nil {
			same = r.tagsOf(r.Stable, old) == r.tagsOf(r.Target, slot)
		}
		if !same {
			r.unproven[slot], r.Unproven = true, true
			r.reworked[slot] = !r.keepsStable(slot)
		}
	}
	r.Update = r.Unproven && replaces
	for _, slot := range slices.Concat(r.Target.Slots, r.Stable.Slots) {
		r.Readiness = r.Readiness || slot.Checks[fleet.Ready] != nil
		if check := slot.Health; check != nil {
			r.ProbeWindow = max(r.ProbeWindow, time.Duration(check.Failures)*check.Interval.Std()+check.Timeout.Std())
		}
	}
	return r
}

// keepsStable reports a slot of the target in which instances of the stable revision can stay.
func (r *Revisions) keepsStable(slot *fleet.Slot) bool {
	stays := func(old fleet.Slot) bool { return r.Target.Satisfies(slot, r.Stable.Tag(&old)) }
	if !r.quorum {
		return slices.ContainsFunc(r.Stable.Slots, stays)
	}
	old := r.Stable.Slot(slot.Name)
	return old != nil && stays(*old)
}

func (r *Revisions) tagsOf(revision *fleet.Revision, slot *fleet.Slot) tags {
	scope, pinned := r.scopes[slot.Provider]
	if !pinned { // its provider block may have been renamed
		scope = r.scopes[cmp.Or(r.Target.Slot(slot.Name), &r.Target.Slots[0]).Provider]
	}
	return tags{scope: scope, revision: revision.Tag(slot)}
}

// describes reports whether the group is still as it was when r was made.
func (r *Revisions) describes(g *fleet.Group) bool {
	return r.Target.Number == g.Target && r.Stable.Number == g.Stable && slices.Equal(r.all, g.Revisions) && maps.Equal(r.scopes, g.Scopes)
}

// Proven returns the latest revision whose templates have all been proven.
func (r *Revisions) Proven() *fleet.Revision {
	if r.Unproven {
		return r.Stable
	}
	return r.Target
}

// Stocked returns the slots that a warm pool is filled from.
func (r *Revisions) Stocked() []*fleet.Slot {
	var slots []*fleet.Slot
	for i := range r.Proven().Slots {
		if slot := &r.Proven().Slots[i]; r.Target.Slot(slot.Name) != nil {
			slots = append(slots, slot)
		}
	}
	return slots
}

// Stocks reports whether a launch of a revision's slot would make just what the pool holds in another.
func (r *Revisions) Stocks(stock *fleet.Slot, revision *fleet.Revision, slot *fleet.Slot) bool {
	return stock.Name == slot.Name && r.tagsOf(r.Proven(), stock) == r.tagsOf(revision, slot)
}

func (r *Revisions) stockOf(t tags) (stock *fleet.Slot) {
	if r.quorum {
		return nil
	}
	for _, slot := range r.Stocked() {
		if r.tagsOf(r.Proven(), slot) == (tags{scope: t.scope, revision: t.revision}) && (stock == nil || slot.Name == t.slot) {
			stock = slot
		}
	}
	return stock
}

// IsUnproven reports a slot of the target whose template the stable revision lacks.
func (r *Revisions) IsUnproven(slot *fleet.Slot) bool { return r.unproven[slot] }

// UnprovenSlots counts those.
func (r *Revisions) UnprovenSlots() int { return len(r.unproven) }

// OfLaunch returns the origin that the instances of a launch or an adoption will have.
func (r *Revisions) OfLaunch(intent *fleet.Intent) *Origin {
	own := r.all[slices.IndexFunc(r.all, func(revision *fleet.Revision) bool { return revision.Number == intent.Revision })]
	return r.of(tags{r.scopes[intent.Provider], intent.Slot, own.Tag(own.Slot(intent.Slot)), intent.Kind == fleet.Launch})
}

// InUse reports the latest revision that has the very template of some instance.
func (r *Revisions) InUse(revision *fleet.Revision) bool {
	has := func(revision *fleet.Revision, t tags) bool {
		hash := fleet.HashOf(t.revision)
		if slot := revision.Slot(t.slot); r.quorum || slot != nil && slot.Hash == hash {
			return slot != nil && slot.Hash == hash
		}
		return slices.ContainsFunc(revision.Slots, func(slot fleet.Slot) bool { return slot.Hash == hash })
	}
	later := r.all[slices.Index(r.all, revision)+1:]
	for t, o := range r.origins {
		needed := !o.Current && o.Revision == revision.Number ||
			has(revision, t) && !slices.ContainsFunc(later, func(other *fleet.Revision) bool { return has(other, t) })
		if o.instances > 0 && needed {
			return true
		}
	}
	return false
}

func (r *Revisions) of(t tags) *Origin {
	if known := r.origins[t]; known != nil {
		return known
	}
	o := &Origin{Slot: r.fit(r.Target, t.scope, t.slot, t.revision), Stock: r.stockOf(t), tags: t}
	r.origins[t] = o
	if o.Slot != nil {
		o.Current = true
		o.madeFrom(r.Target, o.Slot)
		// An instance that was adopted says nothing about the template. Nor does one that differs in ignored
		// fields, unless it has the rest of the change: it stays on trial when only those fields change again,
		// or a restart is undone.
		o.Trial = r.unproven[o.Slot] && t.launched && (t.revision == r.Target.Tag(o.Slot) || r.reworked[o.Slot])
		return o
	}
	o.Slot, o.OnStable = r.Target.Slot(t.slot), r.fit(r.Stable, t.scope, t.slot, t.revision) != nil
	for _, revision := range slices.Backward(r.all) {
		if slot := r.fit(revision, t.scope, t.slot, t.revision); slot != nil && t.revision != "" {
			o.madeFrom(revision, slot)
			break
		}
	}
	return o
}

// fit returns the slot of a revision that an instance satisfies, if any.
func (r *Revisions) fit(revision *fleet.Revision, scope, name, tag string) *fleet.Slot {
	return revision.Fit(lo.Ternary(r.quorum, fleet.Quorum, fleet.Scaler), name, tag, func(provider string) bool { return r.scopes[provider] == scope })
}

// madeFrom says what the instances of an origin count as made from.
func (o *Origin) madeFrom(revision *fleet.Revision, slot *fleet.Slot) {
	o.Revision, o.Template = revision.Number, slot
	for _, former := range revision.Former[slot.Name] {
		if former.Scope == o.tags.scope {
			o.Former = append(o.Former, former.Fields)
		}
	}
}

// Change names the fields that are to change in place.
func (o *Origin) Change() cause.Cause {
	var names []string
	for _, former := range o.Former {
		names = append(names, former.Differing(fleet.FieldsOf(o.Template.Template).Only(former.Names()))...)
	}
	return cause.Cause{Code: cause.InPlace, Other: strings.Join(lo.Uniq(names), " and ")}
}
