package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// adoptUntagged takes in the instances that carry the group's tags but no revision.
func (p *pass) adoptUntagged() {
	var marks []fleet.Mark
	for _, it := range p.items {
		if it.Revision != "" || it.mark.Adopted != "" || it.Dead() || it.Missing || it.removal != nil || !it.current || !it.source.sound {
			continue
		}
		mark := *it.mark
		mark.Ref, mark.Adopted = it.Ref, p.target.Tag(it.slot)
		marks, it.mark, p.named[it.Ref] = append(marks, mark), &mark, it
		p.event(fleet.Info, "adopt", it.ID, "adopting %s at revision %d", it.label(), p.target.Number)
		if it.source.Abilities.Tag {
			p.advanceAdoption(p.open(adoption(p.target, it.slot, it.ID)))
		}
	}
	if len(marks) > 0 {
		p.group.Marks = withMarks(p.group.Marks, marks...)
	}
}

func adoption(revision *fleet.Revision, slot *fleet.Slot, id string) fleet.Intent {
	return fleet.Intent{
		Kind: fleet.Adoption, Stage: fleet.StageTag, Provider: slot.Provider,
		Revision: revision.Number, Slot: slot.Name, Instances: []string{id},
	}
}

func (p *pass) advanceAdoptions() { p.each(fleet.StageTag, p.advanceAdoption) }

func (p *pass) advanceAdoption(intent *fleet.Intent) {
	s, attempt := p.source(intent.Provider), p.attempt(intent, Tag)
	revision := p.group.Revision(intent.Revision)
	tag := revision.Tag(revision.Slot(intent.Slot))
	it := p.find(intent, intent.Instances[0])
	switch {
	case it != nil && (it.Revision == tag && (it.Member == "" || it.Member == intent.Slot) || it.gone() || it.doomed()):
		p.close(intent)
	case !attempt.succeeded():
		p.call(intent, Tag, Task{IDs: intent.Instances, Tags: p.tags(intent.Slot, tag)})
	case p.listedSince(s, attempt.EndedAt.Add(s.Info.ListLag)):
		p.close(intent) // it has vanished, or its mark stands in for the tag
	default:
		p.waitOn(intent, "waiting for lists to show its tags")
	}
}

// withMarks returns marks with some added or replaced. A mark that says nothing is dropped.
func withMarks(marks []fleet.Mark, changed ...fleet.Mark) []fleet.Mark {
	replaced := make(map[fleet.Ref]bool, len(changed))
	for _, mark := range changed {
		replaced[mark.Ref] = true
	}
	kept := slices.DeleteFunc(slices.Clone(marks), func(mark fleet.Mark) bool { return replaced[mark.Ref] })
	return slices.DeleteFunc(append(kept, changed...), func(mark fleet.Mark) bool { return mark == fleet.Mark{Ref: mark.Ref} })
}
