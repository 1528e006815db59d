package conformance

import (
	"fmt"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// killed returns the lab with a new process in the place of its own.
func (l lab[Template]) killed() lab[Template] {
	l.cores.kill(l.trial, 0)
	return l.current()
}

func (l lab[Template]) checkScope() {
	l.cores.skipUnlessStartable(l.trial)
	before, after := l.info.Scope, l.killed().info.Scope
	l.require(after == before, "the scope was %q, and %q after a restart", before, after)
}

func (l lab[Template]) checkRestart() {
	l.cores.skipUnlessStartable(l.trial)
	launch := l.launch("web", 1)
	survivor := idsOf(l.create(launch))
	l.awaitListed(survivor)
	victim := l.start("web", 1)
	l.awaitRunning(survivor)
	l.destroy(victim...)
	l.awaitGone(victim...)

	requireSurvivor := func(how string) {
		l.withinLag(func() error {
			if !slices.ContainsFunc(l.selected(instance.Filter{Tags: launch.Tags}), func(i instance.Instance) bool { return i.ID == survivor[0] && alive(i) }) {
				return fmt.Errorf("the instance %s no longer runs, or has lost its ID or tags, since the plugin was %s", survivor[0], how)
			}
			return nil
		})
	}
	l = l.killed()
	requireSurvivor("killed")
	l.cores.stop(l.trial, 0)
	l = l.current()
	l.settle()
	requireSurvivor("stopped")

	successor := l.start("web", 1)[0]
	l.require(successor != survivor[0] && successor != victim[0], "after a restart a new instance got the ID %s of an earlier one", successor)
	l.destroy(survivor...)
	l.awaitGone(survivor...)
}

func (l lab[Template]) checkReplay() {
	l.skipIf(!l.info.Tokens, "Info.Tokens is false")
	l.cores.skipUnlessStartable(l.trial)
	spent, fresh := l.launch("web", 1), l.launch("web", 1)
	gone := idsOf(l.create(spent))
	l.awaitListed(gone)
	l.destroy(gone...)
	l.awaitGone(gone...)
	living := idsOf(l.create(fresh))

	l = l.killed()
	again := l.conclude(fresh)
	l.require(slices.Equal(again, living), "a launch returned %q, and %q when it was repeated after a restart", living, again)
	l.repeat(spent, gone, "after they were destroyed and the plugin restarted")
	l.requireNoOthers(slices.Concat(living, gone))
	l.requireStillGone(gone[0])
}

func (l lab[Template]) checkFailover() {
	l.cores.skipUnlessStartable(l.trial)
	process, err := l.cores.start(l.ctx, seatOf(l.cores.cluster, 1))
	l.skipIf(err != nil, fmt.Sprint("a second core cannot start the plugin: ", err))
	defer func() { _ = process.Stop() }() // stopping has a check of its own
	successor := l
	successor.provider = process.Provider
	l.skipIf(successor.provider.Info().Scope != l.info.Scope, "a second core sees another scope, so these settings suit only one")

	launch := l.launch("web", 1)
	ids := idsOf(l.create(launch))
	successor.awaitListed(ids)
	if l.info.Tokens {
		successor.repeat(launch, ids, "by another core")
		contested := l.launch("web", 1)
		l.together(2, func(n int) { []lab[Template]{l, successor}[n].attempt(contested) })
		l.requireNoOthers(slices.Concat(ids, successor.conclude(contested)))
	}
	successor.destroy(ids...)
	l.awaitGone(ids...)
}

func (l lab[Template]) checkCrash() {
	l.skipIf(!l.info.Tokens, "Info.Tokens is false")
	l.cores.skipUnlessKillable(l.trial)
	var ids []string
	took := timed(func() { ids = l.createMany("web", 1) })
	for quarters := range time.Duration(3) {
		launch, doomed := l.launch("web", 1), l
		creating := l.begin(func() { _, _ = doomed.tryCreate(doomed.ctx, launch) })
		l.sleep(took * (quarters + 1) / 4)
		l = l.killed()
		l.join(creating)
		ids = append(ids, l.conclude(launch)...)
	}
	l.requireNoOthers(ids)
}
