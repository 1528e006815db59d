package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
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
type State struct {
	store *store
	feed  state.Feed
	// writing makes the feed hear of changes in order of version, which is bbolt's transaction ID.
	writing sync.Mutex
}

var _ state.Provider = (*State)(nil)

// OpenState opens the folder's state. If it is damaged, as a power cut may leave it, it starts afresh.
func (f *Folder) OpenState(log hclog.Logger) (*State, error) {
	path := filepath.Join(f.dir, stateFile)
	store, err := openStore(path, false)
	if errors.Is(err, errDamaged) {
		aside := path + ".damaged"
		log.Warn("setting the state file aside: past events are lost, and the rest is rebuilt", "file", aside, "error", err)
		if err = os.Rename(path, aside); err == nil {
			store, err = openStore(path, false)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening state %s: %w", path, err)
	}
	return &State{store: store}, nil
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
	s.writing.Lock()
	defer s.writing.Unlock()
	var update state.Update
	err := s.store.update(func(tx *bolt.Tx) error {
		changed, err := apply(tx, writes)
		if err == nil && len(changed) == 0 {
			return errUnchanged
		}
		update = updateOf(uint64(tx.ID()), changed)
		return err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing state: %w", err)
	}
	s.feed.Publish(update)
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
	err := s.store.view(func(tx *bolt.Tx) error {
		snapshot.Version = uint64(tx.ID())
		scan(tx, prefix, func(key, value []byte) {
			snapshot.Records = append(snapshot.Records, state.Record{Key: string(key), Value: bytes.Clone(value)})
		})
		return nil
	})
	if err != nil {
		return state.Snapshot{}, fmt.Errorf("reading state: %w", err)
	}
	return snapshot, nil
}

// Watch emits the records under prefix and their changes.
func (s *State) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	return s.feed.Watch(ctx, s, prefix, emit)
}

// Close syncs the file and closes it.
func (s *State) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// Syncing inside a transaction fails cleanly if the file is already closed.
	err := s.store.view(func(tx *bolt.Tx) error { return tx.DB().Sync() })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil
	}
	return errors.Join(err, s.store.db.Close())
}
