package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// These are revision tags as a core writes them: of a template, and of another whose group has been restarted.
const (
	revision          = "v1-0123456789abcdef0123"
	restartedRevision = "v1-fedcba9876543210fedc-r12"
)

// absentID has never been an instance's.
const absentID = "conformance-absent"

// lab is a trial of an instance provider, in a cluster of its own.
type lab[Template any] struct {
	*trial
	cores    *Cores[instance.Provider[Template]]
	provider instance.Provider[Template]
	template Template
	info     instance.Info
	cluster  string
	created  *sync.Map // an ID that Create has returned -> whether a list has shown it
	answered *sync.Map // token -> whether any Create with it has succeeded
	members  *sync.Map // the members that have been launched
	sequels  *sync.Map // the ID of an instance that made up for a launch's shortfall -> the token that it was given
}

type member struct{ group, name string }

func newLab[Template any](t *trial, cores *Cores[instance.Provider[Template]], template Template) lab[Template] {
	l := lab[Template]{trial: t, cores: cores, template: template, created: new(sync.Map), answered: new(sync.Map), members: new(sync.Map), sequels: new(sync.Map)}
	return l.current().named(NewClusterName())
}

// current is the lab with the provider that runs now, which it starts if none does.
func (l lab[Template]) current() lab[Template] {
	l.provider = l.cores.provider(l.trial, 0)
	l.info = l.provider.Info()
	return l
}

// named moves a lab that has made nothing yet to a cluster.
func (l lab[Template]) named(cluster string) lab[Template] {
	l.cluster = cluster
	l.cleanUp("the instances tagged "+instance.TagCluster+"="+cluster, l.sweep)
	return l
}

func (l lab[Template]) batch() int { return max(l.info.MaxBatch, 1) }

func (l lab[Template]) launch(group string, count int) instance.Launch[Template] {
	token := randomHex(32)
	return instance.Launch[Template]{Token: token, Count: count, Template: l.template, Tags: map[string]string{
		instance.TagCluster: l.cluster, instance.TagGroup: group, instance.TagRevision: revision, instance.TagLaunch: token,
	}}
}

func (l lab[Template]) launchMember(group, name string) instance.Launch[Template] {
	launch := l.launch(group, 1)
	launch.Tags[instance.TagMember] = name
	l.members.Store(member{group, name}, true)
	return launch
}

func (l lab[Template]) inCluster() instance.Filter {
	return instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster}}
}

func (l lab[Template]) inGroup(group string) instance.Filter {
	return instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster, instance.TagGroup: group}}
}

// tryCreate makes one call, and notes what it must clean up.
func (l lab[Template]) tryCreate(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	launch.Tags = maps.Clone(launch.Tags)
	l.answered.LoadOrStore(launch.Token, false)
	created, err := l.provider.Create(ctx, launch)
	if err == nil {
		l.answered.Store(launch.Token, true)
	}
	for _, i := range created {
		l.created.LoadOrStore(i.ID, false)
	}
	return created, err
}

// attempt sends a launch until it is not turned away, and may fail.
func (l lab[Template]) attempt(launch instance.Launch[Template]) {
	_ = l.retry(func() error {
		_, err := l.tryCreate(l.ctx, launch)
		return err
	})
}

func (l lab[Template]) create(launch instance.Launch[Template]) (created []instance.Instance) {
	if l.info.Tokens {
		l.must("Create", func() (err error) {
			created, err = l.tryCreate(l.ctx, launch)
			return err
		})
	} else {
		created = l.createInParts(launch)
	}
	distinct := slices.Compact(idsOf(created))
	l.require(len(created) == launch.Count && len(distinct) == launch.Count && distinct[0] != "",
		"Create was asked for %d instances and returned the IDs %q", launch.Count, idsOf(created))
	return created
}

// createInParts is for a provider without tokens, where a launch that has started anything must not be repeated.
// As a core does, it keeps what a call returns beside its refusal, and asks for the rest in a new launch.
func (l lab[Template]) createInParts(launch instance.Launch[Template]) (created []instance.Instance) {
	rest, refusals := launch, uint(0)
	l.must("Create", func() error {
		part, err := l.tryCreate(l.ctx, rest)
		created = append(created, part...)
		if rest.Token != launch.Token {
			for _, i := range part {
				l.sequels.Store(i.ID, rest.Token)
			}
		}
		if !turnedAway(err) {
			return err
		}
		// Each repeat could start more, so look now. Looking ever less often leaves Create a share of the rate limit.
		if refusals++; bits.OnesCount(refusals) == 1 {
			l.settle()
			listed := l.selected(instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster, instance.TagLaunch: rest.Token}})
			strays := lo.Without(idsOf(listed), idsOf(created)...)
			l.require(len(strays) == 0, "Create failed as %s (%w) and returned %q, but left the instances %q", sdk.ClassOf(err), err, idsOf(part), strays)
		}
		if len(created) >= launch.Count {
			return nil
		}
		if len(part) > 0 {
			rest.Token, rest.Count, rest.Tags = randomHex(32), launch.Count-len(created), maps.Clone(launch.Tags)
			rest.Tags[instance.TagLaunch] = rest.Token
		}
		return err
	})
	return created
}

// createMany creates instances in as many launches as it takes, and returns their IDs in order.
func (l lab[Template]) createMany(group string, count int) (ids []string) {
	for len(ids) < count {
		ids = append(ids, idsOf(l.create(l.launch(group, min(count-len(ids), l.batch()))))...)
	}
	slices.Sort(ids)
	return ids
}

// start returns the IDs of new instances once they are listed.
func (l lab[Template]) start(group string, count int) []string {
	ids := l.createMany(group, count)
	l.awaitListed(ids)
	return ids
}

// withinLag repeats a look until it finds no fault, since one kind of list may trail another. Only a
// look that began once the lag had passed can fail it, so a slow machine cannot.
func (l lab[Template]) withinLag(look func() (fault error)) {
	due := time.Now().Add(l.info.ListLag)
	l.await("List to catch up", func() bool {
		late := !time.Now().Before(due)
		fault := look()
		l.require(fault == nil || !late, "%w", fault)
		return fault == nil
	})
}

// awaitListed must directly follow the Create. It asks both by ID and, as the core does, by tag.
func (l lab[Template]) awaitListed(ids []string) {
	l.withinLag(func() error {
		for _, filter := range []instance.Filter{{IDs: ids}, l.inCluster()} {
			if listed := lo.Intersect(ids, idsOf(l.selected(filter))); len(listed) < len(ids) {
				return fmt.Errorf("a List with %s showed only %q of %q, although the list lag of %s that Info declares had passed since Create",
					describe(filter), listed, ids, l.info.ListLag)
			}
		}
		return nil
	})
}

// expect requires that List, given the lag, returns just the wanted IDs, which are in order.
func (l lab[Template]) expect(list func(instance.Filter) []instance.Instance, filter instance.Filter, want ...string) {
	l.withinLag(func() error {
		if got := idsOf(list(filter)); !slices.Equal(got, want) {
			return fmt.Errorf("a List with %s returned %q, but should have returned %q", describe(filter), got[:min(len(got), 10)], want)
		}
		return nil
	})
}

func describe(filter instance.Filter) string {
	return fmt.Sprintf("the tags %v and the IDs %q", filter.Tags, filter.IDs)
}

func (l lab[Template]) list(filter instance.Filter) (listed []instance.Instance) {
	l.must("List", func() (err error) {
		listed, err = l.provider.List(l.ctx, filter)
		return err
	})
	for _, i := range listed {
		l.created.CompareAndSwap(i.ID, false, true)
	}
	return listed
}

// selected applies the filter again, so that a provider that ignores it fails only the check for that,
// and above all so that cleaning up removes nobody else's instances.
func (l lab[Template]) selected(filter instance.Filter) []instance.Instance {
	return slices.DeleteFunc(slices.Clone(l.list(filter)), func(i instance.Instance) bool { return !filter.Matches(i) })
}

func (l lab[Template]) lookUp(ids []string) []instance.Instance {
	return l.selected(instance.Filter{IDs: ids})
}

func (l lab[Template]) awaitRunning(ids []string) {
	l.await("the instances to be running", func() bool {
		running := 0
		for _, i := range l.lookUp(ids) {
			l.require(alive(i), "the instance %s is %q (%s), though it was not destroyed; the template must keep running", i.ID, i.State, i.Detail)
			if i.State == instance.Running {
				running++
			}
		}
		return running == len(ids)
	})
}

func (l lab[Template]) inBatches(method string, call func(context.Context, []string) error, ids []string) {
	for batch := range slices.Chunk(ids, l.batch()) {
		err := l.retryBatch(call, batch)
		l.require(err == nil, "%s failed: %w", method, err)
	}
}

// retryBatch goes on one by one if a batch is throttled time after time, since it may take more requests than the
// platform allows at once. A core gets through such a batch too, as it leaves out what lists show to be done.
func (l lab[Template]) retryBatch(call func(context.Context, []string) error, batch []string) error {
	throttled := 0
	err := l.retry(func() error {
		if throttled == attempts && len(batch) > 1 {
			return nil
		}
		err := call(l.ctx, batch)
		if sdk.ClassOf(err) == sdk.Throttled {
			throttled++
		}
		return err
	})
	if throttled < attempts || len(batch) == 1 || err != nil {
		return err
	}
	for _, id := range batch {
		err = errors.Join(err, l.retryBatch(call, []string{id}))
	}
	return err
}

func (l lab[Template]) destroy(ids ...string) { l.inBatches("Destroy", l.provider.Destroy, ids) }

func (l lab[Template]) awaitGone(ids ...string) {
	var left []instance.Instance
	gone := l.poll(func() bool {
		left = lo.Filter(l.lookUp(ids), func(i instance.Instance, _ int) bool { return exists(i) })
		return len(left) == 0
	})
	l.require(gone, "gave up waiting for the destroyed instances %q to be gone; List still shows %q", ids, idsOf(left))
}

// coreTags are those that a core gives a meaning. A provider may add others of its own.
var coreTags = []string{
	instance.TagCluster, instance.TagGroup, instance.TagMember, instance.TagPlacement, instance.TagRevision, instance.TagLaunch, instance.TagWarming,
}

func (l lab[Template]) requireTags(method string, instances []instance.Instance, want map[string]string) {
	for _, i := range instances {
		want := want
		if token, ok := l.sequels.Load(i.ID); ok {
			want = lo.Assign(want, map[string]string{instance.TagLaunch: token.(string)})
		}
		for _, key := range coreTags {
			l.require(i.Tags[key] == want[key], "%s returned %s with the tag %s = %q, but it was given %q", method, i.ID, key, i.Tags[key], want[key])
		}
	}
}

// requireNoOthers gives lists a while to show an instance that no Create returned.
func (l lab[Template]) requireNoOthers(ids []string) {
	l.settle()
	listed := idsOf(l.selected(l.inCluster()))
	l.require(len(lo.Without(listed, ids...)) == 0, "Create returned %q, but left the instances %q", ids, listed)
}

// settle gives lists a while to show what should not have happened.
func (l lab[Template]) settle() { l.sleep(min(l.info.ListLag, 3*time.Second)) }

func alive(i instance.Instance) bool {
	return i.State == instance.Pending || i.State == instance.Running
}

func exists(i instance.Instance) bool { return i.State != instance.Gone }

func idsOf(instances []instance.Instance) []string {
	ids := lo.Map(instances, func(i instance.Instance, _ int) string { return i.ID })
	slices.Sort(ids)
	return ids
}
