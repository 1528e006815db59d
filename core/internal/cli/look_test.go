package cli

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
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

func TestStatusTellsOfAFailedRevision(t *testing.T) {
	web := steadyWeb()
	web.Failure = &fleet.FailureStatus{Revision: 3, Message: "revision 3 was never healthy"}
	startCore(t, holding(web))
	assert.Contains(t, remuda(t, "status").stdout, "2         revision 3 failed\nFailure: web: revision 3 was never healthy\n")
	assert.Contains(t, remuda(t, "status", "web").stdout, "\n  Failure      revision 3 was never healthy\n")
}

func TestStatusShowsOneGroup(t *testing.T) {
	web := steadyWeb()
	web.Phase, web.Reason, web.SizeReason, web.Warnings = fleet.Updating, "at the canary", "scaled by hand", []string{"zone b is full"}
	web.ReasonCode = "awaits-promotion"
	web.Rollout = &fleet.RolloutStatus{From: 1, To: 2, Canary: 1, AwaitingPromotion: true}
	web.Placements = []fleet.PlacementStatus{{Name: "b", Provider: "mock.lab", Instances: 2, Problem: "no capacity"}}
	web.Intents = []fleet.IntentStatus{{ID: "f00", Kind: "launch", Stage: "sent", Count: 1, Waiting: "to be listed"}}
	startCore(t, holding(web))
	assert.Equal(t, result{stdout: `web is updating: scaler at revision 2
  Reason       at the canary [awaits-promotion]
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

// asReleased stands in front of the core and drops the parameters that the first release did not know.
func asReleased(t *testing.T, core *apitest.Core) {
	t.Helper()
	target := lo.Must(url.Parse(core.Endpoint.Address))
	old := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.URL.RawQuery = lo.PickByKeys(r.In.URL.Query(), []string{"changed_since", "leader"}).Encode()
	}})
	t.Cleanup(old.Close)
	require.NoError(t, api.WriteEndpoint(os.Getenv("REMUDA_DATA_DIR"), api.Endpoint{Address: old.URL, Token: core.Endpoint.Token}))
}

func TestALargeGroupShowsItsExceptions(t *testing.T) {
	web := steadyWeb()
	web.Desired, web.Running = 300, 300
	web.Instances = lo.Times(300, func(i int) fleet.InstanceStatus {
		return fleet.InstanceStatus{ID: fmt.Sprintf("p-%03d", i), State: "running", Health: fleet.Healthy, InService: true}
	})
	listed := func(args ...string) []string {
		return regexp.MustCompile(`p-\d+`).FindAllString(remuda(t, args...).stdout, -1)
	}
	for _, released := range []bool{false, true} {
		group := web
		group.Instances = slices.Clone(web.Instances)
		core := startCore(t, apitest.State{Groups: []fleet.GroupStatus{group}, Nodes: []fleet.Node{{ID: "p-1", Group: "web"}, {ID: "p-2", Group: "db"}}})
		if released {
			asReleased(t, core)
		}
		assert.Empty(t, listed("status", "web"))
		assert.Contains(t, remuda(t, "status", "web").stdout, "All 300 instances are healthy and in service. `remuda status web --all`")

		core.Update(func(*apitest.State) {
			group.Instances[200].Protected, group.Instances[250].Health, group.Instances[299].InService = true, fleet.Unhealthy, false
		})
		assert.Equal(t, []string{"p-200", "p-250", "p-299"}, listed("status", "web"))
		assert.Len(t, listed("status", "web", "--all"), 300)
		assert.Len(t, listed("status", "web", "--json"), 300)
		assert.Len(t, listed("rollout", "status", "web", "--watch=false", "--json"), 300)

		core.Update(func(*apitest.State) {
			for i := range group.Instances {
				group.Instances[i].InService = false
			}
		})
		assert.Len(t, listed("status", "web"), 100)
		assert.Contains(t, remuda(t, "status", "web").stdout, "These are the first 100")
		assert.Equal(t, []string{"p-1"}, listed("nodes", "web"))
		assert.Zero(t, remuda(t, "scale", "web", "300", "--wait").code)
	}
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

func TestAnEmptyFolderPointsToInit(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{"status", "plan", "validate", "run --listen 127.0.0.1:0"} {
		got := remuda(t, strings.Fields(line)...)
		assert.Equal(t, 1, got.code, line)
		assert.Contains(t, got.stderr, "`remuda init`", line)
	}
	require.Zero(t, remuda(t, "init").code)
	assert.NotContains(t, remuda(t, "status").stderr, "remuda init")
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

	t.Setenv(access.TokenVariable, "wrong")
	fails("refused the token in REMUDA_TOKEN", "--addr", core.Endpoint.Address)
	assert.Zero(t, remuda(t, "status").code, "api.json has its own token")

	require.NoError(t, api.WriteEndpoint(os.Getenv("REMUDA_DATA_DIR"), api.Endpoint{Address: core.Endpoint.Address, Token: "old"}))
	fails("the file is stale")
	core.Stop()
	fails("has stopped. Start it again")
}

func TestTheDashboardsLinkHasAViewersTokenInItsFragment(t *testing.T) {
	core := startCore(t, holding(steadyWeb()))
	address, token, _ := strings.Cut(remuda(t, "ui").stdout, "/#token=")
	require.Equal(t, core.Endpoint.Address, address)
	t.Setenv(access.TokenVariable, token)
	assert.Contains(t, remuda(t, "status", "--addr", address).stdout, "web")
	assert.Contains(t, remuda(t, "pause", "web", "--addr", address).stderr, "it has the role viewer, and this needs operator")
	assert.Contains(t, remuda(t, "pause", "web").stderr, "role viewer", "the data folder's token does not stand in for it")
	t.Setenv(access.TokenVariable, `"`+token+`"`)
	assert.Contains(t, remuda(t, "status").stderr, "acts as root")
	assert.Contains(t, remuda(t, "ui", "--expires", "30d").stderr, "720h")
	assert.Contains(t, remuda(t, "ui", "--expires", "9000h").stderr, "within 720h")
}

func TestCompletion(t *testing.T) {
	startCore(t, holding(steadyWeb()))
	assert.Equal(t, "web\tsteady\n:4\n", remuda(t, "__complete", "rollout", "undo", "w").stdout)
	assert.Equal(t, "p-2\thealthy\n:4\n", remuda(t, "__complete", "replace", "web", "p-2").stdout)
	assert.Equal(t, ":4\n", remuda(t, "__complete", "status", "--data-dir", t.TempDir(), "").stdout)
}

func TestNodesWarnsOfAStaleAnswer(t *testing.T) {
	state := holding(fleet.GroupStatus{Name: "db", Phase: fleet.Unknown}, steadyWeb())
	startCore(t, state)
	for _, format := range []string{"--json", "--format=table", "--format=hosts", "--format=ansible"} {
		got := remuda(t, "nodes", format)
		assert.Zero(t, got.code)
		assert.Contains(t, got.stderr, "Warning: the nodes of db may be out of date", format)
	}
	assert.Empty(t, remuda(t, "nodes", "web").stderr)

	state.Leaderless = true
	startCore(t, state)
	assert.Contains(t, remuda(t, "nodes", "web").stderr, "knows of no leader")
}

func TestNodesOfAnUnknownGroupIsAnError(t *testing.T) {
	state := holding(steadyWeb())
	state.Wiring = map[string]string{"registry.legacy": "1:0"}
	startCore(t, state)
	for name, code := range map[string]int{"web": 0, "legacy": 0, "wbe": 1} {
		assert.Equal(t, code, remuda(t, "nodes", name).code, name)
	}
}
