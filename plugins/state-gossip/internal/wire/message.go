// Package wire turns what replicas exchange and save into bytes, and back.
//
// A number is an unsigned varint, an origin is 8 bytes big-endian, and text or a list follows its length.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
)

// Version is the format of frames, snapshots and the messages in both.
const Version = 1

var (
	// ErrNewer marks bytes that a later version of this plugin wrote.
	ErrNewer = errors.New("it is in a newer format")
	// ErrMalformed marks bytes that no version of this plugin wrote.
	ErrMalformed = errors.New("it is malformed")
)

// Kind says what a message is for.
type Kind uint64

// The kinds of message.
const (
	// Delta carries Changes: the sender's latest writes.
	Delta Kind = iota + 1
	// Request carries a Digest, and asks for a Reply.
	Request
	// Reply carries Changes: what the requester lacks.
	Reply
)

// Message is one whole thing said to a peer.
type Message struct {
	Kind    Kind
	Changes replica.Changes
	Digest  replica.Digest
}

// Encode returns the message as bytes.
func (m Message) Encode() []byte {
	b := binary.AppendUvarint(nil, uint64(m.Kind))
	if m.Kind == Request {
		return binary.AppendUvarint(appendVector(b, m.Digest.Seen), m.Digest.Checksum)
	}
	return appendChanges(b, m.Changes)
}

// DecodeMessage reverses Encode. The result shares no memory with b.
func DecodeMessage(b []byte) (Message, error) {
	r := &reader{rest: b}
	m := Message{Kind: Kind(r.number())}
	switch m.Kind {
	case Request:
		m.Digest = replica.Digest{Seen: r.vector(), Checksum: r.number()}
	case Delta, Reply:
		m.Changes = r.changes()
	default:
		r.require(false)
	}
	return m, r.finish()
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendStamp(b []byte, s replica.Stamp) []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint64(b, uint64(s.Origin)), s.Time)
}

func appendVector(b []byte, v replica.Vector) []byte {
	b = binary.AppendUvarint(b, uint64(len(v)))
	for _, origin := range slices.Sorted(maps.Keys(v)) {
		b = appendStamp(b, replica.Stamp{Origin: origin, Time: v[origin]})
	}
	return b
}

// The bytes that a stamp takes at least, and that an entry takes at most beside its key and value.
const (
	minStampSize     = 9
	maxEntryOverhead = 26
)

func appendChanges(b []byte, c replica.Changes) []byte {
	b = appendVector(appendVector(b, c.Base), c.Seen)
	if c.Complete {
		b = appendVector(append(b, 1), c.Collected)
	} else {
		b = append(b, 0)
	}
	b = binary.AppendUvarint(b, uint64(len(c.Entries)))
	b = slices.Grow(b, Size(c.Entries))
	for _, entry := range c.Entries {
		b = appendStamp(appendText(appendText(b, entry.Key), entry.Value), entry.Stamp)
	}
	return b
}

// Size is an upper bound on the bytes that entries take.
func Size(entries []replica.Entry) int {
	size := 0
	for _, entry := range entries {
		size += len(entry.Key) + len(entry.Value) + maxEntryOverhead
	}
	return size
}

// reader takes values off the front of bytes. After the first fault it returns zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

func (r *reader) require(ok bool) {
	if !ok {
		r.fail(ErrMalformed)
	}
}

func (r *reader) finish() error {
	r.require(len(r.rest) == 0)
	return r.err
}

func (r *reader) number() uint64 {
	value, size := binary.Uvarint(r.rest)
	if r.require(size > 0); r.err != nil {
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *reader) version() {
	version := r.number()
	if version > Version {
		r.fail(fmt.Errorf("%w: version %d, while this plugin reads version %d", ErrNewer, version, Version))
	}
	r.require(version > 0)
}

// count reads the length of a list, which the remaining bytes must be able to hold.
func (r *reader) count(itemSize int) int {
	n := r.number()
	if r.require(n <= uint64(len(r.rest)/itemSize)); r.err != nil {
		return 0
	}
	return int(n)
}

func (r *reader) take(n int) []byte {
	if r.require(n <= len(r.rest)); r.err != nil {
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text() []byte { return r.take(r.count(1)) }

func (r *reader) stamp() replica.Stamp {
	s := replica.Stamp{Origin: replica.Origin(binary.BigEndian.Uint64(r.take(8))), Time: r.number()}
	r.require(s.Time <= math.MaxInt64) // a clock that follows it must have room to run
	return s
}

func (r *reader) vector() replica.Vector {
	v := replica.Vector{}
	for range r.count(minStampSize) {
		s := r.stamp()
		v[s.Origin] = s.Time
	}
	return v
}

func (r *reader) changes() replica.Changes {
	c := replica.Changes{Base: r.vector(), Seen: r.vector(), Complete: r.number() != 0}
	if c.Complete {
		c.Collected = r.vector()
	}
	c.Entries = make([]replica.Entry, r.count(minStampSize))
	for i := range c.Entries {
		entry := &c.Entries[i]
		entry.Key = string(r.text())
		if value := r.text(); len(value) > 0 {
			entry.Value = bytes.Clone(value)
		}
		entry.Stamp = r.stamp()
		r.require(entry.Key != "" && c.Seen.Covers(entry.Stamp))
	}
	return c
}
