package rollout_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// hookScript records each run, and lets a test hold it up or make it fail.
const hookScript = `#!/bin/sh
set -u
printf '{"point":"%s","note":"%s","reason":"%s","group":"%s","member":"%s","id":"%s","address":"%s","port":"%s","peers":%s}\n' \
	"$1" "${2-}" "$REMUDA_REASON" "$REMUDA_GROUP" "$REMUDA_MEMBER" "$REMUDA_INSTANCE_ID" \
	"$REMUDA_ADDRESS" "$REMUDA_PORT" "$REMUDA_PEERS" >>hooks.jsonl
for _ in $(seq 900); do
	[ -e "hold-$1" ] || break
	sleep 0.1
done
if [ -e "fail-$1" ]; then
	echo "the balancer is away" >&2
	exit 7
fi
`

// hookRun is a line that hookScript wrote.
type hookRun struct {
	Point                                          fleet.HookPoint
	Note, Reason, Group, Member, ID, Address, Port string
	Peers                                          []peer
}

type peer struct {
	Member, ID, Address, Health string
	Port                        int
}

// hooksAt returns blocks that run hookScript.
func hooksAt(points ...fleet.HookPoint) string {
	var blocks strings.Builder
	for _, point := range points {
		fmt.Fprintf(&blocks, "hook %q { command = [\"./hook.sh\", %[1]q] }\n", point)
	}
	return blocks.String()
}

var drainHook = hooksAt(fleet.BeforeDestroy)

// hookRuns returns the runs that have begun, at the given points or else at any.
func (s *site) hookRuns(points ...fleet.HookPoint) []hookRun {
	s.t.Helper()
	var runs []hookRun
	for line := range strings.Lines(s.lab.Read("hooks.jsonl")) {
		var run hookRun
		require.NoError(s.t, json.Unmarshal([]byte(line), &run), line)
		if len(points) == 0 || slices.Contains(points, run.Point) {
			runs = append(runs, run)
		}
	}
	return runs
}

// flag makes a file, and returns a function that removes it.
func (s *site) flag(name string) (lower func()) {
	s.lab.Write(name, "")
	return func() { require.NoError(s.t, os.Remove(s.lab.Path(name))) }
}

// heldRollout is a rollout that has stopped inside its first drain.
type heldRollout struct {
	apply    *harness.Process
	draining hookRun
	release  func()
}

// rollUntilDrain starts a rollout from v1 to v2 in a group that has drainHook.
func (s *site) rollUntilDrain() heldRollout {
	s.t.Helper()
	release := s.flag("hold-before_destroy")
	apply := s.change("v1", "v2")
	harness.Eventually(s.t, "a drain", func() bool { return len(s.hookRuns(fleet.BeforeDestroy)) > 0 })
	return heldRollout{apply: apply, draining: s.hookRuns(fleet.BeforeDestroy)[0], release: release}
}
