package builtin

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/state"
)

func lock(t testing.TB, dir string) *Folder {
	folder, err := Lock(dir, "one")
	require.NoError(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func lead(t testing.TB, folder *Folder) (*Elector, elector.Term) {
	e, err := folder.OpenElector()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	term, err := e.Campaign(t.Context(), elector.Candidate{Name: "one"})
	require.NoError(t, err)
	return e, term
}

func openState(t testing.TB, folder *Folder) *State {
	s, err := folder.OpenState(hclog.NewNullLogger())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func put(key, value string) elector.Changes {
	return elector.Changes{Put: []elector.Entry{{Key: key, Value: []byte(value)}}}
}

func record(key, value string) []state.Record {
	return []state.Record{{Key: key, Value: []byte(value)}}
}

func read(t testing.TB, e *Elector, term elector.Term) []elector.Entry {
	entries, err := e.Read(t.Context(), term)
	require.NoError(t, err)
	return entries
}

func records(t testing.TB, s *State, prefix string) []state.Record {
	snapshot, err := s.Snapshot(t.Context(), prefix)
	require.NoError(t, err)
	return snapshot.Records
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	folder := lock(t, dir)
	lead(t, folder)
	openState(t, folder)
	for name, want := range map[string]os.FileMode{".": 0o700, lockFile: 0o600, ledgerFile: 0o600, stateFile: 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestAClosedFolderIsFree(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, lock(t, dir).Close())
	lock(t, dir)
}

func TestACoreWhoseFolderWasDeletedCommitsNothing(t *testing.T) {
	dir := t.TempDir()
	e, term := lead(t, lock(t, dir))
	require.NoError(t, os.RemoveAll(dir))
	assert.ErrorContains(t, e.Commit(t.Context(), term, put("a", "1")), "restart the core")
	lead(t, lock(t, dir))
	assert.ErrorContains(t, e.Commit(t.Context(), term, put("a", "1")), "restart the core")
}

func TestACoreHoldsItsFolderUntilKilledAndLosesNothing(t *testing.T) {
	const childDir = "BUILTIN_TEST_DIR"
	if dir := os.Getenv(childDir); dir != "" {
		folder := lock(t, dir)
		e, term := lead(t, folder)
		require.NoError(t, e.Commit(t.Context(), term, put("group", "3")))
		require.NoError(t, openState(t, folder).Put(t.Context(), record("event", "launched")))
		fmt.Println("written")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childDir+"="+dir)
	_, err := child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	require.Equal(t, "written\n", line)

	_, err = Lock(dir, "two")
	assert.ErrorIs(t, err, ErrFolderInUse)
	assert.ErrorContains(t, err, fmt.Sprintf(`"one", pid %d`, child.Process.Pid))

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	folder := lock(t, dir)
	e, term := lead(t, folder)
	assert.Equal(t, elector.Term(2), term)
	assert.Equal(t, put("group", "3").Put, read(t, e, term))
	assert.Equal(t, record("event", "launched"), records(t, openState(t, folder), ""))
}
