package process

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	tableName = "instances.json"
	// A table has the second format only while some record has a goal, which a plugin that reads only the
	// first would take for a destroy or a crash. At other times the two can share a folder.
	plainVersion = 1
	tableVersion = 2
	// lockRetry is the pause between tries for the lock. A blocking flock could not be cancelled.
	lockRetry = 2 * time.Millisecond
)

// table is everything that the plugin processes of one folder share.
type table struct {
	Version int `json:"version"`
	// Records are in order of launch.
	Records []*record `json:"instances"`
	// Ports are those that were chosen for members, by their paths.
	Ports map[string]int `json:"ports"`
}

func (t *table) find(id string) *record {
	if i := slices.IndexFunc(t.Records, func(r *record) bool { return r.ID == id }); i >= 0 {
		return t.Records[i]
	}
	return nil
}

// store keeps the table in one file, which is replaced whole, so a change is all or nothing.
type store struct {
	table
	path string
	// dirty is set by whoever changes the table, until it is saved.
	dirty bool
	// saved is the file's text as last read or written.
	saved []byte
	// revision rises whenever saved changes.
	revision int
}

// lock shuts out other plugin processes until the returned file is closed.
func (s *store) lock(ctx context.Context) (*os.File, error) {
	file, err := os.OpenFile(s.path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(lockRetry):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
}

// load makes the table match the file, dropping any change that was not saved.
func (s *store) load() error {
	text, err := os.ReadFile(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// If the file was deleted under us, writing it again keeps running processes findable.
		if s.saved == nil {
			s.table = table{Ports: map[string]int{}}
		} else if err := s.decode(s.saved); err != nil {
			return err
		}
		s.dirty = true
		return s.save()
	case err != nil:
		return err
	case !s.dirty && s.saved != nil && bytes.Equal(text, s.saved):
		return nil
	}
	return s.decode(text)
}

func (s *store) decode(text []byte) error {
	var read table
	err := json.Unmarshal(text, &read)
	if read.Version > tableVersion {
		return fmt.Errorf("%s has format %d and this plugin reads %d; upgrade the plugin", s.path, read.Version, tableVersion)
	}
	// A signal to the group of PID 0 or 1 would reach processes that are no instance's.
	if err == nil && (read.Version < plainVersion || read.Ports == nil || slices.ContainsFunc(read.Records, func(r *record) bool {
		return r == nil || r.PID < 2 || !instanceID.MatchString(r.ID)
	})) {
		err = errors.New("a field is missing or out of range")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged; mend it, or stop its processes and delete it: %w", s.path, err)
	}
	s.table, s.saved, s.dirty = read, text, false
	s.revision++
	return nil
}

func (s *store) save() error {
	if !s.dirty {
		return nil
	}
	s.Version = plainVersion
	if slices.ContainsFunc(s.Records, func(r *record) bool { return r.Goal != "" }) {
		s.Version = tableVersion
	}
	text, err := json.Marshal(s.table)
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), s.path); err != nil {
		return err
	}
	s.saved, s.dirty = text, false
	s.revision++
	return nil
}

func newStore(dir string) *store { return &store{path: filepath.Join(dir, tableName)} }
