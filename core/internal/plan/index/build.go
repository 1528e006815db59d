package index

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/idmap"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// New returns an index with no instances. self is the ID of the one that this core runs on, if any.
func New(now *step.Step, store *record.Store, providers *provider.Set, self string) *Index {
	return (&Index{self: self}).Copy(now, store, providers, nil)
}

// Copy builds another index, from the facts of the instances that stay.
func (x *Index) Copy(now *step.Step, store *record.Store, providers *provider.Set, stays func(*Instance) bool) *Index {
	fresh := &Index{step: now, store: store, providers: providers, self: x.self, firstNoticeAt: x.firstNoticeAt, reconfigured: x.reconfigured, instances: map[string]*idmap.Map[*Instance]{}}
	var copies []*Instance
	for _, it := range x.In(Anywhere).byBucket(anyClass) {
		if copied := (&Instance{Facts: it.Facts}); stays(copied) {
			copies = append(copies, copied)
			fresh.put(copied)
		}
	}
	fresh.build(copies)
	return fresh
}

// Rebuild is Copy in place, so that a large group is not held twice.
func (x *Index) Rebuild(stays func(*Instance) bool) {
	x.build(slices.DeleteFunc(x.In(Anywhere).byBucket(anyClass), func(it *Instance) bool {
		if *it = (Instance{Facts: it.Facts}); stays(it) {
			return false
		}
		x.instances[it.Scope].Delete(it.ID)
		return true
	}))
}

// build starts afresh from instances that have only their facts.
func (x *Index) build(instances []*Instance) {
	if !x.store.Reconfiguring() {
		x.reconfigured = nil
	}
	*x = Index{
		Revisions: newRevisions(x.store.Group), Set: x.In(Working), step: x.step, store: x.store, providers: x.providers, self: x.self,
		firstNoticeAt: x.firstNoticeAt, reconfigured: x.reconfigured,
		instances: x.instances, byMember: map[string][]*Instance{}, byClass: map[Class]*bucket{}, nodes: btree.NewFreeListG[*Instance](4),
		named: map[*record.Intent][]fleet.Ref{}, awaited: map[fleet.Ref]links{}, unanswered: map[string]*record.Intent{},
	}
	for _, intent := range x.store.Intents() {
		x.link(intent)
	}
	for _, it := range instances {
		x.joinMember(it)
		x.linkByTag(it)
		x.update(it)
	}
}

// Reads reports whether there is an index, and it is that of the given records.
func (x *Index) Reads(store *record.Store) bool { return x != nil && x.store == store }

// Reload takes in that a command has replaced the records, and looks again only at the instances that an intent
// names or whose record differs. It does nothing and reports false if the change may concern any other.
func (x *Index) Reload(before *record.Store) bool {
	now := x.store
	newLaunch := slices.ContainsFunc(now.Intents(), func(intent *record.Intent) bool {
		return intent.Stage == fleet.StageCreate && x.unanswered[intent.ID] == nil
	})
	if newLaunch || x.Outdated() || !classifyAlike(now.Policy, before.Policy) || !slices.Equal(now.FailedLaunches, before.FailedLaunches) {
		return false
	}
	var stale []*Instance
	for _, intent := range before.Intents() {
		stale = append(stale, x.relink(x.named[intent], intent, nil)...)
	}
	clear(x.named)
	clear(x.unanswered)
	for _, intent := range now.Intents() {
		stale = append(stale, x.link(intent)...)
	}
	for _, store := range []*record.Store{before, now} {
		for ref := range store.Instances() {
			if before.Instance(ref) != now.Instance(ref) && x.Find(ref) != nil {
				stale = append(stale, x.Find(ref))
			}
		}
	}
	slices.SortFunc(stale, OlderFirst)
	for _, it := range slices.Compact(stale) {
		x.linkByTag(it)
		x.update(it)
	}
	return true
}

// classifyAlike reports that two policies agree in all that a class depends on.
func classifyAlike(a, b fleet.Policy) bool {
	return a.Kind == b.Kind && a.MaxAge == b.MaxAge && a.DrainTime == b.DrainTime && a.Reboots == b.Reboots
}

// Differs says how the index differs from a Copy, if it does.
func (x *Index) Differs(fresh *Index) error {
	for _, want := range fresh.In(Anywhere).byBucket(anyClass) {
		got := x.Find(want.Ref)
		if got == nil {
			return fmt.Errorf("%s is counted, but cannot be found", want.ID)
		}
		if got.Class != want.Class || got.links != want.links || !got.due().Equal(want.due()) || got.bucket.Class != want.Class {
			return fmt.Errorf("%s is indexed as %+v, and should be %+v", want.ID, got.Class, want.Class)
		}
	}
	held := 0
	for _, inScope := range x.instances {
		held += inScope.Len()
	}
	if held != fresh.In(Anywhere).Count(anyClass) || !maps.Equal(x.awaited, fresh.awaited) || !x.OldestPass().Equal(fresh.OldestPass()) {
		return fmt.Errorf("the index has %d instances and awaits %v, and should have %d and await %v", held, x.awaited, fresh.In(Anywhere).Count(anyClass), fresh.awaited)
	}
	return nil
}

func anyClass(Class) bool { return true }
