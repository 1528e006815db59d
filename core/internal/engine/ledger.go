package engine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/secretfile"
)

// openLedger reads a term's ledger. Before one is migrated it saves an export, which is the way back to the older Remuda.
func (e *Engine) openLedger(term leadership.Term) (*ledger.Ledger, error) {
	var migration string
	opened, err := ledger.Open(e.parts.Elector, term, e.parts.Wiring.Cluster, func(version int, export []byte) error {
		path := filepath.Join(e.parts.BackupDir, fmt.Sprintf("ledger-v%d-%s.json", version, time.Now().UTC().Format("20060102T150405Z")))
		migration = fmt.Sprintf("%s has migrated the ledger from format %d, and saved an export in that format as %s", e.parts.Name, version, path)
		if err := os.MkdirAll(e.parts.BackupDir, 0o700); err != nil {
			return err
		}
		return secretfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(export)
			return err
		})
	})
	if err == nil && migration != "" {
		e.record(fleet.Event{Type: "ledger-migrated", Message: migration})
	}
	return opened, err
}
