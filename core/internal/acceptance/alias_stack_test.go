package acceptance

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

func TestARenameKeepsItsPins(t *testing.T) {
	forEach(t, map[string]func(*site){
		"by a save": func(s *site) { s.apply() },
		"by a save that changes the template": func(s *site) {
			s.edit("one", "two")
			s.apply()
		},
		"while the provider is away": func(s *site) {
			s.cloud.refuse("Resolve", errors.New("no route to host"))
			plan := s.plan()
			assert.Contains(s.t, strings.Join(plan.Groups[0].Warnings, ""), "keep their pinned values")
			s.applyAsPlanned(plan)
		},
		"after a restart with the new file": func(s *site) {
			calls := s.cloud.calls("Resolve")
			s.restart()
			s.apply()
			assert.Equal(s.t, calls, s.cloud.calls("Resolve"))
		},
	}, func(t *testing.T, s *site, commit func(*site)) {
		web := s.movedOn(scaler(2))
		front := web.relabel("front", moved("web", "front"))
		commit(s)
		front.finish(front.scale(3))
		assert.Equal(t, map[string]int{"v1": 3}, web.images())
		assert.Zero(t, web.createsOf("v2"))
	})
}

func TestAPlannedRenameShowsAndMovesAPin(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.movedOn(scaler(2))
		front := web.relabel("front", moved("web", "front"))
		plan := s.plan()
		assert.Equal(t, []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"v2"`}}, plan.Groups[0].Diff)
		front.finish(s.applyAsPlanned(plan))
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
	})
}

func TestWhatASecretAliasNamedIsSecretInARename(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.point("@hunter2", "first-secret")
		s.settle(unhurried, block(`variable "image"`, `default = "@hunter2"`, "sensitive = true"), strings.Replace(scaler(1), `"v1"`, "var.image", 1))
		s.web().relabel("front", moved("web", "front"))
		s.cloud.refuse("Resolve", sdk.Errorf(sdk.Denied, "@hunter2 was first-secret"))
		_, err := s.core.Preview(t.Context(), s.proposal())
		assert.ErrorContains(t, err, "(sensitive) was (sensitive)")
	})
}

// movedOnStack runs db and then web from an alias that names v1, and then points that at v2.
func (s *site) movedOnStack(web ...string) {
	s.t.Helper()
	s.cloud.point(latest, "v1")
	s.settle(unhurried, onLatest(quorum()), onLatest(scaler(2, append(web, after("db"))...)))
	s.cloud.point(latest, "v2")
}

func TestAGroupThatWaitsRollsToThePinOfItsPlan(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.movedOnStack()
		s.db().do(fleet.VerbPause)
		plan := s.plan()
		assert.Equal(t, [][]string{{"db"}, {"web"}}, plan.Stages)
		s.applyAsPlanned(plan)

		s.cloud.point(latest, "v3")
		s.web().change("size = 2", "size = 3")
		s.failOver()
		s.web().awaitCreates(3)
		s.idle(time.Minute)
		require.Equal(t, map[string]int{"v1": 3}, s.web().images())

		resumed := s.mark()
		s.db().do(fleet.VerbResume)
		s.awaitAllSteady()
		assert.Equal(t, []string{"db", "web"}, s.turns(resumed))
		assert.Equal(t, map[string]int{"v2": 3}, s.db().images())
		assert.Equal(t, map[string]int{"v2": 3}, s.web().images())
	})
}

func TestATargetedApplyMovesOnlyItsOwnPins(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.movedOnStack()
		targeted := s.proposal()
		targeted.Groups = slices.DeleteFunc(targeted.Groups, func(spec fleet.Spec) bool { return spec.Name != "db" })
		plan, err := s.core.Preview(t.Context(), targeted)
		require.NoError(t, err)
		targeted.Basis = plan.Basis
		_, err = s.core.Apply(t.Context(), targeted)
		require.NoError(t, err)
		s.awaitAllSteady()
		s.web().finish(s.web().change("size = 2", "size = 3"))
		assert.Equal(t, map[string]int{"v2": 3}, s.db().images())
		assert.Equal(t, map[string]int{"v1": 3}, s.web().images())
	})
}

func TestEachKeyOfForEachHasItsOwnPin(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.movedOn(scaler(2))
		s.edit("size = 2", "size = 2\n"+`for_each = toset(["eu", "us"])`)
		web.relabel("web", moved("web", `web["eu"]`))
		s.apply()
		s.awaitAllSteady()
		assert.Equal(t, map[string]int{"v1": 2}, web.images())
		assert.Equal(t, map[string]int{"v2": 2}, s.group("web-us").images())

		s.applyAsPlanned(s.plan())
		s.awaitAllSteady()
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
		s.group("web-us").expectOnly(2)
	})
}

func TestAChangeInPlaceGoesOnThroughARename(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.behindBlue(distant(), scaler(3))
		web.goHalfway()
		s.edit("green", "red")
		web.rename("front").awaitSteady()
		web.expectMoved(3, "red")
	})
}
