package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/core/internal/secretfile"
)

const backupPrefix = "ledger-v"

// openLedger reads a term's ledger. Before one is migrated it saves an export, which is the way back to the older Remuda.
func (e *Engine) openLedger(term leadership.Term) (*ledger.Ledger, error) {
	var migration string
	opened, err := ledger.Open(e.parts.Elector, term, ledger.Options{
		Cluster: e.parts.Wiring.Cluster, Keys: e.parts.LedgerKeys,
		BackUp: func(version int, export []byte) error {
			path := filepath.Join(e.parts.BackupDir, fmt.Sprintf("%s%d-%s.json", backupPrefix, version, time.Now().UTC().Format("20060102T150405Z")))
			migration = fmt.Sprintf("%s has migrated the ledger from format %d, and saved an export in that format as %s", e.parts.Name, version, path)
			return writeBackup(path, export)
		},
	})
	if err == nil && migration != "" {
		e.record(fleet.Event{Type: "ledger-migrated", Message: migration})
	}
	return opened, err
}

func writeBackup(path string, export []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return secretfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(export)
		return err
	})
}

// Export returns the ledger as JSON. With handoff, the supervisors stop.
func (e *Engine) Export(ctx context.Context, handoff bool) ([]byte, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	if handoff {
		return l.handOff(ctx)
	}
	export, err := l.ledger.Export()
	if err == nil {
		// It changes nothing, and regular backups would crowd the audit trail.
		e.record(fleet.Event{Type: "export", Message: "the ledger is exported", Actor: fleet.AuthorOf(ctx).Actor})
	}
	return export, err
}

func (l *leader) handOff(ctx context.Context) ([]byte, error) {
	var notes fleet.Notes
	account := l.accountFor(ctx)
	account.note(&notes, fleet.Event{Level: fleet.Warning, Type: "handoff", Message: "the ledger is handed off, and no longer acts"})
	export, err := l.ledger.HandOff(notes)
	if err != nil {
		return nil, err
	}
	account.announce()
	for _, group := range l.groups() {
		l.supervisors.Notify(group.Name)
	}
	l.publishUnsupervised()
	return export, nil
}

// Import commits the groups of an export, paused.
func (e *Engine) Import(ctx context.Context, export []byte) ([]fleet.Receipt, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	account, receipts := l.accountFor(ctx), []fleet.Receipt{}
	groups, err := l.ledger.Import(export, func(present, imported *fleet.Snapshot, notes *fleet.Notes) (*fleet.Snapshot, error) {
		admitted, err := edit.Admit(present, imported)
		if admitted != nil && admitted.Life != fleet.Removed {
			receipt := admitted.Receipt("import " + admitted.Name + ", paused")
			receipts = append(receipts, receipt)
			account.note(notes, fleet.Event{Type: "import", Group: receipt.Group, Tag: admitted.OtherTag, Message: receipt.Message})
		}
		return admitted, err
	})
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if group.Life == fleet.Removed {
			l.RemoveGroup(group.Name)
		}
	}
	account.announce()
	return receipts, nil
}
