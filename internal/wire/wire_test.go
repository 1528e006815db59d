package wire

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
)

// The file holds the protocol as first released. Never regenerate it.
func TestProtocolOnlyGrows(t *testing.T) {
	data, err := os.ReadFile("testdata/protocol-v1.binpb")
	require.NoError(t, err)
	var frozen descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(data, &frozen))
	require.Len(t, frozen.GetFile(), 5)
	for _, old := range frozen.GetFile() {
		current, err := protoregistry.GlobalFiles.FindFileByPath(old.GetName())
		require.NoError(t, err)
		assert.Subset(t, promises(protodesc.ToFileDescriptorProto(current)), promises(old))
	}
}

func promises(file *descriptorpb.FileDescriptorProto) (all []string) {
	for _, message := range file.GetMessageType() {
		for _, f := range message.GetField() {
			all = append(all, fmt.Sprintln(message.GetName(), f.GetName(), f.GetNumber(), f.GetLabel(), f.GetType(), f.GetTypeName()))
		}
	}
	for _, enum := range file.GetEnumType() {
		for _, value := range enum.GetValue() {
			all = append(all, fmt.Sprintln(enum.GetName(), value.GetName(), value.GetNumber()))
		}
	}
	for _, service := range file.GetService() {
		for _, m := range service.GetMethod() {
			all = append(all, fmt.Sprintln(service.GetName(), m.GetName(), m.GetInputType(), m.GetOutputType(), m.GetClientStreaming(), m.GetServerStreaming()))
		}
	}
	return all
}

func TestErrorsKeepTheirMeaning(t *testing.T) {
	fields := errors.Join(sdk.FieldErrorf("a.0", "one"), errors.Join(errors.New("two"), sdk.FieldErrorf("b", "three")))
	errs := []error{
		errors.New("plain"), fields, fmt.Errorf("checking: %w", fields), sdk.Errorf(sdk.Invalid, "bad: %w", fields),
		fmt.Errorf("term 3: %w", ErrDeposed), sdk.Errorf(sdk.Denied, "no: %w", errors.ErrUnsupported),
	}
	for _, class := range []sdk.Class{sdk.Unknown, sdk.Invalid, sdk.Denied, sdk.Throttled, sdk.NoCapacity, sdk.Busy} {
		errs = append(errs, fmt.Errorf("launching: %w", sdk.Errorf(class, "of class %s", class)))
	}
	for _, sent := range errs {
		got := DecodeError(EncodeError(sent))
		assert.EqualError(t, got, sent.Error())
		assert.Equal(t, sdk.ClassOf(sent), sdk.ClassOf(got), sent)
		assert.Equal(t, Problems(sent), Problems(got))
		for _, sentinel := range []error{ErrDeposed, errors.ErrUnsupported} {
			assert.Equal(t, errors.Is(sent, sentinel), errors.Is(got, sentinel), sent)
		}
	}
	assert.Equal(t, []*pb.Problem{{Field: "a.0", Message: "one"}, {Message: "two"}, {Field: "b", Message: "three"}}, Problems(errs[3]))
	assert.NoError(t, DecodeError(EncodeError(nil)))

	newer := DecodeError(&pb.Error{ErrorClass: 99})
	assert.Equal(t, sdk.Unknown, sdk.ClassOf(newer))
	assert.ErrorContains(t, newer, "without saying why")
}

func TestChunks(t *testing.T) {
	const third = chunkBytes / 3
	for _, c := range [][][]int{{{}}, {{1, 2}}, {{third, third}, {third}}, {{1}, {2 * chunkBytes}, {1}}} {
		var got [][]int
		for chunk, more := range Chunks(slices.Concat(c...), func(size int) int { return size }) {
			got = append(got, append([]int{}, chunk...))
			assert.Equal(t, len(got) < len(c), more)
		}
		assert.Equal(t, c, got)
	}
}

func TestUnusableSchemaIsRefused(t *testing.T) {
	block, text := &pb.Type{Kind: "block"}, &pb.Type{Kind: "string"}
	for want, fields := range map[string][]*pb.Field{
		`"set" is unknown`: {{Name: "a", Type: &pb.Type{Kind: "set"}}},
		`"" is unknown`:    {{Name: "a", Type: &pb.Type{Kind: "list"}}},
		"repeated":         {{Name: "a", Type: text}, {Name: "a", Type: text}},
		"inside a map":     {{Name: "a", Type: &pb.Type{Kind: "map", Elem: block}}},
		"inside a list":    {{Name: "a", Type: &pb.Type{Kind: "list", Elem: &pb.Type{Kind: "list", Elem: block}}}},
	} {
		_, err := DecodeFields(fields)
		assert.ErrorContains(t, err, want)
	}
}
