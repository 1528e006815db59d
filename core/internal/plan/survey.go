package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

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
	unmatched := p.tickOffRoster()
	p.nameItems(unmatched)
	p.attachIntents()
	for _, known := range unmatched {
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
	for i, s := range p.sources {
		if slices.ContainsFunc(p.sources[:i], func(other *source) bool { return other.Scope == s.Scope }) {
			continue
		}
		items := make([]item, len(s.Instances))
		p.items = slices.Grow(p.items, len(items))
		for j, listed := range s.Instances {
			items[j] = item{Instance: listed, source: s, mark: &unmarked}
			p.items = append(p.items, &items[j])
		}
	}
}

// tickOffRoster marks the items that are on the roster, and returns the entries that need looking up.
// The roster is written in the order of the items, so most passes need look up none.
func (p *pass) tickOffRoster() []fleet.Known {
	left := p.group.Roster
	for _, it := range p.items {
		if len(left) == 0 {
			break
		}
		if it.ID == left[0].ID && it.source.name == left[0].Provider {
			it.enrolled, left = true, left[1:]
		}
	}
	return left
}

// nameItems indexes just the items that the ledger speaks of, which are few however large the group.
func (p *pass) nameItems(enrolled []fleet.Known) {
	p.named = make(map[fleet.Ref]*item, len(enrolled))
	for _, intent := range p.intents {
		for _, id := range intent.Instances {
			p.named[p.ref(intent.Provider, id)] = nil
		}
	}
	for _, known := range enrolled {
		p.named[p.ref(known.Provider, known.ID)] = nil
	}
	for _, mark := range p.group.Marks {
		p.named[mark.Ref] = nil
	}
	if len(p.named) == 0 {
		return
	}
	for _, it := range p.items {
		if _, wanted := p.named[it.Ref]; wanted {
			p.named[it.Ref] = it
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
