// Package mock is an instance provider whose cloud is a journal in a folder, for trying
// configurations, rehearsing faults and benchmarks.
package mock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"golang.org/x/time/rate"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

type provider struct {
	settings Settings
	scope    string
	cloud    *cloud
	// feed is nil when watching is turned off.
	feed *feed
	// limiter and dice are used only inside the cloud's transactions.
	limiter *rate.Limiter
	dice    *rand.Rand
}

// New opens the cloud in settings.Dir, and founds one if there is none.
func New(ctx context.Context, _ sdk.Env, settings Settings) (instance.Provider[Template], error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	p := &provider{
		settings: settings,
		limiter:  rate.NewLimiter(rate.Inf, 0),
		dice:     rand.New(rand.NewPCG(uint64(settings.Seed), 0)),
	}
	if settings.Rate > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(settings.Rate), int(min(math.Ceil(settings.Rate), math.MaxInt32)))
	}
	if err := p.open(ctx); err != nil {
		return nil, fmt.Errorf("opening the mock cloud: %w", err)
	}
	return p, nil
}

func (p *provider) open(ctx context.Context) error {
	dir, err := filepath.Abs(p.settings.Dir)
	if err != nil {
		return err
	}
	if p.settings.Watch {
		p.cloud, p.feed, err = openWithFeed(ctx, dir, p.settings.ListLag)
	} else {
		p.cloud, err = openCloud(ctx, dir, nil)
	}
	if err != nil {
		return err
	}
	if p.scope, err = filepath.EvalSymlinks(dir); err != nil {
		return errors.Join(err, p.Close())
	}
	return nil
}

func (p *provider) Close() error {
	if p.feed != nil {
		p.feed.close()
	}
	return p.cloud.close()
}

func (p *provider) Info() instance.Info {
	return instance.Info{Scope: p.scope, ListLag: p.settings.ListLag, MaxBatch: p.settings.MaxBatch, Tokens: p.settings.Idempotent}
}

func (p *provider) Abilities() instance.Abilities {
	has := Template{}.Abilities()
	has.Watch, has.Finish, has.Drain = p.feed != nil, len(p.settings.Balancers) > 0, len(p.settings.Balancers) > 0
	return has
}

func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	return p.call(ctx, "List", nil, func() []instance.Instance { return p.cloud.list(filter, p.settings.ListLag) })
}

func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	var machines []*machine
	var created []entry
	plan := func() (_ []entry, err error) {
		if p.settings.Idempotent {
			if machines = p.cloud.byToken[launch.Token]; len(machines) > 0 {
				return nil, shortfall(launch, len(machines))
			}
		}
		if err := errors.Join(p.checkBatch(launch.Count, 1), launch.Template.check(launch.Count > 1), p.checkBalancers(launch.Template)); err != nil {
			return nil, err
		}
		if launch.Template, err = p.cloud.resolve(launch.Template); err != nil {
			return nil, err
		}
		created, err = p.cloud.planLaunch(launch, p.settings)
		return created, err
	}
	return p.call(ctx, "Create", plan, func() (started []instance.Instance) {
		for _, e := range created {
			machines = append(machines, p.cloud.machines[e.ID])
		}
		for _, m := range machines {
			started = append(started, m.view(m.condition, p.cloud.now))
		}
		return started
	})
}

func (p *provider) Destroy(ctx context.Context, ids []string) error {
	return p.callOn(ctx, "Destroy", ids, p.cloud.planDestroy)
}

func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	return p.callOn(ctx, "PowerOff", ids, p.cloud.planPowerOff)
}

func (p *provider) Suspend(ctx context.Context, ids []string) error {
	return p.callOn(ctx, "Suspend", ids, p.cloud.planSuspend)
}

func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	return p.callOn(ctx, "PowerOn", ids, p.cloud.planPowerOn)
}

func (p *provider) Reboot(ctx context.Context, ids []string) error {
	return p.callOn(ctx, "Reboot", ids, p.cloud.planReboot)
}

// callOn makes a call that changes a batch of instances.
func (p *provider) callOn(ctx context.Context, method string, ids []string, plan func([]string, Settings) ([]entry, error)) error {
	_, err := p.call(ctx, method, func() ([]entry, error) {
		if err := p.checkBatch(len(ids), 0); err != nil {
			return nil, err
		}
		return plan(ids, p.settings)
	}, nil)
	return err
}

func (p *provider) Logs(ctx context.Context, id string) ([]byte, error) {
	var console []byte
	_, err := p.call(ctx, "Logs", func() ([]entry, error) {
		if m := p.cloud.machines[id]; m != nil {
			console = m.console(p.cloud.now)
		}
		return nil, nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return console, nil
}

func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	_, err := p.call(ctx, "Tag", func() ([]entry, error) {
		if err := p.cloud.mustExist(id); err != nil {
			return nil, err
		}
		return []entry{{Op: opTag, ID: id, Tags: tags}}, nil
	}, nil)
	return err
}

func (p *provider) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	if p.feed == nil {
		return errors.ErrUnsupported
	}
	if _, err := p.call(ctx, "Watch", nil, nil); err != nil {
		return err
	}
	return p.feed.watch(ctx, filter, emit)
}

func (p *provider) checkBatch(size, least int) error {
	if size < least || size > p.settings.MaxBatch {
		return sdk.Errorf(sdk.Invalid, "a call takes %d to %d instances, not %d", least, p.settings.MaxBatch, size)
	}
	return nil
}
