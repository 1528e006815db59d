package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

var withAndWithoutTokens = map[string]string{"tokens": "idempotent = true", "no tokens": "idempotent = false"}

func (s *site) requireLostCreate() {
	s.t.Helper()
	lost := slices.ContainsFunc(s.journal(), func(e harness.Entry) bool { return e.Method == "Create" && e.Lost })
	require.True(s.t, lost, "no reply to a create was lost, so the test shows nothing")
}

func TestLagLostRepliesAndACrashTogetherMakeNoSurplus(t *testing.T) {
	forEach(t, withAndWithoutTokens, func(t *testing.T, s *site, idempotent string) {
		// Small, slow batches keep the launch going for long enough to be cut in two.
		s.write(lab(idempotent, `list_lag = "3s"`, `lost_reply_rate = 0.3`, `watch = false`, `max_batch = 2`, `latency = "600ms"`), scaler(100), quorum())
		s.start()
		s.web().awaitCreates(1)
		s.crash()
		require.Less(t, s.web().verdict().Creates, 100, "the launch was over before the crash")
		s.start()
		s.awaitAllSteady()
		s.idle(time.Minute)

		s.requireLostCreate()
		s.web().expectOnly(100)
		s.db().expectOnly(3)
	})
}

func TestLaggingListsMakeNoSurplus(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.settle(lab(`list_lag = "3s"`, `watch = false`), scaler(100), quorum())
		s.idle(time.Minute)
		s.web().expectOnly(100)
		s.db().expectOnly(3)
	})
}

func TestLostReplyMakesOneInstance(t *testing.T) {
	forEach(t, withAndWithoutTokens, func(_ *testing.T, s *site, idempotent string) {
		s.patience = 10 * time.Minute
		s.settle(lab(idempotent, `lost_reply_rate = 0.5`, `list_lag = "1s"`, `max_batch = 1`), scaler(20), quorum())
		s.idle(time.Minute)
		s.requireLostCreate()
		s.web().expectOnly(20)
		s.db().expectOnly(3)
	})
}

func TestCrashBetweenACreateAndItsRecordMakesOneInstance(t *testing.T) {
	forEach(t, withAndWithoutTokens, func(_ *testing.T, s *site, idempotent string) {
		// The reply follows the create by half the latency, and the next core's first list is too early to show it.
		s.write(lab(idempotent, `latency = "2s"`, `list_lag = "3s"`, `watch = false`), scaler(1))
		s.start()
		s.web().awaitCreates(1)
		s.edit(`latency = "2s"`, "")
		s.failOver()
		s.awaitAllSteady()
		s.idle(time.Minute)
		s.web().expectOnly(1)
	})
}

func TestInterruptedScaleUpEndsAtItsSize(t *testing.T) {
	forEach(t, map[string]func(*site){
		"term ended": func(s *site) {
			require.NoError(s.t, s.core.StepDown(s.t.Context()))
			s.eventually("another term", func() bool { _, err := s.core.History("web"); return err == nil })
		},
		"core stopped": func(s *site) {
			s.stop()
			assert.Less(s.t, s.web().verdict().Creates, 200, "the core went on launching after it was told to stop")
			s.start()
		},
	}, func(_ *testing.T, s *site, interrupt func(*site)) {
		s.write(lab(`max_batch = 2`, `latency = "600ms"`), scaler(200))
		s.start()
		s.web().awaitCreates(20)
		interrupt(s)
		s.awaitAllSteady()
		s.web().expectOnly(200)
	})
}

func TestInstanceThatStaysOutOfListsIsWaitedFor(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.write(lab(`list_lag = "5m"`), scaler(2), quorum())
		s.start()
		s.web().awaitPhase(fleet.Converging, "not yet in the provider's lists")
		time.Sleep(time.Minute)
		s.failOver()
		time.Sleep(time.Minute)
		s.db().awaitPhase(fleet.Converging, "not yet in the provider's lists")

		s.patience = 10 * time.Minute
		s.awaitAllSteady()
		s.web().expectOnly(2)
		s.db().expectOnly(3)
	})
}

func TestInstancesThatNeverAppearAreBoundedAndExplained(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.write(lab(`list_lag = "1000h"`), scaler(5))
		s.start()
		web := s.web()
		web.awaitPhase(fleet.Converging, "5 instances are created but not yet in the provider's lists")
		s.idle(time.Minute)
		assert.Contains(t, web.status().Reason, "not yet in the provider's lists")
		web.expectOnly(5)

		web.do(fleet.VerbDestroy)
		s.eventually("the unlisted instances to be destroyed by ID", func() bool { return len(web.ids()) == 0 })
	})
}

func TestLaunchesInFlightAreBounded(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.write(lab(`max_batch = 1`, `latency = "1s"`), scaler(1000))
		s.start()
		const bound = 16
		s.web().awaitCreates(bound + 1)
		// A call takes a second, so calls that take effect less than a second apart were in flight together.
		live := s.web().verdict().Live
		assert.GreaterOrEqual(t, live[bound].Time.Sub(live[0].Time), time.Second)
	})
}

func TestDestroyDuringAScaleUpLeavesNothing(t *testing.T) {
	forEach(t, map[string]string{"no lag": `list_lag = "0s"`, "lag": `list_lag = "1s"`}, func(t *testing.T, s *site, lag string) {
		s.write(lab(`max_batch = 5`, `latency = "300ms"`, lag), scaler(2000))
		s.start()
		web := s.web()
		web.awaitCreates(20)
		web.do(fleet.VerbDestroy)
		web.awaitGone()
		assert.Empty(t, web.ids())

		s.idle(time.Minute)
		created := web.verdict().Creates
		assert.Less(t, created, 2000, "the scale-up ran to its end")
		web.expect(harness.Limits{MaxLive: 2000}, created, created)
	})
}
