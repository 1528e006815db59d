package registry

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestOneChangeAmong100000NodesIsOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		r := open(t, provider, "a")
		p, instances := r.Lead(t.Context()), running(100_000)
		publish(p, steady("web"), instances)
		pass(10 * time.Second)
		require.Equal(t, 100_001, len(provider.takeWrites()))

		publish(p, steady("web"), instances)
		pass(10 * time.Second)
		require.Empty(t, provider.takeWrites())

		instances[777].Health = fleet.Unhealthy
		p.PublishInstances("web", put(instances[777], instances[778]))
		pass(10 * time.Second)
		assert.Equal(t, []string{"node/web/lab/i-000777"}, provider.takeWrites())
		assert.Equal(t, fleet.Unhealthy, nodes(r)[777].Health)
	})
}

func TestUnchangedFleetIsNotRewritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		provider.watchLag = 200 * time.Millisecond
		a, b := open(t, provider, "a"), open(t, provider, "b")
		instances := running(3)
		instances[0].Detail = "not UTF-8: \xff"
		instances[1].LaunchedAt = time.Now().In(time.FixedZone("", 3600))
		instances = append(instances, fleet.InstanceStatus{ID: instances[2].ID, Provider: "lab", Detail: "listed twice"})

		p := a.Lead(t.Context())
		for range 100 {
			publish(p, steady("web"), instances)
			pass(50 * time.Millisecond)
		}
		require.Len(t, provider.takeWrites(), 4)

		p.Close()
		latest := steady("web")
		publish(b.Lead(t.Context()), latest, instances)
		pass(time.Minute)
		assert.Empty(t, provider.takeWrites(), "a successor finds nothing to write")
		assert.Equal(t, fleet.Steady, group(t, a, "web").Phase)
		assert.Equal(t, latest.ObservedAt, group(t, a, "web").ObservedAt)
	})
}

func TestLargeBacklogHoldsUpNoOtherGroupAndIsNotCalledSteady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		provider.watchLag = 100 * time.Millisecond
		p, follower := open(t, provider, "a").Lead(t.Context()), open(t, provider, "b")
		publish(p, steady("large"), running(30*maxBatchKeys))
		pass(200 * time.Millisecond)
		publish(p, steady("small"), running(1))
		pass(time.Second)
		assert.Len(t, group(t, follower, "small").Instances, 1)
		assert.False(t, follower.HasGroup("large"))
		pass(10 * time.Second)
		assert.Len(t, group(t, follower, "large").Instances, 30*maxBatchKeys)
	})
}

func TestFollowerServesWhatTheLeaderPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		p, follower := open(t, provider, "a").Lead(t.Context()), open(t, provider, "b")
		instances := running(5)
		for i, state := range []string{"draining", "stopping", "stopped", "destroying"} {
			instances[i+1].State, instances[i+1].InService = state, false
		}
		old := fleet.Node{ID: "zone/x", Name: "old-1", Group: "legacy", Provider: "lab", CPUs: 2, Health: fleet.Healthy}
		changed := follower.Changed()
		publish(p, steady("web"), instances)
		publish(p, steady("empty"), nil)
		p.PublishUnmanaged("legacy", []fleet.Node{old})
		pass(time.Second)

		assert.True(t, fired(changed))
		assert.Equal(t, instances, group(t, follower, "web").Instances)
		assert.Empty(t, group(t, follower, "empty").Instances)
		require.Len(t, follower.Groups(), 2)
		assert.Nil(t, follower.Groups()[1].Instances)
		web := []fleet.Node{
			{ID: "i-000000", Group: "web", Address: "10.0.0.0", Provider: "lab", Revision: 1, Health: fleet.Healthy, InService: true, Managed: true},
			{ID: "i-000001", Group: "web", Address: "10.0.0.1", Provider: "lab", Revision: 1, Health: fleet.Healthy, Managed: true},
		}
		assert.Equal(t, append([]fleet.Node{old}, web...), nodes(follower))
		for name, want := range map[string][]fleet.Node{"web": web, "legacy": {old}, "empty": nil, "absent": nil} {
			assert.Equal(t, want, slices.Collect(follower.Nodes(fleet.Query{Group: name})), name)
		}

		changed = follower.Changed()
		pass(time.Minute)
		assert.False(t, fired(changed), "heartbeats alone are no change")

		publish(p, steady("web"), instances[:1])
		pass(time.Second)
		assert.Equal(t, web[:1], slices.Collect(follower.Nodes(fleet.Query{Group: "web"})))
	})
}

func TestFailedListRemovesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, newMemory(), "a")
		publish(r.Lead(t.Context()), steady("web"), running(3))
		pass(time.Second)

		p := r.Lead(t.Context())
		p.Retain([]string{"web"})
		pass(time.Second)
		p.PublishGroup(fleet.GroupStatus{Name: "web", Phase: fleet.Converging})
		pass(time.Second)
		assert.Equal(t, fleet.Converging, group(t, r, "web").Phase)
		assert.Len(t, nodes(r), 3)
	})
}

func TestRecordsOfADeposedLeaderAreRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		meddle := func() {
			for _, key := range []string{"node/web/lab/i-000000", "node/web/lab/extra", "node/gone/lab/x", "unmanaged/gone/lab/x"} {
				plant(t, provider, key, fleet.InstanceStatus{ID: "wrong"})
			}
			plant(t, provider, "node/web/lab/garbled", "not an instance")
			plant(t, provider, "group/web", groupRecord{Digest: 1, Status: fleet.GroupStatus{Phase: fleet.Blocked}})
			plant(t, provider, "group/gone", groupRecord{Digest: 1})
			require.NoError(t, provider.Delete(t.Context(), []string{"node/web/lab/i-000001"}))
		}
		plant(t, provider, "future/thing", "left alone")
		meddle()
		r := open(t, provider, "a")
		p := r.Lead(t.Context())
		p.Retain([]string{"web"})
		p.RetainBlocks(nil)
		publish(p, steady("web"), running(2))

		for range 2 { // what it left, then what it writes late
			pass(time.Second)
			assert.Equal(t, []string{"core/a", "future/thing", "group/web", "node/web/lab/i-000000", "node/web/lab/i-000001"}, provider.keys(""))
			assert.Equal(t, running(2), group(t, r, "web").Instances)
			assert.Equal(t, fleet.Steady, group(t, r, "web").Phase)
			meddle()
		}
	})
}

func TestRemovedGroupIsGoneUntilPublishedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, newMemory(), "a")
		p := r.Lead(t.Context())
		for range 2 {
			publish(p, steady("web"), running(2))
			pass(time.Second)
			assert.True(t, r.HasGroup("web"))

			p.RemoveGroup("web")
			pass(time.Second)
			_, err := r.Group("web")
			assert.ErrorIs(t, err, fleet.ErrNotFound)
			assert.False(t, r.HasGroup("web"))
			assert.Empty(t, nodes(r))
		}
	})
}

func TestLostStateIsRebuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		r := open(t, provider, "a")
		p := r.Lead(t.Context())
		publish(p, steady("web"), running(3))
		p.PublishGroup(steady("web"))
		p.PublishUnmanaged("legacy", []fleet.Node{{ID: "x"}})
		r.Record(fleet.Event{Message: "kept"})
		pass(time.Second)
		before := provider.keys("")
		require.Len(t, before, 7)

		provider.lose()
		pass(time.Second)
		assert.Equal(t, before, provider.keys(""))

		p.Close()
		provider.lose()
		pass(time.Second)
		assert.Empty(t, r.Groups())
		assert.True(t, r.HasGroup("web"), "losing a status is not removing it")
	})
}

func TestOneBadRecordStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		provider.setFault(refuse("node/web/lab/i-000004"))
		p, instances := open(t, provider, "a").Lead(t.Context()), running(10)
		instances[7].LaunchedAt = time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC) // beyond RFC 3339
		publish(p, steady("web"), instances)
		pass(time.Second)
		assert.Len(t, group(t, open(t, provider, "b"), "web").Instances, 9)
	})
}

func TestFailingProviderDelaysNobody(t *testing.T) {
	for name, fault := range map[string]func(context.Context, string) error{"down": down, "hung": hang} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := newMemory()
				r := open(t, provider, "a")
				p := r.Lead(t.Context())
				provider.setFault(fault)
				for size := range 5 {
					began := time.Now()
					publish(p, steady("web"), running(size))
					r.Record(fleet.Event{Message: "meanwhile"})
					assert.Len(t, r.Events(""), size+1)
					assert.Len(t, nodes(r), size)
					assert.Zero(t, time.Since(began))
					pass(10 * time.Second)
				}
				assert.Contains(t, r.Health().Problem, "answers from memory")
				provider.setFault(nil)
				pass(callTimeout + maxBackoff + time.Second)
				assert.Len(t, provider.keys("node/"), 4)
				assert.Empty(t, r.Health().Problem)
				assert.Positive(t, r.Health().Failures)
				assert.Len(t, provider.keys("event/"), 5)
			})
		})
	}
}

func TestEndedTermWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		term, end := context.WithCancel(t.Context())
		p := open(t, provider, "a").Lead(term)
		end()
		publish(p, steady("web"), running(1))
		pass(time.Second)
		assert.Empty(t, provider.takeWrites())
	})
}

// BenchmarkPublish reports the cost of changing one node among 100,000, and the table's memory for each.
func BenchmarkPublish(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var nodes table
	p, instances, o := &Publisher{}, running(100_000), groupOwner("web")
	nodes.lead(p)
	before := heap()
	nodes.publish(p, o, put(instances...))
	nodes.takeBacklog(p, o, len(instances))
	perNode := (heap() - before) / float64(len(instances))
	for n := 0; b.Loop(); n++ {
		i := &instances[n*7919%len(instances)]
		i.InService = !i.InService
		nodes.publish(p, o, put(*i))
		require.Len(b, nodes.takeBacklog(p, o, maxBatchKeys).puts, 1)
	}
	b.ReportMetric(perNode, "B/node")
}
