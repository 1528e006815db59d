package ha_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestStoreDown(t *testing.T) { onEachElector(t, testStoreDown) }

func testStoreDown(t *testing.T, elector string) {
	c := newClusterOn(t, elector, shortLease, scaler("web", 3, "v1")).start()
	ids := c.cloud.Judge("demo").Group("web").IDs()

	c.server.Kill()
	for _, core := range c.cores {
		core.AwaitPhase("web", fleet.Unknown, c.title)
	}
	down := time.Now()
	c.cloud.Hand("kill", ids[0])
	c.cores[2].Restart()

	var refusals []*harness.Process
	for _, core := range c.cores {
		refusals = append(refusals, core.Spawn("scale", "web", "9"))
		status := core.AwaitPhase("web", fleet.Unknown, "knows of no leader")
		assert.WithinRange(t, status.ObservedAt, down.Add(-harness.Patience), down, "the answer has its true age")
		assert.ElementsMatch(t, ids, nodeIDs(t, core))
		text := core.Must("status")
		assert.Contains(t, text, "no known leader")
		assert.Regexp(t, `web .*unknown .* ago`, text)
	}
	for _, refusal := range refusals {
		answer := refusal.Wait()
		assert.Equal(t, 1, answer.Code)
		assert.Contains(t, answer.Stderr, "knows of no leader")
	}
	c.requireUntouched(down)

	c.server.Restart()
	c.settle()
	made := c.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: 3})
	assert.Len(t, made.Live, 3)
	assert.Equal(t, 4, made.Creates)
}

// movedOn returns a cluster whose ledger has left the groups of old/groups.hcl behind. Its cores read that file.
func movedOn(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t, longLease, "")
	c.lab.Write("old/groups.hcl", scaler("web", 2, "v1")+quorum("db", "v1", "a", "b", "c")+scaler("gone", 1, "v1"))
	for _, core := range c.cores {
		core.Args = []string{"cloud.hcl", "sharing.hcl", "old/groups.hcl"}
	}
	c.start()
	c.lab.Write("groups.hcl", scaler("web", 4, "v2")+quorum("db", "v2", "a", "b", "c")+scaler("new", 1, "v1"))
	c.follower().Must("apply", "--yes", "--prune", "--wait")
	c.settle()
	return c
}

func TestEtcdWiped(t *testing.T) {
	t.Parallel()
	c := movedOn(t)
	term := c.term(c.leader())
	c.follower().Must("ledger", "export", "backup.json")
	wiped := time.Now()

	c.etcd.Wipe()
	c.awaitTermAfter(term)
	for _, core := range c.cores {
		for _, group := range []string{"web", "db", "new"} {
			core.AwaitPhase(group, fleet.Blocked, "remuda ledger import")
		}
	}
	c.cloud.AwaitLists(3)
	c.requireUntouched(wiped)

	c.follower().Must("ledger", "import", "backup.json", "--yes")
	for _, group := range []string{"web", "db", "new"} {
		c.leader().AwaitPhase(group, fleet.Paused, "")
		c.follower().Must("resume", group, "--wait")
	}
	c.requireUntouched(wiped)
}

func TestEtcdRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	same := scaler("same", 1, "v1")
	c := newCluster(t, shortLease, same+scaler("web", 2, "v1")+quorum("db", "v1", "a", "b", "c")).start()
	restore := c.etcd.Snapshot()
	c.apply(c.follower(), same+scaler("web", 4, "v2")+quorum("db", "v1", "a", "b", "c", "d", "e"))
	c.settle()
	for _, core := range c.cores {
		core.Stop()
	}
	restored := time.Now()

	restore()
	for _, core := range c.cores {
		core.Start()
	}
	for _, group := range []string{"web", "db"} {
		c.follower().AwaitPhase(group, fleet.Blocked, "restore from a snapshot")
	}
	c.leader().AwaitSteady("same")
	c.cloud.AwaitLists(3)
	c.requireUntouched(restored)

	c.insist(c.follower(), "apply", "--yes")
	c.settle()
	term := c.term(c.leader())
	c.leader().Must("cluster", "step-down")
	c.awaitTermAfter(term)
	c.settle()
	c.requireUntouched(restored)
}

func TestEtcdAndEveryDataFolderWiped(t *testing.T) {
	t.Parallel()
	c := movedOn(t)
	for _, core := range c.cores {
		core.Stop()
		require.NoError(t, os.RemoveAll(core.DataDir))
	}
	c.etcd.Wipe()
	c.lab.Edit("old/groups.hcl", scaler("gone", 1, "v1"), "")
	wiped := time.Now()

	for _, core := range c.cores {
		core.Start()
	}
	for _, group := range []string{"web", "db"} {
		c.follower().AwaitPhase(group, fleet.Blocked, "apply")
	}
	c.cloud.AwaitLists(3)
	c.requireUntouched(wiped)

	c.follower().Must("apply", "--yes", "--wait")
	c.requireUntouched(wiped)
}

func TestEmptyCoreWithOldFileChangesNothing(t *testing.T) {
	t.Parallel()
	c := movedOn(t)
	for _, core := range c.cores {
		core.Stop()
	}
	newcomer, since := c.cores[0], time.Now()
	require.NoError(t, os.RemoveAll(newcomer.DataDir))

	newcomer.Start()
	c.settle()
	c.cloud.AwaitLists(3)

	c.requireUntouched(since)
	var names []string
	for _, group := range newcomer.Status().Groups {
		names = append(names, group.Name)
	}
	assert.Equal(t, []string{"db", "new", "web"}, names)
	assert.Contains(t, newcomer.Stderr(), "the file differs from the ledger")
	newcomer.Must("plan", "--detailed-exitcode")
}

func TestNewerLedgerFormat(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease, scaler("web", 2, "v1")).start()
	client := c.etcd.Client()
	stored, err := client.Get(t.Context(), formatKey)
	require.NoError(t, err)
	require.Len(t, stored.Kvs, 1)
	header := string(stored.Kvs[0].Value)
	var format struct{ Version int }
	require.NoError(t, json.Unmarshal([]byte(header), &format))
	newer := strings.Replace(header, fmt.Sprintf(`"version":%d`, format.Version), fmt.Sprintf(`"version":%d`, format.Version+1), 1)
	require.NotEqual(t, header, newer)
	_, err = client.Put(t.Context(), formatKey, newer)
	require.NoError(t, err)

	c.leader().Must("cluster", "step-down")
	since := time.Now()
	c.cloud.Hand("kill", c.cloud.Judge("demo").Group("web").IDs()[0])

	// The lease is long, so a core has its turn only if the one before has resigned.
	why := fmt.Sprintf("the ledger has format %d, and this Remuda reads up to %d; upgrade it", format.Version+1, format.Version)
	for _, core := range c.cores {
		core.AwaitLog(why)
		harness.Eventually(t, core.Name+" to say why nobody leads", func() bool { return strings.Contains(core.Status().Problem, why) })
	}
	c.requireUntouched(since)

	_, err = client.Put(t.Context(), formatKey, header)
	require.NoError(t, err)
	c.settle()
	assert.Len(t, c.cloud.Judge("demo").Check(t, "web", harness.Limits{MaxLive: 2}).Live, 2)
}
