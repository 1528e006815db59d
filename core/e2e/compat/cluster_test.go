//go:build compat

package compat_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestUpgradeOfThreeCoresUnderChurn(t *testing.T) {
	t.Parallel()
	u := newRollingUpgrade(newSite(t))
	first := u.followers()[0]

	// Today's core follows a released one, and forwards to it.
	u.underChurn(func() { u.upgrade(first) })
	require.Equal(t, u.released, u.leader().build)
	u.underChurn(nil)
	require.Empty(t, first.savedExports(), "a follower must not migrate the ledger")

	// It takes over from a killed one, migrates the ledger, and leads released ones.
	u.underChurn(func() {
		old := u.leader()
		other := slices.DeleteFunc(u.followers(), func(c *core) bool { return c == first })[0]
		other.stop() // or it might win
		old.Kill()
		require.Equal(t, first, u.leader())
		old.start(u.released)
		other.start(u.released)
	})
	first.awaitMigration()
	u.underChurn(nil)

	// The released cores still campaign, and must not keep it from leading again.
	u.underChurn(func() { first.must("cluster", "step-down") })
	u.underChurn(func() {
		first.Kill()
		for _, c := range u.running() {
			harness.Eventually(t, "core "+c.Name+" to refuse the ledger", func() bool { return strings.Contains(c.Status().Problem, refusal) })
		}
		first.start(u.today)
	})

	for _, c := range u.cores {
		if c.build == u.released {
			u.underChurn(func() { u.upgrade(c) })
		}
	}
	u.underChurn(func() { u.upgrade(u.leader()) })
	assert.Len(t, u.leader().history("web"), u.rounds+1)
	assert.Contains(t, u.leader().Run("replace", "pool", u.protected, "--yes").Stderr, "unprotect")
}

// rollingUpgrade is three cores on etcd and gossip, and what their user has been promised.
type rollingUpgrade struct {
	*site
	cores []*core
	// rounds counts the rounds of churn. Each makes a revision of web and db, grows pool, and kills one of its instances.
	rounds    int
	protected string
}

func newRollingUpgrade(s *site) *rollingUpgrade {
	u := &rollingUpgrade{site: s}
	s.group("web", scaler(3, "update { max_surge = 1 }"))
	s.group("db", quorum())
	s.group("pool", scaler(3))
	for _, name := range []string{"a", "b", "c"} {
		u.cores = append(u.cores, s.core(name, "cloud.hcl", "sharing.hcl"))
		s.group("via-"+name, scaler(0))
	}
	s.share(u.cores...)
	for _, c := range u.cores {
		c.start(s.released)
	}
	u.leader().must("apply", "--yes", "--wait")
	u.protected = s.live("pool")[0]
	u.leader().must("protect", "pool", u.protected)
	return u
}

func (u *rollingUpgrade) running() []*core {
	return slices.DeleteFunc(slices.Clone(u.cores), func(c *core) bool { return c.Exited() })
}

// leader waits until the running cores agree that one of them leads.
func (u *rollingUpgrade) leader() (leader *core) {
	u.t.Helper()
	harness.Eventually(u.t, "the cores to agree on a leader", func() bool {
		cores := u.running()
		i := slices.IndexFunc(cores, func(c *core) bool { return c.Status().Leader == c.Name })
		if i < 0 {
			return false
		}
		leader = cores[i]
		return !slices.ContainsFunc(cores, func(c *core) bool { return c.Status().Leader != leader.Name })
	})
	return leader
}

func (u *rollingUpgrade) followers() []*core {
	leader := u.leader()
	return slices.DeleteFunc(u.running(), func(c *core) bool { return c == leader })
}

func (u *rollingUpgrade) upgrade(c *core) {
	c.stop()
	c.start(u.today)
}

// underChurn disrupts the cluster, unless given nil, while two rollouts, a scaling, a repair and a command
// through each core are under way.
func (u *rollingUpgrade) underChurn(disrupt func()) {
	u.t.Helper()
	u.rounds++
	from, to := fmt.Sprint("v", u.rounds), fmt.Sprint("v", u.rounds+1)
	u.leader()
	through := func(n int) *core { return u.cores[(u.rounds+n)%len(u.cores)] }
	through(0).must("scale", "pool", strconv.Itoa(3+u.rounds))
	through(1).apply("db", from, to)
	through(2).apply("web", from, to)
	u.cloud.Hand("kill", u.live("pool")[1])

	commands := map[*core]*harness.Process{}
	for _, c := range u.cores {
		commands[c] = c.command(c.build, "scale", "via-"+c.Name, strconv.Itoa(u.rounds))
	}
	if disrupt != nil {
		disrupt()
	}
	for c, command := range commands {
		// A command that a disruption made fail promises nothing.
		if result := command.Wait(); result.Code == 0 || disrupt == nil {
			require.Zero(u.t, result.Code, "a command through core %s: %s", c.Name, result)
			u.leader().AwaitSteady("via-" + c.Name)
			u.expect("via-"+c.Name, outcome{u.rounds, 0, images{"v1": u.rounds}, harness.Limits{MaxLive: u.rounds}})
		}
	}
	u.settle()
}

// settle waits until the cloud holds all that was acknowledged, and every core, of either version, says so.
func (u *rollingUpgrade) settle() {
	u.t.Helper()
	leader := u.leader()
	for _, group := range []string{"web", "db", "pool"} {
		generation := leader.AwaitSteady(group).Generation
		for _, c := range u.cores {
			c.Await(group, "core "+c.Name+" to show the cloud's instances", func(s fleet.GroupStatus) bool {
				live := u.live(group)
				return s.Phase == fleet.Steady && s.ObservedGeneration == generation && len(s.Instances) == len(live) &&
					!slices.ContainsFunc(s.Instances, func(i fleet.InstanceStatus) bool { return !slices.Contains(live, i.ID) })
			})
		}
	}
	n, image := u.rounds, fmt.Sprint("v", u.rounds+1)
	u.expect("web", outcome{3 + 3*n, 3 * n, images{image: 3}, harness.Limits{MaxLive: 4, MinHealthy: 3}})
	u.expect("db", outcome{3 + 3*n, 3 * n, images{image: 3}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
	u.expect("pool", outcome{3 + 2*n, 0, images{"v1": 3 + n}, harness.Limits{MaxLive: 3 + n}})
	require.False(u.t, u.t.Failed(), "in round %d", n)
}
