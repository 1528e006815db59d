//go:build compat

package compat_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// refusal is what a released core says of a migrated ledger.
const refusal = "the ledger has format 2, and this Remuda reads up to 1; upgrade it"

func (c *core) savedExports() []string {
	paths, err := filepath.Glob(filepath.Join(c.DataDir, "backups", "ledger-v1-*.json"))
	require.NoError(c.site.t, err)
	return paths
}

// awaitMigration waits for the core to tell of its migration, and returns the export that it saved.
func (c *core) awaitMigration() string {
	t := c.site.t
	t.Helper()
	var told []fleet.Event
	harness.Eventually(t, "the event of the migration", func() bool {
		told = slices.DeleteFunc(c.Events(""), func(e fleet.Event) bool { return e.Type != "ledger-migrated" })
		return len(told) > 0
	})
	saved := c.savedExports()
	require.Len(t, saved, 1)
	require.Len(t, told, 1)
	assert.Contains(t, told[0].Message, filepath.Base(saved[0]))
	info, err := os.Stat(saved[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode(), "an export holds secrets")
	return saved[0]
}

// setLedgerAside gives a stopped core an empty ledger.
func (c *core) setLedgerAside() {
	if c.site.Read("sharing.hcl") != "" {
		c.site.Edit("sharing.hcl", `elector "etcd" {`, "elector \"etcd\" {\n  prefix = \"/remuda-restored\"")
		return
	}
	ledger := filepath.Join(c.DataDir, "ledger.db")
	require.NoError(c.site.t, os.Rename(ledger, ledger+".migrated"))
}

// The steps are those of docs/guide/install.md.
func TestGoingBack(t *testing.T) {
	onEachElector(t, func(s *site, c *core) {
		t := s.t
		s.group("web", scaler(2, "update { max_surge = 1 }"))
		s.group("db", quorum())
		s.group("cache", scaler(1))
		c.lead(s.released).must("wait")
		c.apply("web", "v1", "v2", "--wait")
		c.must("scale", "web", "3", "--wait")
		c.must("protect", "db", "a")
		before := c.must("ledger", "export")
		c.stop()

		saved := c.lead(s.today).awaitMigration()
		text, err := os.ReadFile(saved)
		require.NoError(t, err)
		assert.JSONEq(t, before, string(text))
		c.apply("web", "v2", "v3", "--wait")
		c.must("destroy", "cache", "--yes", "--wait")
		require.NoError(t, os.Remove(s.Path("cache.hcl")))
		c.stop()
		assert.Equal(t, saved, c.lead(s.today).awaitMigration(), "a ledger is migrated once")
		c.stop()

		if s.Read("sharing.hcl") == "" {
			result := c.launch(s.released).Wait()
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stderr, refusal)
		} else {
			c.start(s.released)
			harness.Eventually(t, "the status to give the refusal", func() bool { return strings.Contains(c.Status().Problem, refusal) })
			assert.Contains(t, c.Stderr(), refusal)
			c.stop()
		}

		c.setLedgerAside()
		c.lead(s.released).AwaitPhase("web", fleet.Blocked, "ledger was lost")
		c.must("ledger", "import", saved, "--yes")
		c.must("apply", "--yes")
		c.must("resume", "web", "--wait")
		c.must("resume", "db", "--wait")
		c.must("release", "cache", "--yes")
		assert.Contains(t, c.command(s.released, "replace", "db", "a", "--yes").Wait().Stderr, "unprotect")
		assert.Len(t, c.history("web"), 3)
		s.expect("web", outcome{8, 5, images{"v3": 3}, harness.Limits{MaxLive: 4, MinHealthy: 2}})
		s.expect("cache", outcome{1, 1, images{}, harness.Limits{MaxLive: 1}})
		s.expect("db", outcome{3, 0, images{"v1": 3}, harness.Limits{MaxLive: 3}})
	})
}

func TestSavedExportKeepsWorkInProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h, c := newHandover(s), s.core("a")
	h.arrange(c.lead(s.released))
	c.Kill()
	saved := c.lead(s.today).awaitMigration()
	c.stop()
	h.whileDown()
	h.finishFromExport(s.core("restored", "cloud.hcl", "slow.hcl").lead(s.released), saved)
}

func TestNoMigrationWithoutASavedExport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.group("web", scaler(1))
	c := s.core("a").lead(s.released)
	c.must("wait")
	c.stop()

	s.Write(filepath.Join(filepath.Base(c.DataDir), "backups"), "a file in the folder's place")
	c.launch(s.today)
	harness.Eventually(t, "the core to say what it cannot write", func() bool { return strings.Contains(c.Stderr(), "backups") })
	if !c.Exited() {
		c.Stop()
	}

	c.lead(s.released).AwaitSteady("web")
	s.expect("web", outcome{1, 0, images{"v1": 1}, harness.Limits{MaxLive: 1}})
}
