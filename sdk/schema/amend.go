package schema

import (
	"encoding/json"
	"reflect"
	"time"
)

// Amend returns data, which Decode can read into a T, changed so that it decodes to value. What did not change
// stays as the user set it, no default is filled in, and a field that became empty is left out if it can be.
func Amend[T any](data []byte, value T) ([]byte, error) {
	before, err := Decode[T](data)
	if err != nil {
		return nil, err
	}
	root, _ := layoutOf[T]() // Decode has made it
	return root.amend(data, reflect.ValueOf(before), reflect.ValueOf(value))
}

// amend is given the value that data decodes to as before, unless data is unset.
func (l *layout) amend(data json.RawMessage, before, after reflect.Value) (json.RawMessage, error) {
	if !isUnset(data) && reflect.DeepEqual(before.Interface(), after.Interface()) {
		return data, nil
	}
	before, after = pointee(before), pointee(after)
	switch l.kind {
	case Block:
		return l.amendBlock(data, before, after)
	case List:
		return l.amendList(data, before, after)
	case Map:
		return l.encodeMap(after)
	case Duration:
		return json.Marshal(time.Duration(after.Int()).String())
	}
	return json.Marshal(after.Interface())
}

func (l *layout) amendBlock(data json.RawMessage, before, after reflect.Value) (json.RawMessage, error) {
	set := map[string]json.RawMessage{}
	if !isUnset(data) {
		_ = json.Unmarshal(data, &set) // it has been decoded
	}
	for _, m := range l.members {
		was, is := before.FieldByIndex(m.index), after.FieldByIndex(m.index)
		unset := reflect.New(is.Type()).Elem()
		m.setDefault(unset)
		switch {
		case !isUnset(data) && reflect.DeepEqual(was.Interface(), is.Interface()):
		case !m.Required && reflect.DeepEqual(unset.Interface(), is.Interface()):
			delete(set, m.Name)
		default:
			var err error
			if set[m.Name], err = m.layout.amend(set[m.Name], was, is); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(set)
}

func (l *layout) amendList(data json.RawMessage, before, after reflect.Value) (json.RawMessage, error) {
	var old []json.RawMessage
	if !isUnset(data) {
		_ = json.Unmarshal(data, &old) // it has been decoded
	}
	items := make([]json.RawMessage, after.Len())
	for i := range items {
		was := after.Index(i)
		if i < len(old) {
			items[i], was = old[i], before.Index(i)
		}
		var err error
		if items[i], err = l.elem.amend(items[i], was, after.Index(i)); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

func (l *layout) encodeMap(value reflect.Value) (json.RawMessage, error) {
	items := map[string]json.RawMessage{}
	for key, item := range value.Seq2() {
		var err error
		if items[key.String()], err = l.elem.amend(nil, item, item); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

// pointee follows pointers, and gives a zero value for nil.
func pointee(value reflect.Value) reflect.Value {
	for value.Kind() == reflect.Pointer {
		if value.IsNil() {
			value = reflect.New(value.Type().Elem())
		}
		value = value.Elem()
	}
	return value
}
