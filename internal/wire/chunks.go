package wire

import (
	"errors"
	"io"
	"iter"

	"github.com/remuda/remuda/internal/wire/pb"
)

const (
	// chunkBytes stays well under the 4 MiB that gRPC libraries accept by default.
	chunkBytes = 1 << 20
	// itemOverhead is a generous guess at the tags and lengths around one item.
	itemOverhead = 16
)

// Chunks splits items into runs that each fit a message, and tells of each whether more follow.
// It yields at least once. An item that is larger than a chunk travels alone.
func Chunks[T any](items []T, size func(T) int) iter.Seq2[[]T, bool] {
	return func(yield func([]T, bool) bool) {
		start, filled := 0, 0
		for i, item := range items {
			bytes := size(item) + itemOverhead
			if i > start && filled+bytes > chunkBytes {
				if !yield(items[start:i], true) {
					return
				}
				start, filled = i, 0
			}
			filled += bytes
		}
		yield(items[start:], false)
	}
}

// Pair is a ledger entry or a state record.
type Pair interface{ ~pair }

type pair = struct {
	Key   string
	Value []byte
}

// SendPairs passes pairs and deleted keys to send in chunks. It calls send at least once, and last
// with more unset.
func SendPairs[P Pair](pairs []P, deleted []string, send func(put []*pb.KeyValue, deleted []string, more bool) error) error {
	for chunk, more := range Chunks(pairs, func(p P) int { return len(pair(p).Key) + len(pair(p).Value) }) {
		put := make([]*pb.KeyValue, len(chunk))
		for i, p := range chunk {
			put[i] = &pb.KeyValue{Key: pair(p).Key, Value: pair(p).Value}
		}
		if err := send(put, nil, more || len(deleted) > 0); err != nil {
			return err
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	for chunk, more := range Chunks(deleted, func(key string) int { return len(key) }) {
		if err := send(nil, chunk, more); err != nil {
			return err
		}
	}
	return nil
}

// AppendPairs decodes a chunk onto pairs.
func AppendPairs[P Pair](pairs []P, chunk []*pb.KeyValue) []P {
	for _, kv := range chunk {
		pairs = append(pairs, P(pair{Key: kv.GetKey(), Value: kv.GetValue()}))
	}
	return pairs
}

// Receive passes each message of a stream to handle, until the stream ends well or either fails.
func Receive[Message any](recv func() (Message, error), handle func(Message) error) error {
	for {
		message, err := recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
