package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// item is one instance with all that the pass knows about it.
type item struct {
	*fleet.Instance
	*lineage
	source *source
	mark   *fleet.Mark

	// starting is the launch, restore or adoption that has not yet seen the instance into service.
	starting *fleet.Intent
	removal  *fleet.Intent
	// accepted reports that the provider has accepted its destroy.
	accepted bool
	// enrolled reports that it is on the roster.
	enrolled bool

	health   fleet.Health
	standing standing
	// failing reports that its latest probe failed, or that the provider calls it impaired.
	failing bool
	// undecided reports that it may well be healthy, but that this term has yet to find out.
	undecided bool
	// condemned reports that this pass wants it removed.
	condemned bool
}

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

var unmarked fleet.Mark

func (it *item) gone() bool { return it.State == instance.Gone }

// doomed reports a removal that can no longer be called off.
func (it *item) doomed() bool { return it.removal != nil && it.removal.Stage != fleet.StageDrain }

func (it *item) draining() bool { return it.removal != nil && it.removal.Stage == fleet.StageDrain }

// drainedAway reports an instance that was healthy until its drain, and so is weighed as if it still were.
func (it *item) drainedAway() bool { return it.draining() && !it.removal.Ailing }

// worthless reports an instance whose removal takes nothing from the group.
func (it *item) worthless() bool { return it.standing == spare && !it.drainedAway() }

// pinned reports an instance of a launch that has no answer yet. It is left until the launch is finished.
func (it *item) pinned() bool { return it.starting != nil && it.starting.Stage == fleet.StageCreate }

// unproven reports an instance that has never been in service.
func (it *item) unproven() bool { return it.starting != nil && it.starting.Kind == fleet.Launch }

// novel reports an instance of the revision that a rollout is trying out.
func (it *item) novel() bool { return it.current && !it.onStable }

func (it *item) known() fleet.Known {
	return fleet.Known{Provider: it.source.name, ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port}
}

// label names the instance in a message.
func (it *item) label() string {
	if it.Member != "" {
		return it.Member + " (" + it.ID + ")"
	}
	return it.ID
}

func (p *pass) ref(provider, id string) fleet.Ref {
	return fleet.Ref{Scope: p.group.Scopes[provider], ID: id}
}

// find returns the item of an instance that an intent names, or nil if no list shows it.
func (p *pass) find(intent *fleet.Intent, id string) *item {
	return p.named[p.ref(intent.Provider, id)]
}

// survey joins what providers report with what the ledger says.
func (p *pass) survey() {
	p.surveyed = true
	p.collectItems()
	p.attachIntents()
	for _, known := range p.group.Roster {
		if it := p.recall(known); it != nil {
			it.enrolled = true
		}
	}
	for i := range p.group.Marks {
		if it := p.named[p.group.Marks[i].Ref]; it != nil {
			it.mark = &p.group.Marks[i]
		}
	}
	p.traceLineage()
	p.items = slices.DeleteFunc(p.items, p.setAside)
}

func (p *pass) collectItems() {
	p.named = make(map[fleet.Ref]*item, len(p.group.Roster))
	for _, intent := range p.intents {
		for _, id := range intent.Instances {
			p.named[p.ref(intent.Provider, id)] = nil
		}
	}
	for _, known := range p.group.Roster {
		p.named[p.ref(known.Provider, known.ID)] = nil
	}
	for _, mark := range p.group.Marks {
		p.named[mark.Ref] = nil
	}
	for i, s := range p.sources {
		if slices.ContainsFunc(p.sources[:i], func(other *source) bool { return other.Scope == s.Scope }) {
			continue
		}
		items := make([]item, len(s.Instances))
		p.items = slices.Grow(p.items, len(items))
		for j, listed := range s.Instances {
			items[j] = item{Instance: listed, source: s, mark: &unmarked}
			p.items = append(p.items, &items[j])
			if _, wanted := p.named[listed.Ref]; wanted {
				p.named[listed.Ref] = &items[j]
			}
		}
	}
}

func (p *pass) attachIntents() {
	creating := map[string]*fleet.Intent{}
	for _, intent := range p.intents {
		switch intent.Stage {
		case fleet.StageCreate:
			creating[intent.ID] = intent
		case fleet.StageStart:
			unseen := setOf(intent.Unseen)
			for _, id := range intent.Instances {
				if it := p.find(intent, id); it != nil {
					it.starting = intent
				} else if !unseen[id] {
					p.recall(p.subjectOf(intent, id)).starting = intent
				}
			}
		case fleet.StageDrain:
			for _, id := range intent.Instances {
				p.recall(p.subjectOf(intent, id)).removal = intent
			}
		case fleet.StageDestroy, fleet.StageCleanup:
			accepted := p.attempt(intent, Destroy).Done
			for _, id := range intent.Instances {
				if it := p.find(intent, id); it != nil {
					_, it.accepted = accepted[id]
					it.removal, it.accepted = intent, it.accepted || intent.Stage == fleet.StageCleanup
				}
			}
		}
	}
	if len(creating) > 0 {
		for _, it := range p.items {
			if launch := creating[it.Launch]; launch != nil {
				it.starting = launch
			}
		}
	}
}

// subjectOf returns what an intent alone can tell about one of its instances.
func (p *pass) subjectOf(intent *fleet.Intent, id string) fleet.Known {
	if intent.Subject != nil {
		return *intent.Subject
	}
	known := fleet.Known{Provider: intent.Provider, ID: id}
	if p.group.Policy.Kind == fleet.Quorum {
		known.Member = intent.Slot
	}
	return known
}

// recall returns the item of an instance that has been seen before. If no list of this term shows it,
// it is missing until their lag has passed, and gone after that.
func (p *pass) recall(known fleet.Known) *item {
	ref, s := p.ref(known.Provider, known.ID), p.source(known.Provider)
	if it := p.named[ref]; it != nil || s == nil {
		return it
	}
	absent := &fleet.Instance{
		Ref: ref, Group: p.group.Name, Member: known.Member, Address: known.Address, Port: known.Port,
		State: instance.Gone, Detail: "no longer listed",
	}
	if !p.listedSince(s, s.FirstListedAt.Add(s.Info.ListLag)) {
		absent.State, absent.Missing = instance.Running, true
	}
	it := &item{Instance: absent, source: s, mark: &unmarked}
	p.items, p.named[ref] = append(p.items, it), it
	return it
}

// setAside reports whether the group must carry on as if the instance were not there.
func (p *pass) setAside(it *item) bool {
	switch {
	case it.gone():
		return it.mark.Abandoned
	case it.mark.Abandoned:
		p.warn("%s is ignored since its destroy was abandoned, but still exists", it.label())
	case p.group.Policy.Kind == fleet.Quorum && it.Member == "":
		p.warn("%s has no member tag and is left alone; `remuda adopt %s %s --member NAME` takes it in", it.ID, p.group.Name, it.ID)
	default:
		return false
	}
	p.bystanders = append(p.bystanders, it)
	return true
}

func (p *pass) traceLineage() {
	type likeness struct{ scope, slot, tag string }
	var (
		last   likeness
		shared *lineage
		seen   = map[likeness]*lineage{}
		quorum = p.group.Policy.Kind == fleet.Quorum
	)
	for _, it := range p.items {
		tag := cmp.Or(it.Revision, it.mark.Adopted)
		if fleet.NewerTag(tag) && !it.gone() {
			p.frozen = true
			p.block("%s was tagged by a newer Remuda (revision tag %s); upgrade this core", it.label(), tag)
		}
		if quorum {
			it.lineage = p.lineageOf(it.Scope, it.Member, tag)
			continue
		}
		if key := (likeness{it.Scope, it.Placement, tag}); shared == nil || key != last {
			if last, shared = key, seen[key]; shared == nil {
				shared = p.lineageOf(key.scope, key.slot, key.tag)
				seen[key] = shared
			}
		}
		it.lineage = shared
	}
}

func (p *pass) lineageOf(scope, name, tag string) *lineage {
	l := &lineage{}
	if l.slot = p.fit(p.target, scope, name, tag); l.slot != nil {
		l.current, l.revision, l.origin = true, p.target.Number, l.slot
	} else {
		l.slot = p.target.Slot(name)
		for _, revision := range slices.Backward(p.group.Revisions) {
			if l.origin = p.fit(revision, scope, name, tag); l.origin != nil && tag != "" {
				l.revision = revision.Number
				break
			}
		}
	}
	if l.current {
		l.onStable = !p.changed(l.slot)
	} else {
		l.onStable = p.group.Rolling() && p.fit(p.stable, scope, name, tag) != nil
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
	if slot := revision.Slot(name); slot != nil && fits(slot) {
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

func setOf(keys []string) map[string]bool {
	if len(keys) == 0 {
		return nil
	}
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
