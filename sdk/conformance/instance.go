package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

const absentID = "conformance-absent"

// InstanceSuite checks an instance provider. The template must suit a scaler, and boot an instance
// that keeps running. No check has more than four instances.
//
// A provider that stands in for a plugin in another process answers for its template, with the methods
// Declared() instance.Abilities and Refusal(context.Context, Template, instance.Use) (reason string, err error).
func InstanceSuite[Template any](provider instance.Provider[Template], template Template) Suite {
	in := func(run func(lab[Template])) func(*trial) {
		return func(t *trial) { run(newLab(t, provider, template)) }
	}
	return Suite{lag: provider.Info().ListLag, checks: []check{
		{"info", "Info names a scope, and never changes. The core pins the scope, so that wrong credentials are not read as the loss of every instance.",
			in(lab[Template].checkInfo)},
		{"lag", "List, by ID and by tag, shows a new instance within Info.ListLag, and it then comes to run. After that time the core takes a missing instance for lost, and creates another.",
			in(lab[Template].checkLag)},
		{"tags", "Create and List return an instance's tags exactly as they were given, however the platform stores them. Tags are the only record of whose an instance is.",
			in(lab[Template].checkTags)},
		{"filter", "List returns exactly the instances that have all of the filter's tags and, if it names any, one of its IDs; Filter.Matches tests this. Otherwise one group would count or destroy another's instances.",
			in(lab[Template].checkFilter)},
		{"tokens", "With Info.Tokens, repeating a launch starts nothing more and returns the same instances, even at the same moment or after they are gone. The core repeats a launch whose reply was lost; a provider that cannot honour that must leave Tokens false.",
			in(lab[Template].checkTokens)},
		{"destroy", "Destroy removes the instances that it names and no others, an absent one is a success, and no ID is used again. The core repeats a destroy until it sees the instances gone.",
			in(lab[Template].checkDestroy)},
		{"cancel", "A call returns soon after its context ends, and a launch that was cut short can be repeated. A core cancels its calls when it stops leading, and its successor repeats them.",
			in(lab[Template].checkCancel)},
		{"watch", "Watch emits once with nothing, then each change to the instances that the filter selects, Gone included, and returns when its context ends. The core relies on it between polls.",
			in(lab[Template].checkWatch)},
		{"retag", "Tag sets the given tags on one instance and leaves its others. Adoption depends on it.",
			in(lab[Template].checkRetag)},
		{"finish", "Finish and Drain are idempotent and leave the instance running, Finish undoes Drain, and an absent instance is drained. The core repeats both after a failover.",
			in(lab[Template].checkFinish)},
		{"declared", "The template is an instance.Declarer that names just those of PowerOff, Suspend and Reboot that the provider offers. A file is checked against the declaration, without making a provider.",
			in(lab[Template].checkDeclared)},
		{"power", "PowerOff leaves an instance listed as stopped, with its ID and tags, and Destroy still removes it. PowerOn has it run again without TagWarming, and is Busy while it is stopping. Both are idempotent, touch no other instance, and succeed for an absent one. The core repeats them after a failover.",
			in(lab[Template].checkPower)},
		{"suspend", "Suspend, and PowerOn after it, keep the rules of PowerOff: the instance is listed as stopped with its ID and tags, can be destroyed, and runs again without TagWarming. A warm pool relies on them alike.",
			in(lab[Template].checkSuspend)},
		{"reboot", "A rebooted instance keeps its ID and tags, and is listed as running or pending throughout. Reboot skips one that is stopped or absent. The core replaces an instance that it sees stopped.",
			in(lab[Template].checkReboot)},
		{"logs", "Logs succeeds for an instance in any state, and returns nothing for one that never existed. The core reads the console of an instance that has just failed.",
			in(lab[Template].checkLogs)},
		{"notices", "A notice has a known kind and a time, which is the same in every list. The core would take one whose time moves for a new one.",
			in(lab[Template].checkNotices)},
	}}
}

func (l lab[Template]) checkInfo() {
	l.require(l.info.Scope != "", "Info has no Scope")
	l.require(l.info.ListLag >= 0 && l.info.MaxBatch >= 0, "Info has a negative number: %+v", l.info)
	l.list(l.inGroup("web"))
	l.require(l.provider.Info() == l.info, "Info changed from %+v to %+v", l.info, l.provider.Info())
}

func (l lab[Template]) checkLag() { l.awaitRunning(l.start("web", 2)) }

func (l lab[Template]) checkTags() {
	// Capitals are what a platform's own labels most often cannot hold.
	launch := l.launch("Data_Store", 1)
	launch.Tags[instance.TagMember] = "DB-0"
	launch.Tags[instance.TagPlacement] = "Zone_A"
	created := l.create(launch)
	l.awaitListed(idsOf(created))
	l.requireTags("Create", created, launch.Tags)
	l.requireTags("List", l.lookUp(idsOf(created)), launch.Tags)
	l.expect(l.selected, instance.Filter{Tags: launch.Tags}, idsOf(created)...)
}

func (l lab[Template]) requireTags(method string, instances []instance.Instance, want map[string]string) {
	for _, i := range instances {
		l.require(instance.Filter{Tags: want}.Matches(i), "%s returned %s with the tags %v, but it was given %v", method, i.ID, i.Tags, want)
	}
}

func (l lab[Template]) checkFilter() {
	web, other := l.start("web", 2), l.start("web-2", 1)
	expect := func(filter instance.Filter, want ...string) { l.expect(l.list, filter, want...) }
	expect(l.inGroup("web"), web...)
	expect(l.inGroup("web-2"), other...)
	expect(l.inGroup("WEB"))
	expect(l.inGroup("web*"))
	expect(instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster, instance.TagMember: "db-0"}})
	expect(instance.Filter{IDs: []string{web[0]}}, web[0])
	expect(instance.Filter{IDs: []string{absentID, web[1]}}, web[1])
	expect(instance.Filter{IDs: []string{absentID}})
	expect(instance.Filter{Tags: l.inGroup("web").Tags, IDs: []string{web[0], other[0]}}, web[0])

	l.withinLag(func() error {
		if missing := lo.Without(slices.Concat(web, other), idsOf(l.list(instance.Filter{}))...); len(missing) > 0 {
			return fmt.Errorf("a List with the zero filter left out %q", missing)
		}
		return nil
	})
}

func (l lab[Template]) checkTokens() {
	l.skipIf(!l.info.Tokens, "Info.Tokens is false")
	launch := l.launch("web", min(2, l.batch()))

	// A deposed leader and its successor may send a launch together. Either may fail, but not duplicate.
	var rivals sync.WaitGroup
	for range 2 {
		rivals.Add(1)
		l.spawn(func() {
			defer rivals.Done()
			_, _ = l.tryCreate(l.ctx, launch)
		})
	}
	rivals.Wait()
	ids := idsOf(l.create(launch))
	l.awaitListed(ids)
	repeat := func(when string) {
		again := idsOf(l.create(launch))
		l.require(slices.Equal(again, ids), "a launch returned %q, and %q when it was repeated %s", ids, again, when)
		l.settle()
	}
	repeat("at once")
	l.requireOnly(ids)

	l.destroy(ids...)
	l.awaitGone(ids...)
	repeat("after they were destroyed")
	l.withinLag(func() error {
		if slices.ContainsFunc(l.selected(l.inGroup("web")), alive) {
			return errors.New("repeating a launch brought back instances that were destroyed")
		}
		return nil
	})
}

func (l lab[Template]) requireOnly(ids []string) {
	listed := idsOf(l.selected(l.inCluster()))
	l.require(slices.Equal(listed, ids), "one launch, repeated, returned %q but left the instances %q", ids, listed)
}

func (l lab[Template]) checkDestroy() {
	web, other := l.start("web", 2), l.start("db", 1)
	victim, spared := web[0], []string{web[1], other[0]}
	l.destroy(absentID, victim)
	l.destroy(victim)
	l.awaitGone(victim)
	l.destroy(victim, absentID)
	l.settle()
	left := l.lookUp(spared)
	l.require(len(left) == len(spared) && alive(left[0]) && alive(left[1]), "destroying %s and an unknown ID also removed one of %q", victim, spared)

	successor := l.start("web", 1)[0]
	l.require(successor != victim, "a new instance got the ID %s of a destroyed one", victim)
	l.destroy(victim, web[1], successor)
	l.awaitGone(web[1], successor)
}

func (l lab[Template]) checkCancel() {
	// These may fail or succeed. The trial fails if they don't return.
	ended, cancel := context.WithCancel(l.ctx)
	cancel()
	_, _ = l.provider.List(ended, l.inGroup("web"))
	_ = l.provider.Destroy(ended, []string{absentID})

	if !l.info.Tokens {
		return // nothing could tell when a launch that was cut short is over, so as to clean it up
	}
	launch := l.launch("web", 1)
	brief, cancel := context.WithTimeout(l.ctx, 2*time.Millisecond)
	defer cancel()
	_, _ = l.tryCreate(brief, launch)
	ids := idsOf(l.create(launch))
	l.awaitListed(ids)
	l.settle()
	l.requireOnly(ids)
}

func (l lab[Template]) checkWatch() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Watch, "the provider is not a Watcher")
	changes := follow(l.trial, "Watch", func(emit func([]instance.Instance)) error {
		err := l.provider.(instance.Watcher).Watch(l.ctx, l.inGroup("web"), func(changed []instance.Instance) { emit(slices.Clone(changed)) })
		l.skipIf(errors.Is(err, errors.ErrUnsupported), "Watch returned errors.ErrUnsupported")
		return err
	})
	first := changes.first()
	l.require(len(first) == 0, "Watch began by emitting %q", idsOf(first))

	l.start("db", 1)
	id := l.start("web", 1)[0]
	awaitState := func(state instance.State) {
		changes.await("the instance as "+string(state), func(events [][]instance.Instance) bool {
			return slices.ContainsFunc(slices.Concat(events...), func(i instance.Instance) bool {
				l.require(i.ID == id, "Watch emitted %s, which its filter does not select", i.ID)
				return i.State == state
			})
		})
	}
	awaitState(instance.Running)
	l.destroy(id)
	awaitState(instance.Gone)
}

func (l lab[Template]) checkRetag() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Tag, "the provider is not a Tagger")
	ids := l.start("web", 2)
	l.awaitRunning(ids)
	before := l.lookUp(ids)
	l.require(len(before) == 2, "List lost one of %q", ids)
	tagged, bystander := before[0].ID, before[1].ID
	want, untouched := maps.Clone(before[0].Tags), maps.Clone(before[1].Tags)

	change := map[string]string{instance.TagRevision: "2", instance.TagPlacement: "Zone_A"}
	l.must("Tag", func() error { return l.provider.(instance.Tagger).Tag(l.ctx, tagged, change) })
	l.await("List to show the new tags", func() bool { return len(l.selected(instance.Filter{Tags: change, IDs: []string{tagged}})) == 1 })
	maps.Copy(want, change)
	l.requireTags("List", l.lookUp([]string{tagged}), want)
	l.require(len(l.selected(instance.Filter{Tags: untouched, IDs: []string{bystander}})) == 1, "tagging %s changed the tags of %s", tagged, bystander)
}

func (l lab[Template]) checkFinish() {
	has := instance.AbilitiesOf(l.provider)
	l.skipIf(!has.Finish && !has.Drain, "the provider is neither a Finisher nor a Drainer")
	ids := l.start("web", 1)
	finish := func() {
		if has.Finish {
			l.must("Finish", func() error { return l.provider.(instance.Finisher[Template]).Finish(l.ctx, l.template, ids) })
		}
	}
	drain := func() {
		if has.Drain {
			l.must("Drain", func() error { return l.provider.(instance.Drainer[Template]).Drain(l.ctx, l.template, ids) })
		}
	}
	l.awaitRunning(ids)
	for _, step := range []func(){finish, finish, drain, drain, finish, drain} {
		step()
	}
	l.awaitRunning(ids)
	l.destroy(ids...)
	l.awaitGone(ids...)
	drain()
}
