package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

// eitherKind starts a group of each kind, with the given blocks.
var eitherKind = map[string]func(*site, ...string) group{
	"scaler": func(s *site, body ...string) group { return s.steadyScaler(4, body...) },
	"quorum": (*site).steadyQuorum,
}

func TestNothingIsReplacedWhenEveryProbeFails(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		old := g.ids()
		s.cloud.cutOffProbes(true)
		g.awaitPhase(fleet.Blocked, "max_unhealthy")
		s.idle(time.Minute)
		assert.Contains(t, g.status().Instances[0].Detail, "failing its health check")

		// A core that starts now has never seen these instances healthy.
		s.restart()
		g.awaitPhase(fleet.Blocked, "max_unhealthy")
		s.idle(time.Minute)

		s.cloud.cutOffProbes(false)
		g.awaitSteady()
		assert.Equal(t, old, g.ids())
	})
}
