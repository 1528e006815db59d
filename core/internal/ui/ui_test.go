package ui

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// oneGroup is a core with a single group, whose instances take cost to read.
type oneGroup struct {
	cost time.Duration

	mu      sync.Mutex
	group   fleet.GroupStatus
	changed chan struct{}
	reads   int
}

func newCore() *oneGroup {
	return &oneGroup{changed: make(chan struct{}), group: fleet.GroupStatus{Name: "web", Phase: fleet.Steady, Revision: 2}}
}

func (c *oneGroup) change(edit func(*fleet.GroupStatus)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.group)
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *oneGroup) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

func (c *oneGroup) Cores() []fleet.CoreStatus { return nil }

func (c *oneGroup) Status() fleet.ClusterStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fleet.ClusterStatus{Groups: []fleet.GroupStatus{c.group}}
}

func (c *oneGroup) SelectInstances(string, fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error) {
	time.Sleep(c.cost)
	c.reads++
	return c.group, slices.Values(c.group.Instances), nil
}

func look(t *testing.T, dashboard *Dashboard, since int64) (seen overview) {
	t.Helper()
	answer := httptest.NewRecorder()
	dashboard.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, fmt.Sprint("/?since=", since), nil))
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &seen))
	return seen
}

func TestAGridSaysConditionAndRevision(t *testing.T) {
	group := fleet.GroupStatus{Revision: 2, Desired: 8, Instances: []fleet.InstanceStatus{
		{State: "running", Health: fleet.Healthy, Revision: 2},
		{State: "running", Health: fleet.Healthy, Revision: 1},
		{State: "pending", Health: fleet.Starting, Revision: 2},
		{State: "running", Health: fleet.Unhealthy},
		{State: "draining", Health: fleet.Healthy, Revision: 1},
		{State: "running", Health: fleet.HealthUnknown, Revision: 2},
	}}
	instances := slices.Values(group.Instances)
	before := gridOf(group, instances)
	assert.Equal(t, "HhSulN--", before.Cells)
	assert.Equal(t, before, gridOf(group, instances))
	group.Instances[0].Address = "10.0.0.1"
	assert.NotEqual(t, before.Digest, gridOf(group, instances).Digest)
}

func TestALargeGroupsGridIsBoundedAndShowsALoneFailure(t *testing.T) {
	group := fleet.GroupStatus{Revision: 2, Desired: 100_000}
	instances := slices.Repeat([]fleet.InstanceStatus{{State: "running", Health: fleet.Healthy, Revision: 2, InService: true}}, 50_000)
	instances[40_000].Health = fleet.Unhealthy
	before := gridOf(group, slices.Values(instances))
	assert.True(t, before.Scaled)
	assert.Equal(t, map[string]int{"H": 49_999, "U": 1, "-": 50_000}, before.Counts)
	assert.Equal(t, "U"+strings.Repeat("H", 5000)+strings.Repeat("-", 5000), before.Cells)
	instances[40_000].Detail = "it refuses connections"
	assert.NotEqual(t, before.Digest, gridOf(group, slices.Values(instances)).Digest)
}

func TestViewersCannotKeepTheCoreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core := newCore()
		core.cost = 100 * time.Millisecond
		dashboard := New(core)
		lookForAMinute := func(between func()) (reads int) {
			core.reads = 0
			for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				between()
				look(t, dashboard, 0)
			}
			return core.reads
		}
		assert.Equal(t, 1, lookForAMinute(func() {}), "a fleet at rest is read once")
		assert.Equal(t, 29, lookForAMinute(func() { core.change(func(*fleet.GroupStatus) {}) }), "a busy one, 5% of the time")
	})
}

func TestSizesAreChangesAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core := newCore()
		dashboard := New(core)
		go dashboard.Run(t.Context())
		time.Sleep(sampleInterval / 2)
		become := func(phase fleet.Phase, healthy int) {
			core.change(func(g *fleet.GroupStatus) { g.Phase, g.Desired, g.Healthy = phase, 3, healthy })
			time.Sleep(3 * sampleInterval)
		}
		become(fleet.Steady, 3)
		become(fleet.Unknown, 0)
		become(fleet.Steady, 3)
		first := look(t, dashboard, 0)
		require.Len(t, first.Sizes["web"], 1)

		become(fleet.Converging, 2)
		assert.Equal(t, []size{{At: first.Now + 1000, Desired: 3, Healthy: 2}}, look(t, dashboard, first.Now).Sizes["web"])

		for healthy := range 2 * maxSizes {
			become(fleet.Converging, healthy)
		}
		kept := look(t, dashboard, 0).Sizes["web"]
		require.Len(t, kept, maxSizes)
		assert.EqualValues(t, maxSizes, kept[0].Healthy)

		core.change(func(g *fleet.GroupStatus) { g.Name = "other" })
		time.Sleep(sampleInterval)
		assert.NotContains(t, look(t, dashboard, 0).Sizes, "web")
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
