package ha_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
)

func TestFollowerForwardsEveryCommand(t *testing.T) {
	t.Parallel()
	web := func(image string) string {
		return scaler("web", 2, image, "update {\ncanary = 1\nauto_promote = false\n}")
	}
	c := newCluster(t, longLease, web("v1")+scaler("jobs", 1, "v1")).start()
	follower := c.follower()
	cloud := func(group string) harness.GroupVerdict { return c.cloud.Judge("demo").Group(group) }

	c.lab.Write("groups.hcl", web("v2")+scaler("jobs", 1, "v1"))
	require.Equal(t, 2, follower.Run("plan", "--detailed-exitcode").Code)
	require.Equal(t, 3, follower.Run("apply", "--yes", "--wait").Code)
	follower.Must("rollout", "promote", "web", "--wait")
	require.Equal(t, map[string]int{"v2": 2}, images(cloud("web")))
	var history []fleet.RevisionSummary
	follower.Spawn("rollout", "history", "web", "--json").Decode(&history)
	assert.Len(t, history, 2)
	follower.Must("rollout", "undo", "web", "--yes", "--wait")
	require.Equal(t, map[string]int{"v1": 2}, images(cloud("web")))

	follower.Must("pause", "jobs")
	follower.Must("scale", "jobs", "2")
	follower.AwaitPhase("jobs", fleet.Paused, "")
	require.Len(t, cloud("jobs").Live, 1)
	follower.Must("resume", "jobs", "--wait")
	ids := cloud("jobs").IDs()
	require.Len(t, ids, 2)

	c.cloud.Hand("print", ids[0], "seen from afar")
	assert.Contains(t, follower.Must("logs", "jobs", ids[0], "--tail", "1"), "seen from afar")
	assert.Contains(t, follower.Run("logs", "web", ids[0]).Stderr, "has no instance")
	follower.Must("reboot", "jobs", ids[0], "--wait")
	assert.Equal(t, 1, cloud("jobs").Reboots)
	follower.Must("standby", "enter", "jobs", ids[0], "--wait")
	assert.Len(t, cloud("jobs").Live, 3)
	follower.Must("standby", "exit", "jobs", ids[0], "--wait")
	require.Equal(t, ids, cloud("jobs").IDs())

	follower.Must("protect", "jobs", ids[0])
	assert.Contains(t, follower.Run("destroy", "jobs", "--yes").Stderr, "has a protected instance")
	follower.Must("unprotect", "jobs", ids[0])
	follower.Must("replace", "jobs", ids[0], "--yes", "--wait")
	assert.NotContains(t, cloud("jobs").IDs(), ids[0])
	follower.Must("rollout", "restart", "jobs", "--yes", "--wait")
	assert.NotContains(t, cloud("jobs").IDs(), ids[1])

	handmade := c.cloud.Add()
	follower.Must("adopt", "jobs", handmade, "--yes", "--wait")
	assert.Equal(t, []string{handmade}, c.cloud.Judge("demo").Claimed)

	stuck := cloud("web").IDs()[0]
	c.cloud.Hand("protect", stuck)
	follower.Must("destroy", "web", "--yes")
	status := follower.Await("web", "one destroy to be stuck", func(s fleet.GroupStatus) bool {
		return len(s.Intents) == 1 && len(cloud("web").Live) == 1
	})
	follower.Must("abandon", "web", status.Intents[0].ID, "--yes")
	follower.AwaitGone("web")
	assert.Equal(t, []string{stuck}, cloud("web").IDs())

	follower.Must("release", "jobs", "--yes")
	follower.AwaitGone("jobs")
	assert.Len(t, cloud("jobs").Live, 2)
	assert.NotContains(t, follower.Log(), "leads, in term", "it followed throughout")
}

func TestClusterAndStepDown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease, scaler("web", 2, "v1")).start()
	first, since := c.leader(), time.Now()
	asked := c.others(first)[0]

	var view struct {
		Core, Leader string
		Cores        []fleet.CoreStatus
	}
	asked.Spawn("cluster", "--json").Decode(&view)
	assert.Equal(t, asked.Name, view.Core)
	assert.Equal(t, first.Name, view.Leader)
	require.Len(t, view.Cores, 3)
	for i, core := range view.Cores {
		assert.Equal(t, c.cores[i].Endpoint.Address, core.Address)
		assert.Equal(t, core.Name == first.Name, core.Role == "leader", core.Name)
		assert.Len(t, core.Plugins, 3, core.Name)
	}
	assert.Regexp(t, `(?m)^`+first.Name+` +leader +\d+ +http://127`, asked.Must("cluster"))

	var next struct{ Leader string }
	asked.Spawn("cluster", "step-down", "--json").Decode(&next)
	assert.NotEqual(t, first.Name, next.Leader)
	assert.Equal(t, c.leader().Name, next.Leader)
	c.settle()
	c.requireUntouched(since)

	lost := c.follower()
	lost.Kill()
	harness.Eventually(t, "the lost core to be missed", func() bool { return c.roles(c.leader())[lost.Name].Role == "unreachable" })
	assert.NotRegexp(t, `(?m)^`+lost.Name+` .*running`, c.leader().Must("cluster"))
}

func TestTLSBetweenCores(t *testing.T) {
	t.Parallel()
	c, certs := newCluster(t, longLease, scaler("web", 1, "v1")), etcdtest.NewCertificates(t)
	for _, core := range c.cores {
		core.Args = []string{"--tls-cert", certs.Cert, "--tls-key", certs.Key, "--ca-cert", certs.CA}
	}
	follower := c.start().follower()
	address := follower.Endpoint.Address
	require.True(t, strings.HasPrefix(address, "https://"), address)

	c.lab.Spawn(harness.Command{Args: []string{"scale", "web", "2", "--wait", "--addr", address, "--ca-cert", certs.CA}}).Must()
	assert.Len(t, c.cloud.Judge("demo").Group("web").Live, 2)
	since := time.Now()
	assert.Contains(t, c.lab.Run("scale", "web", "3", "--addr", address).Stderr, "--ca-cert")

	foreign := etcdtest.NewCertificates(t)
	trusting := follower.Args
	follower.Args = []string{"--tls-cert", foreign.Cert, "--tls-key", foreign.Key, "--ca-cert", foreign.CA}
	follower.Restart()
	c.leader()
	refusal := follower.Run("scale", "web", "3").Stderr
	assert.Contains(t, refusal, "--ca-cert")
	assert.Contains(t, refusal, "nothing was changed")

	follower.Args, follower.Env = trusting, append(follower.Env, "REMUDA_TOKEN=another")
	follower.Restart()
	c.leader()
	result := c.lab.Spawn(harness.Command{Args: []string{"scale", "web", "3", "--data-dir", follower.DataDir}, Env: []string{"REMUDA_TOKEN=another"}}).Wait()
	assert.Contains(t, result.Stderr, "give every core the same REMUDA_TOKEN")
	c.requireUntouched(since)
}

func TestApplyOfAThousandGroupsIsAllOrNothing(t *testing.T) {
	t.Parallel()
	const count = 1000
	c := newCluster(t, longLease, "").start()
	var groups strings.Builder
	for i := range count {
		groups.WriteString(scaler(fmt.Sprintf("g%d", i), 1, "v1"))
	}
	c.lab.Write("many/main.hcl", groups.String())

	// The commit takes many requests to etcd, and the leader dies after some of them.
	first, since := c.leader(), time.Now()
	link := c.links[first]
	link.CutAfter(200 << 10)
	interrupted := c.follower().Spawn("apply", "many", "--yes")
	harness.Eventually(t, "the commit to be cut short", link.IsCut)
	first.Kill()
	link.Disconnect()
	c.endLease()
	assert.Contains(t, interrupted.Wait().Stderr, "may or may not")
	second := c.leader()
	require.Empty(t, second.Status().Groups)
	c.requireUntouched(since)

	c.follower().Must("apply", "many", "--yes")
	second.Kill()
	third := c.leader()
	require.Len(t, third.Status().Groups, count)
	third.Must("wait")
	verdict := c.cloud.Judge("demo")
	for i := range count {
		require.Equal(t, 1, verdict.Group(fmt.Sprintf("g%d", i)).Creates, "group %d", i)
	}
}

func TestCoreRollsItsOwnInstanceLast(t *testing.T) {
	t.Parallel()
	for kind, group := range map[string]func(image string) string{
		"scaler": func(image string) string { return scaler("cores", 3, image, "update { max_surge = 1 }") },
		"quorum": func(image string) string { return quorum("cores", image, "a", "b", "c") },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, longLease, group("v1"))
			first := c.cores[0]
			first.Start()
			c.settle()
			first.Stop()
			ids := c.cloud.Judge("demo").Group("cores").IDs()
			for i, core := range c.cores {
				core.Args = []string{"--self", ids[i]}
				core.Start()
				require.Same(t, first, c.leader())
			}

			c.lab.Write("groups.hcl", group("v2"))
			c.follower().Must("apply", "--yes", "--wait")

			var destroyed []harness.Entry
			for _, entry := range c.cloud.Journal() {
				if entry.Op == "destroy" {
					destroyed = append(destroyed, entry)
				}
			}
			require.Len(t, destroyed, 3)
			assert.Equal(t, ids[0], destroyed[2].ID)
			var steppedDown []fleet.Event
			for _, event := range first.Events("") {
				if event.Type == "step-down" {
					steppedDown = append(steppedDown, event)
				}
			}
			require.Len(t, steppedDown, 1)
			assert.WithinRange(t, steppedDown[0].Time, destroyed[1].Time, destroyed[2].Time)
			assert.NotSame(t, first, c.leader())
			assert.Equal(t, map[string]int{"v2": 3}, images(c.cloud.Judge("demo").Check(t, "cores", harness.Limits{MaxLive: 4, MinHealthy: 2})))
		})
	}
}
