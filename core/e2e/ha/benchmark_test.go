package ha_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/netproxy"
)

const benchmarkLease = 3 * time.Second

// ending is how a leader's term ends.
type ending string

const (
	stepDown ending = "step-down"
	kill     ending = "kill"
	hostLoss ending = "host-loss"
)

// BenchmarkFailover reports the time from a leader's end until its successor acts. For whole cores that is
// a launch in the mock's journal, after a ledger read, a list and a recorded intent. For etcd's own
// election recipe it is one write. Use -benchtime=10x.
func BenchmarkFailover(b *testing.B) {
	for _, end := range []ending{stepDown, kill, hostLoss} {
		for _, way := range []struct{ name, elector string }{{"etcd", onEtcd}, {"postgres", onPostgres}, {"pgbouncer", onPostgres}} {
			b.Run(string(end)+"/"+way.name, func(b *testing.B) {
				// With no watch and hardly a poll, only a new leader notices that an instance is missing.
				c := newClusterOn(b, way.elector, benchmarkLease, scaler("web", 3, "v1"), "watch = false")
				c.lab.Edit("cloud.hcl", `"500ms"`, `"10m"`)
				if way.name == "pgbouncer" {
					c.reroute(c.postgres.PgBouncer())
				}
				c.start()
				reportFailovers(b, func() time.Duration { return c.failOver(end) })
			})
		}
		b.Run(string(end)+"/recipe", func(b *testing.B) {
			server := etcdtest.Start(b)
			reportFailovers(b, func() time.Duration { return failOverByRecipe(b, server, end) })
		})
	}
}

// reroute gives each core a new link, to another host:port.
func (c *cluster) reroute(endpoint string) {
	for _, core := range c.cores {
		c.links[core] = netproxy.New(c.t, endpoint)
		core.Env = append(core.Env, "REMUDA_VAR_store="+c.links[core].Endpoint)
	}
}

func reportFailovers(b *testing.B, failOver func() time.Duration) {
	var took []time.Duration
	for b.Loop() {
		took = append(took, failOver())
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
	b.ReportMetric(benchmarkLease.Seconds()*1000, "ttl-ms")
}

// linger lets the contenders come to rest, and ends at any point of the cycle of renewals.
func linger() { time.Sleep(time.Second + rand.N(time.Second)) }

func (c *cluster) failOver(end ending) time.Duration {
	linger()
	leader, before := c.leader(), c.cloud.Judge("demo").Group("web")
	gossip := leader.PluginPID("gossip")
	c.cloud.Hand("kill", before.IDs()[0])

	ended := time.Now()
	switch end {
	case stepDown:
		require.NoError(c.t, leader.API.StepDown(c.t.Context()))
	case kill:
		leader.Signal(syscall.SIGKILL)
		leader.Wait()
	case hostLoss:
		c.links[leader].Cut()
		leader.Kill()
	}
	var after harness.GroupVerdict
	harness.Eventually(c.t, "the next leader to act", func() bool {
		after = c.cloud.Judge("demo").Check(c.t, "web", harness.Limits{MaxLive: 3})
		return after.Creates > before.Creates
	})
	took := after.Live[len(after.Live)-1].Time.Sub(ended)
	require.Positive(c.t, took, "the old leader acted")

	if leader.Exited() {
		c.links[leader].Disconnect()
		c.links[leader].Heal()
		harness.Eventually(c.t, "the old plugin to free its port", func() bool { return !c.lab.Alive(gossip) })
		leader.Start()
	}
	c.settle()
	return took
}

func failOverByRecipe(b *testing.B, server *etcdtest.Server, end ending) time.Duration {
	name, link := fmt.Sprint("/recipe/", rand.Uint64()), server.Proxy()
	join := func(endpoint string) (_ *concurrency.Election, _ *clientv3.Client, die func()) {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
		require.NoError(b, err)
		ctx, cancel := context.WithCancel(b.Context())
		session, err := concurrency.NewSession(client, concurrency.WithTTL(int(benchmarkLease.Seconds())), concurrency.WithContext(ctx))
		require.NoError(b, err)
		return concurrency.NewElection(session, name), client, func() {
			cancel()
			_ = client.Close() // as a process's death would, which revokes nothing
		}
	}
	leader, _, leaderDies := join(link.Endpoint)
	defer leaderDies()
	next, client, nextDies := join(server.Endpoint)
	defer nextDies()
	require.NoError(b, leader.Campaign(b.Context(), "leader"))
	acted := make(chan time.Time, 1)
	go func() {
		assert.NoError(b, next.Campaign(b.Context(), "next"))
		_, err := client.Put(b.Context(), "/acted", name)
		assert.NoError(b, err)
		acted <- time.Now()
	}()
	linger()

	ended := time.Now()
	switch end {
	case stepDown:
		require.NoError(b, leader.Resign(b.Context()))
	case kill:
		leaderDies()
	case hostLoss:
		link.Cut()
	}
	return (<-acted).Sub(ended)
}
