// Package jsonstream writes long lists as encoding/json would, but an element at a time, so that a reader
// that stalls holds a buffer and not the whole answer.
package jsonstream

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
)

const chunkBytes = 32 << 10

// List writes an array and a newline. It takes no more items once a write has failed.
func List[T any](w io.Writer, items iter.Seq[T]) error {
	return write(w, nil, items, "\n")
}

// Object writes a struct, with the items as a last field, and a newline. The struct must have other fields.
func Object[Head, T any](w io.Writer, head Head, field string, items iter.Seq[T]) error {
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	return write(w, append(text[:len(text)-1], `,"`+field+`":`...), items, "}\n")
}

func write[T any](w io.Writer, before []byte, items iter.Seq[T], after string) error {
	chunk := bytes.NewBuffer(append(before, '['))
	encoder, separator := json.NewEncoder(chunk), ""
	var item T // one for all, since it escapes to the heap
	for item = range items {
		chunk.WriteString(separator)
		if err := encoder.Encode(&item); err != nil {
			return err
		}
		chunk.Truncate(chunk.Len() - len("\n"))
		if separator = ","; chunk.Len() >= chunkBytes {
			if _, err := chunk.WriteTo(w); err != nil {
				return err
			}
		}
	}
	chunk.WriteString("]" + after)
	_, err := chunk.WriteTo(w)
	return err
}
