package elector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/internal/serve"
)

const resignTimeout = 5 * time.Second

// Serve runs an elector plugin, and is all that its main needs to call. It never returns: the
// process closes the provider and exits when the core stops it or dies.
//
// A plugin that alone is sent SIGTERM or SIGHUP ends as if it were killed, since its core may still be acting. The
// core then resigns through a new process, whose Resign should end a term that the old one won.
//
// Name the binary remuda-elector-TYPE, and print nothing to standard output before this call.
func Serve[Settings any](construct Constructor[Settings]) {
	serve.Main(serve.Kind[Settings, Provider]{
		Name:           "elector",
		New:            construct,
		CloseAfterCore: true,
		Register: func(s *grpc.Server, current func() (Provider, error)) {
			pb.RegisterElectorServiceServer(s, &server{current: current})
		},
	})
}

type server struct {
	pb.UnimplementedElectorServiceServer
	current func() (Provider, error)
}

func (s *server) Campaign(ctx context.Context, request *pb.CampaignRequest) (*pb.CampaignResponse, error) {
	provider, err := s.current()
	if err != nil {
		return nil, err
	}
	term, err := provider.Campaign(ctx, Candidate{Name: request.GetCandidate().GetName(), Address: request.GetCandidate().GetAddress()})
	if err == nil && ctx.Err() != nil {
		// The core will never hear of this term, so spare the others from waiting out its lease.
		resign, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
		defer cancel()
		return nil, errors.Join(ctx.Err(), provider.Resign(resign, term))
	}
	return &pb.CampaignResponse{Term: uint64(term), Error: wire.EncodeError(err)}, nil
}

func (s *server) Renew(ctx context.Context, request *pb.RenewRequest) (*pb.RenewResponse, error) {
	provider, err := s.current()
	if err != nil {
		return nil, err
	}
	lease, err := provider.Renew(ctx, Term(request.GetTerm()))
	return &pb.RenewResponse{Lease: durationpb.New(lease), Error: wire.EncodeError(err)}, nil
}

func (s *server) Resign(ctx context.Context, request *pb.ResignRequest) (*pb.ResignResponse, error) {
	provider, err := s.current()
	if err != nil {
		return nil, err
	}
	return &pb.ResignResponse{Error: wire.EncodeError(provider.Resign(ctx, Term(request.GetTerm())))}, nil
}

func (s *server) Observe(_ *pb.ObserveRequest, stream pb.ElectorService_ObserveServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	err = provider.Observe(stream.Context(), func(leader Leader) {
		// A failed send ends the stream, and with it the context.
		_ = stream.Send(&pb.ObserveResponse{Leader: &pb.Candidate{Name: leader.Name, Address: leader.Address}, Term: uint64(leader.Term)})
	})
	if err != nil {
		return stream.Send(&pb.ObserveResponse{Error: wire.EncodeError(err)})
	}
	return nil
}

func (s *server) Read(request *pb.ReadRequest, stream pb.ElectorService_ReadServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	entries, err := provider.Read(stream.Context(), Term(request.GetTerm()))
	if err != nil {
		return stream.Send(&pb.ReadResponse{Error: wire.EncodeError(err)})
	}
	return wire.SendPairs(entries, nil, func(chunk []*pb.KeyValue, _ []string, _ bool) error {
		return stream.Send(&pb.ReadResponse{Entries: chunk})
	})
}

func (s *server) Commit(stream pb.ElectorService_CommitServer) error {
	provider, err := s.current()
	if err != nil {
		return err
	}
	var changes Changes
	for {
		request, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("the commit was cut short, and none of it was applied: %w", err)
		}
		changes.Put = wire.AppendPairs(changes.Put, request.GetPut())
		changes.Delete = append(changes.Delete, request.GetDelete()...)
		if !request.GetMore() {
			err := provider.Commit(stream.Context(), Term(request.GetTerm()), changes)
			return stream.SendAndClose(&pb.CommitResponse{Error: wire.EncodeError(err)})
		}
	}
}
