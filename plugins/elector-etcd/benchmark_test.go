package etcd

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk/elector"
)

const benchmarkTTL = 2 * time.Second

// contender is one side of a handover. lead returns once it has won and made a first fenced write.
type contender struct{ lead, renew, resign, close func() }

func pluginContender(b *testing.B, endpoint, election string) contender {
	settings := settingsFor(endpoint)
	settings.TTL = benchmarkTTL
	c := openIn(b, election, "core", settings)
	var term elector.Term
	return contender{
		lead: func() {
			var err error
			term, err = c.Campaign(b.Context(), elector.Candidate{Name: c.name})
			assert.NoError(b, err)
			assert.NoError(b, c.Commit(b.Context(), term, put("a", "1")))
		},
		renew: func() {
			_, err := c.Renew(b.Context(), term)
			require.NoError(b, err)
		},
		resign: func() { require.NoError(b, c.Resign(b.Context(), term)) },
		close:  func() { _ = c.close() },
	}
}

func recipeContender(b *testing.B, endpoint, election string) contender {
	ctx, cancel := context.WithCancel(b.Context())
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	require.NoError(b, err)
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(benchmarkTTL.Seconds())), concurrency.WithContext(ctx))
	require.NoError(b, err)
	recipe := concurrency.NewElection(session, election)
	return contender{
		lead: func() {
			assert.NoError(b, recipe.Campaign(ctx, "core"))
			fence := clientv3.Compare(clientv3.CreateRevision(recipe.Key()), "=", recipe.Rev())
			reply, err := client.Txn(ctx).If(fence).Then(clientv3.OpPut("a", "1")).Commit()
			assert.True(b, err == nil && reply.Succeeded, "%v", err)
		},
		renew: func() {
			_, err := client.KeepAliveOnce(ctx, session.Lease())
			require.NoError(b, err)
		},
		resign: func() { require.NoError(b, recipe.Resign(ctx)) },
		close: func() {
			cancel()
			_ = client.Close()
		},
	}
}

// BenchmarkHandover reports the time from a leader's end to its successor's first write, beside etcd's
// own recipe. A host is lost right after a renewal, which is the worst case. Use -benchtime=10x.
func BenchmarkHandover(b *testing.B) {
	server := etcdtest.Start(b)
	elections := 0
	for _, end := range []string{"resign", "host-loss"} {
		for _, side := range []struct {
			name string
			join func(b *testing.B, endpoint, election string) contender
		}{{"plugin", pluginContender}, {"recipe", recipeContender}} {
			b.Run(end+"/"+side.name, func(b *testing.B) {
				var took []time.Duration
				for b.Loop() {
					elections++
					election, proxy := fmt.Sprint("election-", elections), server.Proxy()
					leader, next := side.join(b, proxy.Endpoint, election), side.join(b, server.Endpoint, election)
					took = append(took, handOver(leader, next, proxy, end == "host-loss", elections))
				}
				slices.Sort(took)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
			})
		}
	}
}

func handOver(leader, next contender, link *etcdtest.Proxy, hostLost bool, round int) time.Duration {
	defer next.close()
	defer leader.close()
	defer link.Heal()
	leader.lead()
	acted := make(chan time.Time)
	go func() {
		next.lead()
		acted <- time.Now()
	}()
	// The successor settles into waiting. The pause varies, or rounds would fall in step with etcd's
	// half-second check for expired leases.
	time.Sleep(time.Duration(100+round*137%500) * time.Millisecond)
	leader.renew()
	ended := time.Now()
	if hostLost {
		link.Cut()
	} else {
		leader.resign()
	}
	return (<-acted).Sub(ended)
}

func BenchmarkCommit(b *testing.B) {
	a := open(b, "a", settingsFor(etcdtest.Start(b).Endpoint))
	term := a.lead()
	for _, count := range []int{1, 1000} {
		changes := elector.Changes{Put: groups(count, noise(1, 2<<10))}
		b.Run(fmt.Sprintf("groups=%d", count), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, a.Commit(b.Context(), term, changes))
			}
		})
	}
}
