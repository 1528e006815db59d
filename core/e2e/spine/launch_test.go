package spine_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestScaleUpOutlastsASignal(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*rig){
		"plugin killed": func(r *rig) { r.Signal(r.core.PluginPID("mock.lab"), syscall.SIGKILL) },
		"core stopped": func(r *rig) {
			require.Zero(r.t, r.core.Stop().Code)
			assert.Less(r.t, r.judge().Group("web").Creates, 120, "the core went on launching after it was told to stop")
			r.core.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, mock(`max_batch = 2`, `latency = "600ms"`), web(120))
			r.awaitCreates("web", 20)
			interrupt(r)
			r.awaitSteady()
			r.expectOnly("web", 120)
		})
	}
}

func TestScalerLaunchesInBatches(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `max_batch = 500`), web(1000))
	r.expectOnly("web", 1000)
	assert.Equal(t, 2, r.judge().Calls["Create"])
}

func TestDeadInstancesAreReplacedWithoutAPoll(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `stop_time = "500ms"`), web(3), db)
	for _, name := range []string{"web", "db"} {
		ids := r.live(name)
		r.cloud.Hand("kill", ids[0])
		r.awaitCreates(name, 4)
		r.cloud.Hand("stop", ids[1])
		r.awaitCreates(name, 5)
		r.core.AwaitSteady(name)
		r.expect(name, harness.Limits{MaxLive: 3, MinHealthy: 3}, 5, 1)
	}
}
