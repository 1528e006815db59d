package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
)

// rpc is one call to a plugin. It returns gRPC's error or the provider's.
type rpc func(context.Context, *grpc.ClientConn) error

// unbounded is the limit of a call that may last as long as its context.
const unbounded time.Duration = 0

// call passes on a provider's error as it is, and puts any of gRPC's into plain words of class Unknown.
func (l *link) call(ctx context.Context, method string, limit time.Duration, do rpc) error {
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	if limit != unbounded && l.child != nil {
		bounded, cancel = context.WithTimeout(bounded, limit)
		defer cancel()
	}
	began := time.Now()
	err := do(bounded, l.conn)
	failure, fromGRPC := status.FromError(err)
	switch code := failure.Code(); {
	case err == nil:
		return nil
	case ctx.Err() != nil && fromGRPC:
		return fmt.Errorf("%s to %s was cut short: %w", method, l.name, ctx.Err())
	case !fromGRPC:
		return err
	case code == codes.DeadlineExceeded:
		return fmt.Errorf("%s did not answer %s within %s: %w", l.name, method, time.Since(began).Round(time.Millisecond), context.DeadlineExceeded)
	case code == codes.Unimplemented:
		return fmt.Errorf("%s does not offer %s: %w", l.name, method, errors.ErrUnsupported)
	case code == codes.Unavailable || code == codes.Canceled:
		// Waiting for the watchers' verdict also keeps the caller's next try off this link.
		select {
		case <-l.life.Done():
			return fmt.Errorf("%s was lost during %s: %s", l.name, method, context.Cause(l.life).Error())
		case <-time.After(l.times.ping):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("%s failed in %s: %s", l.name, method, failure.Message())
}

// answer is the outcome of a call that has one response.
func answer[Response interface{ GetError() *pb.Error }](response Response, err error) error {
	if err != nil {
		return err
	}
	return wire.DecodeError(response.GetError())
}

// receive passes each response of a stream to use, up to and including one that holds an error.
func receive[Response any, Pointer interface {
	*Response
	GetError() *pb.Error
}](stream grpc.ServerStreamingClient[Response], use func(Pointer) error) error {
	return wire.Receive(stream.Recv, func(response *Response) error {
		if err := use(response); err != nil {
			return err
		}
		return wire.DecodeError(Pointer(response).GetError())
	})
}

// upload sends a stream's requests with send, and returns the outcome.
func upload[Request, Response any, Pointer interface {
	*Response
	GetError() *pb.Error
}](stream grpc.ClientStreamingClient[Request, Response], send func() error) error {
	// EOF means that the stream has ended, and leaves the reason to be received.
	if err := send(); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	response, err := stream.CloseAndRecv()
	return answer(Pointer(response), err)
}
