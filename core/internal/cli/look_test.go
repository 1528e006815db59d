package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestStatusListsGroups(t *testing.T) {
	stale := fleet.GroupStatus{Name: "db", Kind: fleet.Quorum, Phase: fleet.Unknown, Reason: "etcd is down", Revision: 1,
		Desired: 3, Healthy: 3, UpToDate: 3, ObservedAt: time.Now().Add(-5 * time.Hour)}
	startCore(t, holding(stale, steadyWeb()))
	assert.Equal(t, result{stdout: `Cluster demo, led by a

GROUP  KIND    PHASE    HEALTHY  UP-TO-DATE  REVISION  OBSERVED  REASON
db     quorum  unknown  3/3      3/3         1         5h ago    etcd is down
web    scaler  steady   2/2      2/2         2
`}, remuda(t, "status"))
}

func TestStatusShowsOneGroup(t *testing.T) {
	web := steadyWeb()
	web.Phase, web.Reason, web.SizeReason, web.Warnings = fleet.Updating, "at the canary", "scaled by hand", []string{"zone b is full"}
	web.Rollout = &fleet.RolloutStatus{From: 1, To: 2, Canary: 1, AwaitingPromotion: true}
	web.Placements = []fleet.PlacementStatus{{Name: "b", Provider: "mock.lab", Instances: 2, Problem: "no capacity"}}
	web.Intents = []fleet.IntentStatus{{ID: "f00", Kind: "launch", Stage: "sent", Count: 1, Waiting: "to be listed"}}
	startCore(t, holding(web))
	assert.Equal(t, result{stdout: `web is updating: scaler at revision 2
  Reason       at the canary
  Instances    2 desired, 2 running, 2 healthy, 2 up to date
  Size         scaled by hand
  Rollout      revision 1 to 2, with a canary of 1, awaiting promotion
  Warning      zone b is full

PLACEMENT  PROVIDER  PRIORITY  INSTANCES  PROBLEM
b          mock.lab  0         2          no capacity

INTENT  KIND    STAGE  COUNT  WAITING
f00     launch  sent   1      to be listed

ID   ADDRESS         STATE    HEALTH   REVISION  NOTE
p-1  127.0.0.1:2001  running  healthy  2
p-2  [::1]:2002      running  healthy  2         protected
`}, remuda(t, "status", "web"))
}

func TestEveryReportHasJSONAndShowsControlCharactersAsText(t *testing.T) {
	const hostile = "x\x1b[2J\ry"
	web := steadyWeb()
	web.Reason, web.Instances[0].Detail = hostile, hostile
	startCore(t, apitest.State{
		Groups:  []fleet.GroupStatus{web},
		Events:  []fleet.Event{{ID: "1", Message: hostile, Output: hostile}},
		Nodes:   []fleet.Node{{ID: "n", Name: hostile}},
		Cores:   []fleet.CoreStatus{{Name: hostile}},
		History: []fleet.RevisionSummary{{Failure: hostile}},
		Err:     fleet.Refuse(fleet.ErrConflict, hostile),
	})
	for _, command := range []string{"status", "status web", "events", "nodes", "cluster", "rollout history web", "rollout status web --watch=false", "pause web"} {
		shown := remuda(t, strings.Fields(command)...)
		assert.Contains(t, shown.stdout+shown.stderr, `x\x1b[2J\ry`, command)
		assert.NotContains(t, shown.stdout+shown.stderr, "\x1b", command)
		if shown.code == 0 {
			assert.NotEmpty(t, decode[any](t, remuda(t, strings.Fields(command+" --json")...)), command)
		}
	}
}

func TestWatchersRideOutARestart(t *testing.T) {
	state := holding(steadyWeb())
	state.Events = []fleet.Event{{ID: "0000000000000001-00000000", Message: "first"}}
	core := startCore(t, state)
	status, events := inBackground(t, "status", "web", "--watch"), inBackground(t, "events", "--follow")
	status.awaitOutput(t, "web is steady")
	events.awaitOutput(t, "first")
	core.Stop()

	state.Groups[0].Phase, state.Events = fleet.Destroying, append(state.Events, fleet.Event{ID: "0000000000000002-00000000", Message: "second"})
	core = startCore(t, state)
	status.awaitOutput(t, "web is destroying")
	events.awaitOutput(t, "second")
	assert.Equal(t, 1, strings.Count(events.String(), "first"))

	core.Update(func(s *apitest.State) { s.Groups = nil })
	events.interrupt()
	assert.Zero(t, <-status.code)
	assert.Zero(t, <-events.code)
}

func TestFailingToReachACoreNamesTheNextStep(t *testing.T) {
	fails := func(want string, args ...string) {
		t.Helper()
		got := remuda(t, append(args, "status", "--json")...)
		assert.Equal(t, 1, got.code)
		assert.Empty(t, got.stdout)
		assert.Contains(t, got.stderr, want)
	}
	core := startCore(t, apitest.State{})
	fails("Start one with `remuda run`", "--data-dir", t.TempDir())
	fails("needs a token", "--addr", core.Endpoint.Address)

	t.Setenv(api.TokenVariable, "wrong")
	fails("refused the token in REMUDA_TOKEN", "--addr", core.Endpoint.Address)
	assert.Zero(t, remuda(t, "status").code, "api.json has its own token")

	require.NoError(t, api.WriteEndpoint(os.Getenv("REMUDA_DATA_DIR"), api.Endpoint{Address: core.Endpoint.Address, Token: "old"}))
	fails("the file is stale")
	core.Stop()
	fails("has stopped. Start it again")
}

func TestTheDashboardsLinkKeepsTheTokenInItsFragment(t *testing.T) {
	listener, err := api.Listen("127.0.0.1:0", "", "")
	require.NoError(t, err)
	core := apitest.Serve(t, listener, apitest.State{}, api.Options{Token: "a+b &c"})
	t.Setenv(api.TokenVariable, core.Endpoint.Token)
	assert.Equal(t, result{stdout: core.Endpoint.Address + "/#token=a%2Bb%20%26c\n"}, remuda(t, "ui", "--addr", core.Endpoint.Address))
}

func TestCompletion(t *testing.T) {
	startCore(t, holding(steadyWeb()))
	assert.Equal(t, "web\tsteady\n:4\n", remuda(t, "__complete", "rollout", "undo", "w").stdout)
	assert.Equal(t, "p-2\thealthy\n:4\n", remuda(t, "__complete", "replace", "web", "p-2").stdout)
	assert.Equal(t, ":4\n", remuda(t, "__complete", "status", "--data-dir", t.TempDir(), "").stdout)
}

func TestNodesOfAnUnknownGroupIsAnError(t *testing.T) {
	state := holding(steadyWeb())
	state.Wiring = map[string]string{"registry.legacy": "1:0"}
	startCore(t, state)
	for name, code := range map[string]int{"web": 0, "legacy": 0, "wbe": 1} {
		assert.Equal(t, code, remuda(t, "nodes", name).code, name)
	}
}
