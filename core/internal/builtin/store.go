package builtin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format is the version of the layout: a bucket of records, and a bucket of big-endian numbers.
const format = 1

var (
	recordsBucket = []byte("records")
	metaBucket    = []byte("meta")

	formatKey = []byte("format")
	termKey   = []byte("term")
	// checksumKey holds the sum of every record's checksum, since bbolt does not guard its data pages.
	checksumKey = []byte("checksum")
)

// releaseEvery is how many keys may be read or written before the file's pages are released from memory.
const releaseEvery = 500

var errDamaged = errors.New("the file is damaged")

// store is one bbolt file.
type store struct{ db *bolt.DB }

// write puts a key, or with a nil value deletes it.
type write struct {
	key   string
	value []byte
}

// openStore opens or creates a file, and checks all that it holds.
// Unless durable, writes outlive the process but may not outlive a power cut.
func openStore(path string, durable bool) (*store, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = createStore(path)
	case err == nil && info.Size() == 0:
		err = fmt.Errorf("%w: it is empty", errDamaged)
	}
	if err != nil {
		return nil, err
	}
	options := &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType}
	if !durable {
		options.NoSync, options.NoGrowSync = true, true
		// Each time the mapping grows, bbolt copies the whole pending write. This costs only address space.
		options.InitialMmapSize = 256 << 20
	}
	s := &store{}
	err = guard(func() (err error) {
		s.db, err = bolt.Open(path, 0o600, options)
		if _, system := errors.AsType[syscall.Errno](err); err == nil || system || errors.Is(err, bolterrors.ErrTimeout) {
			return err
		}
		return fmt.Errorf("%w: %w", errDamaged, err)
	})
	if err != nil {
		return nil, err
	}
	if err := s.view(verify); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// createStore builds the file aside, so that one found incomplete is surely damaged, not new.
func createStore(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{recordsBucket, metaBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return setNumber(tx, formatKey, format)
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func verify(tx *bolt.Tx) error {
	if tx.Bucket(metaBucket) == nil || number(tx, formatKey) == 0 {
		return fmt.Errorf("%w: it has no format version", errDamaged)
	}
	if found := number(tx, formatKey); found > format {
		return fmt.Errorf("it has format %d, and this Remuda reads up to %d; upgrade Remuda", found, format)
	}
	var sum uint64
	scan(tx, "", func(key, value []byte) { sum += checksum(key, value) })
	if sum != number(tx, checksumKey) {
		return fmt.Errorf("%w: its records do not match their checksum", errDamaged)
	}
	return nil
}

// guard turns the panics and memory faults with which bbolt meets a bad page into an error.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return use()
}

func (s *store) view(read func(*bolt.Tx) error) error {
	return guard(func() error { return s.db.View(read) })
}

func (s *store) update(change func(*bolt.Tx) error) error {
	return guard(func() error { return s.db.Update(change) })
}

// scan visits the records under prefix in key order. The bytes are valid only during the visit.
func scan(tx *bolt.Tx, prefix string, visit func(key, value []byte)) {
	start := []byte(prefix)
	cursor := tx.Bucket(recordsBucket).Cursor()
	visited := 0
	for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, value = cursor.Next() {
		visit(key, value)
		if visited++; visited%releaseEvery == 0 {
			releasePages(tx)
		}
	}
}

// apply makes the writes, of which the last to a key wins, and returns those that changed anything.
func apply(tx *bolt.Tx, writes []write) (changed []write, err error) {
	// bbolt splits pages only at commit, so many inserts out of order would take quadratic time.
	slices.SortStableFunc(writes, func(a, b write) int { return strings.Compare(a.key, b.key) })
	records, sum := tx.Bucket(recordsBucket), number(tx, checksumKey)
	for i, w := range writes {
		key := []byte(w.key)
		old := records.Get(key)
		if overwritten := i+1 < len(writes) && writes[i+1].key == w.key; overwritten || bytes.Equal(old, w.value) {
			continue
		}
		sum += checksum(key, w.value) - checksum(key, old)
		if w.value == nil {
			err = records.Delete(key)
		} else {
			err = records.Put(key, w.value)
		}
		if err != nil {
			return nil, fmt.Errorf("key %.80q: %w", w.key, err)
		}
		changed = append(changed, w)
	}
	return changed, setNumber(tx, checksumKey, sum)
}

func checksum(key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	return uint64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func number(tx *bolt.Tx, key []byte) uint64 {
	value := tx.Bucket(metaBucket).Get(key)
	if value == nil {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

func setNumber(tx *bolt.Tx, key []byte, n uint64) error {
	return tx.Bucket(metaBucket).Put(key, binary.BigEndian.AppendUint64(nil, n))
}
