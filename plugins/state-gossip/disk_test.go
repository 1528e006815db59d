package gossip

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecordsSurviveACrashAndAClockSetBack(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		before, after := t.TempDir(), t.TempDir()
		first := n.start(0, options{dir: before, skew: time.Hour})
		first.put("key", "saved")
		time.Sleep(2 * minSaveGap)
		require.NoError(t, os.CopyFS(after, os.DirFS(before))) // the disk as a crash would leave it
		first.put("later", "not saved")
		peer := n.start(1, options{})
		require.NoError(t, first.Close())

		n.partition(peer)
		second := n.start(0, options{dir: after})
		assert.Equal(t, values{"key": "saved"}, second.contents())
		second.put("key", "rewritten")
		n.partition()
		converge(t, 20*time.Second, values{"key": "rewritten", "later": "not saved"}, second, peer)
	})
}

func TestAnUnusableSnapshotIsSetAside(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		dir := t.TempDir()
		other := n.start(0, options{dir: dir, cluster: "other"})
		other.put("key", "1")
		require.NoError(t, other.Close())
		c := n.start(0, options{dir: dir})
		assert.Empty(t, c.contents())
		assert.Contains(t, c.log.String(), "belongs to cluster")
		require.NoError(t, c.Close())

		require.NoError(t, os.WriteFile(c.disk.path, []byte("damaged"), 0o600))
		assert.Contains(t, n.start(0, options{dir: dir}).log.String(), "malformed")
		kept, err := os.ReadFile(c.disk.path + ".unused")
		require.NoError(t, err)
		assert.Equal(t, "damaged", string(kept))
	})
}

func TestANewerSnapshotIsRefused(t *testing.T) {
	env := testEnv(t, options{})
	require.NoError(t, os.WriteFile(filepath.Join(env.DataDir, "gossip.snapshot"), []byte("remuda-gossip\n\x02"), 0o600))
	_, err := New(t.Context(), env, Settings{Bind: "127.0.0.1:0"})
	assert.ErrorContains(t, err, "upgrade the plugin, or delete the file")
}
