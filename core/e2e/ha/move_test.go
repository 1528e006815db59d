package ha_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/pgtest"
)

// The steps are those of docs/guide/high-availability.md.
func TestMoveFromOneCoreToEtcd(t *testing.T) {
	t.Parallel()
	groups := func(image string) string { return scaler("web", 2, image) + quorum("db", "v1", "a", "b", "c") }
	c := newCluster(t, longLease, groups("v1"))
	single := c.lab.Start("single", "cloud.hcl", "groups.hcl")
	single.AwaitSteady("web")
	c.lab.Write("groups.hcl", groups("v2"))
	single.Must("apply", "cloud.hcl", "groups.hcl", "--yes", "--wait")
	single.Must("scale", "web", "3", "--wait")

	single.Must("ledger", "export", "--handoff", "--yes", "ledger.json")
	since := time.Now()
	info, err := os.Stat(c.lab.Path("ledger.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	c.cloud.Hand("kill", c.cloud.Judge("demo").Group("web").IDs()[0])
	single.Restart() // as a forgotten service would
	single.AwaitPhase("web", fleet.Blocked, "handed off")
	assert.Contains(t, single.Run("scale", "web", "5").Stderr, "handed off")

	for _, core := range c.cores {
		core.Args = []string{"cloud.hcl", "sharing.hcl"}
	}
	follower := c.start().follower()
	follower.Must("ledger", "import", "ledger.json", "--yes")
	follower.AwaitPhase("web", fleet.Paused, "")
	c.cloud.AwaitLists(3)
	c.requireUntouched(since)

	follower.Must("resume", "web", "--wait")
	follower.Must("resume", "db", "--wait")
	verdict := c.cloud.Journal().Judge("demo", since)
	assert.Equal(t, map[string]int{"v2": 3}, images(verdict.Check(t, "web", harness.Limits{MaxLive: 3})))
	assert.Equal(t, 1, verdict.Calls["Create"], "only the killed instance is replaced")
	assert.Zero(t, verdict.Calls["Destroy"])

	follower.Must("rollout", "undo", "web", "--yes", "--wait")
	assert.Equal(t, map[string]int{"v1": 3}, images(c.cloud.Judge("demo").Group("web")), "the history came too")

	follower.Must("ledger", "export", "--handoff", "--yes", "back.json")
	since = time.Now()
	single.Must("ledger", "import", "back.json", "--yes")
	single.Must("resume", "web", "--wait")
	single.Must("resume", "db", "--wait")
	c.cloud.AwaitLists(3)
	c.requireUntouched(since)
}

func TestMoveFromEtcdToPostgresAndBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease, scaler("web", 2, "v1")+quorum("db", "v1", "a", "b", "c")).start()
	c.apply(c.follower(), scaler("web", 2, "v2")+quorum("db", "v1", "a", "b", "c"))
	c.settle()
	etcd := c.lab.Read("sharing.hcl")
	postgres := strings.NewReplacer(
		`elector "etcd"`, `elector "postgres"`,
		c.setting, fmt.Sprintf("url = %q", pgtest.URL(pgtest.Start(t, pgtest.Options{}).Endpoint)),
	).Replace(etcd)

	for i, wiring := range []string{postgres, etcd} {
		c.follower().Must("scale", "web", strconv.Itoa(3+i), "--wait")
		since, export := time.Now(), fmt.Sprintf("ledger-%d.json", i)
		c.follower().Must("ledger", "export", "--handoff", "--yes", export)
		for _, core := range c.cores {
			core.Stop()
			core.Args = []string{"cloud.hcl", "sharing.hcl"}
		}
		c.lab.Write("sharing.hcl", wiring)
		for _, core := range c.cores {
			core.Start()
		}
		c.follower().Must("ledger", "import", export, "--yes")
		c.follower().Must("resume", "web", "--wait")
		c.follower().Must("resume", "db", "--wait")
		c.cloud.AwaitLists(3)
		c.requireUntouched(since)
	}
	c.follower().Must("rollout", "undo", "web", "--yes", "--wait")
	assert.Equal(t, map[string]int{"v1": 4}, images(c.cloud.Judge("demo").Group("web")), "the size and the history came too")
}

func TestBadExportIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease, scaler("web", 2, "v1")).start()
	follower := c.follower()
	export := follower.Must("ledger", "export")
	edited := func(old, replacement string) string {
		require.Contains(t, export, old)
		return strings.Replace(export, old, replacement, 1)
	}

	for why, text := range map[string]string{
		"not an export":              export[:len(export)/2],
		"has no format version":      "{}",
		"has format 99":              edited(`"version":`, `"version":99,"was":`),
		`belongs to cluster "other"`: edited(`"cluster":"demo"`, `"cluster":"other"`),
		`damaged at group "web"`:     edited(`"target":1`, `"target":7`),
	} {
		c.lab.Write("bad.json", text)
		result := follower.Run("ledger", "import", "bad.json", "--yes")
		assert.Equal(t, 1, result.Code, why)
		assert.Contains(t, result.Stderr, why)
	}
	assert.Equal(t, export, follower.Must("ledger", "export"))
}
