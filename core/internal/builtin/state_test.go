package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/state"
)

func TestStateWatchersAndRestartsAgreeWithAMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := lock(t, t.TempDir())
		s := openState(t, folder)
		want, watched := map[string]string{}, map[string]string{}
		go func() {
			_ = s.Watch(t.Context(), "", func(update state.Update) {
				for _, r := range update.Put {
					watched[r.Key] = string(r.Value)
				}
				for _, key := range update.Deleted {
					delete(watched, key)
				}
			})
		}()
		random := rand.New(rand.NewPCG(1, 2))
		for step := range 1000 {
			a, b := fmt.Sprint(random.IntN(30)), fmt.Sprint(random.IntN(30))
			if random.IntN(3) == 0 {
				require.NoError(t, s.Delete(t.Context(), []string{a, b}))
				delete(want, a)
				delete(want, b)
			} else {
				value := strings.Repeat("v", 1+random.IntN(3)*1000)
				require.NoError(t, s.Put(t.Context(), append(record(a, "first"), record(b, value)...)))
				want[a], want[b] = "first", value
			}
			if step%100 == 99 {
				synctest.Wait()
				require.Equal(t, want, watched)
			}
		}
		require.NoError(t, s.Close())
		reopened := map[string]string{}
		for _, r := range records(t, openState(t, folder), "") {
			reopened[r.Key] = string(r.Value)
		}
		assert.Equal(t, want, reopened)
	})
}

func TestStateVersionRisesOnlyWithAChange(t *testing.T) {
	s := openState(t, lock(t, t.TempDir()))
	version := func() uint64 {
		snapshot, err := s.Snapshot(t.Context(), "")
		require.NoError(t, err)
		return snapshot.Version
	}
	empty := version()
	require.NoError(t, s.Put(t.Context(), record("a", "1")))
	written := version()
	assert.Greater(t, written, empty)

	require.NoError(t, s.Put(t.Context(), record("a", "1")))
	require.NoError(t, s.Delete(t.Context(), []string{"absent"}))
	require.Error(t, s.Put(t.Context(), append(record("b", "1"), record("c", "")...)))
	assert.Equal(t, written, version())
}

func TestStateStartsAfreshWhenItsFileIsDamagedInUse(t *testing.T) {
	overwrite := func(from int64) func(string) error {
		return func(path string) error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			_, err = file.WriteAt(bytes.Repeat([]byte{0xab}, 1<<20), from)
			return errors.Join(err, file.Close())
		}
	}
	for name, damage := range map[string]func(path string) error{
		"emptied":           func(path string) error { return os.Truncate(path, 0) },
		"cut short":         func(path string) error { return os.Truncate(path, 3*4096) },
		"deleted":           os.Remove,
		"overwritten":       overwrite(0),
		"pages overwritten": overwrite(int64(2 * os.Getpagesize())),
	} {
		t.Run(name, func(t *testing.T) {
			folder := lock(t, t.TempDir())
			s := openState(t, folder)
			require.NoError(t, s.Put(t.Context(), record("old", "1")))
			watching, ended := make(chan struct{}), make(chan error)
			go func() { ended <- s.Watch(t.Context(), "", func(state.Update) { close(watching) }) }()
			<-watching

			require.NoError(t, damage(filepath.Join(folder.dir, stateFile)))
			require.ErrorIs(t, s.Put(t.Context(), record("lost", "1")), errDamaged)
			require.ErrorIs(t, <-ended, errDamaged)
			require.NoError(t, s.Put(t.Context(), record("new", "1")))
			require.NoError(t, s.Close())
			assert.Equal(t, record("new", "1"), records(t, openState(t, folder), ""))
		})
	}
}

func BenchmarkStatePut(b *testing.B) {
	const size = 100_000
	nodes := make([]state.Record, size)
	for i := range nodes {
		nodes[i] = state.Record{Key: fmt.Sprintf("nodes/%d", i), Value: make([]byte, 200)}
	}
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, openState(b, lock(b, b.TempDir())).Put(b.Context(), nodes))
		}
	})
	b.Run("one", func(b *testing.B) {
		s := openState(b, lock(b, b.TempDir()))
		require.NoError(b, s.Put(b.Context(), nodes))
		for i := 0; b.Loop(); i++ {
			require.NoError(b, s.Put(b.Context(), record(nodes[i*7919%size].Key, fmt.Sprintf("%200d", i))))
		}
	})
}
