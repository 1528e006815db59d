package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestOrders(t *testing.T) {
	for line, test := range map[string]struct {
		want fleet.Command
		asks bool
	}{
		"scale web 0":                      {fleet.Command{Verb: fleet.VerbScale, Size: new(0)}, false},
		"protect web p-1":                  {fleet.Command{Verb: fleet.VerbProtect, Instance: "p-1"}, false},
		"unprotect web p-1":                {fleet.Command{Verb: fleet.VerbUnprotect, Instance: "p-1"}, false},
		"reboot web p-1":                   {fleet.Command{Verb: fleet.VerbReboot, Instance: "p-1"}, false},
		"standby enter web p-1":            {fleet.Command{Verb: fleet.VerbEnterStandby, Instance: "p-1"}, false},
		"standby exit web p-1":             {fleet.Command{Verb: fleet.VerbExitStandby, Instance: "p-1"}, false},
		"pause web":                        {fleet.Command{Verb: fleet.VerbPause}, false},
		"resume web":                       {fleet.Command{Verb: fleet.VerbResume}, false},
		"rollout promote web":              {fleet.Command{Verb: fleet.VerbPromote}, false},
		"replace web p-1 --force":          {fleet.Command{Verb: fleet.VerbReplace, Instance: "p-1", Force: true}, true},
		"adopt web p-9 --member m":         {fleet.Command{Verb: fleet.VerbAdopt, Instance: "p-9", Member: "m"}, true},
		"abandon web f00":                  {fleet.Command{Verb: fleet.VerbAbandon, Intent: "f00"}, true},
		"rollout undo web --to-revision 1": {fleet.Command{Verb: fleet.VerbUndo, Revision: 1}, true},
		"rollout restart web":              {fleet.Command{Verb: fleet.VerbRestart}, true},
		"destroy web":                      {fleet.Command{Verb: fleet.VerbDestroy}, true},
		"release web":                      {fleet.Command{Verb: fleet.VerbRelease}, true},
	} {
		t.Run(line, func(t *testing.T) {
			core := startCore(t, holding(steadyWeb()))
			args, message := strings.Fields(line), string(test.want.Verb)+" web"

			receipt := decode[fleet.Receipt](t, remuda(t, append(args, "--yes", "--json")...))
			assert.Equal(t, message, receipt.Message)

			unanswered, second := remuda(t, args...), test.want
			if test.asks {
				second.DryRun = true
				assert.Equal(t, 1, unanswered.code)
				assert.Contains(t, unanswered.stderr, "This will "+message)
				assert.Contains(t, unanswered.stderr, "--yes")
			} else {
				assert.Equal(t, result{stdout: "Committed: " + message + "\n"}, unanswered)
			}
			assert.Equal(t, []fleet.Command{test.want, second}, core.State().Commands)
		})
	}
}

func TestOnlyYesConfirms(t *testing.T) {
	core := startCore(t, holding(steadyWeb()))
	for answer, confirms := range map[string]bool{"y\n": true, " YES\r\n": true, "yes": true, "\n": false, "no\nyes\n": false, "yes and no\n": false} {
		before := core.Count("Command")
		got := answering(t, answer, "destroy", "web")
		assert.Equal(t, confirms, got.code == 0, "%q", answer)
		assert.Equal(t, confirms, core.Count("Command") == before+2, "%q", answer)
	}
}

func TestASilentPipeDoesNotHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, writer := io.Pipe()
		defer writer.Close()
		a := app{streams: Streams{In: silent}, stderr: display.New(io.Discard)}
		assert.ErrorIs(t, a.confirm(t.Context(), "Go ahead?"), errNoAnswer)
	})
}

func TestMistypedCommandsReachNoCore(t *testing.T) {
	core := startCore(t, holding(steadyWeb()))
	for want, args := range map[string][]string{
		`not "-1"`:                  {"scale", "web", "-1"},
		`not "2.5"`:                 {"scale", "web", "2.5"},
		`not "1000001"`:             {"scale", "web", "1000001"},
		"N is missing":              {"scale", "web"},
		"GROUP is empty":            {"wait", ""},
		"PATH is empty":             {"apply", "--yes", "--prune", ""},
		`unexpected argument "db"`:  {"destroy", "web", "db", "--yes"},
		`did you mean "status"`:     {"stauts"},
		`unknown command "tcsh"`:    {"completion", "tcsh"},
		`did you mean "promote"`:    {"rollout", "promot", "web"},
		`did you mean "step-down"`:  {"cluster", "stepdown"},
		"--timeout is negative":     {"resume", "web", "--timeout", "-1s"},
		"choose one of table":       {"nodes", "--format", "xml"},
		"either --json or --format": {"nodes", "--format", "hosts", "--json"},
	} {
		got := remuda(t, args...)
		assert.Equal(t, 1, got.code, want)
		assert.Contains(t, got.stderr, want)
	}
	assert.Empty(t, core.State().Calls)
}

func TestWaitingExitCodes(t *testing.T) {
	for outcome, test := range map[string]struct {
		edit func(*fleet.GroupStatus)
		code int
		says string
	}{
		"steady":             {func(*fleet.GroupStatus) {}, 0, "web is steady."},
		"reverted":           {func(g *fleet.GroupStatus) { g.Reverted = &fleet.Reversion{Change: 5, Cause: "never healthy"} }, 1, "the change to web was reverted: never healthy"},
		"blocked":            {func(g *fleet.GroupStatus) { g.Phase, g.Reason = fleet.Blocked, "a hook failed" }, 1, "web is blocked: a hook failed"},
		"awaiting_promotion": {func(g *fleet.GroupStatus) { g.Rollout = &fleet.RolloutStatus{AwaitingPromotion: true} }, 3, "remuda rollout promote web"},
	} {
		web := steadyWeb()
		test.edit(&web)
		startCore(t, holding(web))
		got := remuda(t, "wait", "--json")
		assert.Equal(t, test.code, got.code, outcome)
		assert.Contains(t, got.stderr, test.says)
		assert.EqualValues(t, outcome, decode[waitResult](t, got).Outcome)
		assert.Equal(t, test.code, remuda(t, "scale", "web", "2", "--wait").code, outcome)
		assert.Equal(t, test.code, remuda(t, "rollout", "status", "web").code, outcome)
	}
	assert.Contains(t, remuda(t, "wait", "wbe").stderr, `there is no group "wbe"`)
}

func TestWaitingAfterARevertWarnsUntilTheNextApply(t *testing.T) {
	for warning, failure := range map[string]*fleet.FailureStatus{
		"Warning: web: revision 3 was never healthy\n": {Revision: 3, Message: "revision 3 was never healthy"},
		"": nil,
	} {
		web := steadyWeb()
		web.Reverted, web.Failure = &fleet.Reversion{Change: 3, Cause: "never healthy"}, failure
		startCore(t, holding(web))
		for _, got := range []result{remuda(t, "wait"), remuda(t, "rollout", "status", "web")} {
			assert.Zero(t, got.code)
			assert.Equal(t, warning, got.stderr)
		}
	}
}

func TestWaitingForARebootThatTheProviderRefusedFails(t *testing.T) {
	state := holding(steadyWeb())
	state.Events = []fleet.Event{
		{ID: "1", Group: "web", Type: "reboot-failed", Message: "p-2 could not be rebooted: it is locked"},
		{ID: "2", Group: "web", Type: "reboot", Message: "rebooting p-2"},
		{ID: "3", Group: "web", Type: "reboot-failed", Message: "p-1 could not be rebooted: it is locked"},
	}
	startCore(t, state)
	got := remuda(t, "reboot", "web", "p-1", "--wait", "--json")
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "Error: p-1 could not be rebooted: it is locked")
	assert.EqualValues(t, "refused", decode[orderResult](t, got).Wait.Outcome)
	assert.Zero(t, remuda(t, "reboot", "web", "p-2", "--wait").code, "its failure was an earlier reboot's")
}

func TestATimeoutSaysWhatItWasWaitingOn(t *testing.T) {
	web := steadyWeb()
	web.Phase, web.Reason, web.Healthy = fleet.Converging, "p-2 is starting", 1
	core := startCore(t, holding(web))
	got := remuda(t, "resume", "web", "--timeout", "3s")
	assert.Equal(t, 1, got.code)
	assert.Equal(t, "Error: timed out after 3s\n       web: converging, 1/2 healthy: p-2 is starting\n", got.stderr)
	assert.LessOrEqual(t, core.Count("Status"), 2, "an idle wait must not poll")
}

func TestATimeoutWithNoLeaderSaysWhy(t *testing.T) {
	startCore(t, apitest.State{LeaderErr: fleet.Refuse(fleet.ErrUnavailable, "etcd is down")})
	assert.Equal(t, "Error: timed out after 1.5s\n       etcd is down\n", remuda(t, "wait", "--timeout", "1.5s").stderr)
}

func TestStepDownNamesTheNextLeader(t *testing.T) {
	core := startCore(t, apitest.State{})
	assert.Equal(t, result{stdout: "The leader stepped down.\na leads now.\n"}, remuda(t, "cluster", "step-down", "--yes"))
	assert.Equal(t, []string{"StepDown", "Status"}, core.State().Calls)
}

func TestExportLosesNothing(t *testing.T) {
	core := startCore(t, apitest.State{Ledger: []byte(`{"version":1}`)})
	file := writeFile(t, "backup.json", "yesterday")

	assert.Equal(t, 1, remuda(t, "ledger", "export", "--handoff", file).code, "unconfirmed")
	assert.Equal(t, 1, remuda(t, "ledger", "export", "--handoff", "--yes", filepath.Join(file, "nowhere")).code)
	assert.Empty(t, core.State().Calls)

	core.Update(func(s *apitest.State) { s.Err = fleet.Refuse(fleet.ErrConflict, "not now") })
	assert.Equal(t, 1, remuda(t, "ledger", "export", file).code)
	assert.Equal(t, "yesterday", readFile(t, file))

	core.Update(func(s *apitest.State) { s.Err = nil })
	assert.Zero(t, answering(t, "y\n", "ledger", "export", "--handoff", file).code)
	assert.Equal(t, 1, core.Count("Handoff"))
	assert.Equal(t, remuda(t, "ledger", "export").stdout, readFile(t, file))
	written, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), written.Mode())
}

func TestImportTakesAnExportAsShellsSaveIt(t *testing.T) {
	const export = `{"name":"é"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)
	require.NoError(t, err)
	for _, saved := range []string{export, "\ufeff" + export, utf16} {
		core := startCore(t, holding(steadyWeb()))
		assert.Equal(t, 1, remuda(t, "ledger", "import", writeFile(t, "backup.json", saved)).code, "unconfirmed")
		assert.Equal(t, 1, answering(t, saved, "ledger", "import").code, "unconfirmed")
		assert.Empty(t, core.State().Calls)

		assert.Zero(t, answering(t, saved, "ledger", "import", "--yes").code)
		assert.Equal(t, export, string(core.State().Ledger))
	}
}
