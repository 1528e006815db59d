package wire

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
)

// ErrDeposed is elector.ErrDeposed. It is declared here because that package imports this one.
var ErrDeposed = errors.New("the term has ended")

var (
	wireClasses = map[sdk.Class]pb.ErrorClass{
		sdk.Invalid:    pb.ErrorClass_ERROR_CLASS_INVALID,
		sdk.Denied:     pb.ErrorClass_ERROR_CLASS_DENIED,
		sdk.Throttled:  pb.ErrorClass_ERROR_CLASS_THROTTLED,
		sdk.NoCapacity: pb.ErrorClass_ERROR_CLASS_NO_CAPACITY,
		sdk.Busy:       pb.ErrorClass_ERROR_CLASS_BUSY,
	}
	sdkClasses = lo.Invert(wireClasses)
)

// Text makes text that is only for people safe to send, since protobuf refuses broken UTF-8.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// EncodeError keeps all that the core acts on. It returns nil for nil.
func EncodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	encoded := &pb.Error{
		Message:     Text(err.Error()),
		ErrorClass:  wireClasses[sdk.ClassOf(err)],
		Deposed:     errors.Is(err, ErrDeposed),
		Unsupported: errors.Is(err, errors.ErrUnsupported),
	}
	if problems := Problems(err); anyField(problems) {
		encoded.Problems = problems
	}
	return encoded
}

// Problems takes an error apart into its fields. What names no field keeps its whole text.
func Problems(err error) []*pb.Problem {
	var inner []*pb.Problem
	switch err := err.(type) { //nolint:errorlint // this walks the tree one step at a time
	case nil:
		return nil
	case *sdk.Error:
		if err.Field != "" {
			return []*pb.Problem{{Field: Text(err.Field), Message: Text(err.Err.Error())}}
		}
		inner = Problems(err.Err)
	case interface{ Unwrap() []error }:
		inner = lo.FlatMap(err.Unwrap(), func(err error, _ int) []*pb.Problem { return Problems(err) })
	case interface{ Unwrap() error }:
		inner = Problems(err.Unwrap())
	}
	if anyField(inner) {
		return inner
	}
	return []*pb.Problem{{Message: Text(err.Error())}}
}

func anyField(problems []*pb.Problem) bool {
	return slices.ContainsFunc(problems, func(p *pb.Problem) bool { return p.GetField() != "" })
}

// DecodeError undoes EncodeError. A class from a newer plugin is Unknown, which promises nothing.
func DecodeError(encoded *pb.Error) error {
	if encoded == nil {
		return nil
	}
	class := cmp.Or(sdkClasses[encoded.GetErrorClass()], sdk.Unknown)
	decoded := &remoteError{message: encoded.GetMessage()}
	for _, problem := range encoded.GetProblems() {
		decoded.causes = append(decoded.causes, &sdk.Error{Class: class, Field: problem.GetField(), Err: errors.New(problem.GetMessage())})
	}
	if len(decoded.causes) == 0 {
		decoded.causes = []error{&sdk.Error{Class: class, Err: errors.New(cmp.Or(decoded.message, "the plugin failed without saying why"))}}
	}
	if decoded.message == "" {
		decoded.message = errors.Join(decoded.causes...).Error()
	}
	decoded.deposed, decoded.unsupported = encoded.GetDeposed(), encoded.GetUnsupported()
	return decoded
}

// remoteError reads as the plugin's error did, and unwraps as errors.Join does.
type remoteError struct {
	message              string
	causes               []error
	deposed, unsupported bool
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }

func (e *remoteError) Is(target error) bool {
	return e.deposed && target == ErrDeposed || e.unsupported && target == errors.ErrUnsupported
}
