package acceptance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// inBlue puts a group's block behind the load balancer "blue".
func inBlue(groupBlock string) string {
	return strings.Replace(groupBlock, `template { image = "v1" }`, block("template", `image = "v1"`, `balancers = ["blue"]`), 1)
}

// behindBlue runs a group in a cloud where a reconfiguration takes a while.
func (s *site) behindBlue(wiring, groupBlock string) group {
	s.t.Helper()
	s.cloud.script(func(f *faults) { f.reconfigureTime = 10 * time.Second })
	return s.live(wiring, inBlue(groupBlock))
}

// goHalfway starts a change from blue to green, and waits until some instance is in both.
func (g group) goHalfway() fleet.Receipt {
	g.t.Helper()
	change := g.change("blue", "green")
	g.eventually("an instance in both", func() bool { return g.balanced()["blue+green"] > 0 })
	return change
}

// expectMoved checks that a group was launched once, is in the given balancers, and was never in none.
func (g group) expectMoved(size int, balancers string) {
	g.t.Helper()
	assert.Equal(g.t, map[string]int{balancers: size}, g.balanced())
	assert.Empty(g.t, g.entries("unbalanced"))
	g.expectOnly(size)
}

// planned counts what a plan would do to the instances of its one group.
func planned(preview fleet.Preview) map[fleet.Action]int {
	counts := map[fleet.Action]int{}
	for _, change := range preview.Groups[0].Instances {
		counts[change.Action] += change.Count
	}
	return counts
}

func TestChangingOnlyLoadBalancersReplacesNothing(t *testing.T) {
	forEach(t, map[string]string{
		"a scaler": scaler(3, probed, update("canary = 1")), "placements": scaler(3, inZones), "a quorum": quorum(probed),
		"with ignored fields": scaler(3, update(`ignore_changes = ["user_data", "balancers"]`)),
	}, func(t *testing.T, s *site, groupBlock string) {
		g := s.behindBlue(distant(), groupBlock)
		began := moment()
		s.edit("blue", "green")
		plan := s.plan()
		assert.Equal(t, []fleet.Difference{{Path: "template.balancers", Old: `["blue"]`, New: `["green"]`}}, plan.Groups[0].Diff)
		assert.Equal(t, map[fleet.Action]int{fleet.ActionUpdate: 3}, planned(plan))
		assert.Equal(t, "balancers can change in place", plan.Groups[0].Instances[0].Why)
		assert.Empty(t, plan.Groups[0].Warnings)
		assert.Nil(t, plan.Groups[0].Rollout)

		s.apply()
		g.awaitPhase(fleet.Updating, "reconfiguring")
		g.awaitSteadyWhile(func(status fleet.GroupStatus) {
			require.True(t, status.Phase != fleet.Steady || g.balanced()["green"] == 3, "steady with %v", g.balanced())
		})
		g.expectMoved(3, "green")
		assert.Equal(t, 3, s.leastServing(began))
		assert.False(t, s.plan().Changed)

		calls := s.cloud.calls("Reconfigure")
		s.failOver()
		g.awaitSteady()
		assert.Equal(t, calls, s.cloud.calls("Reconfigure"), "it is over")
		g.finish(g.change(`balancers = ["green"]`, ""))
		assert.Equal(t, map[string]int{"": 3}, g.balanced())
		g.expectOnly(3)
	})
}

func TestAChangeInPlaceSurvivesAFailoverAtAnyStep(t *testing.T) {
	atEveryStep(t, 20*time.Second, func(t *testing.T, s *site, interrupt func()) {
		web := s.behindBlue(distant("max_batch = 2"), scaler(5))
		change := web.change("blue", "green")
		interrupt()
		web.finish(change)
		web.expectMoved(5, "green")
	})
}

func TestAChangeInPlaceCanBeOvertaken(t *testing.T) {
	type overtaking struct {
		by   func(group) fleet.Receipt
		ends string
	}
	forEach(t, map[string]overtaking{
		"by an undo": {func(web group) fleet.Receipt { return web.do(fleet.VerbUndo) }, "blue"},
		"by a third": {func(web group) fleet.Receipt { return web.change("green", "red") }, "red"},
		"by both":    {func(web group) fleet.Receipt { return web.change(`"green"`, `"green", "blue"`) }, "blue+green"},
		"by a rollout that is undone": {func(web group) fleet.Receipt {
			web.do(fleet.VerbPause)
			web.change("v1", "v2")
			change := web.do(fleet.VerbUndo)
			web.do(fleet.VerbResume)
			return change
		}, "green"},
		"while paused and leaderless": {func(web group) fleet.Receipt {
			web.do(fleet.VerbPause)
			web.change("green", "red")
			change := web.change("red", "white")
			web.failOver()
			web.do(fleet.VerbResume)
			return change
		}, "white"},
	}, func(t *testing.T, s *site, o overtaking) {
		web := s.behindBlue(distant("max_batch = 1"), scaler(40))
		web.goHalfway()
		web.eventually("one to be done", func() bool { return web.balanced()["green"] > 0 })
		web.finish(o.by(web))
		web.expectMoved(40, o.ends)
	})
}

func TestAChangeInPlaceReachesLaunchesInFlight(t *testing.T) {
	forEach(t, map[string]time.Duration{"unanswered": 100 * time.Millisecond, "booting": 2 * time.Second, "being finished": 5 * time.Second},
		func(t *testing.T, s *site, delay time.Duration) {
			s.cloud.script(func(f *faults) { f.finishTime = 5 * time.Second })
			web := s.behindBlue(distant(), scaler(1))
			web.finish(web.scale(0))
			web.scale(3)
			time.Sleep(delay)
			web.finish(web.change("blue", "green"))
			assert.Equal(t, map[string]int{"green": 3}, web.balanced())
			web.expect(harness.Limits{MaxLive: 3}, 4, 1)
		})
}

func TestAChangeInPlaceLeavesPoolAndStandbyOutOfService(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.behindBlue(slowBoot(), scaler(3, warmPool(2)))
		early, late := web.ids()[0], web.ids()[1]
		web.setAside(early)
		web.awaitRest()
		warm, began := web.pool(), moment()
		web.goHalfway()
		web.setAside(late)
		web.awaitRest()
		for _, id := range append(web.pool(), early, late) {
			assert.Empty(t, s.cloud.balancers(id), id)
		}
		assert.Zero(t, web.since(began, harness.Limits{MaxLive: 5, MaxPool: 2}).Destroys)

		web.scale(7)
		web.doTo(fleet.VerbExitStandby, early)
		web.doTo(fleet.VerbExitStandby, late)
		web.awaitRest()
		assert.Equal(t, map[string]int{"green": 7}, web.balanced())
		assert.Subset(t, web.ids(), warm)
	})
}

func TestInstancesThatGoHalfwayLeaveEveryLoadBalancer(t *testing.T) {
	forEach(t, map[string]func(group){
		"to zero and back": func(web group) {
			web.finish(web.scale(0))
			web.finish(web.scale(3))
		},
		"a rollout": func(web group) { web.finish(web.change("v1", "v2")) },
		"a restart": func(web group) { web.finish(web.do(fleet.VerbRestart)) },
	}, func(t *testing.T, s *site, meanwhile func(group)) {
		web := s.behindBlue(distant(), scaler(3, update("max_surge = 1")))
		first := web.ids()
		web.goHalfway()
		meanwhile(web)
		assert.Equal(t, map[string]int{"green": 3}, web.balanced())
		for _, id := range first {
			assert.Empty(t, s.cloud.balancers(id), id)
		}
		web.expect(harness.Limits{MaxLive: 4}, 6, 3)
	})
}

func TestInARolloutOnlyTheNewInstancesChangeInPlace(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.behindBlue(distant(), scaler(4, probed, update("canary = 1", "max_surge = 1")))
		s.edit("blue", "green")
		web.change("v1", "v2")
		web.awaitCanary()
		assert.Equal(t, map[string]int{"blue": 3, "green": 1}, web.balanced())
		web.do(fleet.VerbPromote)
		web.finish(web.change("green", "red")) // with no second promotion
		assert.Equal(t, map[string]int{"red": 4}, web.balanced())
		web.expect(surgeOfOne(4), 8, 4)
	})
}

func TestAChangeInPlaceThatIsRefusedBlocksUntilItIsUndoneOrAbandoned(t *testing.T) {
	forEach(t, map[string]fleet.Verb{"undone": fleet.VerbUndo, "abandoned": fleet.VerbAbandon}, func(t *testing.T, s *site, verb fleet.Verb) {
		web := s.behindBlue(distant(), scaler(3))
		web.change("blue", missingBalancer)
		status := web.awaitPhase(fleet.Blocked, "cannot join [missing]")
		web.command(fleet.Command{Verb: verb, Intent: status.Intents[0].ID})
		web.awaitSteady()
		web.expectMoved(3, "blue")
	})
}

func TestAFailingChangeInPlaceHoldsUpNoRepair(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.behindBlue(distant(), scaler(3, probed))
		s.cloud.refuse("Reconfigure", sdk.Errorf(sdk.Unknown, "internal error"))
		web.change("blue", "green")
		web.awaitPhase(fleet.Updating, "internal error")
		s.cloud.silence(web.ids()[0])
		web.eventually("a repair", func() bool { return web.balanced()["green"] == 1 && web.verdict().Destroys == 1 })
		s.cloud.refuse("Reconfigure", nil)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"green": 3}, web.balanced())
	})
}

func TestAPlacementChangesInPlaceByItselfOrAsItIsRenamed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.behindBlue(distant(), scaler(4, inZones))
		web.finish(web.change(`template { zone = "b" }`, block("template", `zone = "b"`, `balancers = ["green"]`)))
		assert.Equal(t, map[string]int{"blue": 2, "green": 2}, web.balanced())
		web.finish(web.change(`placement "b"`, `placement "c"`))
		s.edit("green", "red")
		web.finish(web.change(`placement "c"`, `placement "d"`))
		assert.Equal(t, map[string]int{"blue": 2, "red": 2}, web.balanced())
		web.expectOnly(4)
	})
}

func TestAPluginThatCannotReconfigureReplacesUntilItIsUpgraded(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(func(f *faults) { f.dated = true })
		web := s.behindBlue(distant(), scaler(3, update("max_surge = 1")))
		web.finish(web.change("blue", "green"))
		web.expect(surgeOfOne(3), 6, 3)

		s.cloud.script(func(f *faults) { f.dated = false })
		s.restart()
		assert.False(t, s.plan().Changed)
		web.finish(web.change("green", "blue"))
		assert.Equal(t, map[string]int{"blue": 3}, web.balanced())
		web.expect(surgeOfOne(3), 6, 3)
	})
}

func TestALargeGroupChangesInPlaceInBatches(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		const size, batch = 2000, 50
		s.cloud.script(func(f *faults) { f.balanced = true })
		s.settle(lab("max_batch = 50", `latency = "1s"`, `poll_interval = "30s"`), inBlue(scaler(size)))
		web, most := s.web(), 0
		web.change("blue", "green")
		web.awaitSteadyWhile(func(status fleet.GroupStatus) {
			most = max(most, len(status.Intents))
			require.False(t, slices.ContainsFunc(status.Intents, func(i fleet.IntentStatus) bool { return i.Kind != "reconfigure" }))
		})
		web.expectMoved(size, "green")
		assert.Equal(t, size/batch, s.cloud.calls("Reconfigure"))
		assert.Equal(t, 32, most)
		assert.Equal(t, []int{0, size}, lo.Map(web.history(), func(r fleet.RevisionSummary, _ int) int { return r.Instances }))
	})
}
