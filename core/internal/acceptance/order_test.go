package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// tier is a group whose image is its name and a version, such as "db-1".
func tier(name string, body ...string) string {
	return strings.Replace(groupBlock(name, body...), `"v1"`, fmt.Sprintf(`"%s-1"`, name), 1)
}

func after(names ...string) string {
	return "depends_on = [group." + strings.Join(names, ", group.") + "]"
}

// chain is db, then web, then lb.
func chain(db ...string) string {
	return unhurried + tier("db", append(db, threeMembers)...) + tier("web", "size = 2", after("db")) + tier("lb", "size = 1", after("web"))
}

func (s *site) lb() group { return s.group("lb") }

// bump gives the named tiers their second image, in one apply.
func (s *site) bump(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.edit(name+"-1", name+"-2")
	}
	s.apply()
}

// turns returns the groups that the cloud has worked for since so many entries, naming each once for each spell.
// It also requires that a spell begins only once the last one's instances have booted or gone.
func (s *site) turns(since int) (names []string) {
	s.t.Helper()
	groupOf := map[string]string{}
	var doneAt time.Time
	for i, entry := range s.entries("create", "destroy") {
		if entry.Op == "create" {
			groupOf[entry.ID] = entry.Tags[instance.TagGroup]
		}
		if i < since {
			continue
		}
		if name := groupOf[entry.ID]; len(names) == 0 || names[len(names)-1] != name {
			assert.False(s.t, entry.Time.Before(doneAt), "%s began before %v was done", name, names)
			names = append(names, name)
		}
		doneAt = slices.MaxFunc([]time.Time{doneAt, entry.RunningAt, entry.GoneAt}, time.Time.Compare)
	}
	return names
}

func (s *site) mark() int { return len(s.entries("create", "destroy")) }

func (s *site) mustPrune() {
	s.t.Helper()
	_, err := s.prune()
	require.NoError(s.t, err)
}

func TestAStackStartsRollsAndGoesInOrder(t *testing.T) {
	type variant struct {
		size      int
		failovers bool
	}
	forEach(t, map[string]variant{"small": {2, false}, "large": {300, false}, "across failovers": {2, true}}, func(t *testing.T, s *site, v variant) {
		upset := func() {
			for i := 0; i < 8 && v.failovers; i++ {
				time.Sleep(250 * time.Millisecond)
				s.failOver()
			}
		}
		s.write(strings.Replace(chain(), "size = 2", fmt.Sprint("size = ", v.size), 1))
		s.start()
		upset()
		s.awaitAllSteady()
		require.Equal(t, []string{"db", "web", "lb"}, s.turns(0))

		rolled := s.mark()
		s.edit("-1", "-2")
		assert.Equal(t, [][]string{{"db"}, {"web"}, {"lb"}}, s.plan().Stages)
		s.apply()
		assert.False(t, s.plan().Changed, "a wait is no change")
		upset()
		s.awaitAllSteady()
		require.Equal(t, []string{"db", "web", "lb"}, s.turns(rolled))
		assert.Equal(t, map[string]int{"web-2": v.size}, s.web().images())
		s.db().expect(quorumOfThree, 6, 3)

		pruned := s.mark()
		s.write(unhurried)
		s.mustPrune()
		upset()
		s.db().awaitGone()
		assert.Equal(t, []string{"lb", "web", "db"}, s.turns(pruned))
	})
}

func TestOrderPassesThroughAGroupThatDoesNotChange(t *testing.T) {
	forEach(t, map[string]bool{"by files": false, "by a saved plan": true}, func(t *testing.T, s *site, saved bool) {
		s.settle(chain(update("canary = 1")))
		rolled := s.mark()
		s.edit("db-1", "db-2")
		s.edit("lb-1", "lb-2")
		plan := s.plan()
		assert.Equal(t, [][]string{{"db"}, {"lb"}}, plan.Stages)
		assert.Equal(t, fleet.ActionNone, plan.Groups[2].Action)
		proposal := s.proposal()
		if saved {
			proposal.Review = plan.Review
		}
		_, err := s.core.Apply(t.Context(), proposal)
		require.NoError(t, err)
		s.lb().awaitPhase(fleet.Updating, "remuda rollout promote db")
		s.web().awaitSteady()
		s.failOver()
		s.idle(time.Minute)
		assert.Equal(t, "db", s.lb().status().WaitsFor.Canary)
		s.db().do(fleet.VerbPromote)
		s.awaitAllSteady()
		assert.Equal(t, []string{"db", "lb"}, s.turns(rolled))
	})
}

func TestADiamondWaitsForBothSides(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", threeMembers), tier("api", "size = 1", after("db")), tier("web", "size = 2", after("db"), update("canary = 1")),
			tier("lb", "size = 1", after("api", "web")))
		s.edit("-1", "-2")
		assert.Equal(t, [][]string{{"db"}, {"api", "web"}, {"lb"}}, s.plan().Stages)
		s.apply()
		s.web().awaitCanary()
		s.group("api").awaitSteady()
		s.group("api").finish(s.group("api").do(fleet.VerbUndo))
		s.web().finish(s.web().do(fleet.VerbPromote))
		s.lb().awaitPhase(fleet.Blocked, "the change to api was undone")
		assert.Zero(t, s.lb().createsOf("lb-2"))
		s.apply()
		s.awaitAllSteady()
		assert.Equal(t, map[string]int{"lb-2": 1}, s.lb().images())
	})
}

func TestDependentsStayAsTheyWereUntilAFailureIsDealtWith(t *testing.T) {
	type remedy struct {
		act func(*site)
		db  string
	}
	forEach(t, map[string]remedy{
		"a fix":         {func(s *site) { s.db().change(brokenImage, "db-3") }, "db-3"},
		"the old image": {func(s *site) { s.db().change(brokenImage, "db-1") }, "db-1"},
		"a promotion":   {func(s *site) { s.web().do(fleet.VerbPromote) }, "db-1"},
		"the same again": {func(s *site) {
			s.db().awaitRevert(s.apply()[0])
			s.db().awaitSteady()
			s.db().change(brokenImage, "db-3")
		}, "db-3"},
	}, func(t *testing.T, s *site, r remedy) {
		s.settle(chain(update(shortDeadline)))
		s.edit("db-1", brokenImage)
		s.bump("web", "lb")
		s.web().awaitPhase(fleet.Blocked, "revision 2 waits for db, and the change to db was reverted")
		s.lb().awaitPhase(fleet.Blocked, "revision 2 waits for web, and the change to db was reverted")
		s.db().awaitSteady()
		s.db().finish(s.db().do(fleet.VerbRestart))
		s.web().do(fleet.VerbResume)
		s.failOver()
		s.idle(time.Minute)
		s.web().expectOnly(2)

		mended := s.mark()
		r.act(s)
		s.awaitAllSteady()
		assert.Equal(t, []string{"web", "lb"}, slices.DeleteFunc(s.turns(mended), func(name string) bool { return name == "db" }))
		assert.Equal(t, map[string]int{r.db: 3}, s.db().images())
		assert.Equal(t, map[string]int{"lb-2": 1}, s.lb().images())
	})
}

func TestAWaitingGroupRepairsAndScalesAtItsStableRevision(t *testing.T) {
	forEach(t, map[string]func(*site){
		"paused":    func(s *site) { s.db().do(fleet.VerbPause); s.bump("db", "web") },
		"at canary": func(s *site) { s.bump("db", "web"); s.db().awaitCanary() },
		"halted": func(s *site) {
			s.edit("db-1", brokenImage)
			s.bump("web")
			s.web().awaitPhase(fleet.Blocked, "db is blocked")
		},
		"restarted": func(s *site) { s.bump("db", "web"); s.web().do(fleet.VerbRestart) },
	}, func(t *testing.T, s *site, hold func(*site)) {
		s.settle(chain(update("canary = 1", "auto_revert = false", shortDeadline)))
		hold(s)
		web := s.web()
		s.cloud.kill(web.ids()[0])
		web.awaitCreates(3)
		for _, size := range []int{200, 0, 3} {
			web.scale(size)
			s.failOver()
			web.await("its size", func(status fleet.GroupStatus) bool { return status.Healthy == size && len(web.ids()) == size })
		}
		assert.Zero(t, web.createsOf("web-2"))
		assert.Equal(t, []string{"db"}, web.status().WaitsFor.Groups)

		web.finish(web.do(fleet.VerbUndo))
	})
}

func TestAWaitingQuorumRepairsAndResizes(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("web", "size = 2", update("canary = 1")), tier("db", threeMembers, after("web")))
		db := s.db()
		s.edit(`"c"]`, `"c", "d"]`)
		s.bump("web")
		db.awaitSteady()
		require.Equal(t, map[string]int{"db-1": 4}, db.images())

		s.bump("db")
		db.awaitPhase(fleet.Updating, "waits for web")
		s.cloud.kill(db.members()["b"])
		db.awaitCreates(5)
		s.idle(time.Minute)
		require.Equal(t, map[string]int{"db-1": 4}, db.images())
		s.web().do(fleet.VerbPromote)
		db.awaitSteady()
		assert.Equal(t, map[string]int{"db-2": 4}, db.images())
	})
}

func TestASecondApplyToADependencyIsWaitedFor(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(chain())
		rolled := s.mark()
		s.bump("db", "web")
		s.db().awaitCreates(6)
		s.edit("db-2", "db-3")
		_, err := s.core.Apply(t.Context(), fleet.Proposal{Groups: s.proposal().Groups[:1]})
		require.NoError(t, err)
		s.awaitAllSteady()
		assert.Equal(t, []string{"db", "web"}, s.turns(rolled))
	})
}

func TestWhatHoldsNoDependentUp(t *testing.T) {
	forEach(t, map[string]func(*site){
		"an empty dependency": func(s *site) { s.web().finish(s.web().scale(0)); s.edit("web-1", "web-2") },
		"a paused one with nothing to do": func(s *site) {
			s.web().do(fleet.VerbPause)
			s.edit("size = 2", "size = 2\ndrain_time = \"1s\"")
		},
		"an ailing one that does not change": func(s *site) { s.web().do(fleet.VerbPause); s.cloud.kill(s.web().ids()[0]) },
	}, func(t *testing.T, s *site, prepare func(*site)) {
		s.settle(chain())
		prepare(s)
		s.lb().finish(s.lb().change("lb-1", "lb-2"))
		assert.Equal(t, map[string]int{"lb-2": 1}, s.lb().images())
	})
}

func TestANewGroupWaitsForAnAilingDependencyUnlessItRunsAlready(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(chain())
		s.web().do(fleet.VerbPause)
		s.cloud.kill(s.web().ids()[0])
		s.web().await("the loss", func(status fleet.GroupStatus) bool { return status.Healthy == 1 })
		s.lb().do(fleet.VerbRelease)
		s.write(chain(), tier("jobs", "size = 1", after("web"), block("warm_pool", "size = 1")))
		s.apply()
		jobs := s.group("jobs")
		jobs.awaitPhase(fleet.Converging, "the first launch waits for web, and web is paused")
		jobs.scale(2)
		s.lb().awaitSteady()
		s.cloud.kill(s.lb().ids()[0])
		s.lb().awaitCreates(2)
		assert.Zero(t, jobs.verdict().Creates)
		s.web().do(fleet.VerbResume)
		jobs.awaitSteady()
	})
}

func TestAddingADependencyReplacesNothing(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", threeMembers), tier("web", "size = 2"), tier("lb", "size = 1"))
		s.write(chain())
		s.apply()
		s.idle(time.Minute)
		assert.Equal(t, 1, s.web().awaitSteady().Revision)
	})
}

func TestANeededGroupIsNotLetGo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(chain())
		for _, verb := range []fleet.Verb{fleet.VerbDestroy, fleet.VerbRelease} {
			_, err := s.db().try(fleet.Command{Verb: verb})
			require.ErrorContains(t, err, `group "db" is needed by web`)
		}
		specs := s.proposal().Groups
		db, lb := specs[0], specs[1]
		cyclic, lost := db, db
		cyclic.Policy.DependsOn, lost.Policy.DependsOn = []string{"lb"}, []string{"absent"}
		for want, proposal := range map[string]fleet.Proposal{
			"would depend on itself, through lb, web": {Groups: []fleet.Spec{cyclic}},
			"there is no such group":                  {Groups: []fleet.Spec{lost}},
			`"web", which is to be destroyed`:         {Groups: []fleet.Spec{db, lb}, Prune: true},
		} {
			_, err := s.core.Apply(t.Context(), proposal)
			require.ErrorContains(t, err, want)
		}
		s.idle(time.Minute)

		destroyed := s.mark()
		for _, name := range []string{"lb", "web", "db", "db"} {
			s.group(name).do(fleet.VerbDestroy)
		}
		s.db().awaitGone()
		assert.Equal(t, []string{"lb", "web", "db"}, s.turns(destroyed))
	})
}

func TestAPrunedGroupOutlastsTheInstancesThatUsedIt(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", threeMembers), tier("web", "size = 2", after("db"), update(shortDeadline)))
		s.write(unhurried, tier("store", threeMembers), tier("web", "size = 2", after("store"), update(shortDeadline)))
		s.edit("web-1", brokenImage)
		s.mustPrune()
		s.db().awaitPhase(fleet.Blocked, "the destroy waits for web, and the change to web was reverted")
		s.web().awaitSteady()
		s.db().expectOnly(3)

		mended := s.mark()
		s.edit(brokenImage, "web-2")
		s.mustPrune()
		s.db().awaitGone()
		assert.Equal(t, []string{"web", "db"}, s.turns(mended))
	})
}

func TestAKeyOfForEachComesAndGoesAlone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		const each = `for_each = toset(["eu", "us"])`
		s.settle(unhurried, tier("db", each, threeMembers), tier("web", each, "size = 2", after("db[each.key]")))
		s.edit(`"eu"`, `"ap"`)
		for _, planned := range s.plan().Groups {
			assert.Equal(t, strings.HasSuffix(planned.Name, "-us"), planned.Action == fleet.ActionNone, planned.Name)
		}
		s.mustPrune()
		s.group("db-eu").awaitGone()
		s.awaitAllSteady()
		s.group("web-ap").expectOnly(2)
		s.group("web-us").expectOnly(2)
		s.group("db-us").expectOnly(3)
	})
}

func TestAWaitFollowsItsDependencyToANewName(t *testing.T) {
	forEach(t, map[string]int{"applied together": 3, "applied alone": 1}, func(t *testing.T, s *site, groups int) {
		s.settle(chain(update("canary = 1")))
		rolled := s.mark()
		s.bump("db", "web", "lb")
		s.db().awaitCanary()
		s.edit("[group.db]", `[group.cache["eu"]]`)
		s.edit(threeMembers, threeMembers+"\nfor_each = { eu = 1 }")
		s.db().relabel("cache", moved("db", `cache["eu"]`))
		proposal := s.proposal()
		proposal.Groups = proposal.Groups[:groups]
		_, err := s.core.Apply(t.Context(), proposal)
		require.NoError(t, err)
		assert.False(t, s.plan().Changed)

		cache := s.group("cache-eu")
		s.lb().awaitPhase(fleet.Updating, "remuda rollout promote cache-eu")
		_, err = cache.try(fleet.Command{Verb: fleet.VerbDestroy})
		require.ErrorContains(t, err, "needed by web")
		cache.do(fleet.VerbPromote)
		s.awaitAllSteady()
		assert.Equal(t, []string{"db", "web", "lb"}, s.turns(rolled))
		s.db().expect(quorumOfThree, 6, 3)
	})
}

func TestARenameLeavesADependentsHaltedRolloutHalted(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", threeMembers), tier("web", "size = 2", after("db"), update("auto_revert = false", shortDeadline)))
		s.web().change("web-1", brokenImage)
		s.web().awaitPhase(fleet.Blocked, "halted")
		s.edit("[group.db]", "[group.store]")
		s.db().rename("store")
		s.idle(time.Minute)
		assert.Contains(t, s.web().status().Reason, "halted")
		assert.Equal(t, 1, strings.Count(s.web().told(fleet.Warning), "apply a fix"), "it was not tried again")
	})
}

func TestAChangeInPlaceIsWaitedForAndIsNotPlannedToWait(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(func(f *faults) { f.reconfigureTime = time.Minute })
		s.settle(unhurried, inBlue(quorum()), inBlue(scaler(2, after("db"))), tier("lb", "size = 1", after("db")))
		s.edit("blue", "green")
		assert.Empty(t, s.plan().Stages)
		s.apply()
		s.eventually("both to have begun", func() bool { return len(s.db().status().Intents) > 0 && len(s.web().status().Intents) > 0 })
		s.bump("lb")
		s.lb().awaitCreates(2)
		assert.Equal(t, map[string]int{"green": 3}, s.db().balanced())
	})
}

func TestASavedPlanLetsAGroupGoOnOnlyIfItSaidSo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(chain())
		s.db().do(fleet.VerbPause)
		s.bump("db", "lb")
		early := s.plan().Review
		s.db().do(fleet.VerbUndo)
		s.db().do(fleet.VerbResume)
		s.edit("db-2", "db-1")
		proposal := s.proposal()
		proposal.Review = early
		_, err := s.core.Apply(t.Context(), proposal)
		require.NoError(t, err)
		s.idle(time.Minute)

		proposal.Review = s.plan().Review
		_, err = s.core.Apply(t.Context(), proposal)
		require.NoError(t, err)
		s.awaitAllSteady()
		assert.Equal(t, map[string]int{"lb-2": 1}, s.lb().images())
	})
}

func TestAChangeInPlaceEndsNoWait(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(func(f *faults) { f.balanced = true })
		s.settle(unhurried, tier("db", threeMembers, update("canary = 1")), inBlue(groupBlock("web", "size = 2", after("db"))))
		s.edit(`"v1"`, `"v2"`)
		s.bump("db")
		s.db().awaitCanary()
		s.web().change("blue", "green")
		s.idle(time.Minute)
		assert.Zero(t, s.web().createsOf("v2"))
		s.db().do(fleet.VerbPromote)
		s.awaitAllSteady()
		assert.Equal(t, map[string]int{"v2": 2}, s.web().images())
		assert.Equal(t, map[string]int{"green": 2}, s.web().balanced())
	})
}

func TestAPlanNamesTheGroupsThatItLeavesOutAndLetsGoOn(t *testing.T) {
	forEach(t, map[string][]string{"web, lb": {"web", "lb"}, "lb": {"lb"}}, func(t *testing.T, s *site, waiting []string) {
		s.settle(chain(update(shortDeadline)))
		s.edit("db-1", brokenImage)
		s.bump(waiting...)
		s.lb().awaitPhase(fleet.Blocked, "the change to db was reverted")
		s.db().awaitSteady()
		warningsOfDB := func(groups int) string {
			proposal := s.proposal()
			proposal.Groups = proposal.Groups[:groups]
			preview, err := s.core.Preview(t.Context(), proposal)
			require.NoError(t, err)
			return strings.Join(preview.Groups[0].Warnings, "\n")
		}
		s.edit(brokenImage, "db-1")
		assert.Empty(t, warningsOfDB(1), "it does not change")
		s.edit("db-1", "db-3")
		assert.Empty(t, warningsOfDB(3), "the plan shows them")
		assert.Contains(t, warningsOfDB(1), "does not show them: "+strings.Join(waiting, ", "))
	})
}

func TestAPlanSaysThatAPauseStopsNoPrune(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", threeMembers))
		s.db().do(fleet.VerbPause)
		s.write(unhurried)
		proposal := s.proposal()
		proposal.Prune = true
		preview, err := s.core.Preview(t.Context(), proposal)
		require.NoError(t, err)
		assert.Equal(t, []string{"the group is paused, and is destroyed all the same"}, preview.Groups[0].Warnings)
		s.mustPrune()
		s.db().awaitGone()
	})
}
