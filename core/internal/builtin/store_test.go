package builtin

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/remuda/remuda/sdk/elector"
)

// sample returns a file of format 1, with pages of 4 KiB, in which term 1 put "size = 3" under groups/web.
// The ledger and the state share the format.
func sample(t *testing.T) []byte {
	zipped, err := os.ReadFile("testdata/format-1.db.gz")
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	require.NoError(t, err)
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	return content
}

func folderWith(t *testing.T, content []byte) *Folder {
	dir := t.TempDir()
	for _, name := range []string{ledgerFile, stateFile} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return lock(t, dir)
}

func TestFormat1IsRead(t *testing.T) {
	folder := folderWith(t, sample(t))
	e, term := lead(t, folder)
	assert.Equal(t, elector.Term(2), term)
	assert.Equal(t, put("groups/web", "size = 3").Put, read(t, e, term))
	assert.Equal(t, record("groups/web", "size = 3"), records(t, openState(t, folder), ""))
}

func TestANewerFormatIsRefused(t *testing.T) {
	folder := folderWith(t, sample(t))
	for _, name := range []string{ledgerFile, stateFile} {
		s, err := openStore(filepath.Join(folder.dir, name), true)
		require.NoError(t, err)
		require.NoError(t, s.update(func(tx *bolt.Tx) error { return setNumber(tx, formatKey, format+1) }))
		require.NoError(t, s.db.Close())
	}
	_, err := folder.OpenElector()
	assert.ErrorContains(t, err, "upgrade Remuda")
	_, err = folder.OpenState(hclog.NewNullLogger())
	assert.ErrorContains(t, err, "upgrade Remuda")
}

func TestDamageIsFatalToTheLedgerAndNotToState(t *testing.T) {
	const headers = 2 * 4096
	good := sample(t)
	for name, content := range map[string][]byte{
		"empty":         {},
		"not bbolt":     bytes.Repeat([]byte("text\n"), 10_000),
		"cut to a stub": good[:100],
		"cut short":     good[:2*headers],
		"pages zeroed":  append(bytes.Clone(good[:headers]), make([]byte, len(good)-headers)...),
		"value changed": bytes.ReplaceAll(good, []byte("size = 3"), []byte("size = 7")),
		"key changed":   bytes.ReplaceAll(good, []byte("groups/web"), []byte("groups/wed")),
	} {
		t.Run(name, func(t *testing.T) {
			folder := folderWith(t, content)
			_, err := folder.OpenElector()
			assert.ErrorIs(t, err, errDamaged)
			assert.ErrorContains(t, err, filepath.Join(folder.dir, ledgerFile))

			s := openState(t, folder)
			require.NoError(t, s.Put(t.Context(), record("fresh", "1")))
			assert.Equal(t, record("fresh", "1"), records(t, s, ""))

			for _, kept := range []string{ledgerFile, stateFile + ".damaged"} {
				found, err := os.ReadFile(filepath.Join(folder.dir, kept))
				require.NoError(t, err)
				assert.True(t, bytes.Equal(content, found), "%s was altered", kept)
			}
		})
	}
}
