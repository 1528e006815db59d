//go:build compat

package compat_test

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

const canary = "update {\ncanary = 1\nmax_surge = 1\n}"

func awaitsPromotion(s fleet.GroupStatus) bool {
	return s.Rollout != nil && s.Rollout.AwaitingPromotion
}

// rollouts leave a rollout at each position.
func rollouts(s *site) []scenario {
	return []scenario{
		{
			group: "canary", body: scaler(3, canary), rests: awaitsPromotion,
			arrange: func(c *core) {
				c.apply("canary", "v1", "v2")
				c.Await("canary", "a canary", awaitsPromotion)
			},
			finish: func(c *core) {
				s.expect("canary", outcome{4, 1, images{"v1": 2, "v2": 1}, harness.Limits{MaxLive: 4, MinHealthy: 3}})
				c.must("rollout", "promote", "canary", "--wait")
			},
			want: outcome{6, 3, images{"v2": 3}, harness.Limits{MaxLive: 4, MinHealthy: 3}},
		},
		{
			// Its canary has waited for longer than the deadline, which must not fail the rollout.
			group: "overdue", body: quorum("update {\ncanary = 1\ndeadline = \"10m\"\n}"), rests: awaitsPromotion,
			arrange: func(c *core) {
				c.apply("overdue", "v1", "v2")
				c.Await("overdue", "a canary", func(s fleet.GroupStatus) bool { return awaitsPromotion(s) && len(s.Intents) == 0 })
				c.apply("overdue", "10m", "1s")
			},
			finish: func(c *core) {
				s.expect("overdue", outcome{4, 1, images{"v1": 2, "v2": 1}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
				c.apply("overdue", "1s", "10m")
				c.must("rollout", "promote", "overdue", "--wait")
			},
			want: outcome{6, 3, images{"v2": 3}, harness.Limits{MaxLive: 3, MinHealthy: 2}},
		},
		{
			// A member that the file no longer names still has its hooks to run.
			group: "retiring", body: quorum(hooks), open: "remove drain",
			arrange: func(c *core) {
				s.hold("retiring", "before_destroy")
				c.apply("retiring", "c", "d")
			},
			finish: func(*core) { assert.Equal(s.t, 1, strings.Count(s.Read("hooks.log"), "retiring after_destroy")) },
			want:   outcome{4, 1, images{"v1": 3}, harness.Limits{MaxLive: 4, MinHealthy: 3}},
		},
		{
			group: "promoted", body: scaler(3, canary, hooks), open: "launch start",
			arrange: func(c *core) {
				c.apply("promoted", "v1", "v2")
				c.Await("promoted", "a canary", func(s fleet.GroupStatus) bool { return awaitsPromotion(s) && len(s.Intents) == 0 })
				s.hold("promoted", "after_healthy")
				c.must("rollout", "promote", "promoted")
			},
			want: outcome{6, 3, images{"v2": 3}, harness.Limits{MaxLive: 4, MinHealthy: 3}},
		},
		{
			// Member a has been replaced, b has no instance, and c has yet to take its turn.
			group: "quorum", body: quorum(hooks), open: "launch prepare",
			arrange: func(c *core) {
				s.hold("quorum", "before_create.b")
				c.apply("quorum", "v1", "v2")
				harness.Eventually(s.t, "the turn of member b", func() bool { return s.verdict().Group("quorum").Destroys == 2 })
			},
			want: outcome{6, 3, images{"v2": 3}, harness.Limits{MaxLive: 3, MinHealthy: 2}},
		},
		{
			// The new core must know that the revision is unproven, and which one to go back to.
			group: "failing", body: scaler(2, `update { deadline = "10m" }`, hooks), open: "launch prepare",
			arrange: func(c *core) {
				s.hold("failing", "before_create")
				c.apply("failing", "v1", "broken")
			},
			rests: func(fleet.GroupStatus) bool { return len(s.live("failing")) == 3 },
			finish: func(c *core) {
				c.apply("failing", "10m", "1s")
				c.Await("failing", "a revert", func(s fleet.GroupStatus) bool { return s.Reverted != nil })
				c.AwaitSteady("failing")
			},
			want: outcome{3, 1, images{"v1": 2}, harness.Limits{MaxLive: 3, MinHealthy: 2}},
		},
		{
			group: "halted", body: scaler(2, "update {\ndeadline = \"10m\"\nauto_revert = false\n}"),
			arrange: func(c *core) {
				s.Edit("halted.hcl", "10m", "1s")
				c.apply("halted", "v1", "broken")
				c.AwaitPhase("halted", fleet.Blocked, "")
			},
			rests: func(s fleet.GroupStatus) bool { return s.Phase == fleet.Blocked },
			finish: func(c *core) {
				assert.NotEmpty(s.t, c.history("halted")[1].Failure)
				c.must("rollout", "undo", "halted", "--yes", "--wait")
			},
			want: outcome{3, 1, images{"v1": 2}, harness.Limits{MaxLive: 3, MinHealthy: 2}},
		},
	}
}
