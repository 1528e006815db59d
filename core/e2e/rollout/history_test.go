package rollout_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHistoryKeepsTheLastTenRevisions(t *testing.T) {
	t.Parallel()
	s := scaler(t, 1)
	for version := 1; version < 13; version++ {
		s.change(fmt.Sprint("v", version), fmt.Sprint("v", version+1)).Must()
	}
	history := s.history()
	require.Len(t, history, 10)
	assert.Equal(t, 4, history[0].Number)
	assert.True(t, history[9].Current)

	exits(t, s.Spawn("rollout", "undo", "web", "--yes", "--to-revision", "3"), 1, "remuda rollout history web")
	s.Must("rollout", "undo", "web", "--yes", "--wait", "--to-revision", "4")
	assert.Equal(t, map[string]int{"v4": 1}, s.images())
}

func TestUndoSkipsARevisionThatFailed(t *testing.T) {
	t.Parallel()
	s := scaler(t, 2, update(shortDeadline))
	exits(t, s.Spawn("rollout", "undo", "web", "--yes"), 1, "earlier revision")
	exits(t, s.change("v1", "broken"), 1, "reverted")
	s.change("broken", "v2").Must()

	s.Must("rollout", "undo", "web", "--yes", "--wait")
	assert.Equal(t, map[string]int{"v1": 2}, s.images())
	s.check(surgeOfOne(2))
	exits(t, s.Spawn("plan", "--detailed-exitcode"), 2, `"v1" -> "v2"`)
}

func TestRestartReplacesEveryInstanceOnce(t *testing.T) {
	t.Parallel()
	s := quorum(t)
	s.Must("rollout", "restart", "db", "--yes", "--wait")
	assert.Equal(t, []string{"-a", "+a", "-b", "+b", "-c", "+c"}, s.steps()[3:])
	s.check(quorumOfThree)

	// The file has not changed, so applying it must not take the restart back.
	s.Must("plan", "--detailed-exitcode")
	s.Must("apply", "--yes", "--wait")
	assert.Len(t, s.steps(), 9)
}
