package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/schema"
)

// service answers the calls that all kinds share, and owns the provider.
type service[Settings, Provider any] struct {
	pb.UnimplementedPluginServiceServer
	kind        Kind[Settings, Provider]
	description *pb.DescribeResponse
	log         hclog.Logger
	configured  atomic.Pointer[configured[Provider]]
}

type configured[Provider any] struct {
	provider Provider
	cancel   context.CancelFunc
}

func newService[Settings, Provider any](kind Kind[Settings, Provider]) (*service[Settings, Provider], error) {
	settings, err := schema.Of[Settings]()
	var template []schema.Field
	if err == nil && kind.Template != nil {
		template, err = kind.Template()
	}
	if err != nil {
		return nil, fmt.Errorf("this plugin's structs are tagged wrongly: %w", err)
	}
	description := &pb.DescribeResponse{Kind: kind.Name, Settings: wire.EncodeFields(settings), Template: wire.EncodeFields(template)}
	if kind.Declare != nil {
		kind.Declare(description)
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		description.Version = build.Main.Version
	}
	return &service[Settings, Provider]{kind: kind, description: description}, nil
}

func (s *service[Settings, Provider]) register(server *grpc.Server) {
	pb.RegisterPluginServiceServer(server, s)
	s.kind.Register(server, s.current)
}

func (s *service[Settings, Provider]) current() (provider Provider, err error) {
	if c := s.configured.Load(); c != nil {
		return c.provider, nil
	}
	return provider, status.Error(codes.FailedPrecondition, "the plugin is not configured, or is closing")
}

// replace closes the provider that next takes the place of.
func (s *service[Settings, Provider]) replace(next *configured[Provider]) error {
	previous := s.configured.Swap(next)
	if previous == nil {
		return nil
	}
	defer previous.cancel()
	if closer, ok := any(previous.provider).(io.Closer); ok {
		if err := closer.Close(); err != nil {
			return fmt.Errorf("closing the provider: %w", err)
		}
	}
	return nil
}

func (s *service[Settings, Provider]) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return s.description, nil
}

func (s *service[Settings, Provider]) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{}, nil
}

func (s *service[Settings, Provider]) ValidateSettings(_ context.Context, request *pb.ValidateSettingsRequest) (*pb.ValidateSettingsResponse, error) {
	_, err := readSettings[Settings](request.GetSettingsJson())
	return &pb.ValidateSettingsResponse{Problems: wire.Problems(err)}, nil
}

func readSettings[Settings any](data []byte) (Settings, error) {
	settings, err := schema.Decode[Settings](data)
	if validator, ok := any(&settings).(interface{ Validate() error }); ok && err == nil {
		err = validator.Validate()
	}
	return settings, err
}

func (s *service[Settings, Provider]) Configure(ctx context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	provider, err := s.construct(ctx, request)
	response := &pb.ConfigureResponse{Error: wire.EncodeError(err)}
	if err == nil && s.kind.Info != nil {
		response.Instance = s.kind.Info(provider)
	}
	return response, nil
}

func (s *service[Settings, Provider]) construct(call context.Context, request *pb.ConfigureRequest) (provider Provider, err error) {
	settings, err := readSettings[Settings](request.GetSettingsJson())
	if err != nil {
		return provider, &sdk.Error{Class: sdk.Invalid, Err: err}
	}
	// Under a debugger an earlier core's provider may remain, and hold a port or a lock.
	if err := s.replace(nil); err != nil {
		s.log.Warn("configuring again", "error", err)
	}

	// Cloud clients keep the context that they were made with, so it outlives a call that succeeds.
	ctx, cancel := context.WithCancel(context.Background())
	detach := context.AfterFunc(call, cancel)
	provider, err = s.kind.New(ctx, sdk.Env{
		Cluster:   request.GetCluster(),
		Core:      request.GetCore(),
		ConfigDir: request.GetConfigDir(),
		DataDir:   request.GetDataDir(),
		Log:       s.log,
	}, settings)
	if err == nil && any(provider) == nil {
		err = errors.New("the plugin's constructor returned neither a provider nor an error")
	}
	if err != nil {
		return provider, err
	}
	detach()
	return provider, s.replace(&configured[Provider]{provider, cancel})
}
