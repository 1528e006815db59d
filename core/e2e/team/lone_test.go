package team_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func startLone(t *testing.T, file string, args ...string) (*harness.Lab, *harness.Core) {
	lab := harness.New(t)
	lab.Write("main.hcl", file)
	core := lab.Start("a", args...)
	core.AwaitSteady("web")
	return lab, core
}

func TestEncryptingABuiltInLedgerLeavesNoPlainTextAndReplacesNothing(t *testing.T) {
	t.Parallel()
	lab, core := startLone(t, fleetFile)
	core.Must("apply", "--var", "password=hush-second", "--yes", "--wait")
	assert.Empty(t, core.Status().Warnings, "nobody else can read it")
	requireRefused(t, core.Spawn("ledger", "rekey"), "has no key")
	lab.Write(filepath.Join(filepath.Base(core.DataDir), "backups", "ledger-v1-20260101T000000Z.json"), core.Must("ledger", "export"))
	require.Len(t, filesHolding(t, core.DataDir, "hush"), 2)

	old, next := lab.Run("ledger", "keygen").Stdout, lab.Run("ledger", "keygen").Stdout
	restart := func(keys string) {
		core.Kill()
		core.Env = []string{"REMUDA_LEDGER_KEY=" + keys}
		core.Start()
		core.AwaitSteady("web")
	}
	restart(old)
	assert.Empty(t, filesHolding(t, core.DataDir, "hush"))
	restart(next + old)
	assert.Contains(t, core.Must("ledger", "rekey"), "is now encrypted with")
	assert.Contains(t, core.Must("ledger", "rekey"), "Nothing changed")
	newToken(core, "ci", "--role", "viewer")
	requireRefused(t, core.Spawn("ledger", "export", "main.hcl"), "configuration")
	core.Must("ledger", "export", "backup.json")
	core.Stop()

	for keys, complaint := range map[string]string{"": "this core has no key", old: "another key", "ledger.key": "give that to --ledger-key-file"} {
		run := harness.Command{Args: []string{"run", "--listen", "127.0.0.1:0", "--data-dir", core.DataDir}, Env: []string{"REMUDA_LEDGER_KEY=" + keys}}
		requireRefused(t, lab.Spawn(run), complaint)
	}
	assert.NotContains(t, lab.Run("run", "--ledger-key-file", next).Output(), next[16:40])
	require.NoError(t, os.RemoveAll(core.DataDir))
	lab.Write("main.hcl", fleetFile[:strings.Index(fleetFile, "variable")])
	core.Env = []string{"REMUDA_LEDGER_KEY=" + next}
	core.Start()
	assert.Contains(t, core.Run("ledger", "import", "backup.json", "--yes").Stderr, "brought back these tokens: ci")
	core.Must("resume", "web", "--wait")
	requireRunning(t, lab, "v1", "hush-second", 6)
	assert.Regexp(t, `(?s)root +apply +web.*root +rekey.*root +import +web`, core.Must("audit"))
}

func TestPruningDropsOldRevisionsAndTheirSecrets(t *testing.T) {
	t.Parallel()
	lab, core := startLone(t, fleetFile)
	for _, password := range []string{"hush-second", "hush-third"} {
		core.Must("apply", "--var", "password="+password, "--yes", "--wait")
	}
	core.Must("rollout", "undo", "web", "--yes", "--wait")
	assert.Contains(t, core.Must("rollout", "history", "web", "--revision", "3"), "template.user_data = (sensitive) -> (sensitive)")
	core.Must("rollout", "prune", "web", "--yes", "--wait")
	harness.Eventually(t, "the old secrets to go", func() bool { return len(filesHolding(t, core.DataDir, "hush-first", "hush-third")) == 0 })
	requireRefused(t, core.Spawn("rollout", "undo", "web", "--yes"), "revision")
	requireRunning(t, lab, "v1", "hush-second", 12)

	core.Must("apply", "--var", "image=v2", "--yes")
	var history []fleet.RevisionSummary
	core.Spawn("rollout", "history", "web", "--json").Decode(&history)
	require.Len(t, history, 2)
	assert.Equal(t, []int{2, 4}, []int{history[0].Number, history[1].Number}, "no number is given twice")
}

func TestASavedPlanIsForTheCoresThatMadeIt(t *testing.T) {
	t.Parallel()
	lab, core := startLone(t, fleetFile)
	lab.Write("new.txt", "group \"new\" {\nprovider = instance.mock.lab\nsize = 1\ntemplate { image = \"v1\" }\n}")
	core.Must("plan", "--var", "image=v2", "--out", "update.plan")
	core.Must("plan", "new.txt", "--out", "create.plan")
	requireRefused(t, core.Spawn("apply", "update.plan", "--var", "image=v3"), "are fixed")
	lab.Write("edited.plan", strings.Replace(lab.Read("update.plan"), `"v2"`, `"v3"`, 1))
	requireRefused(t, core.Spawn("apply", "edited.plan"), "stale")

	for file, complaint := range map[string]string{strings.Replace(fleetFile, `"demo"`, `"staging"`, 1): `made for cluster "demo"`, fleetFile: "other cores"} {
		_, other := startLone(t, file)
		for _, plan := range []string{"update.plan", "create.plan"} {
			requireRefused(t, other.Spawn("apply", lab.Path(plan)), complaint)
		}
	}
	requireRunning(t, lab, "v1", "hush-first", 3)
}

const readingCommands = `
group "reader" {
  provider = instance.mock.lab
  size     = 1
  template { image = "v1" }
  health { command = ["remuda", "nodes"] }
  hook "after_healthy" {
    command = ["sh", "-c", "remuda nodes; echo token=$REMUDA_TOKEN; remuda pause billing || true"]
  }
}
`

func TestHooksAndChecksCanReadFromTheirCore(t *testing.T) {
	t.Parallel()
	lab, core := startLone(t, fleetFile+readingCommands)
	core.AwaitSteady("reader")
	assert.Regexp(t, `(?s)billing.*token=\(sensitive\).*it has the role viewer`, core.Must("events", "reader"))
	assert.Equal(t, fleet.Steady, core.AwaitSteady("billing").Phase)

	// A hook that can read the core's data folder has the rights that it had before hooks were given a token.
	require.NoError(t, os.Symlink(core.DataDir, lab.Path(".remuda")))
	core.Must("scale", "reader", "2", "--wait")
	core.AwaitPhase("billing", fleet.Paused, "")
}
