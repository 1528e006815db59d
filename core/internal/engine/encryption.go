package engine

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
	"github.com/remuda/remuda/core/internal/seal"
)

const inClearWarning = "the ledger holds secrets and is not encrypted, so whoever can read the elector's store or its backups has them; " +
	"make a key with `remuda ledger keygen`, and give it to every core in " + seal.Variable

// encrypt turns encryption on, if this core has a key and the ledger has none.
func (l *leader) encrypt(ctx context.Context) error {
	if len(l.parts.LedgerKeys) == 0 {
		return nil
	}
	if l.ledger.Key() == "" {
		if err := l.rekey(l.asCore(ctx)); err != nil {
			return err
		}
	}
	if err := l.sealBackups(); err != nil {
		l.log.Warn("an export that was saved before a migration is still not encrypted", "error", err)
	}
	return nil
}

func (l *leader) rekey(ctx context.Context) error {
	var notes fleet.Notes
	account := l.accountFor(ctx)
	account.note(&notes, fleet.Event{Type: "rekey", Message: "encrypt the ledger with the key " + l.parts.LedgerKeys.First().Public()})
	err := l.ledger.Rekey(notes)
	if err == nil {
		account.announce()
	}
	return err
}

func (l *leader) sealBackups() error {
	entries, _ := os.ReadDir(l.parts.BackupDir) // most cores have no such folder
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), backupPrefix) || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(l.parts.BackupDir, entry.Name())
		export, err := os.ReadFile(path)
		if sealed := l.ledger.Seal(export); err == nil && !bytes.Equal(sealed, export) {
			err = writeBackup(path, sealed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Rekey moves the ledger to the leader's first key.
func (e *Engine) Rekey(ctx context.Context) (fleet.Rekeyed, error) {
	l, err := e.mustLead()
	if err != nil {
		return fleet.Rekeyed{}, err
	}
	first := e.parts.LedgerKeys.First()
	if first == nil {
		return fleet.Rekeyed{}, fleet.Refuse(fleet.ErrConflict, "the leader has no key; make one with `remuda ledger keygen`, and restart the cores with it in %s or --ledger-key-file", seal.Variable)
	}
	result := fleet.Rekeyed{From: l.ledger.Key(), To: first.Public()}
	if result.From == result.To {
		return result, nil
	}
	for _, core := range e.registry.Cores() {
		switch {
		case slices.Contains(core.LedgerKeys, result.To):
		case core.Role == registry.Unreachable:
			result.Lacking = append(result.Lacking, core.Name)
		default:
			return fleet.Rekeyed{}, fleet.Refuse(fleet.ErrConflict, "core %s lacks the new key, and could no longer lead; restart it with both keys first. Nothing was changed", core.Name)
		}
	}
	return result, l.rekey(ctx)
}

// reviewSecrets keeps up the warning about secrets that lie in clear where others may read them.
func (l *leader) reviewSecrets() {
	inClear := l.parts.Wiring.Elector != nil && l.ledger.Key() == "" && slices.ContainsFunc(l.ledger.Groups(), func(g *fleet.Group) bool {
		return slices.ContainsFunc(g.Revisions, func(r *fleet.Revision) bool { return len(r.Secrets) > 0 })
	})
	if l.inClear.Swap(inClear) == inClear {
		return
	}
	if l.warningsChanged(); inClear {
		l.log.Warn(inClearWarning)
	}
}
