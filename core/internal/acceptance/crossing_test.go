package acceptance

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// These tests are of where pools, notices, reboots and standby meet other features.

const patientProbe = "health {\n command = [\"probe\"]\n interval = \"5s\"\n failures = 3\n grace = \"2m\"\n}"

func TestAPoolWhoseInstancesDoNotSurviveASecondBootIsDoneWithout(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(`poll_interval = "5s"`), scaler(2, patientProbe, warmPool(1)))
		muteStopped := func() {
			s.cloud.locked(func() {
				for _, m := range s.cloud.machines {
					m.mute = m.mute || m.now().State == instance.Stopped
				}
			})
		}
		muteStopped()
		began := moment()
		web.scale(3)
		for range 900 {
			time.Sleep(time.Second)
			muteStopped()
		}
		assert.Len(t, web.inService(), 3)
		assert.Equal(t, deeds{creates: 2, destroys: 1, stops: 1, starts: 1}, deedsOf(web.since(began, harness.Limits{MaxLive: 3, MaxPool: 1})))
	})
}

func TestAPoolWithoutAHealthCheckWaitsForMinHealthyTime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		id := s.live(slowBoot(), scaler(1, warmPool(1), update(`min_healthy_time = "2m"`))).pool()[0]
		assert.GreaterOrEqual(t, s.when("power_off", id).Sub(s.when("create", id)), 140*time.Second)
		assert.Empty(t, s.plan().Groups[0].Warnings)

		s.edit(`min_healthy_time = "2m"`, "")
		assert.Contains(t, strings.Join(s.plan().Groups[0].Warnings, "\n"), "in mid-setup")
	})
}

func TestAPoolOutlastsARelease(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, probed, warmPool(2)))
		began := moment()
		web.do(fleet.VerbRelease)
		s.apply()
		web.awaitRest()
		web.scale(4)
		web.awaitRest()
		assert.Equal(t, deeds{creates: 2, stops: 2, starts: 2}, deedsOf(web.since(began, harness.Limits{MaxLive: 4, MaxPool: 2})))
	})
}

func TestARebootedInstanceIsNotTakenForTheSurplusDuringACanary(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(3, probed, update("canary = 1")))
		web.change("v1", "v2")
		web.awaitCanary()
		id, began := web.idsOf("v1")[0], moment()
		web.doTo(fleet.VerbReboot, id)
		time.Sleep(3 * time.Minute)
		assert.Equal(t, "withdraw, deregister, reboot, register, serve", s.life(id, began))
		assert.Len(t, web.ids(), 3)
	})
}

func TestAProtectedMemberServesUntilItsNoticeRunsOut(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(probed))
		a, began := db.members()["a"], moment()
		db.doTo(fleet.VerbProtect, a)
		s.cloud.warn(instance.Termination, 10*time.Minute, a)
		time.Sleep(9 * time.Minute)
		assert.Equal(t, "notice", s.life(a, began))
		assert.Contains(t, db.status().Reason, "is protected, so it serves until")
		time.Sleep(50 * time.Second)
		assert.Equal(t, "notice, withdraw, deregister", s.life(a, began))
	})
}

func TestAMemberOnStandbyThatListsOmitGetsNoTwin(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(patientProbe))
		a := db.members()["a"]
		db.setAside(a)
		began := moment()
		s.cloud.omit(5, a)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, deeds{}, deedsOf(db.since(began, harness.Limits{MaxLive: 3})))
	})
}

func TestANoticeThatEverySubstituteGetsIsFollowedOnce(t *testing.T) {
	forEach(t, map[string]instance.NoticeKind{"maintenance": instance.Maintenance, "termination": instance.Termination}, func(t *testing.T, s *site, kind instance.NoticeKind) {
		web := s.live(slowBoot(), scaler(2, probed))
		began, warned := moment(), map[string]bool{}
		for range 60 {
			for _, id := range web.inService() {
				if !warned[id] {
					warned[id] = true
					s.cloud.warn(kind, 7*day, id)
				}
			}
			time.Sleep(10 * time.Second)
		}
		assert.Equal(t, deeds{creates: 2, destroys: 2}, deedsOf(web.since(began, harness.Limits{MaxLive: 3, MinHealthy: 2})))
	})
}

func TestMaintenanceDoesNotCostASmallQuorumItsMajority(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), groupBlock("db", `members = ["a"]`, probed))
		a, began := db.ids()[0], moment()
		s.cloud.warn(instance.Maintenance, time.Hour, a)
		time.Sleep(5 * time.Minute)
		assert.Equal(t, "notice", s.life(a, began))
	})
}

func TestACoreStepsDownForItsOwnWarnedInstanceWithoutWaitingForASubstitute(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.self = "cloud-00001"
		web := s.live(slowBoot(), scaler(2, probed))
		require.Contains(t, web.ids(), s.self)
		s.cloud.script(func(f *faults) { f.extraBootTime = 3 * time.Minute })
		s.cloud.warn(instance.Termination, spotWarning, s.self)
		time.Sleep(spotWarning - 10*time.Second)
		assert.Contains(t, web.status().Reason, "another core")
	})
}

func TestAPausedGroupWarnsOfATermination(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, probed))
		web.do(fleet.VerbPause)
		s.cloud.warn(instance.Termination, spotWarning, web.ids()[0])
		web.awaitWarning("neither drains nor replaces it")
	})
}
