// Package index keeps a group's instances sorted into classes. It looks again only at an instance that
// something has happened to, so a step costs what changed and not what the group holds.
package index

import (
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/idmap"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

// Index joins what providers and probes report with what the ledger says.
type Index struct {
	*Revisions
	// Set is the working section.
	Set
	step      *step.Step
	store     *record.Store
	providers *provider.Set
	self      string
	// firstNoticeAt is when this term first heard of a notice.
	firstNoticeAt time.Time
	// reconfigured has, for the instances that this term has changed in place, the target's generation at the time.
	reconfigured map[fleet.Ref]int64

	// instances is by scope and ID.
	instances map[string]*idmap.Map[*Instance]
	byMember  map[string][]*Instance
	// wanted is the room in which Members arranges those of the target.
	wanted  []Member
	buckets []*bucket
	byClass map[Class]*bucket
	nodes   *btree.FreeListG[*Instance]
	// deadlines holds instances by due, and passes by passedAt.
	deadlines, passes timeline
	touched           []*Instance
	changes           changes

	// named holds the instances of each intent, and awaited the links of those that no list has shown.
	named   map[*record.Intent][]fleet.Ref
	awaited map[fleet.Ref]links
	// unanswered holds, by token, the launches whose instances are known only by their tag.
	unanswered map[string]*record.Intent
}

// Outdated reports that the group's revisions or scopes have changed, and every instance may have with them.
func (x *Index) Outdated() bool { return !x.describes(x.store.Group) }

// Find returns an instance, or nil.
func (x *Index) Find(ref fleet.Ref) *Instance { return x.instances[ref.Scope].Get(ref.ID) }

// Named returns an instance that an intent names, or nil if no list shows it.
func (x *Index) Named(intent *record.Intent, id string) *Instance {
	return x.Find(x.store.Ref(intent, id))
}

// Tagged returns the listed instances that carry the token of a launch which has no answer yet.
func (x *Index) Tagged(launch *record.Intent) []fleet.Ref { return x.named[launch] }

// Observe takes in a provider's word on an instance.
func (x *Index) Observe(listed *fleet.Instance) *Instance {
	it := x.Find(listed.Ref)
	if it == nil {
		return x.add(listed)
	}
	if !it.LaunchedAt.Equal(listed.LaunchedAt) {
		x.unfile(it) // its place in its bucket changes
	}
	if it.Address != listed.Address || it.Port != listed.Port {
		it.StopProbes(x.step)
	}
	x.leaveMember(it)
	notice := it.Notice
	it.Instance = listed
	x.hear(it, notice)
	x.joinMember(it)
	x.linkByTag(it)
	x.update(it)
	return it
}

func (x *Index) add(listed *fleet.Instance) *Instance {
	it := &Instance{Facts: Facts{Instance: listed, Probe: unprobed}, links: x.awaited[listed.Ref]}
	delete(x.awaited, it.Ref)
	x.hear(it, instance.Notice{})
	x.put(it)
	x.joinMember(it)
	x.linkByTag(it)
	x.update(it)
	return it
}

func (x *Index) put(it *Instance) {
	if x.instances[it.Scope] == nil {
		x.instances[it.Scope] = &idmap.Map[*Instance]{}
	}
	x.instances[it.Scope].Put(it)
}

// Recall makes sure of an instance that the ledger names, and reports whether it is missing for that.
func (x *Index) Recall(ref fleet.Ref, last fleet.Subject) bool {
	p := x.providers.Of(ref.Scope)
	if x.Find(ref) != nil || p == nil {
		return false
	}
	absent := &fleet.Instance{
		Ref: ref, Address: last.Address, Port: last.Port, Traits: &fleet.Traits{Group: x.store.Tag(), Member: last.Member},
		State: instance.Running, Absence: &fleet.Absence{Since: p.ListedAt, List: p.Lists},
	}
	// Its launch says what it was made from, so that it goes on counting against a trial.
	if launch := x.awaited[ref].Start; launch != nil && launch.Kind == fleet.Launch && x.store.Slot(launch) != nil {
		absent.Launch, absent.Revision = launch.ID, x.store.Revision(launch.Revision).Tag(x.store.Slot(launch))
	}
	if links := x.awaited[ref]; links.Start != nil && links.Start.Pool {
		absent.Warming = true
	}
	if !x.store.Instance(ref).LostAt.IsZero() {
		absent.State = instance.Gone
	}
	return x.add(absent).Condition == Missing
}

// Record changes what the ledger says about an instance.
func (x *Index) Record(it *Instance, change func(*fleet.InstanceRecord)) {
	known := x.store.Instance(it.Ref)
	change(&known)
	x.Save(it, known)
}

// Save is Record for a caller that has the whole record.
func (x *Index) Save(it *Instance, known fleet.InstanceRecord) {
	if x.store.SaveInstance(known) {
		x.update(it)
	}
}

// Reconfigured takes in that an instance has the in-place fields of its template.
func (x *Index) Reconfigured(it *Instance) {
	if x.reconfigured == nil {
		x.reconfigured = map[fleet.Ref]int64{}
	}
	x.reconfigured[it.Ref] = x.Target.Generation
	x.update(it)
}

// Forget drops an instance that is gone, and its record.
func (x *Index) Forget(it *Instance) {
	x.store.SaveInstance(fleet.InstanceRecord{Ref: it.Ref})
	x.unfile(it)
	x.setTimes(it, times{})
	x.leaveMember(it)
	x.changes.note(it)
	it.Origin.instances--
	x.instances[it.Scope].Delete(it.ID)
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
	if class.Condition == Healthy && class.Section == Working {
		passedAt = it.PassedAt()
	}
	if class.Condition < Unready || it.Start == nil {
		it.HealthySince = nil
	} else if it.HealthySince == nil {
		it.HealthySince = new(x.step.Now)
	}
	x.setTimes(it, times{due, passedAt})
	x.changes.note(it)
	if !it.touched {
		it.touched, x.touched = true, append(x.touched, it)
	}
}
