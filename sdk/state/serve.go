package state

import (
	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/internal/serve"
)

// Serve runs a state plugin, and is all that its main needs to call. It never returns: the
// process closes the provider and exits when the core stops it or dies.
//
// Name the binary remuda-state-TYPE, and print nothing to standard output before this call.
func Serve[Settings any](construct Constructor[Settings]) {
	serve.Main(serve.Kind[Settings, Provider]{
		Name: "state",
		New:  construct,
		Register: func(s *grpc.Server, current func() (Provider, error)) {
			pb.RegisterStateServiceServer(s, &server{current: current})
		},
	})
}

type server struct {
	pb.UnimplementedStateServiceServer
	current func() (Provider, error)
}

func (s *server) Put(stream pb.StateService_PutServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	var records []Record
	if err := wire.Receive(stream.Recv, func(request *pb.PutRequest) error {
		records = wire.AppendPairs(records, request.GetRecords())
		return nil
	}); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.PutResponse{Error: wire.EncodeError(provider.Put(stream.Context(), records))})
}

func (s *server) Delete(stream pb.StateService_DeleteServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	var keys []string
	if err := wire.Receive(stream.Recv, func(request *pb.DeleteRequest) error {
		keys = append(keys, request.GetKeys()...)
		return nil
	}); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.DeleteResponse{Error: wire.EncodeError(provider.Delete(stream.Context(), keys))})
}

func (s *server) Snapshot(request *pb.SnapshotRequest, stream pb.StateService_SnapshotServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	snapshot, err := provider.Snapshot(stream.Context(), request.GetPrefix())
	if err != nil {
		return stream.Send(&pb.SnapshotResponse{Error: wire.EncodeError(err)})
	}
	return wire.SendPairs(snapshot.Records, nil, func(chunk []*pb.KeyValue, _ []string, _ bool) error {
		return stream.Send(&pb.SnapshotResponse{Version: snapshot.Version, Records: chunk})
	})
}

func (s *server) Follow(request *pb.FollowRequest, stream pb.StateService_FollowServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	err = provider.Watch(stream.Context(), request.GetPrefix(), func(update Update) {
		// A failed send ends the stream, and with it the context.
		_ = wire.SendPairs(update.Put, update.Deleted, func(put []*pb.KeyValue, deleted []string, more bool) error {
			return stream.Send(&pb.FollowResponse{Version: update.Version, Put: put, Deleted: deleted, More: more})
		})
	})
	if err != nil {
		return stream.Send(&pb.FollowResponse{Error: wire.EncodeError(err)})
	}
	return nil
}
