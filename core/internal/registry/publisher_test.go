package registry

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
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
		p.PublishGroup(steady("web"), listed(instances))
		pass(10 * time.Second)
		require.Equal(t, 100_001, len(provider.takeWrites()))

		p.PublishGroup(steady("web"), listed(instances))
		pass(10 * time.Second)
		require.Empty(t, provider.takeWrites())

		instances = slices.Clone(instances)
		instances[777].Health = fleet.Unhealthy
		p.PublishGroup(steady("web"), listed(instances))
		pass(10 * time.Second)
		assert.Equal(t, []string{"node/web/lab/i-000777"}, provider.takeWrites())
		assert.Equal(t, fleet.Unhealthy, r.Nodes()[777].Health)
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
			p.PublishGroup(steady("web"), listed(instances))
			pass(50 * time.Millisecond)
		}
		require.Len(t, provider.takeWrites(), 4)

		p.Close()
		latest := steady("web")
		b.Lead(t.Context()).PublishGroup(latest, listed(instances))
		pass(time.Minute)
		assert.Empty(t, provider.takeWrites(), "a successor finds nothing to write")
		assert.Equal(t, fleet.Steady, group(t, a, "web").Phase)
		assert.Equal(t, latest.ObservedAt, group(t, a, "web").ObservedAt)
	})
}

func TestLargeGroupsAreComparedLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, instances := open(t, newMemory(), "a").Lead(t.Context()), running(10_000)
		var lists atomic.Int32
		for range 1000 {
			p.PublishGroup(steady("web"), func() []fleet.InstanceStatus { lists.Add(1); return instances })
			time.Sleep(time.Millisecond)
		}
		assert.InDelta(t, 10, lists.Load(), 1)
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
		p.PublishGroup(steady("web"), listed(instances))
		p.PublishGroup(steady("empty"), listed(nil))
		p.PublishUnmanaged("legacy", []fleet.Node{old})
		pass(time.Second)

		assert.True(t, fired(changed))
		assert.Equal(t, instances, group(t, follower, "web").Instances)
		assert.NotNil(t, group(t, follower, "empty").Instances)
		require.Len(t, follower.Groups(), 2)
		assert.Nil(t, follower.Groups()[1].Instances)
		web := []fleet.Node{
			{ID: "i-000000", Group: "web", Address: "10.0.0.0", Provider: "lab", Health: fleet.Healthy, InService: true, Managed: true},
			{ID: "i-000001", Group: "web", Address: "10.0.0.1", Provider: "lab", Health: fleet.Healthy, Managed: true},
		}
		assert.Equal(t, append([]fleet.Node{old}, web...), follower.Nodes())
		for name, want := range map[string][]fleet.Node{"web": web, "legacy": {old}, "empty": nil, "absent": nil} {
			nodes, found := follower.GroupNodes(name)
			assert.Equal(t, want, nodes, name)
			assert.Equal(t, name != "absent", found, name)
		}

		changed = follower.Changed()
		pass(time.Minute)
		assert.False(t, fired(changed), "heartbeats alone are no change")

		p.PublishGroup(steady("web"), listed(instances[:1]))
		pass(time.Second)
		nodes, _ := follower.GroupNodes("web")
		assert.Equal(t, web[:1], nodes)
	})
}

func TestFailedListRemovesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, newMemory(), "a")
		r.Lead(t.Context()).PublishGroup(steady("web"), listed(running(3)))
		pass(time.Second)

		p := r.Lead(t.Context())
		p.Retain([]string{"web"})
		pass(time.Second)
		p.PublishGroup(fleet.GroupStatus{Name: "web", Phase: fleet.Converging}, nil)
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, fleet.Converging, group(t, r, "web").Phase)
		assert.Len(t, r.Nodes(), 3)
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
		p.PublishGroup(steady("web"), listed(running(2)))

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
			p.PublishGroup(steady("web"), listed(running(2)))
			require.NoError(t, p.Flush(t.Context()))
			assert.True(t, r.HasGroup("web"))

			p.RemoveGroup("web")
			require.NoError(t, p.Flush(t.Context()))
			_, err := r.Group("web")
			assert.ErrorIs(t, err, fleet.ErrNotFound)
			assert.False(t, r.HasGroup("web"))
			assert.Empty(t, r.Nodes())
		}
	})
}

func TestLostStateIsRebuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		r := open(t, provider, "a")
		p := r.Lead(t.Context())
		p.PublishGroup(steady("web"), listed(running(3)))
		p.PublishGroup(steady("web"), nil)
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
		r := open(t, provider, "a")
		p, instances := r.Lead(t.Context()), running(10)
		instances[7].LaunchedAt = time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC) // beyond RFC 3339
		p.PublishGroup(steady("web"), listed(instances))
		pass(time.Second)
		assert.Len(t, group(t, r, "web").Instances, 8)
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
					p.PublishGroup(steady("web"), listed(running(size)))
					r.Record(fleet.Event{Message: "meanwhile"})
					assert.Len(t, r.Events(""), size+1)
					assert.Zero(t, time.Since(began))
					pass(10 * time.Second)
				}
				provider.setFault(nil)
				pass(callTimeout + maxBackoff + time.Second)
				assert.Len(t, r.Nodes(), 4)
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
		p.PublishGroup(steady("web"), listed(running(1)))
		assert.ErrorIs(t, p.Flush(t.Context()), fleet.ErrUnavailable)
		assert.Empty(t, provider.takeWrites())
	})
}

// BenchmarkUnchangedRound reports the cost of comparing 100,000 nodes, and the mirror's memory for each.
func BenchmarkUnchangedRound(b *testing.B) {
	provider, instances := newMemory(), running(100_000)
	p := open(b, provider, "a").Lead(b.Context())
	p.PublishGroup(steady("web"), listed(instances))
	require.NoError(b, p.Flush(b.Context()))
	p.Close()

	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	follower := open(b, provider, "b")
	perNode := (heap() - before) / float64(len(instances))
	for b.Loop() {
		mismatches, _ := follower.mirror.diff(groupOwner("web"), instances)
		require.Empty(b, mismatches)
	}
	b.ReportMetric(perNode, "mirror-B/node")
}
