package index

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// Link takes in a change to an intent, or to what this term knows about it.
func (x *Index) Link(intent *record.Intent) {
	before := x.relink(x.named[intent], intent, nil)
	after := x.link(intent)
	for _, it := range before {
		if it.Start != intent && it.Removal != intent && it.Reconfiguration != intent {
			x.update(it)
		}
	}
	for _, it := range after {
		x.update(it)
	}
}

// link ties an intent to the instances that it names, and returns those that are listed.
func (x *Index) link(intent *record.Intent) []*Instance {
	var refs []fleet.Ref
	delete(x.unanswered, intent.ID)
	switch intent.Stage {
	case fleet.StageCreate:
		x.unanswered[intent.ID], refs = intent, x.named[intent]
	case fleet.StageStart, fleet.StageDrain, fleet.StageDestroy, fleet.StageCleanup, fleet.StageStop, fleet.StageReboot, fleet.StageReconfigure:
		refs = make([]fleet.Ref, len(intent.Instances))
		for i, id := range intent.Instances {
			refs[i] = x.store.Ref(intent, id)
		}
	}
	if x.named[intent] = refs; len(refs) == 0 {
		delete(x.named, intent)
	}
	return x.relink(refs, intent, intent)
}

// relink sets the link that an intent's kind takes, or clears it if it is still that intent's.
// It returns the instances that are listed.
func (x *Index) relink(refs []fleet.Ref, intent, to *record.Intent) []*Instance {
	set := func(l *links) {
		link := &l.Start
		switch intent.Kind {
		case fleet.Removal:
			link = &l.Removal
		case fleet.Reconfiguration:
			link = &l.Reconfiguration
		}
		if to != nil || *link == intent {
			*link = to
		}
	}
	listed := make([]*Instance, 0, len(refs))
	for _, ref := range refs {
		if it := x.Find(ref); it != nil {
			set(&it.links)
			listed = append(listed, it)
			continue
		}
		awaited := x.awaited[ref]
		if set(&awaited); awaited == (links{}) {
			delete(x.awaited, ref)
		} else {
			x.awaited[ref] = awaited
		}
	}
	return listed
}

func (x *Index) linkByTag(it *Instance) {
	if launch := x.unanswered[it.Launch]; launch != nil && it.Start == nil {
		it.Start, x.named[launch] = launch, append(x.named[launch], it.Ref)
	}
}
