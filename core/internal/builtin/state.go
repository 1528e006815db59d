package builtin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-hclog"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

// errUnchanged rolls back a write that would only raise the version.
var errUnchanged = errors.New("nothing changed")

// State keeps one core's state in a file of its own. Writes reach the operating system before they
// return but are never synced, so they survive kill -9 and do not compete with the ledger for the disk.
//
// If the file is damaged, the call that finds that out fails, the watches end, and the state starts afresh.
type State struct {
	path string
	log  hclog.Logger
	feed state.Feed

	// mu also makes the feed hear of changes in order of version.
	mu sync.Mutex
	// store is nil from when a file is found damaged until another could be made.
	store   *stateStore
	version uint64
	closed  bool
}

var _ state.Provider = (*State)(nil)

// OpenState opens the folder's state.
func (f *Folder) OpenState(log hclog.Logger) (*State, error) {
	s := &State{path: filepath.Join(f.dir, stateFile), log: log, version: 1}
	if err := s.use(func(*stateStore) error { return nil }); err != nil {
		return nil, err
	}
	return s, nil
}

// use does something with the file, which it opens if need be, and gives up if it proves damaged.
func (s *State) use(do func(*stateStore) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return bolterrors.ErrDatabaseNotOpen
	}
	if s.store == nil {
		if s.store, err = openStateStore(s.path, s.log); err != nil {
			return err
		}
	}
	if err = s.store.check(); err == nil {
		err = do(s.store)
	}
	if !errors.Is(err, errDamaged) {
		return err
	}
	s.store.abandon(err)
	s.store = nil
	s.version++
	return errors.Join(err, setAside(s.path, err, s.log))
}

// Put stores all of the records or none.
func (s *State) Put(ctx context.Context, records []state.Record) error {
	writes := make([]write, len(records))
	for i, record := range records {
		if record.Key == "" || len(record.Key) > bolt.MaxKeySize || len(record.Value) == 0 {
			return sdk.Errorf(sdk.Invalid, "state record %.80q needs a value, and a key of 1 to %d bytes",
				record.Key, bolt.MaxKeySize)
		}
		writes[i] = write{record.Key, record.Value}
	}
	return s.write(ctx, writes)
}

// Delete removes keys.
func (s *State) Delete(ctx context.Context, keys []string) error {
	writes := make([]write, len(keys))
	for i, key := range keys {
		writes[i] = write{key: key}
	}
	return s.write(ctx, writes)
}

func (s *State) write(ctx context.Context, writes []write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := s.use(func(store *stateStore) error {
		var changed []write
		err := store.update(func(tx *bolt.Tx) (err error) {
			if changed, err = apply(tx, writes); err == nil && len(changed) == 0 {
				return errUnchanged
			}
			return err
		})
		if err == nil {
			s.version++
			s.feed.Publish(updateOf(s.version, changed))
			return store.wrote(len(writes))
		}
		return err
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return fmt.Errorf("writing state: %w", err)
	}
	return nil
}

func updateOf(version uint64, changed []write) state.Update {
	update := state.Update{Version: version}
	for _, w := range changed {
		if w.value == nil {
			update.Deleted = append(update.Deleted, w.key)
		} else {
			update.Put = append(update.Put, state.Record{Key: w.key, Value: w.value})
		}
	}
	return update
}

// Snapshot returns the records under prefix.
func (s *State) Snapshot(ctx context.Context, prefix string) (state.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return state.Snapshot{}, err
	}
	var snapshot state.Snapshot
	err := s.use(func(store *stateStore) error {
		snapshot.Version = s.version
		return store.view(func(tx *bolt.Tx) error {
			scan(tx, prefix, func(key, value []byte) {
				snapshot.Records = append(snapshot.Records, state.Record{Key: string(key), Value: bytes.Clone(value)})
			})
			return nil
		})
	})
	if err != nil {
		return state.Snapshot{}, fmt.Errorf("reading state: %w", err)
	}
	return snapshot, nil
}

// Watch emits the records under prefix and their changes.
func (s *State) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var life context.Context
	if err := s.use(func(store *stateStore) error { life = store.life; return nil }); err != nil {
		return fmt.Errorf("reading state: %w", err)
	}
	defer context.AfterFunc(life, func() { stop(context.Cause(life)) })()
	err := s.feed.Watch(ctx, s, prefix, emit)
	return cmp.Or(context.Cause(life), err)
}

// Close syncs the file and closes it.
func (s *State) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	store := s.store
	if s.store, s.closed = nil, true; store == nil {
		return nil
	}
	return errors.Join(store.db.Sync(), store.db.Close())
}
