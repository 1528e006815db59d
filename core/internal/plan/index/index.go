// Package index keeps a group's instances sorted into classes. It looks again only at an instance that
// something has happened to, so a step costs what changed and not what the group holds.
package index

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

// Index joins what providers and probes report with what the ledger says.
type Index struct {
	*Revisions
	step      *step.Step
	store     *record.Store
	providers *provider.Set
	self      string

	instances map[fleet.Ref]*Instance
	byMember  map[string][]*Instance
	buckets   []*bucket
	byClass   map[Class]*bucket
	nodes     *btree.FreeListG[*Instance]
	// deadlines holds instances by due, and passes by passedAt.
	deadlines, passes timeline
	touched           []*Instance

	// named holds the instances of each intent, and awaited the links of those that no list has shown.
	named   map[*record.Intent][]fleet.Ref
	awaited map[fleet.Ref]links
	// unanswered holds, by token, the launches whose instances are known only by their tag.
	unanswered map[string]*record.Intent
}

// New returns an index of the given instances. self is the ID of the one that this core runs on, if any.
func New(now *step.Step, store *record.Store, providers *provider.Set, self string, facts []Facts) *Index {
	x := &Index{
		Revisions: newRevisions(store.Group), step: now, store: store, providers: providers, self: self,
		instances: make(map[fleet.Ref]*Instance, len(facts)), byMember: map[string][]*Instance{}, byClass: map[Class]*bucket{}, nodes: btree.NewFreeListG[*Instance](4),
		named: map[*record.Intent][]fleet.Ref{}, awaited: map[fleet.Ref]links{}, unanswered: map[string]*record.Intent{},
	}
	for _, intent := range store.Intents() {
		x.Link(intent)
	}
	for _, known := range facts {
		x.add(known)
	}
	return x
}

// Facts returns what has been observed, from which New makes the same index again.
func (x *Index) Facts() []Facts {
	facts := make([]Facts, 0, len(x.instances))
	for _, b := range x.buckets {
		b.Ascend(func(it *Instance) bool { facts = append(facts, it.Facts); return true })
	}
	return facts
}

// Outdated reports that the group's revisions or scopes have changed, and every instance may have with them.
func (x *Index) Outdated() bool { return !x.describes(x.store.Group) }

// Find returns an instance, or nil.
func (x *Index) Find(ref fleet.Ref) *Instance { return x.instances[ref] }

// Named returns an instance that an intent names, or nil if no list shows it.
func (x *Index) Named(intent *record.Intent, id string) *Instance {
	return x.instances[x.store.Ref(intent, id)]
}

// Tagged returns the listed instances that carry the token of a launch which has no answer yet.
func (x *Index) Tagged(launch *record.Intent) []fleet.Ref { return x.named[launch] }

// Observe takes in a provider's word on an instance.
func (x *Index) Observe(listed *fleet.Instance) *Instance {
	it := x.instances[listed.Ref]
	if it == nil {
		return x.add(Facts{Instance: listed})
	}
	if !it.LaunchedAt.Equal(listed.LaunchedAt) {
		x.unfile(it) // its place in its bucket changes
	}
	if it.Check != nil && (it.Address != listed.Address || it.Port != listed.Port) {
		x.step.Do(effect.Probe{Instance: it.Instance})
		it.Check, it.Probe = nil, fleet.Probe{}
	}
	x.leaveMember(it)
	it.Instance = listed
	x.joinMember(it)
	x.linkByTag(it)
	x.update(it)
	return it
}

func (x *Index) add(facts Facts) *Instance {
	it := &Instance{Facts: facts, links: x.awaited[facts.Ref]}
	delete(x.awaited, it.Ref)
	x.instances[it.Ref] = it
	x.joinMember(it)
	x.linkByTag(it)
	x.update(it)
	return it
}

// Recall makes sure of an instance that the ledger names, and reports whether it is missing for that.
func (x *Index) Recall(ref fleet.Ref, last fleet.Subject) bool {
	p := x.providers.Of(ref.Scope)
	if x.instances[ref] != nil || p == nil {
		return false
	}
	absent := &fleet.Instance{
		Ref: ref, Group: x.store.Name, Member: last.Member, Address: last.Address, Port: last.Port,
		State: instance.Running, Absence: &fleet.Absence{Since: p.ListedAt, List: p.Lists},
	}
	// Its launch says what it was made from, so that it goes on counting against a trial.
	if launch := x.awaited[ref].Start; launch != nil && launch.Kind == fleet.Launch && x.store.Slot(launch) != nil {
		absent.Launch, absent.Revision = launch.ID, x.store.Revision(launch.Revision).Tag(x.store.Slot(launch))
	}
	if !x.store.Instance(ref).LostAt.IsZero() {
		absent.State = instance.Gone
	}
	return x.add(Facts{Instance: absent}).Condition == Missing
}

// Probed takes in what probes have found out about an instance.
func (x *Index) Probed(ref fleet.Ref, probe fleet.Probe) {
	if it := x.instances[ref]; it != nil && it.Check != nil {
		it.Probe = probe
		x.update(it)
	}
}

// Record changes what the ledger says about an instance.
func (x *Index) Record(it *Instance, change func(*fleet.InstanceRecord)) {
	known := x.store.Instance(it.Ref)
	if change(&known); x.store.SaveInstance(known) {
		x.update(it)
	}
}

// Forget drops an instance that is gone, and its record.
func (x *Index) Forget(it *Instance) {
	x.store.SaveInstance(fleet.InstanceRecord{Ref: it.Ref})
	x.unfile(it)
	x.deadlines.move(it, &it.due, time.Time{})
	x.leaveMember(it)
	it.Origin.instances--
	delete(x.instances, it.Ref)
}

// Link takes in a change to an intent, or to what this term knows about it.
func (x *Index) Link(intent *record.Intent) {
	before := x.named[intent]
	var after []fleet.Ref
	delete(x.unanswered, intent.ID)
	switch intent.Stage {
	case fleet.StageCreate:
		x.unanswered[intent.ID], after = intent, before
	case fleet.StageStart, fleet.StageDrain, fleet.StageDestroy, fleet.StageCleanup:
		after = make([]fleet.Ref, len(intent.Instances))
		for i, id := range intent.Instances {
			after[i] = x.store.Ref(intent, id)
		}
	}
	if x.named[intent] = after; len(after) == 0 {
		delete(x.named, intent)
	}
	for _, ref := range before {
		x.relink(ref, intent, nil)
	}
	for _, ref := range after {
		x.relink(ref, intent, intent)
	}
	for _, ref := range slices.Concat(before, after) {
		if it := x.instances[ref]; it != nil {
			x.update(it)
		}
	}
}

// relink sets the link that an intent's kind takes, or clears it if it is still that intent's.
func (x *Index) relink(ref fleet.Ref, intent, to *record.Intent) {
	set := func(l *links) {
		link := &l.Start
		if intent.Kind == fleet.Removal {
			link = &l.Removal
		}
		if to != nil || *link == intent {
			*link = to
		}
	}
	if it := x.instances[ref]; it != nil {
		set(&it.links)
		return
	}
	awaited := x.awaited[ref]
	if set(&awaited); awaited == (links{}) {
		delete(x.awaited, ref)
	} else {
		x.awaited[ref] = awaited
	}
}

func (x *Index) linkByTag(it *Instance) {
	if launch := x.unanswered[it.Launch]; launch != nil && it.Start == nil {
		it.Start, x.named[launch] = launch, append(x.named[launch], it.Ref)
	}
}

// Tick looks again at the instances whose deadlines have come, and asks for a step at the next.
func (x *Index) Tick() {
	for first, found := x.deadlines.first(); found && x.step.Reached(first.at); first, found = x.deadlines.first() {
		x.update(first.Instance)
	}
}

// OldestPass returns when the oldest probe that vouches for an instance began, or now if there is none.
func (x *Index) OldestPass() time.Time {
	if first, found := x.passes.first(); found {
		return first.at
	}
	return x.step.Now
}

// Touched returns the instances that have been looked at since it was last called.
func (x *Index) Touched() []*Instance {
	touched := slices.DeleteFunc(x.touched, func(it *Instance) bool { return it.bucket == nil })
	for _, it := range touched {
		it.touched = false
	}
	x.touched = nil
	return touched
}

func (x *Index) update(it *Instance) {
	class, due := x.classify(it)
	if it.bucket == nil || class != it.Class {
		x.unfile(it)
		x.file(it, class)
	}
	var passedAt time.Time
	if class.Condition == Healthy {
		passedAt = it.Probe.CheckedAt
	}
	if class.Condition != Healthy || it.Start == nil {
		it.HealthySince = time.Time{}
	} else if it.HealthySince.IsZero() {
		it.HealthySince = x.step.Now
	}
	x.deadlines.move(it, &it.due, due)
	x.passes.move(it, &it.passedAt, passedAt)
	if !it.touched {
		it.touched, x.touched = true, append(x.touched, it)
	}
}

// Differs says how the index differs from one that was built afresh from the same facts, if it does.
func (x *Index) Differs(fresh *Index) error {
	for ref, want := range fresh.instances {
		if got := x.instances[ref]; got.Class != want.Class || got.links != want.links || !got.due.Equal(want.due) || got.bucket.Class != want.Class {
			return fmt.Errorf("%s is indexed as %+v, and should be %+v", ref.ID, got.Class, want.Class)
		}
	}
	if len(x.instances) != len(fresh.instances) || !maps.Equal(x.awaited, fresh.awaited) || !x.OldestPass().Equal(fresh.OldestPass()) {
		return fmt.Errorf("the index has %d instances and awaits %v, and should have %d and await %v", len(x.instances), x.awaited, len(fresh.instances), fresh.awaited)
	}
	return nil
}
