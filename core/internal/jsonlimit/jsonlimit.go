// Package jsonlimit refuses JSON that would take far more memory to decode than it takes as text.
// encoding/json gives every element of a list its full size, even an empty or mistyped one.
package jsonlimit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

const (
	// maxNesting leaves room for a request or an export around a configuration's 100 levels.
	maxNesting = 128
	// The elements of a document's lists and maps may take allowance bytes, plus growth times its length.
	allowance = 16 << 20
	growth    = 4
)

// Lengths bounds lists by the type of their elements.
type Lengths map[reflect.Type]int

// Check measures text as it would be decoded into a T, in one pass that builds nothing. Whether it is
// well formed is left to the decoder, which builds nothing either until it knows.
func Check[T any](text []byte, lengths Lengths) error {
	type container struct {
		*shape
		name     []byte
		isList   bool
		elements int
	}
	var (
		open = []container{{shape: opaque}}
		// next and name are the shape and the key of the value that comes next.
		next, name = shapeOf(reflect.TypeFor[T](), lengths, map[reflect.Type]*shape{}), []byte(nil)
		atElement  bool
		room       = allowance + growth*len(text)
	)
	for i := 0; i < len(text) && len(open) > 0; i++ {
		char, inner := text[i], &open[len(open)-1]
		if char <= ' ' {
			continue
		}
		starts := atElement && char != ']' && char != '}'
		if atElement = false; starts {
			next = inner.element
			if inner.elements++; inner.most > 0 && inner.elements > inner.most {
				return fmt.Errorf("the list %.40s is limited to %d entries", inner.name, inner.most)
			}
			if room -= inner.size; room < 0 {
				return fmt.Errorf("the entries of %.40s are too many for their length: decoded, a document is limited to %d MiB plus %d times its size",
					inner.name, allowance>>20, growth)
			}
		}
		switch char {
		case '"':
			quoted := text[i : i+quotedLength(text[i:])]
			if i += len(quoted) - 1; starts && !inner.isList && inner.fields != nil {
				next, name = inner.field(quoted), quoted
			}
		case '[', '{':
			if len(open) > maxNesting {
				return fmt.Errorf("nesting is limited to %d levels", maxNesting)
			}
			open, atElement = append(open, container{shape: cmp.Or(next, opaque), name: name, isList: char == '['}), true
		case ']', '}':
			open = open[:len(open)-1]
		case ',':
			atElement = true
		}
	}
	return nil
}

// quotedLength is the length of the string that starts text, with its quotes.
func quotedLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// shape is what matters of a Go type: a struct's fields, or the elements of a list or map.
type shape struct {
	fields  []field
	element *shape
	// size is what each element takes, and most how many there may be, unless it is zero.
	size, most int
}

type field struct {
	name  []byte
	shape *shape
}

// opaque is the shape of what is skipped, or kept as text.
var opaque = &shape{}

// shapeOf notes each struct in known, since a type may contain itself.
func shapeOf(t reflect.Type, lengths Lengths, known map[reflect.Type]*shape) *shape {
	switch kind := t.Kind(); {
	case known[t] != nil:
		return known[t]
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case kind == reflect.Pointer:
		return shapeOf(t.Elem(), lengths, known)
	case kind == reflect.Slice, kind == reflect.Map:
		size := t.Elem().Size()
		if t.Elem().Kind() == reflect.Pointer {
			size += t.Elem().Elem().Size()
		}
		if kind == reflect.Map {
			size += t.Key().Size()
		}
		return &shape{element: shapeOf(t.Elem(), lengths, known), size: int(size), most: lengths[t.Elem()]}
	case kind == reflect.Struct:
		object := &shape{}
		known[t] = object
		for _, f := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && name != "-" {
				object.fields = append(object.fields, field{[]byte(cmp.Or(name, f.Name)), shapeOf(f.Type, lengths, known)})
			}
		}
		return object
	}
	return opaque
}

// field matches a key as the decoder does: unescaped, and in any case.
func (s *shape) field(quoted []byte) *shape {
	name := bytes.Trim(quoted, `"`)
	if bytes.IndexByte(name, '\\') >= 0 {
		var unescaped string
		_ = json.Unmarshal(quoted, &unescaped) // the decoder reports it
		name = []byte(unescaped)
	}
	for _, f := range s.fields {
		if f.shape != opaque && bytes.EqualFold(f.name, name) {
			return f.shape
		}
	}
	return opaque
}
