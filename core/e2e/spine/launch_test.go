package spine_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// withAndWithoutTokens runs a test against a provider that honours launch tokens, and one that does not.
func withAndWithoutTokens(t *testing.T, test func(t *testing.T, idempotent string)) {
	t.Parallel()
	t.Run("tokens", func(t *testing.T) { test(t, "idempotent = true") })
	t.Run("no tokens", func(t *testing.T) { test(t, "idempotent = false") })
}

func (r *rig) requireLostCreate() {
	r.t.Helper()
	lost := slices.ContainsFunc(r.cloud.Journal(), func(e harness.Entry) bool { return e.Method == "Create" && e.Lost })
	require.True(r.t, lost, "no reply to a create was lost, so the test shows nothing")
}

func TestLagLostRepliesAndACrashTogetherMakeNoSurplus(t *testing.T) {
	withAndWithoutTokens(t, func(t *testing.T, idempotent string) {
		// Small, slow batches keep the launch going for long enough to be cut in two.
		r := start(t, mock(idempotent, `poll_interval = "1s"`, `list_lag = "3s"`, `lost_reply_rate = 0.3`,
			`watch = false`, `max_batch = 2`, `latency = "600ms"`), web(100), db)
		r.awaitCreates("web", 1)
		r.core.Kill()
		require.Less(t, r.judge().Group("web").Creates, 100, "the launch was over before the kill")
		r.core.Start()
		r.awaitSteady()
		r.idle()

		r.requireLostCreate()
		r.expectOnly("web", 100)
		r.expectOnly("db", 3)
	})
}

func TestLaggingListsMakeNoSurplus(t *testing.T) {
	r := startSteady(t, mock(`poll_interval = "1s"`, `list_lag = "3s"`, `watch = false`), web(100), db)
	r.idle()
	r.expectOnly("web", 100)
	r.expectOnly("db", 3)
}

func TestLostReplyMakesOneInstance(t *testing.T) {
	withAndWithoutTokens(t, func(t *testing.T, idempotent string) {
		r := startSteady(t, mock(idempotent, `lost_reply_rate = 0.5`, `list_lag = "1s"`, `max_batch = 1`), web(20), db)
		r.idle()
		r.requireLostCreate()
		r.expectOnly("web", 20)
		r.expectOnly("db", 3)
	})
}

func TestCrashBetweenACreateAndItsRecordMakesOneInstance(t *testing.T) {
	withAndWithoutTokens(t, func(t *testing.T, idempotent string) {
		// The reply follows the create by half the latency, and the next core's first list is too early to show it.
		r := start(t, mock(idempotent, `latency = "2s"`, `list_lag = "3s"`, `watch = false`), web(1))
		r.awaitCreates("web", 1)
		r.core.Kill()
		r.Edit(file, `latency = "2s"`, "")
		r.core.Start()
		r.awaitSteady()
		r.idle()
		r.expectOnly("web", 1)
	})
}

func TestInterruptedScaleUpEndsAtItsSize(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*rig){
		"plugin killed": func(r *rig) { r.Signal(r.core.PluginPID("mock.lab"), syscall.SIGKILL) },
		"term ended":    func(r *rig) { r.core.Must("cluster", "step-down", "--yes") },
		"core stopped": func(r *rig) {
			require.Zero(r.t, r.core.Stop().Code)
			assert.Less(r.t, r.judge().Group("web").Creates, 200, "the core went on launching after it was told to stop")
			r.core.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, mock(`max_batch = 2`, `latency = "600ms"`), web(200))
			r.awaitCreates("web", 20)
			interrupt(r)
			r.awaitSteady()
			r.expectOnly("web", 200)
		})
	}
}

func TestInstanceThatStaysOutOfListsIsWaitedFor(t *testing.T) {
	r := start(t, mock(`list_lag = "5m"`), web(2), db)
	r.core.AwaitPhase("web", fleet.Converging, "not yet in the provider's lists")
	r.cloud.AwaitLists(10)
	r.core.Kill()
	r.core.Start()
	r.cloud.AwaitLists(10)
	r.core.AwaitPhase("db", fleet.Converging, "not yet in the provider's lists")

	// Taking the lag away stands in for the five minutes.
	r.Edit(file, `list_lag = "5m"`, "")
	r.core.Restart()
	r.awaitSteady()
	r.expectOnly("web", 2)
	r.expectOnly("db", 3)
}

func TestInstancesThatNeverAppearAreBoundedAndExplained(t *testing.T) {
	r := start(t, mock(`list_lag = "1000h"`), web(5))
	r.core.AwaitPhase("web", fleet.Converging, "5 instances are created but not yet in the provider's lists")
	r.cloud.AwaitLists(20)
	refused(t, r.core.Run("wait", "web", "--timeout", "1s"), "not yet in the provider's lists")
	r.expectOnly("web", 5)

	r.core.Must("destroy", "web", "--yes")
	harness.Eventually(t, "the unlisted instances to be destroyed by ID", func() bool { return len(r.live("web")) == 0 })
}

func TestScalerLaunchesInBatches(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `max_batch = 500`), web(1000))
	r.expectOnly("web", 1000)
	assert.Equal(t, 2, r.judge().Calls["Create"])
}

func TestLaunchesInFlightAreBounded(t *testing.T) {
	r := start(t, mock(`max_batch = 1`, `latency = "1s"`), web(1000))
	const bound = 16
	r.awaitCreates("web", bound+1)
	// A call takes a second, so calls that take effect less than a second apart were in flight together.
	live := r.judge().Group("web").Live
	assert.GreaterOrEqual(t, live[bound].Time.Sub(live[0].Time), time.Second)
}

func TestDestroyDuringAScaleUpLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, lag := range []string{"0s", "1s"} {
		t.Run("lag "+lag, func(t *testing.T) {
			r := start(t, mock(`max_batch = 5`, `latency = "300ms"`, fmt.Sprintf("list_lag = %q", lag)), web(2000))
			r.awaitCreates("web", 20)
			r.core.Must("destroy", "web", "--yes", "--wait")
			assert.Empty(t, r.live("web"))

			r.idle()
			created := r.judge().Group("web").Creates
			assert.Less(t, created, 2000, "the scale-up ran to its end")
			r.expect("web", harness.Limits{MaxLive: 2000}, created, created)
		})
	}
}
