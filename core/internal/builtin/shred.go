package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// Shred overwrites the pages of the ledger's file that hold nothing any more, since bbolt leaves old values in them.
// It touches no page that is in use, so a crash does no harm.
func (e *Elector) Shred() error {
	e.reading.Lock()
	defer e.reading.Unlock()
	// A write keeps other writes out, and frees the pages that the last one let go.
	err := e.update(func(tx *bolt.Tx) error {
		file, err := os.OpenFile(e.path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return errors.Join(zeroFreePages(tx, file), file.Sync(), file.Close())
	})
	if err != nil {
		return fmt.Errorf("overwriting the ledger's old values: %w", err)
	}
	return nil
}

func zeroFreePages(tx *bolt.Tx, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := int64(tx.DB().Info().PageSize)
	zeros, held := make([]byte, size), make([]byte, size)
	for offset := int64(0); offset+size <= info.Size(); offset += size {
		// bbolt knows of no page beyond its last, where a write that crashed may have left some.
		page, err := tx.Page(int(offset / size))
		if err != nil {
			return err
		}
		if page != nil && page.Type != "free" {
			offset += int64(page.OverflowCount) * size
			continue
		}
		if _, err = file.ReadAt(held, offset); err == nil && !bytes.Equal(held, zeros) {
			_, err = file.WriteAt(zeros, offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
