package conformance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (l lab[Template]) checkCreate() {
	launch := l.launch("web", min(2, l.batch()))
	var created, glimpsed []instance.Instance
	creating := l.begin(func() { created = l.create(launch) })
	// An instance that lacks its tags shows only in a list of the whole scope.
	l.await("Create to return", func() bool {
		glimpsed = append(glimpsed, l.list(instance.Filter{})...)
		return ended(creating)
	})
	l.join(creating)

	ids := idsOf(created)
	glimpsed = lo.Filter(glimpsed, func(i instance.Instance, _ int) bool { return slices.Contains(ids, i.ID) })
	l.requireTags("Create", created, launch.Tags)
	l.requireTags("a List during Create", glimpsed, launch.Tags)
	for _, i := range slices.Concat(created, glimpsed) {
		l.require(slices.Contains([]instance.State{instance.Pending, instance.Running, instance.Stopping, instance.Stopped, instance.Gone}, i.State),
			"the instance %s has the unknown state %q", i.ID, i.State)
	}
	l.requireNoOthers(ids)
}

func (l lab[Template]) checkDestroy() {
	web, other := l.start("web", 2), l.start("db", 1)
	victim, spared := web[0], []string{web[1], other[0]}
	l.destroy(victim)
	l.destroy(victim)
	l.awaitGone(victim)
	l.destroy(victim)
	l.settle()
	left := l.lookUp(spared)
	l.require(len(left) == len(spared) && alive(left[0]) && alive(left[1]), "destroying %s also removed one of %q", victim, spared)

	successor := l.start("web", 1)[0]
	l.require(successor != victim, "a new instance got the ID %s of a destroyed one", victim)
	l.destroy(victim, web[1], successor)
	l.awaitGone(web[1], successor)
}

func (l lab[Template]) checkEarlyDestroy() {
	ids := l.createMany("web", 1)
	shown := time.Now().Add(l.info.ListLag)
	l.destroy(ids...)
	l.await("an instance that was destroyed as soon as Create returned to be gone", func() bool {
		late := !time.Now().Before(shown)
		listed := l.lookUp(ids)
		return !slices.ContainsFunc(listed, exists) && (late || len(listed) > 0)
	})
}

func (l lab[Template]) checkRaces() {
	groups := []string{"web", "db", "cache"}
	ids := make([]string, len(groups))
	l.together(len(groups), func(n int) {
		launch := l.launch(groups[n], 1)
		created := l.create(launch)
		l.requireTags("Create", created, launch.Tags)
		ids[n] = created[0].ID
		l.expect(l.selected, l.inGroup(groups[n]), ids[n])
	})
	l.require(len(lo.Uniq(ids)) == len(ids), "launches that came together returned the IDs %q", ids)

	spared, victims := ids[0], ids[1:]
	l.together(len(ids), func(n int) {
		if ids[n] != spared {
			l.destroy(ids[n])
		}
		l.expect(l.selected, l.inGroup(groups[0]), spared)
	})
	l.awaitGone(victims...)
	l.require(alive(l.find(spared)), "destroying %q together also removed %s", victims, spared)
}

func (l lab[Template]) checkTokens() {
	l.skipIf(!l.info.Tokens, "Info.Tokens is false")
	launch := l.launch("web", min(2, l.batch()))

	// A deposed leader and its successor may send a launch together. Either may fail, but not duplicate.
	l.together(3, func(int) { l.attempt(launch) })
	ids := idsOf(l.create(launch))
	l.awaitListed(ids)
	l.repeat(launch, ids, "at once")
	l.requireNoOthers(ids)

	l.destroy(ids...)
	l.awaitGone(ids...)
	l.repeat(launch, ids, "after they were destroyed")
	l.settle()
	l.withinLag(func() error {
		if slices.ContainsFunc(l.selected(l.inGroup("web")), alive) {
			return errors.New("repeating a launch brought back instances that were destroyed")
		}
		return nil
	})
}

func (l lab[Template]) repeat(launch instance.Launch[Template], ids []string, when string) {
	again := idsOf(l.create(launch))
	l.require(slices.Equal(again, ids), "a launch returned %q, and %q when it was repeated %s", ids, again, when)
}

func (l lab[Template]) checkCancel() {
	// These may fail or succeed. The trial fails if they don't return.
	ids := l.start("web", 1)
	listed, err := l.provider.List(l.cancelled(), l.inGroup("web"))
	l.require(err != nil || slices.Contains(idsOf(listed), ids[0]), "a List whose context had ended left out %s, and returned no error", ids[0])
	_ = l.provider.Destroy(l.cancelled(), []string{absentID})

	if !l.info.Tokens {
		return // nothing could tell when a launch that was cut short is over, so as to clean it up
	}
	launch := l.launch("web", 1)
	for _, patience := range []time.Duration{0, 2 * time.Millisecond} {
		brief, cancel := context.WithTimeout(l.ctx, patience)
		created, err := l.tryCreate(brief, launch)
		cancel()
		l.require(err != nil || len(created) > 0, "a Create that was cut short returned nothing and no error, which says that capacity ran out")
	}
	l.requireNoOthers(append(ids, l.conclude(launch)...))
}

// conclude repeats a launch whose outcome is unknown until it is known, as a core does, and returns its instances.
func (l lab[Template]) conclude(launch instance.Launch[Template]) (ids []string) {
	var created []instance.Instance
	var err error
	known := l.poll(func() bool {
		created, err = l.tryCreate(l.ctx, launch)
		return err == nil || slices.Contains([]sdk.Class{sdk.Invalid, sdk.NoCapacity, sdk.Busy}, sdk.ClassOf(err))
	})
	l.require(known, "a launch that was cut short could not be repeated: %w", err)
	l.require(len(created) <= launch.Count, "a launch for %d instances returned %q", launch.Count, idsOf(created))
	l.awaitListed(idsOf(lo.Filter(created, func(i instance.Instance, _ int) bool { return alive(i) })))
	return idsOf(created)
}
