package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

// shortDeadline is missed by a broken image. A sound one is healthy at the first look after it boots.
const shortDeadline = `deadline = "5s"`

func TestAScalerThatNeverGetsHealthyIsReverted(t *testing.T) {
	t.Parallel()
	s := scaler(t, 4, update("max_surge = 1", shortDeadline))
	old := s.verdict().IDs()
	exits(t, s.change("v1", "broken"), 1, "reverted", "not healthy within 5s", "impaired")

	s.Must("wait", "web")
	verdict := s.check(surgeOfOne(4))
	assert.Equal(t, old, verdict.IDs())
	assert.Equal(t, 5, verdict.Creates)
	assert.Contains(t, s.history()[1].Failure, "impaired")

	// The file still names the broken image.
	s.Restart()
	s.AwaitSteady("web")
	assert.Equal(t, 5, s.verdict().Creates)
}

func TestABadTemplateTouchesOneMember(t *testing.T) {
	t.Parallel()
	s := quorum(t, update(shortDeadline))
	exits(t, s.change("v1", "broken"), 1, "reverted", "not healthy within 5s", "impaired")

	s.Must("wait", "db")
	assert.Equal(t, []string{"-a", "+a", "-a", "+a"}, s.steps()[3:])
	assert.Equal(t, map[string]int{"v1": 3}, s.images())
	s.check(quorumOfThree)
}

func TestAProgramThatExitsIsRevertedWithoutWaitingForTheDeadline(t *testing.T) {
	t.Parallel()
	s := newSite(t, "web", `
provider = instance.process.local
size     = 2
template { command = ["sh", "-c", "exec sleep 600"] }
update { min_healthy_time = "1m" }
`).settled()
	old := s.lab.InstancePIDs()
	exits(t, s.change("exec sleep 600", "exit 9"), 1, "reverted", "exit status 9")

	s.Must("wait", "web")
	assert.Equal(t, old, s.lab.InstancePIDs())
}

func TestWithoutAutoRevertARolloutHaltsUntilItIsMended(t *testing.T) {
	t.Parallel()
	s := scaler(t, 3, update("auto_revert = false", shortDeadline))
	old := s.verdict().IDs()
	exits(t, s.change("v1", "broken"), 1, "halted", "impaired", "remuda rollout undo web")

	s.Kill()
	s.Start()
	assert.Equal(t, 2, s.AwaitPhase("web", fleet.Blocked, "halted").Revision)
	s.cloud.AwaitLists(10)
	assert.Subset(t, s.verdict().IDs(), old)
	assert.Equal(t, 4, s.verdict().Creates)

	s.change("broken", "v2").Must()
	assert.Equal(t, map[string]int{"v2": 3}, s.images())
	s.check(surgeOfOne(3))
}
