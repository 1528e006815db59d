// Package builtin keeps a core's data folder: its lock, and the elector and state providers that
// need no server.
package builtin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	lockFile   = "lock"
	ledgerFile = "ledger.db"
	stateFile  = "state.db"
)

// ErrFolderInUse is returned when another core holds the data folder.
var ErrFolderInUse = errors.New("in use")

// Folder is a data folder that no other core can use until it is closed, or this process ends.
type Folder struct {
	dir  string
	lock *os.File
}

// Lock takes the data folder for the named core, creating it if need be. It never waits.
func Lock(dir, core string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		err = sign(lock, core)
	}
	if err == nil {
		return &Folder{dir: dir, lock: lock}, nil
	}
	defer lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("data folder %s is already %w by %s; stop it, or give this core its own --data-dir",
			dir, ErrFolderInUse, holder(lock))
	}
	return nil, fmt.Errorf("locking data folder %s: %w", dir, err)
}

// sign leaves a line for people to read. Nothing parses it.
func sign(lock *os.File, core string) error {
	if err := lock.Truncate(0); err != nil {
		return err
	}
	_, err := fmt.Fprintf(lock, "%q, pid %d\n", core, os.Getpid())
	return err
}

func holder(lock *os.File) string {
	signature, err := io.ReadAll(io.LimitReader(lock, 512))
	if err != nil || len(signature) == 0 {
		return "another core" // It has locked, and is about to sign.
	}
	return "another core (" + strings.TrimSpace(string(signature)) + ")"
}

// Close frees the folder. Close its providers first.
// The lock file stays: removing it would let two cores lock two different files.
func (f *Folder) Close() error {
	// Closing alone would leave the lock with any child that has forked and not yet executed.
	return errors.Join(syscall.Flock(int(f.lock.Fd()), syscall.LOCK_UN), f.lock.Close())
}
