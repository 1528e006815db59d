package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/internal/serve"
	"github.com/remuda/remuda/sdk/schema"
)

// Serve runs an instance plugin, and is all that its main needs to call. It never returns: the
// process closes the provider and exits when the core stops it or dies.
//
// Name the binary remuda-instance-TYPE, and print nothing to standard output before this call.
func Serve[Settings, Template any](construct Constructor[Settings, Template]) {
	serve.Main(serve.Kind[Settings, Provider[Template]]{
		Name:     "instance",
		New:      construct,
		Template: schema.Of[Template],
		Info:     encodeInfo[Template],
		Declare:  declare[Template],
		Register: func(s *grpc.Server, current func() (Provider[Template], error)) {
			pb.RegisterInstanceServiceServer(s, &server[Template]{current: current})
		},
	})
}

func declare[Template any](description *pb.DescribeResponse) {
	has := Declared[Template]()
	description.CanPowerOff, description.CanSuspend, description.CanReboot = has.PowerOff, has.Suspend, has.Reboot
	_, aliased := any(new(Template)).(Aliased)
	description.CanReconfigure, description.CanResolve = has.Reconfigure, has.Resolve || aliased
}

func encodeInfo[Template any](p Provider[Template]) *pb.InstanceInfo {
	info, has := p.Info(), AbilitiesOf(p)
	return &pb.InstanceInfo{
		Scope: info.Scope, ListLag: durationpb.New(info.ListLag), MaxBatch: int64(info.MaxBatch), Tokens: info.Tokens,
		CanWatch: has.Watch, CanTag: has.Tag, CanFinish: has.Finish, CanDrain: has.Drain, CanRetire: has.Retire,
		CanPowerOff: has.PowerOff, CanSuspend: has.Suspend, CanReboot: has.Reboot, CanReadLogs: has.Logs,
		CanResolve: has.Resolve, CanReconfigure: has.Reconfigure,
	}
}

type server[Template any] struct {
	pb.UnimplementedInstanceServiceServer
	current func() (Provider[Template], error)
}

// with makes a call on the provider as an Ability, which may be an optional interface.
func with[Ability, Template any](s *server[Template], call func(Ability) error) *pb.Error {
	provider, err := s.current()
	if err != nil {
		return wire.EncodeError(err)
	}
	able, ok := provider.(Ability)
	if !ok {
		return wire.EncodeError(fmt.Errorf("the plugin does not offer this call: %w", errors.ErrUnsupported))
	}
	return wire.EncodeError(call(able))
}

// withTemplate is with for a call that takes a template.
func withTemplate[Ability, Template any](s *server[Template], data []byte, call func(Ability, Template) error) *pb.Error {
	return with(s, func(able Ability) error {
		template, err := schema.Decode[Template](data)
		if err != nil {
			return err
		}
		return call(able, template)
	})
}

func (s *server[Template]) ValidateTemplate(_ context.Context, request *pb.ValidateTemplateRequest) (*pb.ValidateTemplateResponse, error) {
	template, err := schema.Decode[Template](request.GetTemplateJson())
	if validator, ok := any(&template).(Validator); ok && err == nil {
		err = validator.Validate(Use{Member: request.GetMember(), PowerOff: request.GetPowerOff(), Suspend: request.GetSuspend(), Reboot: request.GetReboot()})
	}
	response := &pb.ValidateTemplateResponse{Problems: wire.Problems(err), HasAlias: err == nil && hasAlias(&template)}
	if claimant, ok := any(&template).(Claimant); ok && err == nil {
		for _, claim := range claimant.Claims() {
			response.Claims = append(response.Claims, &pb.Claim{Field: claim.Field, Resource: claim.Resource})
		}
	}
	return response, nil
}

// hasAlias errs towards yes for a Resolver whose template cannot tell, since a missed alias is never pinned.
func hasAlias[Template any](template *Template) bool {
	if aliased, ok := any(template).(Aliased); ok {
		return aliased.HasAlias()
	}
	return Declared[Template]().Resolve
}

func (s *server[Template]) List(request *pb.ListRequest, stream pb.InstanceService_ListServer) error {
	failure := with(s, func(p Provider[Template]) error {
		instances, err := p.List(stream.Context(), decodeFilter(request.GetFilter()))
		if err != nil {
			return err
		}
		return sendInstances(instances, func(chunk *pb.Instances) error { return stream.Send(&pb.ListResponse{Instances: chunk}) })
	})
	return stream.Send(&pb.ListResponse{Error: failure})
}

func (s *server[Template]) Create(request *pb.CreateRequest, stream pb.InstanceService_CreateServer) error {
	failure := withTemplate(s, request.GetTemplateJson(), func(p Provider[Template], template Template) error {
		launch := Launch[Template]{Token: request.GetToken(), Count: int(request.GetCount()), Tags: request.GetTags(), Template: template}
		instances, failure := p.Create(stream.Context(), launch)
		// The class of failure speaks of what was returned, and so holds only if all of that was sent.
		return cmp.Or(sendInstances(instances, func(chunk *pb.Instances) error {
			return stream.Send(&pb.CreateResponse{Instances: chunk})
		}), failure)
	})
	return stream.Send(&pb.CreateResponse{Error: failure})
}

func (s *server[Template]) Destroy(ctx context.Context, request *pb.DestroyRequest) (*pb.DestroyResponse, error) {
	failure := with(s, func(p Provider[Template]) error { return p.Destroy(ctx, request.GetIds()) })
	return &pb.DestroyResponse{Error: failure}, nil
}

func (s *server[Template]) Watch(request *pb.WatchRequest, stream pb.InstanceService_WatchServer) error {
	failure := with(s, func(w Watcher) error {
		return w.Watch(stream.Context(), decodeFilter(request.GetFilter()), func(changed []Instance) {
			// A failed send ends the stream, and with it the context.
			_ = sendInstances(changed, func(chunk *pb.Instances) error { return stream.Send(&pb.WatchResponse{Instances: chunk}) })
		})
	})
	if failure == nil {
		return nil
	}
	return stream.Send(&pb.WatchResponse{Error: failure})
}

func (s *server[Template]) Tag(ctx context.Context, request *pb.TagRequest) (*pb.TagResponse, error) {
	failure := with(s, func(t Tagger) error { return t.Tag(ctx, request.GetId(), request.GetTags()) })
	return &pb.TagResponse{Error: failure}, nil
}

func (s *server[Template]) Finish(ctx context.Context, request *pb.FinishRequest) (*pb.FinishResponse, error) {
	failure := withTemplate(s, request.GetTemplateJson(), func(f Finisher[Template], template Template) error {
		return f.Finish(ctx, template, request.GetIds())
	})
	return &pb.FinishResponse{Error: failure}, nil
}

func (s *server[Template]) Drain(ctx context.Context, request *pb.DrainRequest) (*pb.DrainResponse, error) {
	failure := withTemplate(s, request.GetTemplateJson(), func(d Drainer[Template], template Template) error {
		return d.Drain(ctx, template, request.GetIds())
	})
	return &pb.DrainResponse{Error: failure}, nil
}

func (s *server[Template]) Retire(ctx context.Context, request *pb.RetireRequest) (*pb.RetireResponse, error) {
	failure := with(s, func(r Retirer) error {
		return r.Retire(ctx, request.GetCluster(), request.GetGroup(), request.GetMember())
	})
	return &pb.RetireResponse{Error: failure}, nil
}

func (s *server[Template]) PowerOff(ctx context.Context, request *pb.PowerOffRequest) (*pb.PowerOffResponse, error) {
	failure := with(s, func(p Switcher) error { return p.PowerOff(ctx, request.GetIds()) })
	return &pb.PowerOffResponse{Error: failure}, nil
}

func (s *server[Template]) PowerOn(ctx context.Context, request *pb.PowerOnRequest) (*pb.PowerOnResponse, error) {
	failure := with(s, func(p Switcher) error { return p.PowerOn(ctx, request.GetIds()) })
	return &pb.PowerOnResponse{Error: failure}, nil
}

func (s *server[Template]) Suspend(ctx context.Context, request *pb.SuspendRequest) (*pb.SuspendResponse, error) {
	failure := with(s, func(p Suspender) error { return p.Suspend(ctx, request.GetIds()) })
	return &pb.SuspendResponse{Error: failure}, nil
}

func (s *server[Template]) Reboot(ctx context.Context, request *pb.RebootRequest) (*pb.RebootResponse, error) {
	failure := with(s, func(p Rebooter) error { return p.Reboot(ctx, request.GetIds()) })
	return &pb.RebootResponse{Error: failure}, nil
}

func (s *server[Template]) Logs(ctx context.Context, request *pb.LogsRequest) (*pb.LogsResponse, error) {
	var output []byte
	failure := with(s, func(r LogReader) (err error) {
		output, err = r.Logs(ctx, request.GetId())
		return err
	})
	return &pb.LogsResponse{Error: failure, Output: output[max(len(output)-MaxLogBytes, 0):]}, nil
}

func (s *server[Template]) Resolve(ctx context.Context, request *pb.ResolveRequest) (*pb.ResolveResponse, error) {
	var amended []byte
	failure := withTemplate(s, request.GetTemplateJson(), func(r Resolver[Template], template Template) error {
		resolved, err := r.Resolve(ctx, template)
		if err == nil {
			amended, err = schema.Amend(request.GetTemplateJson(), resolved)
		}
		return err
	})
	return &pb.ResolveResponse{Error: failure, TemplateJson: amended}, nil
}

func (s *server[Template]) Reconfigure(ctx context.Context, request *pb.ReconfigureRequest) (*pb.ReconfigureResponse, error) {
	failure := withTemplate(s, request.GetToTemplateJson(), func(r Reconfigurer[Template], to Template) error {
		from, err := schema.Decode[Template](request.GetFromTemplateJson())
		if err != nil {
			return err
		}
		return r.Reconfigure(ctx, from, to, request.GetIds())
	})
	return &pb.ReconfigureResponse{Error: failure}, nil
}
