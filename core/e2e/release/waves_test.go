package release_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// longBakes go on only when they are promoted, so a test may take its time.
const longBakes = `
update {
  waves     = [1, "50%"]
  bake_time = "1h"

  gate "errors" {
    command  = ["cat", "reading"]
    max      = 0.01
    interval = "300ms"
  }
}`

// awaitBake waits until a wave is baking and its gate has a value.
func (s *mockSite) awaitBake(wave int) fleet.WaveStatus {
	s.t.Helper()
	return s.Await("web", "a wave to bake", func(status fleet.GroupStatus) bool {
		r := status.Rollout
		return r != nil && r.Wave == wave && !r.BakeEndsAt.IsZero() && len(status.Intents) == 0 &&
			status.Running == status.Desired && r.Gates[0].Reading != nil && r.Gates[0].Reading.Value != nil
	}).Rollout.WaveStatus
}

func TestACommandGateIsToldTheGroupAndBothRevisions(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 1, `
update {
  gate "errors" {
    command  = ["./gate.sh", "$(REMUDA_GROUP)", "$(REMUDA_REVISION)", "$(REMUDA_STABLE_REVISION)"]
    max      = 1
    interval = "300ms"
  }
}`)
	s.lab.Write("gate.sh", `#!/bin/sh
echo "words: $*; environment: $REMUDA_GROUP $REMUDA_REVISION $REMUDA_STABLE_REVISION" >>told
echo 0
`)
	s.change("v1", "v2").Must()
	s.change("v2", "v3").Must()
	assert.Equal(t, []string{
		"words: web 2 1; environment: web 2 1\n",
		"words: web 3 2; environment: web 3 2\n",
	}, slices.Compact(slices.Collect(strings.Lines(s.lab.Read("told")))))
}

func TestAWaveAndItsBakeSurviveAKilledCore(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 4, longBakes)
	s.lab.Write("reading", "0.002")
	apply := s.change("v1", "v2")
	s.awaitBake(1)
	s.Must("rollout", "promote", "web")
	before := s.awaitBake(2)

	s.Kill()
	killedAt := time.Now()
	s.Start()
	s.Await("web", "a new reading", func(status fleet.GroupStatus) bool {
		r := status.Rollout
		return r != nil && r.Gates[0].Reading != nil && r.Gates[0].Reading.At.After(killedAt)
	})
	s.idle()
	assert.Equal(t, map[string]int{"v1": 2, "v2": 2}, s.images())
	assert.WithinDuration(t, before.BakeEndsAt, s.awaitBake(2).BakeEndsAt, 0)

	s.Must("rollout", "promote", "web")
	s.awaitBake(3)
	require.False(t, apply.Exited(), "the last wave bakes too")
	s.Must("rollout", "promote", "web")
	apply.Must()
	assert.Equal(t, map[string]int{"v2": 4}, s.images())
	assert.Equal(t, 4+4, s.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: 5, MinHealthy: 4}).Creates)
}

func TestABakeEndsByItselfAfterAKilledCore(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 2, `
update {
  waves     = [1]
  bake_time = "4s"
}`)
	apply := s.change("v1", "v2")
	s.Await("web", "a bake", func(status fleet.GroupStatus) bool {
		return status.Rollout != nil && !status.Rollout.BakeEndsAt.IsZero()
	})
	s.Kill()
	s.Start()
	apply.Must()
	require.Equal(t, map[string]int{"v2": 2}, s.images())
	live := s.verdict().Live
	assert.GreaterOrEqual(t, live[1].Time.Sub(live[0].Time), 4*time.Second, "the time between the waves' launches")
}

func TestPlanStatusAndWaitShowWavesTimeLeftAndReadings(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 4, longBakes)
	s.lab.Write("reading", "0.002")
	s.lab.Edit("group.hcl", "v1", "v2")
	plan := s.Must("plan")
	assert.Contains(t, plan, "1, 2, 4 instances; each bakes for 1h")
	assert.Contains(t, plan, "errors (max 0.01)")

	apply := s.Spawn("apply", "--yes", "--wait")
	status := s.awaitStatus(`(?s)left to bake.*: 0\.002`)
	assert.Regexp(t, `Waves +1, 2, 4 instances; each bakes for 1h`, status)
	assert.Regexp(t, `Now at +wave 1 of 3, 5\dm left to bake`, status)
	assert.Regexp(t, `Gate +errors \(max 0\.01\): 0\.002, .* ago`, status)
	assert.Regexp(t, `Now at: wave 1 of 3, 5\dm left to bake\s+Gate: errors \(max 0\.01\): 0\.002`, s.Must("plan"))
	progress := func() string { return apply.Stdout() + apply.Stderr() }
	awaitOutput(t, `wave 1 of 3.*left to bake`, progress)
	awaitOutput(t, `errors.* 0\.002`, progress)

	s.lab.Write("reading", "0.25")
	result := apply.Wait()
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `reverted: gate "errors" failed: it reads 0\.25, above its max of 0\.01`, result.Output())
	s.Must("wait", "web")
	assert.Equal(t, map[string]int{"v1": 4}, s.images())
}
