package placement_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

// workers is the placement example, running.
type workers struct {
	*harness.Core
	main, other harness.Cloud
}

func startWorkers(t *testing.T, args ...string) workers {
	t.Helper()
	lab := example(t, "placement")
	w := workers{Core: lab.Start("a", args...), main: lab.Cloud("run/main"), other: lab.Cloud("run/other")}
	w.AwaitSteady("workers")
	return w
}

func (w workers) judge(since time.Time) harness.Verdict {
	return harness.Merge(w.main.Journal(), w.other.Journal()).Judge("batch", since)
}

// zones counts the live workers by zone, and those of the other cloud under "other".
func (w workers) zones() map[string]int {
	counts := map[string]int{}
	for _, machine := range w.main.Judge("batch").Group("workers").Live {
		counts[machine.Template.Zone]++
	}
	for range w.other.Judge("batch").Group("workers").Live {
		counts["other"]++
	}
	return counts
}

func TestWorkersOverflowInPriorityOrderAndReturn(t *testing.T) {
	t.Parallel()
	w := startWorkers(t, "--var", "rebalance_after=1s")
	w.Must("scale", "workers", "6", "--wait")
	require.Equal(t, map[string]int{"a": 3, "b": 3}, w.zones())

	outage := time.Now()
	for zone, capacity := range map[string]string{"a": "0", "b": "4", "c": "1"} {
		w.main.Hand("capacity", zone, capacity)
	}
	spreads := []map[string]int{{"a": 2, "b": 4}, {"a": 1, "b": 4, "c": 1}, {"b": 4, "c": 1, "other": 1}}
	for _, machine := range w.judge(outage).Group("workers").Live {
		if machine.Template.Zone != "a" {
			continue
		}
		creates := w.judge(outage).Group("workers").Creates
		w.main.Hand("kill", machine.ID)
		harness.Eventually(t, "a replacement", func() bool { return w.judge(outage).Group("workers").Creates > creates })
		w.Must("wait", "workers")
		require.Equal(t, spreads[0], w.zones())
		spreads = spreads[1:]
	}
	require.Empty(t, spreads)
	assert.Contains(t, w.Must("status", "workers"), "elsewhere")
	assert.Contains(t, w.Must("events", "workers"), "placement a is full")
	assert.Zero(t, w.judge(outage).Check(t, "workers", harness.Limits{MaxLive: 6}).Destroys)

	w.main.Hand("capacity", "a", "none")
	harness.Eventually(t, "the workers to return", func() bool { return maps.Equal(w.zones(), map[string]int{"a": 3, "b": 3}) })
	w.Must("wait", "workers")
	verdict := w.judge(outage).Check(t, "workers", harness.Limits{MaxLive: 6 + 2, MinHealthy: 6})
	assert.Equal(t, 3+3, verdict.Creates, "each worker should have moved back once")
}
