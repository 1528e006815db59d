package engine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/secretfile"
)

// backUp saves an export of a ledger that is about to be migrated, which is the way back to the older Remuda.
func (e *Engine) backUp(version int, export []byte) error {
	if err := os.MkdirAll(e.parts.BackupDir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(e.parts.BackupDir, fmt.Sprintf("ledger-v%d-%s.json", version, time.Now().UTC().Format("20060102T150405Z")))
	err := secretfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(export)
		return err
	})
	if err == nil {
		e.record(fleet.Event{Type: "ledger-migrated", Message: fmt.Sprintf("%s migrates the ledger from format %d, and has saved an export in that format as %s", e.parts.Name, version, path)})
	}
	return err
}
