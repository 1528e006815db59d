package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// framePayload keeps a frame far below the 20 MiB that memberlist drops in silence.
	framePayload = 256 << 10
	// MaxMessage is the size of the largest message, and so of the whole state.
	MaxMessage = 1 << 30
	// maxUnfinished bounds the messages being put together at once.
	maxUnfinished = 256
	// abandonAfter is how long a message waits for its next frame.
	abandonAfter = 30 * time.Second
)

// Frame is one part of a message. Frames may be lost, and may arrive in any order.
type Frame struct {
	// From is where the sender listens.
	From netip.AddrPort
	// Message tells the sender's messages apart.
	Message      uint64
	Index, Count uint64
	Payload      []byte
}

// Split yields the encoded frames of a message.
func Split(from netip.AddrPort, id uint64, message []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		frame := Frame{From: from, Message: id, Count: uint64((len(message) + framePayload - 1) / framePayload)}
		for frame.Payload = range slices.Chunk(message, framePayload) {
			if !yield(frame.encode()) {
				return
			}
			frame.Index++
		}
	}
}

func (f Frame) encode() []byte {
	b := appendText(binary.AppendUvarint(nil, Version), f.From.String())
	for _, number := range []uint64{f.Message, f.Index, f.Count} {
		b = binary.AppendUvarint(b, number)
	}
	return appendText(b, f.Payload)
}

// DecodeFrame reads one of the frames that Split yields. The result shares no memory with b.
func DecodeFrame(b []byte) (Frame, error) {
	r := &reader{rest: b}
	r.version()
	from, err := netip.ParseAddrPort(string(r.text()))
	f := Frame{From: from, Message: r.number(), Index: r.number(), Count: r.number(), Payload: bytes.Clone(r.text())}
	r.require(err == nil && f.Index < f.Count && len(f.Payload) > 0 && len(f.Payload) <= framePayload)
	if f.Count > MaxMessage/framePayload {
		r.fail(fmt.Errorf("it is part of a message above the limit of %d bytes", MaxMessage))
	}
	return f, r.finish()
}

// Assembler puts messages together from their frames. The zero Assembler is ready for concurrent use.
type Assembler struct {
	mu         sync.Mutex
	unfinished map[messageID]*partial
}

type messageID struct {
	from      netip.AddrPort
	id, count uint64
}

type partial struct {
	payloads [][]byte
	missing  uint64
	grewAt   time.Time
}

// Add returns the message that the frame completes, or nil.
func (a *Assembler) Add(f Frame, now time.Time) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.unfinished, func(_ messageID, p *partial) bool { return now.Sub(p.grewAt) > abandonAfter })
	if f.Count == 1 {
		return f.Payload
	}
	id := messageID{f.From, f.Message, f.Count}
	p := a.unfinished[id]
	if p == nil {
		if len(a.unfinished) >= maxUnfinished {
			return nil
		}
		if a.unfinished == nil {
			a.unfinished = map[messageID]*partial{}
		}
		p = &partial{payloads: make([][]byte, f.Count), missing: f.Count}
		a.unfinished[id] = p
	}
	if p.payloads[f.Index] == nil {
		p.payloads[f.Index], p.grewAt = f.Payload, now
		p.missing--
	}
	if p.missing > 0 {
		return nil
	}
	delete(a.unfinished, id)
	return slices.Concat(p.payloads...)
}
