package release_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestStatusShowsARunningHooksNameAndLatestLineWithoutSecrets(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 1, `
hook "before_destroy" {
  name    = "copy the data"
  command = ["./copy.sh", var.password]
}`)
	s.lab.Write("copy.sh", `#!/bin/sh
echo "connecting"
echo "logged in with $1, copying"
until [ -e halfway ]; do sleep 0.1; done
echo "half is copied" >&2
until [ -e done ]; do sleep 0.1; done
`)
	scale := s.Spawn("scale", "web", "0", "--wait")
	status := s.awaitStatus(`copy the data.*logged in with .+, copying`)
	assert.NotContains(t, status, "connecting")
	shown := status + s.Must("status", "web", "--json")

	s.flag("halfway")
	assert.NotContains(t, s.awaitStatus(`copy the data.*half is copied`), "logged in")
	s.flag("done")
	shown += scale.Must() + scale.Stderr()
	shown += awaitOutput(t, "logged in with", func() string { return s.Must("events", "web", "--json") })
	assert.NotContains(t, shown+s.Log(), "correct-horse")
}

func TestARunningHookThatAnApplyChangesIsKilledAndRunAfresh(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 1, `hook "before_destroy" { command = ["./drain.sh", "stuck"] }`)
	s.lab.Write("drain.sh", `#!/bin/sh
echo "$1 $REMUDA_INSTANCE_ID" >>runs
if [ "$1" = stuck ]; then
	trap '' TERM
	sleep 600 &
	echo "$$ $!" >pids
	wait
fi
`)
	id := s.verdict().IDs()[0]
	s.change("v1", "v2")
	var pids []int
	for word := range strings.FieldsSeq(awaitOutput(t, `\d+ \d+\n`, func() string { return s.lab.Read("pids") })) {
		pid, err := strconv.Atoi(word)
		require.NoError(t, err)
		harness.Eventually(t, "the hook and its child to run", func() bool { return s.lab.Alive(pid) })
		pids = append(pids, pid)
	}
	require.Zero(t, s.verdict().Destroys)

	s.change("stuck", "mended").Must()
	assert.Equal(t, "stuck "+id+"\nmended "+id+"\n", s.lab.Read("runs"))
	assert.Equal(t, map[string]int{"v2": 1}, s.images())
	for _, pid := range pids {
		harness.Eventually(t, "the old hook and its child to end", func() bool { return !s.lab.Alive(pid) })
	}
}

func TestAHookThatFailsRevertsTheRollout(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 2, `
hook "after_healthy" {
  name       = "smoke test"
  command    = ["sh", "-c", "if [ -e broken ]; then echo the basket is empty; exit 7; fi"]
  on_failure = "revert"
}`)
	before := s.verdict().IDs()
	s.flag("broken")
	result := s.change("v1", "v2").Wait()
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `reverted.*smoke test.*the basket is empty`, result.Output())

	s.Must("wait", "web")
	assert.Equal(t, before, s.verdict().IDs())
	assert.Equal(t, 2+1, s.verdict().Creates)
}
