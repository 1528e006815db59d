package schema

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Of describes the struct T from its tags. An error means that T is tagged wrongly.
func Of[T any]() ([]Field, error) {
	root, err := layoutOf[T]()
	if err != nil {
		return nil, err
	}
	return root.describe().Fields, nil
}

// layout is a Type that also knows where its values go in a Go struct.
type layout struct {
	kind    Kind
	elem    *layout
	members []member
}

type member struct {
	Field  // without its Type
	layout *layout
	index  []int
}

var (
	layouts   sync.Map // reflect.Type -> *layout
	validName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

func layoutOf[T any]() (*layout, error) {
	t := reflect.TypeFor[T]()
	if known, ok := layouts.Load(t); ok {
		return known.(*layout), nil
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s cannot be settings or a template: use a struct", t)
	}
	root, err := newLayout(t, nil)
	if err != nil {
		return nil, err
	}
	layouts.Store(t, root)
	return root, nil
}

func (l *layout) describe() Type {
	described := Type{Kind: l.kind}
	if l.elem != nil {
		described.Elem = new(l.elem.describe())
	}
	for _, m := range l.members {
		m.Type = m.layout.describe()
		described.Fields = append(described.Fields, m.Field)
	}
	return described
}

func newLayout(t reflect.Type, enclosing []reflect.Type) (*layout, error) {
	if slices.Contains(enclosing, t) {
		return nil, fmt.Errorf("%s contains itself, which a schema cannot describe", t)
	}
	enclosing = append(enclosing, t)
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return &layout{kind: Duration}, nil
	case t.Kind() == reflect.String:
		return &layout{kind: String}, nil
	case t.Kind() == reflect.Bool:
		return &layout{kind: Bool}, nil
	case zero.CanInt(), zero.CanUint():
		return &layout{kind: Int}, nil
	case zero.CanFloat():
		return &layout{kind: Float}, nil
	case t.Kind() == reflect.Pointer:
		return newLayout(t.Elem(), enclosing)
	case t.Kind() == reflect.Slice:
		return collectionLayout(List, t, enclosing)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return collectionLayout(Map, t, enclosing)
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		block, err := blockLayout(t, enclosing)
		if err == nil && len(enclosing) > 1 && slices.ContainsFunc(block.members, func(m member) bool { return m.InPlace }) {
			return nil, fmt.Errorf("%s is a nested block, whose fields cannot be in_place: put the option on the whole block", t)
		}
		return block, err
	}
	return nil, fmt.Errorf("%s is not supported: use a string, bool, number, time.Duration, slice, map with string keys, or struct", t)
}

func collectionLayout(kind Kind, t reflect.Type, enclosing []reflect.Type) (*layout, error) {
	elem, err := newLayout(t.Elem(), enclosing)
	if err != nil {
		return nil, err
	}
	if elem.isBlock() && (kind == Map || elem.kind == List) {
		return nil, fmt.Errorf("%s is not supported: blocks repeat only as a plain slice of structs", t)
	}
	return &layout{kind: kind, elem: elem}, nil
}

// isBlock reports whether the user writes the value as one or more blocks.
func (l *layout) isBlock() bool {
	return l.kind == Block || l.kind == List && l.elem.kind == Block
}

func blockLayout(t reflect.Type, enclosing []reflect.Type) (*layout, error) {
	block := &layout{kind: Block}
	for field := range t.Fields() {
		members, err := membersOf(field, enclosing)
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", t, field.Name, err)
		}
		for _, m := range members {
			if block.has(m.Name) {
				return nil, fmt.Errorf("%s has two fields named %q: rename one", t, m.Name)
			}
			m.index = slices.Concat(field.Index, m.index)
			block.members = append(block.members, m)
		}
	}
	return block, nil
}

func (l *layout) has(name string) bool {
	return slices.ContainsFunc(l.members, func(m member) bool { return m.Name == name })
}

// membersOf returns what one struct field adds to its block: nothing, itself, or all that it embeds.
func membersOf(field reflect.StructField, enclosing []reflect.Type) ([]member, error) {
	tag, tagged := field.Tag.Lookup("remuda")
	switch {
	case field.Anonymous && !tagged && field.Type.Kind() == reflect.Struct:
		embedded, err := blockLayout(field.Type, enclosing)
		if err != nil {
			return nil, err
		}
		return embedded.members, nil
	case tag == "-", !tagged && !field.IsExported():
		return nil, nil
	case !tagged:
		return nil, errors.New(`it has no tag: add remuda:"name", or remuda:"-" to leave it out`)
	case !field.IsExported():
		return nil, errors.New("it is tagged but cannot be set: export it")
	}

	var m member
	var err error
	if m.Field, err = parseTags(field.Tag); err != nil {
		return nil, err
	}
	if m.layout, err = newLayout(field.Type, enclosing); err != nil {
		return nil, err
	}
	return []member{m}, m.check(field.Type)
}

func parseTags(tags reflect.StructTag) (Field, error) {
	words := strings.Split(tags.Get("remuda"), ",")
	field := Field{Name: words[0], Doc: tags.Get("doc"), Default: tags.Get("default")}
	if !validName.MatchString(field.Name) {
		return field, fmt.Errorf("the name %q must be lowercase letters, digits and underscores, starting with a letter", field.Name)
	}
	for _, option := range words[1:] {
		switch option {
		case "required":
			field.Required = true
		case "sensitive":
			field.Sensitive = true
		case "path":
			field.Path = true
		case "in_place":
			field.InPlace = true
		default:
			return field, fmt.Errorf("the option %q is unknown: use required, sensitive, path or in_place", option)
		}
	}
	return field, nil
}

func (m member) check(t reflect.Type) error {
	holdsStrings := m.layout.kind == String || m.layout.elem != nil && m.layout.elem.kind == String
	switch {
	case m.Path && !holdsStrings:
		return errors.New("only strings can be paths: remove the path option")
	case m.Default == "":
		return nil
	case m.Required:
		return errors.New("it is required and has a default: remove one")
	case m.layout.isBlock():
		return errors.New("a block has no default: put defaults on its fields")
	}
	if err := m.layout.decode(m.defaultJSON(), reflect.New(t).Elem(), "the default"); err != nil {
		return errors.New(err.Error()) // the plugin's fault, so not an Invalid error about the user's file
	}
	return nil
}
