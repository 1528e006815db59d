//go:build compat

package compat_test

import (
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

const placements = `
dynamic "placement" {
  for_each = ["east", "west"]
  labels   = [placement.value]
  content {
    template { zone = placement.value }
  }
}`

// settings leave what only the ledger knows of a group that is at rest.
func settings(s *site) []scenario {
	var protected, vanished string
	return []scenario{
		{
			group: "protected", body: scaler(1),
			arrange: func(c *core) {
				c.must("scale", "protected", "2", "--wait")
				protected = s.live("protected")[1] // the newest, which scaling in would take first
				c.must("protect", "protected", protected)
			},
			finish: func(c *core) {
				c.must("scale", "protected", "1", "--wait")
				assert.Equal(s.t, []string{protected}, s.live("protected"))
			},
			want: outcome{2, 1, images{"v1": 1}, harness.Limits{MaxLive: 2, MinHealthy: 1}},
		},
		{
			group: "scaled", body: scaler(2, placements),
			arrange: func(c *core) { c.must("scale", "scaled", "4", "--wait") },
			finish:  func(c *core) { c.must("apply", "scaled.hcl", "--yes", "--wait") },
			want:    outcome{4, 0, images{"v1": 4}, harness.Limits{MaxLive: 4}},
		},
		{
			group: "paused", body: quorum(), paused: true,
			arrange: func(c *core) {
				c.must("pause", "paused")
				s.cloud.Hand("kill", s.live("paused")[0])
			},
			finish: func(c *core) {
				s.expect("paused", outcome{3, 0, images{"v1": 2}, harness.Limits{MaxLive: 3}})
				c.must("resume", "paused", "--wait")
			},
			want: outcome{4, 0, images{"v1": 3}, harness.Limits{MaxLive: 3}},
		},
		{
			// Its file stays, and must not bring it back.
			group: "destroyed", body: scaler(1), gone: true,
			arrange: func(c *core) { c.must("destroy", "destroyed", "--yes", "--wait") },
			want:    outcome{1, 1, images{}, harness.Limits{MaxLive: 1}},
		},
		{
			group: "history", body: scaler(1),
			arrange: func(c *core) {
				c.apply("history", "v1", "v2", "--wait")
				c.apply("history", "v2", "v3", "--wait")
				c.must("rollout", "restart", "history", "--yes", "--wait")
			},
			finish: func(c *core) { c.must("rollout", "undo", "history", "--to-revision", "2", "--yes", "--wait") },
			want:   outcome{5, 4, images{"v2": 1}, harness.Limits{MaxLive: 2, MinHealthy: 1}},
		},
		{
			// Its instances run a revision that is no longer the target.
			group: "ignoring", body: scaler(2, "update { ignore_changes = [image] }"),
			arrange: func(c *core) { c.apply("ignoring", "v1", "v2", "--wait") },
			finish:  func(c *core) { c.must("scale", "ignoring", "3", "--wait") },
			want:    outcome{3, 0, images{"v1": 2, "v2": 1}, harness.Limits{MaxLive: 3}},
		},
		{
			// An instance vanishes while no core runs, and only the ledger can still tell its hooks of it.
			group: "vanished", body: scaler(1, hooks),
			arrange: func(*core) { vanished = s.live("vanished")[0] },
			between: func() { s.cloud.Hand("kill", vanished) },
			finish:  func(*core) { assert.Equal(s.t, 1, s.hookRuns("vanished", "after_destroy", vanished)) },
			want:    outcome{2, 0, images{"v1": 1}, harness.Limits{MaxLive: 1}},
		},
	}
}
