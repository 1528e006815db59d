package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/remuda/remuda/sdk"
)

// Decode reads a JSON object of what the user set into the struct T, and fills in defaults. Empty
// data is an empty object, and null is unset. A pointer with neither a value nor a default stays nil.
//
// Each unknown, missing or mistyped field gives an sdk.Invalid error with its path, and they are
// joined. None quotes a value, which may be a secret.
func Decode[T any](data []byte) (T, error) {
	var value, zero T
	root, err := layoutOf[T]()
	if err != nil {
		return zero, err
	}
	if isUnset(data) {
		data = []byte("{}")
	}
	if err := root.decode(data, reflect.ValueOf(&value).Elem(), ""); err != nil {
		return zero, err
	}
	return value, nil
}

var expected = map[Kind]string{
	String:   "a string",
	Bool:     "true or false",
	Int:      "a whole number within range",
	Float:    "a number within range",
	Duration: `a duration such as "30s"`,
	List:     "a list",
	Map:      "a map",
	Block:    "a block",
}

func (l *layout) mistyped(path string) error {
	return sdk.FieldErrorf(path, "must be %s", expected[l.kind])
}

func (l *layout) decode(data []byte, into reflect.Value, path string) error {
	if isUnset(data) {
		return l.mistyped(path)
	}
	for into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch l.kind {
	case Block:
		return l.decodeBlock(data, into, path)
	case List:
		return l.decodeList(data, into, path)
	case Map:
		return l.decodeMap(data, into, path)
	case Duration:
		return l.decodeDuration(data, into, path)
	}
	if json.Unmarshal(data, into.Addr().Interface()) != nil {
		return l.mistyped(path)
	}
	return nil
}

func (l *layout) decodeDuration(data []byte, into reflect.Value, path string) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return l.mistyped(path)
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return l.mistyped(path)
	}
	into.SetInt(int64(duration))
	return nil
}

func (l *layout) decodeList(data []byte, into reflect.Value, path string) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return l.mistyped(path)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	var errs []error
	for i, item := range items {
		errs = append(errs, l.elem.decode(item, into.Index(i), join(path, strconv.Itoa(i))))
	}
	return errors.Join(errs...)
}

func (l *layout) decodeMap(data []byte, into reflect.Value, path string) error {
	var items map[string]json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return l.mistyped(path)
	}
	into.Set(reflect.MakeMapWithSize(into.Type(), len(items)))
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(items)) {
		item := reflect.New(into.Type().Elem()).Elem()
		errs = append(errs, l.elem.decode(items[key], item, join(path, key)))
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), item)
	}
	return errors.Join(errs...)
}

func (l *layout) decodeBlock(data []byte, into reflect.Value, path string) error {
	var set map[string]json.RawMessage
	if json.Unmarshal(data, &set) != nil {
		return l.mistyped(path)
	}
	var errs []error
	for _, m := range l.members {
		switch field := into.FieldByIndex(m.index); {
		case !isUnset(set[m.Name]):
			errs = append(errs, m.layout.decode(set[m.Name], field, join(path, m.Name)))
		case m.Required:
			errs = append(errs, sdk.FieldErrorf(join(path, m.Name), "is required"))
		default:
			m.setDefault(field)
		}
		delete(set, m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		errs = append(errs, sdk.FieldErrorf(join(path, name), "is not a field of this plugin: remove it, or upgrade the plugin"))
	}
	return errors.Join(errs...)
}

// setDefault reaches into an absent block that is not a pointer, whose required fields are not missed.
func (m member) setDefault(into reflect.Value) {
	if m.Default != "" {
		_ = m.layout.decode(m.defaultJSON(), into, m.Name) // checked when the layout was made
	} else if into.Kind() == reflect.Struct {
		for _, inner := range m.layout.members {
			inner.setDefault(into.FieldByIndex(inner.index))
		}
	}
}

func (m member) defaultJSON() []byte {
	if m.layout.kind != String && m.layout.kind != Duration {
		return []byte(m.Default)
	}
	quoted, _ := json.Marshal(m.Default) // a string always marshals
	return quoted
}

func isUnset(data []byte) bool {
	data = bytes.TrimSpace(data)
	return len(data) == 0 || string(data) == "null"
}

func join(path, step string) string {
	if path == "" {
		return step
	}
	return path + "." + step
}
