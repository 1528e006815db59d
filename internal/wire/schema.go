package wire

import (
	"fmt"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/schema"
)

// EncodeFields prepares a schema for sending.
func EncodeFields(fields []schema.Field) []*pb.Field {
	var encoded []*pb.Field
	for _, f := range fields {
		encoded = append(encoded, &pb.Field{
			Name: f.Name, Type: encodeType(f.Type), Doc: f.Doc, DefaultText: f.Default,
			Required: f.Required, Sensitive: f.Sensitive, Path: f.Path, InPlace: f.InPlace,
		})
	}
	return encoded
}

func encodeType(t schema.Type) *pb.Type {
	encoded := &pb.Type{Kind: string(t.Kind), Fields: EncodeFields(t.Fields)}
	if t.Elem != nil {
		encoded.Elem = encodeType(*t.Elem)
	}
	return encoded
}

// DecodeFields undoes EncodeFields. It refuses what the core could not decode a file against, which
// a newer plugin, or one in another language, might send.
func DecodeFields(encoded []*pb.Field) ([]schema.Field, error) {
	var fields []schema.Field
	seen := map[string]bool{}
	for _, f := range encoded {
		if f.GetName() == "" || seen[f.GetName()] {
			return nil, fmt.Errorf("the field name %q is empty or repeated", f.GetName())
		}
		seen[f.GetName()] = true
		t, err := decodeType(f.GetType())
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", f.GetName(), err)
		}
		fields = append(fields, schema.Field{
			Name: f.GetName(), Type: t, Doc: f.GetDoc(), Default: f.GetDefaultText(),
			Required: f.GetRequired(), Sensitive: f.GetSensitive(), Path: f.GetPath(), InPlace: f.GetInPlace(),
		})
	}
	return fields, nil
}

func decodeType(encoded *pb.Type) (t schema.Type, err error) {
	switch t.Kind = schema.Kind(encoded.GetKind()); t.Kind {
	case schema.String, schema.Bool, schema.Int, schema.Float, schema.Duration:
	case schema.Block:
		t.Fields, err = DecodeFields(encoded.GetFields())
	case schema.List, schema.Map:
		t.Elem = new(schema.Type)
		*t.Elem, err = decodeType(encoded.GetElem())
		holdsBlocks := t.Elem.Kind == schema.Block && t.Kind == schema.Map || t.Elem.Elem != nil && t.Elem.Elem.Kind == schema.Block
		if err == nil && holdsBlocks {
			err = fmt.Errorf("blocks repeat only as a plain list, not inside a %s", t.Kind)
		}
	default:
		err = fmt.Errorf("the kind %q is unknown", t.Kind)
	}
	return t, err
}
