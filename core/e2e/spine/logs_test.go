package spine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

const talkers = `
cluster "demo" {}

instance "process" "local" { dir = "run" }

group "web" {
  provider = instance.process.local
  size     = 1

  template {
    command = ["sh", "-c", %q]
    env     = { KEY = sensitive("hunter2hunter2") }
  }

  update { min_healthy_time = "1m" }
}
`

func TestLogsAreBoundedAndHoldNoSecret(t *testing.T) {
	r := startSteady(t, fmt.Sprintf(talkers, `seq 50000 | sed "s/$/ $KEY/"; exec sleep 600`))
	id := r.core.Group("web").Instances[0].ID
	harness.Eventually(t, "all the output", func() bool {
		return r.core.Must("logs", "web", id, "--tail", "2") == "49999 (sensitive)\n50000 (sensitive)\n"
	})
	lines := strings.Count(r.core.Must("logs", "web", id), "\n")
	assert.Equal(t, (256<<10)/len("50000 hunter2hunter2\n"), lines)
	assert.Equal(t, lines, strings.Count(r.core.Must("logs", "web", id, "--json"), " (sensitive)"))
	refused(t, r.core.Run("logs", "web", "../../main.hcl"), "has no instance")
}

func TestFollowingLogsLastsThroughARestartUntilTheInstanceIsGone(t *testing.T) {
	r := startSteady(t, mock(), web(1))
	id := r.live("web")[0]
	r.cloud.Hand("print", id, "first")
	following := r.core.Spawn("logs", "web", id, "--follow", "--tail", "1")
	awaitLine := func(text string) {
		harness.Eventually(t, text, func() bool { return strings.Contains(following.Stdout(), text) })
	}
	awaitLine("first")
	r.core.Restart()
	r.cloud.Hand("print", id, "second")
	awaitLine("second")

	r.core.Must("scale", "web", "0", "--wait")
	result := following.Wait()
	assert.Zero(t, result.Code)
	assert.Regexp(t, "^.*first\n.*second\n.*shutting down to be destroyed\n.* destroyed\n$", result.Stdout)
	assert.Contains(t, result.Stderr, id+" is gone.")
}

func TestTheConsoleOfAFailedNewInstanceIsInItsEvent(t *testing.T) {
	r := startSteady(t, fmt.Sprintf(talkers, "exec sleep 600"))
	r.Edit(file, "exec sleep 600", "seq 100; echo cannot log in with $KEY; exit 3")
	refused(t, r.core.Run("apply", "--yes", "--wait"), "revert")

	var console fleet.Event
	harness.Eventually(t, "the console", func() bool {
		for _, event := range r.core.Events("web") {
			if event.Type == "console" {
				console = event
			}
		}
		return console.Type != ""
	})
	require.Regexp(t, "(?s)^52\n.*\n100\ncannot log in with \\(sensitive\\)\n$", console.Output)
	assert.Contains(t, r.core.Must("events", "web"), "output: 52\n")
	assert.NotContains(t, r.core.Must("events", "--json")+r.core.Log(), "hunter2")
}
