//go:build compat

package compat_test

import (
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

// A call to this cloud takes effect after half of its latency, and is answered after the rest.
// It has no launch tokens, so a core that repeats a launch makes a surplus.
const slowCloudFile = `
instance "mock" "slow" {
  dir        = "slow-cloud"
  latency    = "6s"
  idempotent = false
}
`

// unansweredLaunch leaves a launch at the stage create, after it has taken effect. That lasts only seconds.
func unansweredLaunch(s *site) scenario {
	s.Write("slow.hcl", slowCloudFile)
	return scenario{
		group: "creating", body: "provider = instance.mock.slow\n" + scaler(0), open: "launch create",
		arrange: func(c *core) {
			c.must("scale", "creating", "3")
			harness.Eventually(s.t, "the launch to take effect", func() bool { return len(s.live("creating")) == 3 })
		},
		between: func() { s.Edit("slow.hcl", "6s", "0s") },
		want:    outcome{3, 0, images{"v1": 3}, harness.Limits{MaxLive: 3}},
	}
}

// openIntents hold one intent open at each of the other stages.
func openIntents(s *site) []scenario {
	var undestroyable, drained, cleaned, restored, adopted string
	return []scenario{
		{
			group: "preparing", body: scaler(1, hooks), open: "launch prepare",
			arrange: func(c *core) {
				s.hold("preparing", "before_create")
				c.must("scale", "preparing", "2")
			},
			want: outcome{2, 0, images{"v1": 2}, harness.Limits{MaxLive: 2}},
		},
		{
			group: "starting", body: scaler(1, hooks), open: "launch start",
			arrange: func(c *core) {
				s.hold("starting", "after_healthy")
				c.must("scale", "starting", "2")
			},
			finish: func(*core) {
				for _, id := range s.live("starting") {
					assert.Equal(s.t, 1, s.hookRuns("starting", "after_healthy", id))
				}
			},
			want: outcome{2, 0, images{"v1": 2}, harness.Limits{MaxLive: 2}},
		},
		{
			group: "draining", body: scaler(2, hooks), open: "remove drain",
			arrange: func(c *core) {
				s.hold("draining", "before_destroy")
				drained = s.live("draining")[0]
				c.must("replace", "draining", drained, "--yes")
			},
			finish: func(*core) {
				assert.NotContains(s.t, s.live("draining"), drained)
				assert.Equal(s.t, 1, s.hookRuns("draining", "before_destroy", drained))
			},
			want: outcome{3, 1, images{"v1": 2}, harness.Limits{MaxLive: 3, MinHealthy: 2}},
		},
		{
			group: "destroying", body: scaler(1, hooks), open: "remove destroy",
			arrange: func(c *core) {
				undestroyable = s.live("destroying")[0]
				s.cloud.Hand("protect", undestroyable)
				c.must("scale", "destroying", "0")
			},
			unblock: func() { s.cloud.Hand("unprotect", undestroyable) },
			finish: func(*core) {
				assert.Equal(s.t, 1, s.hookRuns("destroying", "before_destroy", undestroyable))
				assert.Equal(s.t, 1, s.hookRuns("destroying", "after_destroy", undestroyable))
			},
			want: outcome{1, 1, images{}, harness.Limits{MaxLive: 1}},
		},
		{
			group: "cleaning", body: scaler(1, hooks), open: "remove cleanup",
			arrange: func(c *core) {
				s.hold("cleaning", "after_destroy")
				cleaned = s.live("cleaning")[0]
				c.must("scale", "cleaning", "0")
			},
			finish: func(*core) { assert.Equal(s.t, 1, s.hookRuns("cleaning", "after_destroy", cleaned)) },
			want:   outcome{1, 1, images{}, harness.Limits{MaxLive: 1}},
		},
		{
			group: "restoring", body: scaler(1, hooks), open: "restore start",
			arrange: func(c *core) {
				s.hold("restoring", "before_destroy")
				s.hold("restoring", "after_healthy")
				restored = s.live("restoring")[0]
				c.must("scale", "restoring", "0")
				c.awaitIntent("restoring", "remove drain")
				c.must("scale", "restoring", "1")
			},
			finish: func(*core) { assert.Equal(s.t, 2, s.hookRuns("restoring", "after_healthy", restored)) },
			want:   outcome{1, 0, images{"v1": 1}, harness.Limits{MaxLive: 1}},
		},
		{
			// A paused group records an adoption, and does not tag.
			group: "adopting", body: scaler(1), open: "adopt tag", paused: true,
			arrange: func(c *core) {
				adopted = s.cloud.Hand("add", "--image", "by-hand")
				c.must("pause", "adopting")
				c.must("scale", "adopting", "2")
				c.must("adopt", "adopting", adopted, "--yes")
			},
			finish: func(c *core) {
				c.must("resume", "adopting", "--wait")
				assert.Equal(s.t, []string{adopted}, s.verdict().Claimed)
			},
			want: outcome{1, 0, images{"v1": 1, "by-hand": 1}, harness.Limits{MaxLive: 2}},
		},
	}
}
