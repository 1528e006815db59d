// Package secretfile writes files that only their owner can read, in one step.
package secretfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes. It calls fill only once the folder has proved
// writable, and leaves an earlier file as it was if anything fails.
func Write(path string, fill func(io.Writer) error) error {
	if existing, err := os.Lstat(path); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it exists and is not a plain file", path)
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()
	if err := fill(temporary); err != nil {
		return err
	}
	if err = temporary.Sync(); err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
