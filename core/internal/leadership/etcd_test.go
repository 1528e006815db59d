package leadership_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// soleLeader is a service, shared by all cores, that checks that no two may act at once.
type soleLeader struct {
	t     *testing.T
	mu    sync.Mutex
	terms []leadership.Term
}

func (s *soleLeader) Validate(context.Context, leadership.Term) error { return nil }
func (s *soleLeader) Stop()                                           {}

func (s *soleLeader) Start(_ context.Context, term leadership.Term) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, earlier := range s.terms {
		assert.Error(s.t, earlier.Check(), "term %d overlaps term %d", earlier.Number(), term.Number())
	}
	s.terms = append(s.terms, term)
	return nil
}

func TestTermsNeverOverlapWithTheRealPluginAndEtcd(t *testing.T) {
	server := etcdtest.Start(t)
	host := pluginhost.Host{Dirs: []string{filepath.Dir(testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd"))}}
	service := &soleLeader{t: t}
	elections, proxies := map[string]*leadership.Election{}, map[string]*etcdtest.Proxy{}
	plugins := map[string]*pluginhost.Elector{}
	for _, name := range []string{"a", "b"} {
		proxies[name] = server.Proxy()
		plugin, err := host.StartElector(t.Context(), pluginhost.Config{
			Plugin:   pluginhost.Plugin{Type: "etcd"},
			Settings: fmt.Appendf(nil, `{"endpoints": [%q], "ttl": "3s"}`, proxies[name].Endpoint),
			Env:      sdk.Env{Cluster: "test", Core: name, DataDir: t.TempDir()},
		})
		require.NoError(t, err)
		election := leadership.New(plugin, elector.Candidate{Name: name}, service, hclog.NewNullLogger())
		elections[name], plugins[name] = election, plugin
		var running sync.WaitGroup
		running.Go(func() { election.Run(t.Context()) })
		t.Cleanup(func() {
			running.Wait()
			assert.NoError(t, plugin.Close())
		})
	}
	leaderAfter := func(previous elector.Leader) (leader elector.Leader) {
		require.Eventually(t, func() bool {
			for _, election := range elections {
				if status := election.Status(); status.Role == leadership.Leader {
					leader = status.Leader
				}
			}
			return leader.Term > previous.Term
		}, time.Minute, 5*time.Millisecond)
		return leader
	}

	first := leaderAfter(elector.Leader{})
	if err := elections[first.Name].StepDown(t.Context()); err != nil {
		require.ErrorIs(t, err, leadership.ErrNotLeader) // A loaded machine can lose so short a lease.
	}
	second := leaderAfter(first)
	pid := plugins[second.Name].Status().PID
	require.Positive(t, pid)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	third := leaderAfter(second)
	proxies[third.Name].Cut()
	leaderAfter(third)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, elections[third.Name].Status().Problem, "etcd at "+proxies[third.Name].Endpoint)
	}, time.Minute, 5*time.Millisecond)
	proxies[third.Name].Heal()
}
