package pluginhost

import (
	"context"
	"encoding/json"
	"slices"

	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Instance is a supervised instance plugin. It has every optional method; Abilities says which work.
type Instance struct{ *handle }

var _ interface {
	instance.Provider[json.RawMessage]
	instance.Watcher
	instance.Tagger
	instance.Finisher[json.RawMessage]
	instance.Drainer[json.RawMessage]
	instance.Retirer
	instance.Suspender
	instance.Rebooter
	instance.LogReader
	instance.Resolver[json.RawMessage]
	instance.Reconfigurer[json.RawMessage]
} = (*Instance)(nil)

// StartInstance runs an instance plugin until the handle is closed. It fails if the plugin cannot be
// run or its settings are Invalid. After any other failure of the constructor it succeeds, and calls
// return that failure until a later try works.
func (h Host) StartInstance(ctx context.Context, config Config) (*Instance, error) {
	started, err := h.start(ctx, KindInstance, config)
	if err != nil {
		return nil, err
	}
	return &Instance{started}, nil
}

// Info is zero until the plugin has been configured. After that its Scope never changes.
func (p *Instance) Info() instance.Info {
	now, _ := p.condition()
	return instance.Info{
		Scope: now.info.GetScope(), ListLag: now.info.GetListLag().AsDuration(), MaxBatch: int(now.info.GetMaxBatch()), Tokens: now.info.GetTokens(),
	}
}

// Abilities is zero until the plugin has been configured, so ask after a call has succeeded.
func (p *Instance) Abilities() instance.Abilities {
	now, _ := p.condition()
	return instance.Abilities{
		Watch: now.info.GetCanWatch(), Tag: now.info.GetCanTag(), Finish: now.info.GetCanFinish(), Drain: now.info.GetCanDrain(),
		Retire: now.info.GetCanRetire(), PowerOff: now.info.GetCanPowerOff(), Suspend: now.info.GetCanSuspend(),
		Reboot: now.info.GetCanReboot(), Logs: now.info.GetCanReadLogs(),
		Resolve: now.info.GetCanResolve(), Reconfigure: now.info.GetCanReconfigure(),
	}
}

// Declared is as in Inspector.
func (p *Instance) Declared() instance.Abilities {
	now, _ := p.condition()
	return now.link.declared
}

// ValidateTemplate returns what is wrong with a template, even while the provider cannot be made.
// An error means that it was not checked.
func (p *Instance) ValidateTemplate(ctx context.Context, template json.RawMessage, use instance.Use) ([]Problem, error) {
	l, err := p.await(ctx, false)
	if err != nil {
		return nil, err
	}
	return l.validateTemplate(ctx, template, use)
}

// Claims is as in Inspector.
func (p *Instance) Claims(ctx context.Context, template json.RawMessage, use instance.Use) ([]instance.Claim, error) {
	l, err := p.await(ctx, false)
	if err != nil {
		return nil, err
	}
	return l.claims(ctx, template, use)
}

// HasAlias reports whether a template needs Resolve, even while the provider cannot be made.
func (p *Instance) HasAlias(ctx context.Context, template json.RawMessage) (bool, error) {
	l, err := p.await(ctx, false)
	if err != nil {
		return false, err
	}
	response, err := l.inspectTemplate(ctx, template, instance.Use{})
	return response.GetHasAlias(), err
}

// List implements instance.Provider.
func (p *Instance) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	var pages [][]instance.Instance // joined once, since growing one slice would copy a large fleet many times
	if err := p.ListPages(ctx, filter, func(page []instance.Instance) { pages = append(pages, slices.Clone(page)) }); err != nil {
		return nil, err
	}
	return slices.Concat(pages...), nil
}

// ListPages is List for a caller that need not hold all of the list. Each page overwrites the one before.
// After an error, the pages are only a part.
func (p *Instance) ListPages(ctx context.Context, filter instance.Filter, take func(page []instance.Instance)) error {
	return p.call(ctx, "List", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewInstanceServiceClient(conn).List(ctx, &pb.ListRequest{Filter: encodeFilter(filter)})
		if err != nil {
			return err
		}
		var page []instance.Instance
		return receive(stream, func(response *pb.ListResponse) (err error) {
			page, err = p.decode(page[:0], response.GetInstances())
			take(page)
			return err
		})
	})
}

// Create implements instance.Provider.
func (p *Instance) Create(ctx context.Context, launch instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	l, err := p.await(ctx, true)
	if class := sdk.ClassOf(err); class == sdk.Invalid || class == sdk.NoCapacity || class == sdk.Busy {
		// From Create these classes would say that the token never started anything, which a plugin
		// that was not asked cannot know.
		err = &sdk.Error{Class: sdk.Throttled, Err: err}
	}
	if err != nil {
		return nil, err
	}
	var created []instance.Instance
	err = l.call(ctx, "Create", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewInstanceServiceClient(conn).Create(ctx, &pb.CreateRequest{
			Token: launch.Token, Count: int64(launch.Count), Tags: launch.Tags, TemplateJson: object(launch.Template),
		})
		if err != nil {
			return err
		}
		return receive(stream, func(response *pb.CreateResponse) (err error) {
			created, err = p.decode(created, response.GetInstances())
			return err
		})
	})
	return created, err
}

// Destroy implements instance.Provider.
func (p *Instance) Destroy(ctx context.Context, ids []string) error {
	return p.call(ctx, "Destroy", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Destroy(ctx, &pb.DestroyRequest{Ids: ids}))
	})
}

// Watch implements instance.Watcher. It fails when the plugin is lost, since changes may then be missed.
func (p *Instance) Watch(ctx context.Context, filter instance.Filter, emit func(changed []instance.Instance)) error {
	return p.follow(ctx, "Watch", func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewInstanceServiceClient(conn).Watch(ctx, &pb.WatchRequest{Filter: encodeFilter(filter)})
		if err != nil {
			return err
		}
		return receive(stream, func(response *pb.WatchResponse) error {
			changed, err := p.decode(nil, response.GetInstances())
			if err == nil && response.GetError() == nil {
				emit(changed)
			}
			return err
		})
	})
}

// Tag implements instance.Tagger.
func (p *Instance) Tag(ctx context.Context, id string, tags map[string]string) error {
	return p.call(ctx, "Tag", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Tag(ctx, &pb.TagRequest{Id: id, Tags: tags}))
	})
}

// Finish implements instance.Finisher.
func (p *Instance) Finish(ctx context.Context, template json.RawMessage, ids []string) error {
	return p.call(ctx, "Finish", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Finish(ctx, &pb.FinishRequest{TemplateJson: object(template), Ids: ids}))
	})
}

// Drain implements instance.Drainer.
func (p *Instance) Drain(ctx context.Context, template json.RawMessage, ids []string) error {
	return p.call(ctx, "Drain", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Drain(ctx, &pb.DrainRequest{TemplateJson: object(template), Ids: ids}))
	})
}

// Retire implements instance.Retirer.
func (p *Instance) Retire(ctx context.Context, cluster, group, member string) error {
	return p.call(ctx, "Retire", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Retire(ctx, &pb.RetireRequest{Cluster: cluster, Group: group, Member: member}))
	})
}

// PowerOff implements instance.Switcher.
func (p *Instance) PowerOff(ctx context.Context, ids []string) error {
	return p.call(ctx, "PowerOff", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).PowerOff(ctx, &pb.PowerOffRequest{Ids: ids}))
	})
}

// PowerOn implements instance.Switcher.
func (p *Instance) PowerOn(ctx context.Context, ids []string) error {
	return p.call(ctx, "PowerOn", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).PowerOn(ctx, &pb.PowerOnRequest{Ids: ids}))
	})
}

// Suspend implements instance.Suspender.
func (p *Instance) Suspend(ctx context.Context, ids []string) error {
	return p.call(ctx, "Suspend", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Suspend(ctx, &pb.SuspendRequest{Ids: ids}))
	})
}

// Reboot implements instance.Rebooter.
func (p *Instance) Reboot(ctx context.Context, ids []string) error {
	return p.call(ctx, "Reboot", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		return answer(pb.NewInstanceServiceClient(conn).Reboot(ctx, &pb.RebootRequest{Ids: ids}))
	})
}

// Logs implements instance.LogReader.
func (p *Instance) Logs(ctx context.Context, id string) (output []byte, err error) {
	err = p.call(ctx, "Logs", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := pb.NewInstanceServiceClient(conn).Logs(ctx, &pb.LogsRequest{Id: id})
		output = response.GetOutput()
		return answer(response, err)
	})
	return output[max(len(output)-instance.MaxLogBytes, 0):], err
}

// Resolve implements instance.Resolver.
func (p *Instance) Resolve(ctx context.Context, template json.RawMessage) (resolved json.RawMessage, err error) {
	err = p.call(ctx, "Resolve", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := pb.NewInstanceServiceClient(conn).Resolve(ctx, &pb.ResolveRequest{TemplateJson: object(template)})
		resolved = response.GetTemplateJson()
		return answer(response, err)
	})
	return resolved, err
}

// Reconfigure implements instance.Reconfigurer.
func (p *Instance) Reconfigure(ctx context.Context, from, to json.RawMessage, ids []string) error {
	return p.call(ctx, "Reconfigure", p.times.cloudCall, func(ctx context.Context, conn *grpc.ClientConn) error {
		request := &pb.ReconfigureRequest{FromTemplateJson: object(from), ToTemplateJson: object(to), Ids: ids}
		return answer(pb.NewInstanceServiceClient(conn).Reconfigure(ctx, request))
	})
}
