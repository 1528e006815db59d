package builtin

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/elector"
)

func TestShreddingLeavesWhatIsStoredAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	folder := lock(t, dir)
	e, term := lead(t, folder)
	// Values of many sizes, since one over a page spills into others that have no header.
	for _, word := range []string{"replaced", "kept"} {
		for i := range 40 {
			require.NoError(t, e.Commit(t.Context(), term, put(fmt.Sprint("key-", i), strings.Repeat(word, 1+i*i*3))))
		}
	}
	require.NoError(t, e.Commit(t.Context(), term, put("large", strings.Repeat("replaced", 50_000))))
	require.NoError(t, e.Commit(t.Context(), term, elector.Changes{Delete: []string{"large"}}))
	holdsOld := func() bool {
		content, err := os.ReadFile(filepath.Join(dir, ledgerFile))
		require.NoError(t, err)
		return bytes.Contains(content, []byte("replaced"))
	}
	want := read(t, e, term)
	require.True(t, holdsOld())

	require.NoError(t, e.Shred())
	require.False(t, holdsOld())
	require.NoError(t, e.Close())
	e, term = lead(t, folder)
	require.Equal(t, want, read(t, e, term))
}
