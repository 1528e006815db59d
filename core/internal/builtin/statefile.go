package builtin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/go-hclog"
	bolt "go.etcd.io/bbolt"
)

// stateStore is the state's file, for as long as that stays sound.
type stateStore struct {
	*store
	// seen is the file as the last use left it.
	seen fs.FileInfo
	// life ends when the file is found damaged, and the watches with it.
	life context.Context
	end  context.CancelCauseFunc
	// written counts the keys written since pages were last released.
	written int
}

// openStateStore starts afresh if the file is damaged, as a power cut may leave it.
func openStateStore(path string, log hclog.Logger) (*stateStore, error) {
	opened, err := openStore(path, false)
	if errors.Is(err, errDamaged) {
		if err = setAside(path, err, log); err == nil {
			opened, err = openStore(path, false)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening state %s: %w", path, err)
	}
	s := &stateStore{store: opened}
	if s.seen, err = os.Stat(path); err != nil {
		return nil, errors.Join(err, opened.db.Close())
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s, nil
}

func setAside(path string, damage error, log hclog.Logger) error {
	aside := path + ".damaged"
	log.Warn("setting the state file aside; the core rebuilds it from what it knows", "file", aside, "error", damage)
	if err := os.Rename(path, aside); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// check finds the damage that bbolt would miss: it goes on writing to a file that was deleted, and leaves
// holes in one that was cut short.
func (s *stateStore) check() error {
	now, err := os.Stat(s.db.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, s.seen):
		return fmt.Errorf("%w: it was deleted or replaced", errDamaged)
	case err != nil:
		return err
	case now.Size() < s.seen.Size():
		return fmt.Errorf("%w: it was cut short", errDamaged)
	}
	s.seen = now
	return nil
}

// abandon does not wait for the file to close, since bbolt may still hold a lock after meeting a bad page.
func (s *stateStore) abandon(damage error) {
	s.end(damage)
	go s.db.Close()
}

// wrote notes how the file has grown, and keeps it out of the core's memory: bbolt maps all of it, though the
// core reads it only at start.
func (s *stateStore) wrote(keys int) error {
	if s.written += keys; s.written < releaseEvery {
		return s.check()
	}
	s.written = 0
	return errors.Join(s.check(), s.view(func(tx *bolt.Tx) error { releasePages(tx); return nil }))
}
