package registry

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// plantLeader writes a steady group and a heartbeat, as a leader whose clock is off by skew would.
func plantLeader(t *testing.T, provider *memory, skew time.Duration) {
	t.Helper()
	now := time.Now().Add(skew)
	plant(t, provider, "group/web", groupRecord{Digest: 7, Status: fleet.GroupStatus{Phase: fleet.Steady}})
	plant(t, provider, "core/leader", heartbeat{
		Core:     fleet.CoreStatus{Name: "leader", Role: "leader", SeenAt: now},
		Observed: map[string]observation{"web": {Digest: 7, At: now}},
	})
}

func TestFreshnessGoesByTheLocalClock(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := newMemory()
				r := open(t, provider, "b")
				for range 2 {
					pass(beatInterval)
					plantLeader(t, provider, skew)
				}
				pass(staleAfter - time.Second)
				assert.Equal(t, fleet.Steady, group(t, r, "web").Phase)
				assert.Equal(t, "leader", r.Cores()[1].Role)

				changed := r.Changed()
				pass(6 * time.Second)
				assert.True(t, fired(changed))
				assert.Equal(t, fleet.Unknown, r.Groups()[0].Phase)
				assert.Equal(t, "no leader has reported on it for 20s; it was steady", group(t, r, "web").Reason)
				assert.Equal(t, Unreachable, r.Cores()[1].Role)

				pass(dropAfter)
				assert.Len(t, r.Cores(), 1)
				assert.Equal(t, []string{"core/b"}, provider.keys("core/"))
			})
		})
	}
}

func TestNothingIsFreshAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		plantLeader(t, provider, 0)
		pass(time.Second)
		r := open(t, provider, "b")
		assert.Equal(t, fleet.Unknown, group(t, r, "web").Phase)
		assert.Equal(t, "no leader has reported on it since this core started; it was steady 1s ago", group(t, r, "web").Reason)

		plantLeader(t, provider, -10*time.Minute)
		assert.Equal(t, fleet.Unknown, group(t, r, "web").Phase, "a peer passed on a dead leader's last heartbeat")

		plantLeader(t, provider, 0)
		assert.Equal(t, fleet.Steady, group(t, r, "web").Phase)
	})
}

func TestStatusThatTheLeaderDoesNotStandByGoesStale(t *testing.T) {
	for name, neglect := range map[string]func(*testing.T, *memory, *Publisher){
		"it stepped down":              func(_ *testing.T, _ *memory, p *Publisher) { p.Close() },
		"its new term lacks the group": func(t *testing.T, _ *memory, p *Publisher) { p.registry.Lead(t.Context()) },
		"it cannot write the new status": func(_ *testing.T, provider *memory, p *Publisher) {
			provider.setFault(func(_ context.Context, key string) error {
				if strings.HasPrefix(key, "group/") {
					return errors.New("no room")
				}
				return nil
			})
			p.PublishGroup(fleet.GroupStatus{Name: "web", Phase: fleet.Blocked})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := newMemory()
				p, follower := open(t, provider, "a").Lead(t.Context()), open(t, provider, "b")
				p.PublishGroup(steady("web"))
				pass(time.Minute)
				require.Equal(t, fleet.Steady, group(t, follower, "web").Phase)
				neglect(t, provider, p)
				pass(staleAfter + time.Second)
				assert.Equal(t, fleet.Unknown, group(t, follower, "web").Phase)
			})
		})
	}
}

func TestStoppedCoreIsUnreachableAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		a, b := open(t, provider, "a"), open(t, provider, "b")
		pass(time.Minute)
		require.Equal(t, "follower", a.Cores()[1].Role)
		b.Close()
		synctest.Wait()
		assert.Equal(t, Unreachable, a.Cores()[1].Role)
	})
}
