package acceptance

import (
	"maps"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// harms each leave an instance in need of a replacement.
var harms = map[string]func(*cloud, ...string){
	"impaired": (*cloud).impair, "failed probes": (*cloud).silence, "stopped": (*cloud).stop,
}

// planned returns the instances that a plan would replace or destroy.
func (s *site) planned() (ids []string) {
	s.t.Helper()
	for _, change := range s.plan().Groups[0].Instances {
		if change.Action == fleet.ActionReplace || change.Action == fleet.ActionDestroy {
			ids = append(ids, change.IDs...)
		}
	}
	return ids
}

func TestAPlanShowsTheRepairThatFollowsAResume(t *testing.T) {
	t.Parallel()
	for name, start := range eitherKind {
		t.Run(name, func(t *testing.T) {
			forEach(t, harms, func(t *testing.T, s *site, harm func(*cloud, ...string)) {
				g := start(s, probed)
				g.do(fleet.VerbPause)
				ill := g.ids()[1]
				harm(s.cloud, ill)
				s.idle(10 * time.Second)
				assert.Equal(t, []string{ill}, s.planned())

				g.finish(g.do(fleet.VerbResume))
				assert.NotContains(t, g.ids(), ill)
				assert.Equal(t, 1, g.verdict().Destroys)
			})
		})
	}
}

func TestAPlanShowsNoRepairThatWillNotHappen(t *testing.T) {
	forEach(t, map[string]func(group){
		"the breaker is open": func(web group) { web.openBreaker() },
		"it is protected": func(web group) {
			web.doTo(fleet.VerbProtect, web.ids()[0])
			web.cloud.impair(web.ids()[0])
		},
	}, func(t *testing.T, s *site, harm func(group)) {
		harm(s.steadyScaler(4, probed))
		assert.Empty(t, s.planned())
		s.idle(time.Minute)
	})
}

func TestOnlyALowerRevisionIsGoneBackTo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1)
		web.finish(web.change("v1", "v2"))
		web.finish(web.change("v2", "v3"))
		back := web.change("v3", "v2")
		assert.Equal(t, "update web from revision 3 back to 2", back.Message)
		web.finish(back)
		again := web.change("v2", "v3")
		assert.Equal(t, "update web from revision 2 to 3, which was applied before", again.Message)
		web.finish(again)

		web.finish(web.command(fleet.Command{Verb: fleet.VerbUndo, Revision: 1}))
		forward := web.command(fleet.Command{Verb: fleet.VerbUndo, Revision: 3})
		assert.Contains(t, forward.Message, "from revision 1 to 3")
		assert.NotContains(t, web.told(fleet.Info), "back to 3")
	})
}

func TestTheLossOfAnInstanceIsAWarning(t *testing.T) {
	cases := maps.Clone(harms)
	cases["killed"] = (*cloud).kill
	forEach(t, cases, func(t *testing.T, s *site, harm func(*cloud, ...string)) {
		s.settle(unhurried, scaler(4, probed), quorum(probed))
		for _, g := range []group{s.web(), s.db()} {
			ids := g.ids()
			harm(s.cloud, ids[0])
			g.awaitCreates(len(ids) + 1)
			g.awaitSteady()
			assert.Contains(t, g.told(fleet.Warning), ids[0])
		}
	})
}

func TestAnOrdinaryChangeIsNoWarning(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed, everyHook)
		g.finish(g.change("v1", "v2"))
		g.finish(g.doTo(fleet.VerbReplace, g.ids()[0]))
		assert.Contains(t, g.told(fleet.Info), "removing")
		assert.Empty(t, g.told(fleet.Warning))
	})
}

func TestANewGroupThatNeverGetsHealthySaysWhatToDo(t *testing.T) {
	type failing struct{ name, file, image string }
	deadline := update(`deadline = "30s"`)
	forEach(t, map[string]failing{
		"one instance":      {"web", scaler(1, probed, deadline), muteImage},
		"a scaler":          {"web", scaler(4, probed, deadline), muteImage},
		"a quorum":          {"db", quorum(probed, deadline), muteImage},
		"one, but impaired": {"web", scaler(1, deadline), brokenImage},
	}, func(t *testing.T, s *site, f failing) {
		s.write(unhurried, f.file)
		s.edit("v1", f.image)
		s.start()
		g := s.group(f.name)
		time.Sleep(time.Minute)
		for range 60 {
			time.Sleep(time.Second)
			status := g.status()
			require.Equal(t, fleet.Blocked, status.Phase, status.Reason)
			require.Contains(t, status.Reason, "`remuda ")
		}
		assert.NotEmpty(t, g.told(fleet.Warning))

		g.change(f.image, "v2")
		g.awaitSteady()
		assert.Empty(t, g.idsOf(f.image))
	})
}

func TestAShrinkIsNotToldAsGoingBack(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		db.finish(db.change(`"c"]`, `"c", "d", "e"]`))
		s.edit(`"c", "d", "e"]`, `"c"]`)
		changes := s.plan().Groups[0].Instances
		require.Len(t, changes, 2)
		for _, change := range changes {
			assert.Contains(t, change.Data, "own disk is lost")
		}
		shrink := s.apply()[0]
		assert.Equal(t, "update db: remove 2 members (d, e)", shrink.Message)
		db.finish(shrink)

		s.edit("v1", "v2")
		assert.Empty(t, s.plan().Groups[0].Instances[0].Data, "a member that is replaced stays")
	})
}

func TestAPlanTellsOfTheDataOfAMemberThatHasNoInstance(t *testing.T) {
	forEach(t, map[string]string{"it retires": groupBlock("db", `members = ["a", "b"]`), "the group goes": ""}, func(t *testing.T, s *site, file string) {
		db := s.steadyQuorum()
		s.cloud.refuse("Create", sdk.Errorf(sdk.Denied, "no"))
		s.cloud.kill(db.members()["c"])
		s.idle(5 * time.Minute)
		s.write(unhurried, file)
		preview, err := s.prune()
		require.NoError(t, err)
		changes := lo.Filter(preview.Groups[0].Instances, func(change fleet.InstanceChange, _ int) bool { return change.Slot == "c" })
		require.Len(t, changes, 1)
		assert.Equal(t, fleet.ActionDestroy, changes[0].Action)
		assert.Zero(t, changes[0].Count)
		assert.Contains(t, changes[0].Data, "instance.mock.lab")
	})
}

func TestANewGroupHasNoOldValues(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.steadyQuorum()
		s.write(unhurried, scaler(3, update("max_surge = 2")))
		assert.Equal(t, []fleet.Difference{
			{Path: "size", New: "3"}, {Path: "update.max_surge", New: `"2"`}, {Path: "provider", New: `"mock.lab"`}, {Path: "template.image", New: `"v1"`},
		}, s.plan().Groups[0].Diff)
	})
}
