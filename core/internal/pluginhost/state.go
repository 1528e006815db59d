package pluginhost

import (
	"context"

	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/state"
)

// State is a supervised state plugin. A restart may lose records, and starts versions afresh.
type State struct{ *handle }

var _ state.Provider = (*State)(nil)

// StartState is StartInstance for a state plugin.
func (h Host) StartState(ctx context.Context, config Config) (*State, error) {
	started, err := h.start(ctx, KindState, config)
	if err != nil {
		return nil, err
	}
	return &State{started}, nil
}

// Put implements state.Provider.
func (p *State) Put(ctx context.Context, records []state.Record) error {
	return p.call(ctx, "Put", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewStateServiceClient(conn).Put(ctx)
		if err != nil {
			return err
		}
		return upload(stream, func() error {
			return wire.SendPairs(records, nil, func(put []*pb.KeyValue, _ []string, _ bool) error {
				return stream.Send(&pb.PutRequest{Records: put})
			})
		})
	})
}

// Delete implements state.Provider.
func (p *State) Delete(ctx context.Context, keys []string) error {
	return p.call(ctx, "Delete", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewStateServiceClient(conn).Delete(ctx)
		if err != nil {
			return err
		}
		return upload(stream, func() error {
			return wire.SendPairs([]state.Record(nil), keys, func(_ []*pb.KeyValue, deleted []string, _ bool) error {
				return stream.Send(&pb.DeleteRequest{Keys: deleted})
			})
		})
	})
}

// Snapshot implements state.Provider.
func (p *State) Snapshot(ctx context.Context, prefix string) (state.Snapshot, error) {
	var snapshot state.Snapshot
	if err := p.call(ctx, "Snapshot", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewStateServiceClient(conn).Snapshot(ctx, &pb.SnapshotRequest{Prefix: prefix})
		if err != nil {
			return err
		}
		return receive(stream, func(response *pb.SnapshotResponse) error {
			snapshot = state.Snapshot{Version: response.GetVersion(), Records: wire.AppendPairs(snapshot.Records, response.GetRecords())}
			return nil
		})
	}); err != nil {
		return state.Snapshot{}, err
	}
	return snapshot, nil
}

// Watch implements state.Provider. It fails when the plugin is lost, and never emits part of an update.
func (p *State) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	return p.follow(ctx, "Watch", func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewStateServiceClient(conn).Follow(ctx, &pb.FollowRequest{Prefix: prefix})
		if err != nil {
			return err
		}
		var update state.Update
		return receive(stream, func(response *pb.FollowResponse) error {
			update.Version = response.GetVersion()
			update.Put = wire.AppendPairs(update.Put, response.GetPut())
			update.Deleted = append(update.Deleted, response.GetDeleted()...)
			if !response.GetMore() && response.GetError() == nil {
				emit(update)
				update = state.Update{}
			}
			return nil
		})
	})
}
