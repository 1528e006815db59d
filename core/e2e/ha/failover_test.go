package ha_test

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// A blow ends a leader's term, and returns what brings that core back.
type blow func(c *cluster, leader *harness.Core) (mend func())

var blows = map[string]blow{
	"killed": func(_ *cluster, leader *harness.Core) func() {
		leader.Kill()
		return leader.Start
	},
	"frozen past its lease": func(_ *cluster, leader *harness.Core) func() {
		leader.Freeze()
		return leader.Thaw
	},
	"cut off": func(c *cluster, leader *harness.Core) func() {
		c.links[leader].Cut()
		return c.links[leader].Heal
	},
	"its lease ended by hand": func(c *cluster, _ *harness.Core) func() {
		c.endLease()
		return nil
	},
}

// withEachBlow runs a test with every blow on etcd, and with some on PostgreSQL.
func withEachBlow(t *testing.T, alsoOnPostgres []string, test func(t *testing.T, elector string, deal blow)) {
	t.Parallel()
	for elector, names := range map[string][]string{onEtcd: slices.Collect(maps.Keys(blows)), onPostgres: alsoOnPostgres} {
		for _, name := range names {
			t.Run(elector+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, elector, blows[name])
			})
		}
	}
}

// awkwardCloud keeps calls in flight for most of the time, and hides what they did for a while.
var awkwardCloud = []string{`latency = "300ms"`, `list_lag = "500ms"`, `boot_time = "200ms"`, `stop_time = "300ms"`}

// strike deals the leader a blow, and returns when that was. Meanwhile a user asks that same core for a new
// group: whatever the answer, it must be true.
func (c *cluster) strike(deal blow) (struck time.Time) {
	c.t.Helper()
	c.lab.Write("late/main.hcl", scaler("late", 1, "v1"))
	leader := c.leader()
	term := c.term(leader)
	late := leader.Spawn("apply", "late", "--yes")
	mend := deal(c, leader)
	struck = time.Now()
	if mend == nil {
		c.awaitTermAfter(term)
	} else {
		c.awaitTermAfter(term, leader)
		mend()
	}
	answer := late.Wait()
	c.settle()
	made := c.cloud.Judge("demo").Check(c.t, "late", harness.Limits{MaxLive: 1})
	if answer.Code == 0 {
		assert.Len(c.t, made.Live, 1, "an acknowledged apply was lost")
	} else if strings.Contains(answer.Stderr, "nothing was changed") {
		assert.Zero(c.t, made.Creates, "a refused apply took effect: %s", answer)
	}
	return struck
}

func TestFailoverDuringScaleUp(t *testing.T) {
	withEachBlow(t, []string{"killed", "cut off"}, func(t *testing.T, elector string, deal blow) {
		const size = 100
		settings := append([]string{"max_batch = 1"}, awkwardCloud...)
		c := newClusterOn(t, elector, shortLease, scaler("web", 2, "v1")+quorum("db", "v1", "a", "b", "c"), settings...).start()
		stranger := c.cloud.Add("remuda-cluster=other", "remuda-group=web")

		c.apply(c.follower(), scaler("web", size, "v1")+quorum("db", "v1", "a", "b", "c", "d", "e"))
		harness.Eventually(t, "the scale-up to begin", func() bool { return c.cloud.Judge("demo").Group("web").Creates > 2 })
		struck := c.strike(deal)

		journal := c.cloud.Journal()
		after := journal.Judge("demo", struck)
		for _, group := range []string{"web", "db"} {
			require.Positive(t, after.Group(group).Creates, "the blow came too late to test %s", group)
		}
		verdict := journal.Judge("demo", time.Time{})
		for group, want := range map[string]int{"web": size, "db": 5} {
			made := verdict.Check(t, group, harness.Limits{MaxLive: want})
			assert.Len(t, made.Live, want, group)
			assert.Equal(t, want, made.Creates, group)
			assert.Zero(t, made.Destroys, group)
		}
		assert.Contains(t, c.cloud.Hand("list"), stranger)
	})
}

func TestFailoverDuringRollout(t *testing.T) {
	groups := func(image string) string {
		return scaler("web", 4, image, "update { max_surge = 1 }") + quorum("db", image, "a", "b", "c")
	}
	withEachBlow(t, []string{"frozen past its lease", "its lease ended by hand"}, func(t *testing.T, elector string, deal blow) {
		c := newClusterOn(t, elector, shortLease, groups("v1"), awkwardCloud...).start()

		c.apply(c.follower(), groups("v2"))
		harness.Eventually(t, "the rollout to begin", func() bool { return c.cloud.Judge("demo").Group("db").Destroys > 0 })
		struck := c.strike(deal)

		journal := c.cloud.Journal()
		require.Positive(t, journal.Judge("demo", struck).Group("db").Destroys, "the blow came too late to test anything")
		verdict := journal.Judge("demo", time.Time{})
		for size, made := range map[int]harness.GroupVerdict{
			4: verdict.Check(t, "web", harness.Limits{MaxLive: 5, MinHealthy: 4}),
			3: verdict.Check(t, "db", harness.Limits{MaxLive: 3, MinHealthy: 2}),
		} {
			assert.Equal(t, map[string]int{"v2": size}, images(made))
			assert.Equal(t, 2*size, made.Creates, "each instance is replaced once")
		}
	})
}

func TestEventsOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease, scaler("web", 1, "v1")).start()
	first := c.leader()
	watcher := c.others(first)[0]
	following := watcher.Spawn("events", "--follow", "--json")
	first.Must("scale", "web", "2", "--wait")
	before := first.Events("")
	for _, core := range c.others(first) {
		harness.Eventually(t, "the events to reach "+core.Name, func() bool { return len(core.Events("")) >= len(before) })
	}

	first.Kill()
	second := c.leader()
	second.Must("scale", "web", "3", "--wait")

	events := second.Events("")
	require.Equal(t, before, events[:len(before)])
	later := events[len(before):]
	assert.True(t, slices.ContainsFunc(later, func(e fleet.Event) bool {
		return e.Type == "leader" && strings.HasPrefix(e.Message, second.Name+" leads")
	}), later)
	assert.True(t, slices.ContainsFunc(later, func(e fleet.Event) bool { return e.Message == "scale web from 2 to 3" }), later)
	harness.Eventually(t, "the stream to catch up", func() bool { return strings.Contains(following.Stdout(), events[len(events)-1].ID) })
	for _, event := range events {
		assert.Equal(t, 1, strings.Count(following.Stdout(), `"`+event.ID+`"`), "times that %q was streamed", event.Message)
	}
}

func TestLeadersElectorPluginFails(t *testing.T) {
	t.Parallel()
	// A killed plugin's term is resigned through its successor, so that case must not need the lease to end.
	for _, fault := range []struct {
		elector string
		signal  syscall.Signal
		lease   time.Duration
	}{{onEtcd, syscall.SIGKILL, longLease}, {onEtcd, syscall.SIGSTOP, shortLease}, {onPostgres, syscall.SIGKILL, longLease}} {
		t.Run(fault.elector+"/"+fault.signal.String(), func(t *testing.T) {
			t.Parallel()
			c := newClusterOn(t, fault.elector, fault.lease, scaler("web", 2, "v1")).start()
			victim := c.leader()
			term, plugin := c.term(victim), victim.PluginPID(fault.elector)

			c.lab.Signal(plugin, fault.signal)
			harness.Eventually(t, "the core to replace its plugin", func() bool { return victim.PluginPID(fault.elector) != plugin })
			c.awaitTermAfter(term)
			c.insist(victim, "scale", "web", "4", "--wait")

			assert.Len(t, c.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: 4}).Live, 4)
			assert.False(t, c.lab.Alive(plugin), "the old plugin is left behind")
		})
	}
}

// The leader is frozen, as the extreme of a core that has not yet heard of its plugin's end.
func TestSignalledElectorPluginLeavesResigningToItsCore(t *testing.T) {
	onEachElector(t, func(t *testing.T, elector string) {
		c := newClusterOn(t, elector, longLease, "").start()
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
			leader := c.leader()
			term, plugin := c.term(leader), leader.PluginPID(elector)
			leader.Freeze()
			c.lab.Signal(plugin, signal)
			harness.Eventually(t, "the plugin to end", func() bool { return !c.lab.Alive(plugin) })
			require.True(t, c.leased(), signal)
			for _, core := range c.others(leader) {
				require.Equal(t, leader.Name, core.Status().Leader, signal)
			}
			leader.Thaw()
			c.awaitTermAfter(term)
		}
	})
}

func TestLeadersStatePluginFails(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, longLease, scaler("web", 2, "v1")).start()
			leader := c.leader()
			term, plugin := c.term(leader), leader.PluginPID("gossip")

			c.lab.Signal(plugin, signal)
			leader.Must("scale", "web", "4", "--wait")

			made := c.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: 4})
			require.Len(t, made.Live, 4)
			for _, core := range c.cores {
				harness.Eventually(t, core.Name+" to list the new nodes", func() bool { return len(nodeIDs(t, core)) == 4 })
				assert.ElementsMatch(t, made.IDs(), nodeIDs(t, core))
			}
			assert.NotEqual(t, plugin, leader.PluginPID("gossip"))
			assert.Equal(t, term, c.term(leader), "the state has no say in who leads")
		})
	}
}

func nodeIDs(t *testing.T, core *harness.Core) (ids []string) {
	t.Helper()
	nodes, err := core.API.Nodes(t.Context())
	require.NoError(t, err)
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return ids
}
