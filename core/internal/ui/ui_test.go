package ui

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/history"
)

// oneGroup is a core with a single group, whose instances take cost to read.
type oneGroup struct {
	Core
	cost    time.Duration
	group   fleet.GroupStatus
	changed chan struct{}
	reads   int
	events  []fleet.Event
}

func serve(t *testing.T, group fleet.GroupStatus) (*oneGroup, *Dashboard) {
	group.Name, group.Revision = "web", 2
	core := &oneGroup{changed: make(chan struct{}), group: group}
	return core, New(core, history.Open(t.TempDir(), hclog.NewNullLogger()))
}

func (c *oneGroup) change() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *oneGroup) Changed() <-chan struct{}  { return c.changed }
func (c *oneGroup) Cores() []fleet.CoreStatus { return nil }
func (c *oneGroup) BlockNames() []string      { return nil }

func (c *oneGroup) Events(string) []fleet.Event { return slices.Clone(c.events) }

func (c *oneGroup) Departed(_, _, _ string) (fleet.InstanceStatus, bool) {
	return fleet.InstanceStatus{}, false
}

func (c *oneGroup) Status() fleet.ClusterStatus {
	return fleet.ClusterStatus{Groups: []fleet.GroupStatus{{Name: c.group.Name}}}
}

func (c *oneGroup) SelectInstances(string, fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error) {
	time.Sleep(c.cost)
	c.reads++
	return c.group, slices.Values(c.group.Instances), nil
}

func ask[T any](t *testing.T, dashboard *Dashboard, route, query string) (seen T) {
	t.Helper()
	answer := httptest.NewRecorder()
	dashboard.Routes()["GET /dashboard/"+route].ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &seen))
	return seen
}

func drawn(t *testing.T, group fleet.GroupStatus) grid {
	_, dashboard := serve(t, group)
	return ask[overview](t, dashboard, "overview", "").Grids[0]
}

func idsOf(page found) []string {
	return lo.Map(page.Instances, func(r row, _ int) string { return r.ID })
}

func mixedGroup() fleet.GroupStatus {
	return fleet.GroupStatus{Desired: 9, Warm: 2, Pool: &fleet.PoolStatus{Instances: []fleet.InstanceStatus{{ID: "warm"}}}, Instances: []fleet.InstanceStatus{
		{ID: "i-10", Address: "127.64.8.25", State: "running", Health: fleet.Healthy, Revision: 2},
		{ID: "i-1", Address: "127.64.8.2", Port: 80, State: "running", Health: fleet.Healthy, Revision: 1, Member: "Alpha", Leader: true},
		{ID: "booting", Address: "fd00::1", State: "pending", Health: fleet.Starting, Revision: 2},
		{ID: "sick", Address: "127.64.8.30", State: "running", Health: fleet.Unhealthy},
		{ID: "going", State: "draining", Health: fleet.Healthy, Revision: 1, Notice: "termination"},
		{ID: "unprobed", State: "running", Health: fleet.HealthUnknown, Revision: 2},
		{ID: "warned", State: "running", Health: fleet.Healthy, Revision: 2, Notice: "advice"},
		{ID: "aside", State: "standby", Health: fleet.HealthUnknown, Revision: 2},
	}}
}

func TestAGridSaysConditionAndRevision(t *testing.T) {
	group := mixedGroup()
	before := drawn(t, group)
	assert.Equal(t, "HhSulNWB-PP", before.Cells)
	assert.Equal(t, "Alpha", before.Leader)
	assert.Equal(t, before, drawn(t, group))
	group.Instances[0].Address = "10.0.0.1"
	assert.NotEqual(t, before.Digest, drawn(t, group).Digest)
}

func largeGroup() fleet.GroupStatus {
	return fleet.GroupStatus{Desired: 100_000, Instances: lo.Times(50_000, func(i int) fleet.InstanceStatus {
		return fleet.InstanceStatus{
			ID: fmt.Sprint("i-", i), State: "running", Health: lo.Ternary(i == 40_000, fleet.Unhealthy, fleet.Healthy), Revision: 2, InService: true,
		}
	})}
}

func TestALargeGroupsGridIsBoundedAndShowsALoneFailure(t *testing.T) {
	group := largeGroup()
	before := drawn(t, group)
	assert.Equal(t, map[string]int{"H": 49_999, "U": 1, "-": 50_000}, before.Counts)
	assert.Equal(t, "U"+strings.Repeat("H", 5000)+strings.Repeat("-", 5000), before.Cells)
	group.Instances[40_000].Detail = "it refuses connections"
	after := drawn(t, group)
	assert.NotEqual(t, before.Digest, after.Digest)
	group.Instances[45_000].ID = "its substitute"
	assert.NotEqual(t, after.Digest, drawn(t, group).Digest)
}

func TestASearchPrefersWhatIsExact(t *testing.T) {
	_, dashboard := serve(t, mixedGroup())
	for text, want := range map[string]string{
		"127.64.8.2": "i-1", "127.64.8.3": "", "127.64.8.2:80": "i-1", "127.64.8.2:81": "", "FD00:0::1": "booting", "80": "i-1",
		"127.64.8.": "~ i-10 i-1 sick", "i-1": "i-1", "+ALPHA+": "i-1", "alp": "~ i-1", "leader": "i-1", "nothing": "",
		"healthy": "i-10 i-1 warned", "unhealthy": "sick", "starting": "booting", "leaving": "going", "unknown": "unprobed",
		"notice": "going warned", "standby": "aside", "warm+pool": "warm", "old+revision": "i-1 sick going", "missing": "",
	} {
		page := ask[found](t, dashboard, "instances", "q="+text)
		assert.Equal(t, want, lo.Ternary(page.Partial, "~ ", "")+strings.Join(idsOf(page), " "), text)
	}
}

func TestInstancesComeAPageAtATime(t *testing.T) {
	_, dashboard := serve(t, largeGroup())
	for _, query := range []string{"", "limit=1001", "limit=-1&offset=-5", "limit=x", "q=healthy"} {
		assert.Len(t, ask[found](t, dashboard, "instances", query).Instances, 1000, query)
	}
	page := ask[found](t, dashboard, "instances", "q=healthy&offset=39999&limit=2")
	assert.Equal(t, []string{"i-39999", "i-40001"}, idsOf(page))
	assert.Equal(t, 49_999, page.Total)
	assert.Equal(t, []string{"i-49999"}, idsOf(ask[found](t, dashboard, "instances", "group=web&offset=49999")))
}

func TestWhyAnInstanceWentFollowsItsGroupAndNotTheName(t *testing.T) {
	core, dashboard := serve(t, fleet.GroupStatus{Tag: "shop"})
	core.events = []fleet.Event{
		{Group: "shop", Type: "remove", Instance: "i-1", Message: "from before it was renamed"},
		{Group: "web", Type: "remove", Instance: "i-2", Message: "of the group that had the name"},
		{Group: "web", Tag: "shop", Type: "remove", Message: "of a batch"},
	}
	assert.Equal(t, "from before it was renamed", ask[inspection](t, dashboard, "instance", "group=web&id=i-1").Gone)
	assert.Equal(t, "this core has no record of why", ask[inspection](t, dashboard, "instance", "group=web&id=i-2").Gone)
	assert.HTTPStatusCode(t, dashboard.Routes()["GET /dashboard/instance"].ServeHTTP, http.MethodGet, "/", url.Values{"group": {"web"}}, http.StatusNotFound)
}

func TestViewersCannotKeepTheCoreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, dashboard := serve(t, fleet.GroupStatus{})
		core.cost = 100 * time.Millisecond
		lookForAMinute := func(between func()) (reads int) {
			core.reads = 0
			for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				between()
				ask[overview](t, dashboard, "overview", "")
			}
			return core.reads
		}
		assert.Equal(t, 1, lookForAMinute(func() {}), "a fleet at rest is read once")
		assert.Equal(t, 29, lookForAMinute(core.change), "a busy one, 5% of the time")
	})
}

func TestFilesComeWithThePolicy(t *testing.T) {
	for path, status := range map[string]int{"/": http.StatusOK, "/app.js": http.StatusOK, "/ui.go": http.StatusNotFound} {
		answer := httptest.NewRecorder()
		Files().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Equal(t, status, answer.Code, path)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';", path)
	}
}
