package wire

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
)

const snapshotMagic = "remuda-gossip\n"

// Snapshot is a replica as it is saved on disk.
type Snapshot struct {
	Cluster string
	Changes replica.Changes
}

// Encode returns the snapshot as bytes that end in their checksum.
func (s Snapshot) Encode() []byte {
	b := binary.AppendUvarint([]byte(snapshotMagic), Version)
	b = appendChanges(appendText(b, s.Cluster), s.Changes)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// DecodeSnapshot reverses Encode.
func DecodeSnapshot(b []byte) (Snapshot, error) {
	r := &reader{rest: b}
	r.require(string(r.take(len(snapshotMagic))) == snapshotMagic)
	r.version()
	s := Snapshot{Cluster: string(r.text()), Changes: r.changes()}
	summed := b[:len(b)-len(r.rest)]
	r.require(binary.BigEndian.Uint32(r.take(crc32.Size)) == crc32.ChecksumIEEE(summed))
	return s, r.finish()
}
