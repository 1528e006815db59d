package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACanaryAwaitsPromotionEvenAcrossACrash(t *testing.T) {
	t.Parallel()
	s := scaler(t, 4, update("canary = 1"))
	exits(t, s.change("v1", "v2"), 3, "remuda rollout promote web")
	assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, s.images())

	s.Kill()
	s.Start()
	exits(t, s.Spawn("wait", "web"), 3)
	s.idle()
	assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, s.images())

	s.Must("rollout", "promote", "web", "--wait")
	assert.Equal(t, map[string]int{"v2": 4}, s.images())
	assert.Equal(t, 8, s.check(surgeOfOne(4)).Creates)
	exits(t, s.Spawn("rollout", "promote", "web"), 1, "no canary")
}

func TestAQuorumsCanaryCanBeUndone(t *testing.T) {
	t.Parallel()
	s := quorum(t, update("canary = 1"))
	exits(t, s.change("v1", "v2"), 3)
	assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, s.images())

	s.Must("rollout", "undo", "db", "--yes", "--wait")
	assert.Equal(t, map[string]int{"v1": 3}, s.images())
	assert.Equal(t, []string{"-a", "+a", "-a", "+a"}, s.steps()[3:])
	s.check(quorumOfThree)
}

func TestAProtectedInstanceHoldsUpTheEndOfARollout(t *testing.T) {
	t.Parallel()
	s := scaler(t, 3)
	kept := s.verdict().IDs()[0]
	s.Must("protect", "web", kept)
	exits(t, s.change("v1", "v2"), 1, "remuda unprotect web "+kept)
	assert.Equal(t, map[string]int{"v1": 1, "v2": 2}, s.images())
	exits(t, s.Spawn("replace", "web", kept, "--yes"), 1, "unprotect")
	exits(t, s.Spawn("destroy", "web", "--yes"), 1, "unprotect")
	s.idle()
	assert.Contains(t, s.verdict().IDs(), kept)

	s.Must("unprotect", "web", kept)
	s.Must("wait", "web")
	assert.Equal(t, map[string]int{"v2": 3}, s.images())
	s.check(surgeOfOne(3))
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
