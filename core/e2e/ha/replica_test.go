package ha_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/pgtest"
)

// addReplica names a new replica in the cores' files, and returns it with its link to the primary.
func (c *cluster) addReplica() (*pgtest.Server, *netproxy.Proxy) {
	link := c.postgres.Proxy()
	replica := c.postgres.Replica(link.Endpoint, pgtest.Options{})
	c.lab.Edit("sharing.hcl", "${var.store}", "${var.store},"+replica.Endpoint)
	return replica, link
}

func TestSynchronousReplicaTakesOverDuringScaleUp(t *testing.T) {
	t.Parallel()
	const size = 100
	c := newClusterOn(t, onPostgres, shortLease, scaler("web", 2, "v1"), append([]string{"max_batch = 1"}, awkwardCloud...)...)
	replica, _ := c.addReplica()
	c.postgres.Synchronize()
	term := c.term(c.start().leader())
	c.apply(c.follower(), scaler("web", size, "v1"))
	harness.Eventually(t, "the scale-up to begin", func() bool { return c.cloud.Judge("demo").Group("web").Creates > 2 })

	c.postgres.Kill()
	replica.Promote()
	promoted := time.Now()
	c.awaitTermAfter(term)
	c.settle()

	require.Positive(t, c.cloud.Journal().Judge("demo", promoted).Group("web").Creates, "the failover came too late to test anything")
	made := c.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: size})
	assert.Len(t, made.Live, size)
	assert.Equal(t, size, made.Creates)
}

// In the worst case no core remembers what was lost.
func TestReplicaThatHasLostCommitsDestroysNothing(t *testing.T) {
	t.Parallel()
	c := newClusterOn(t, onPostgres, shortLease, scaler("web", 2, "v1"))
	replica, link := c.addReplica()
	c.start()
	replica.CatchUp(c.postgres)
	link.Cut()
	c.lab.Write("old/groups.hcl", c.lab.Read("groups.hcl"))
	c.apply(c.follower(), scaler("web", 4, "v2"))
	c.settle()

	since := time.Now()
	c.postgres.Kill()
	link.Disconnect()
	for _, core := range c.cores {
		core.Stop()
		core.DataDir += "-new"
		core.Args = []string{"cloud.hcl", "sharing.hcl", "old/groups.hcl"}
	}
	replica.Promote()
	const discard = "DELETE FROM remuda.clusters WHERE name = 'demo'"
	for _, core := range c.cores {
		core.Start()
		harness.Eventually(t, core.Name+" to say what to do", func() bool { return strings.Contains(core.Status().Problem, discard) })
	}
	replica.Await("SELECT expires < now() FROM remuda.clusters")
	assert.Contains(t, c.cores[0].Run("scale", "web", "1").Stderr, "may have lost commits")

	replica.Query(discard)
	c.follower().AwaitPhase("web", fleet.Blocked, "apply")
	c.insist(c.follower(), "apply", "--yes", "--wait")
	c.cloud.AwaitLists(3)
	c.requireUntouched(since)
	for _, core := range c.cores {
		assert.NotContains(t, core.Log(), pgtest.Password)
	}
}
