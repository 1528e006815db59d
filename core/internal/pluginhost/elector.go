package pluginhost

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/elector"
)

// Elector is a supervised elector plugin. A term does not survive a restart.
type Elector struct{ *handle }

var _ elector.Provider = (*Elector)(nil)

// StartElector is StartInstance for an elector plugin.
func (h Host) StartElector(ctx context.Context, config Config) (*Elector, error) {
	started, err := h.start(ctx, KindElector, config)
	if err != nil {
		return nil, err
	}
	return &Elector{started}, nil
}

// Campaign implements elector.Provider.
func (p *Elector) Campaign(ctx context.Context, candidate elector.Candidate) (elector.Term, error) {
	var response *pb.CampaignResponse
	if err := p.call(ctx, "Campaign", unbounded, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		request := &pb.CampaignRequest{Candidate: &pb.Candidate{Name: candidate.Name, Address: candidate.Address}}
		response, err = pb.NewElectorServiceClient(conn).Campaign(ctx, request)
		return answer(response, err)
	}); err != nil {
		return 0, err
	}
	return elector.Term(response.GetTerm()), nil
}

// Renew implements elector.Provider.
func (p *Elector) Renew(ctx context.Context, term elector.Term) (time.Duration, error) {
	var response *pb.RenewResponse
	if err := p.call(ctx, "Renew", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		response, err = pb.NewElectorServiceClient(conn).Renew(ctx, &pb.RenewRequest{Term: uint64(term)})
		return answer(response, err)
	}); err != nil {
		return 0, err
	}
	return response.GetLease().AsDuration(), nil
}

// Resign implements elector.Provider.
func (p *Elector) Resign(ctx context.Context, term elector.Term) error {
	return p.call(ctx, "Resign", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewElectorServiceClient(conn).Resign(ctx, &pb.ResignRequest{Term: uint64(term)}))
	})
}

// Observe implements elector.Provider. It fails when the plugin is lost.
func (p *Elector) Observe(ctx context.Context, emit func(elector.Leader)) error {
	return p.follow(ctx, "Observe", func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewElectorServiceClient(conn).Observe(ctx, &pb.ObserveRequest{})
		if err != nil {
			return err
		}
		return receive(stream, func(response *pb.ObserveResponse) error {
			if leader := response.GetLeader(); response.GetError() == nil {
				emit(elector.Leader{Candidate: elector.Candidate{Name: leader.GetName(), Address: leader.GetAddress()}, Term: elector.Term(response.GetTerm())})
			}
			return nil
		})
	})
}

// Read implements elector.Provider.
func (p *Elector) Read(ctx context.Context, term elector.Term) ([]elector.Entry, error) {
	var entries []elector.Entry
	if err := p.call(ctx, "Read", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewElectorServiceClient(conn).Read(ctx, &pb.ReadRequest{Term: uint64(term)})
		if err != nil {
			return err
		}
		return receive(stream, func(response *pb.ReadResponse) error {
			entries = wire.AppendPairs(entries, response.GetEntries())
			return nil
		})
	}); err != nil {
		return nil, err
	}
	return entries, nil
}

// Commit implements elector.Provider.
func (p *Elector) Commit(ctx context.Context, term elector.Term, changes elector.Changes) error {
	return p.call(ctx, "Commit", p.times.call, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewElectorServiceClient(conn).Commit(ctx)
		if err != nil {
			return err
		}
		return upload(stream, func() error {
			return wire.SendPairs(changes.Put, changes.Delete, func(put []*pb.KeyValue, deleted []string, more bool) error {
				return stream.Send(&pb.CommitRequest{Term: uint64(term), Put: put, Delete: deleted, More: more})
			})
		})
	})
}
