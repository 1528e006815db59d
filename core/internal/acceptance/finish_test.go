package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

func (c *cloud) turnAway(id string) { c.script(func(f *faults) { f.turnedAway = id }) }

// awaitWithout waits for a steady group that no longer has an instance, and whose removal was never called off.
func (g group) awaitWithout(id string) {
	g.t.Helper()
	g.eventually(id+" to go", func() bool { return !slices.Contains(g.ids(), id) })
	g.awaitSteady()
	assert.NotContains(g.t, g.log.String(), "removal-called-off")
}

func TestOnlyTheNewInstanceThatItsBalancerTurnsAwayIsReplaced(t *testing.T) {
	forEach(t, map[string]string{"a long deadline": `"10m"`, "a short one": `"1m"`}, func(t *testing.T, s *site, deadline string) {
		web := s.live(distant(), scaler(1, update("deadline = "+deadline)))
		web.scale(4)
		web.awaitCreates(4)
		refused := web.ids()[2]
		s.cloud.turnAway(refused)
		web.awaitWithout(refused)
		assert.Equal(t, deeds{creates: 5, destroys: 1}, deedsOf(web.verdict()))
	})
}

func TestAnInstanceThatItsBalancerDoesNotTakeBackIsReplaced(t *testing.T) {
	for name, comeBack := range map[string]func(g group, id string){
		"from a reboot": func(g group, id string) { g.doTo(fleet.VerbReboot, id) },
		"from standby": func(g group, id string) {
			g.setAside(id)
			g.doTo(fleet.VerbExitStandby, id)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEach(t, bothKinds(update(`deadline = "2m"`)), func(t *testing.T, s *site, groupBlock string) {
				g := s.live(distant(), groupBlock)
				ids, began := g.ids(), moment()
				s.cloud.turnAway(ids[0])
				comeBack(g, ids[0])
				g.awaitWithout(ids[0])
				assert.Greater(t, s.when("destroy", ids[0]).Sub(began), 2*time.Minute)
				assert.Subset(t, g.ids(), ids[1:])
				assert.Len(t, g.ids(), 3)
			})
		})
	}
}

func TestAVerdictOfNotFinishedOutlastsAFailoverInTheDrain(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(distant(), quorum(`drain_time = "30s"`, update(`deadline = "2m"`)))
		refused := db.ids()[0]
		s.cloud.turnAway(refused)
		db.doTo(fleet.VerbReboot, refused)
		db.await("its removal", func(status fleet.GroupStatus) bool {
			return s.cloud.calls("Reboot") > 0 && len(status.Intents) == 2
		})
		s.failOver()
		db.awaitWithout(refused)
	})
}

func TestAnInstanceThatHasServedIsNotReplacedForAFailingCall(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(distant(), quorum(update(`deadline = "2m"`)))
		s.cloud.refuse("Finish", sdk.Errorf(sdk.Unknown, "internal error"))
		db.doTo(fleet.VerbReboot, "a")
		s.awaitOp("reboot", 1)
		s.idle(10 * time.Minute)
		s.cloud.refuse("Finish", nil)
		db.awaitSteady()
		assert.Equal(t, deeds{creates: 3, reboots: 1}, deedsOf(db.verdict()))
	})
}

func TestAnInstanceThatLeavesStandbyImpairedHasTheDeadlineToBeFoundSound(t *testing.T) {
	forEach(t, bothKinds(update(`deadline = "2m"`)), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(distant(), groupBlock)
		ids := g.ids()
		comeBack := func() time.Time {
			g.setAside(ids[0])
			s.cloud.impair(ids[0])
			s.idle(time.Minute)
			g.doTo(fleet.VerbExitStandby, ids[0])
			return moment()
		}
		comeBack()
		time.Sleep(time.Minute)
		s.failOver()
		s.cloud.byHand("heal", ids[:1], func(m *machine) {
			sound := m.now()
			sound.Impaired = false
			s.cloud.show(m, sound)
		})
		g.awaitSteady()
		assert.Equal(t, ids, g.ids())

		left := comeBack()
		g.awaitWithout(ids[0])
		assert.InDelta(t, 125, s.when("destroy", ids[0]).Sub(left).Seconds(), 10)
	})
}
