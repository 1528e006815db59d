package acceptance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/pluginhost"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

const goneListedFor = 5 * time.Second

// provider is one run's way to a cloud. Its settings mean what they do to the mock plugin.
type provider struct {
	*cloud
	run      *run
	settings mock.Settings
	schema   schema.Plugin
	// dice is used under the cloud's lock.
	dice *rand.Rand
}

func (p *provider) Declared() instance.Abilities { return p.Abilities() }

func (p *provider) Schema() schema.Plugin { return p.schema }

func (p *provider) ValidateTemplate(context.Context, json.RawMessage, instance.Use) ([]pluginhost.Problem, error) {
	return nil, nil
}

func (p *provider) Info() instance.Info {
	return instance.Info{Scope: p.name, ListLag: p.settings.ListLag, MaxBatch: p.settings.MaxBatch, Tokens: p.settings.Idempotent}
}

func (p *provider) Abilities() instance.Abilities {
	balanced, dated := false, false
	p.locked(func() { balanced, dated = p.faults.balanced, p.faults.dated })
	return instance.Abilities{
		Watch: p.settings.Watch, Tag: true, Finish: balanced || p.finishTime() > 0, Drain: balanced,
		PowerOff: true, Suspend: true, Reboot: true, Logs: true, Resolve: !dated, Reconfigure: !dated,
	}
}

func (p *provider) finishTime() (takes time.Duration) {
	p.locked(func() { takes = p.faults.finishTime })
	return takes
}

func (p *provider) Finish(ctx context.Context, template json.RawMessage, ids []string) (failure error) {
	if err := p.run.sleep(ctx, p.finishTime()); err != nil {
		return err
	}
	if p.locked(func() { failure = p.faults.refusals["Finish"] }); failure != nil {
		return failure
	}
	p.byHand("register", ids, func(m *machine) {
		if p.attach(m, balancersOf(template)); m.now().ID == p.faults.turnedAway {
			failure = sdk.Errorf(sdk.Busy, "the load balancer does not use them all yet")
		}
	})
	return failure
}

func (p *provider) Drain(ctx context.Context, template json.RawMessage, ids []string) error {
	return p.toEach(ctx, "Drain", ids, func(m *machine) {
		p.record(harness.Entry{Op: "deregister", ID: m.now().ID})
		p.detach(m, balancersOf(template))
	})
}

// call runs do under the lock, half way through the latency. It always takes some time, so that journals merge in order.
func (p *provider) call(ctx context.Context, method string, do func() ([]instance.Instance, error)) (reply []instance.Instance, err error) {
	oneWay := max(p.settings.Latency/2, time.Microsecond)
	if err := p.run.sleep(ctx, oneWay); err != nil {
		return nil, err
	}
	p.locked(func() {
		if p.dice.Float64() < p.settings.FailRate {
			p.record(harness.Entry{Op: "call", Method: method})
			err = errors.New("the cloud dropped the call (fail_rate)")
			return
		}
		if err = p.faults.refusals[method]; err != nil {
			p.record(harness.Entry{Op: "call", Method: method})
			return
		}
		lost := p.dice.Float64() < p.settings.LostReplyRate
		if method == "Create" && p.faults.lostCreates > 0 {
			lost, p.faults.lostCreates = true, p.faults.lostCreates-1
		}
		p.record(harness.Entry{Op: "call", Method: method, Lost: lost})
		if reply, err = do(); lost {
			reply, err = nil, errors.New("the cloud lost the reply")
		}
	})
	if err := p.run.sleep(ctx, oneWay); err != nil {
		return nil, err
	}
	return reply, err
}

func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	return p.call(ctx, "List", func() (listed []instance.Instance, _ error) {
		var omitted []string
		if p.faults.omissions > 0 {
			omitted, p.faults.omissions = p.faults.unlisted, p.faults.omissions-1
		}
		then := time.Now().Add(-p.settings.ListLag)
		for _, m := range p.machines {
			seen, existed := m.at(then)
			forgotten := seen.State == instance.Gone && then.Sub(seen.since) >= goneListedFor
			if existed && !forgotten && filter.Matches(seen.Instance) && !slices.Contains(omitted, seen.ID) {
				listed = append(listed, seen.Instance)
			}
		}
		return listed, nil
	})
}

func (p *provider) Create(ctx context.Context, request instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	template, err := schema.Decode[mock.Template](request.Template)
	if err != nil {
		return nil, err
	}
	l := launch{Token: request.Token, Count: request.Count, Tags: request.Tags, Template: template}
	return p.call(ctx, "Create", func() (started []instance.Instance, err error) {
		if l.Count < 1 || l.Count > p.settings.MaxBatch {
			return nil, sdk.Errorf(sdk.Invalid, "a call takes 1 to %d instances, not %d", p.settings.MaxBatch, l.Count)
		}
		l.Template.Image = cmp.Or(p.aliases[l.Template.Image], l.Template.Image)
		machines := p.byToken[l.Token]
		if len(machines) == 0 {
			var count int
			count, err = p.granted(l)
			for range count {
				machines = append(machines, p.start(l, p.settings.BootTime+p.faults.extraBootTime))
			}
		}
		if p.settings.Idempotent {
			p.byToken[l.Token] = machines
		}
		for _, m := range machines {
			started = append(started, m.now())
		}
		return started, err
	})
}

func (p *provider) granted(l launch) (int, error) {
	if p.faults.grant != nil {
		return p.faults.grant(l)
	}
	return p.fit(l.Template.Zone, l.Count)
}

// fit returns how many more instances, of so many, a zone has room for. Stopped ones take none.
func (p *provider) fit(zone string, count int) (int, error) {
	room, limited := p.faults.capacity[zone]
	if !limited {
		return count, nil
	}
	for _, m := range p.machines {
		if state := m.now().State; m.zone == zone && state != instance.Gone && state != instance.Stopped {
			room = max(0, room-1)
		}
	}
	if room < count {
		return room, sdk.Errorf(sdk.NoCapacity, "zone %q had room for %d of %d instances", zone, room, count)
	}
	return count, nil
}

func (p *provider) Destroy(ctx context.Context, ids []string) error {
	_, err := p.call(ctx, "Destroy", func() ([]instance.Instance, error) {
		if len(ids) > p.settings.MaxBatch {
			return nil, sdk.Errorf(sdk.Invalid, "a call takes up to %d instances, not %d", p.settings.MaxBatch, len(ids))
		}
		if slices.Contains(ids, p.faults.undeletable) {
			return nil, sdk.Errorf(sdk.Denied, "the cloud protects %s", p.faults.undeletable)
		}
		for _, id := range ids {
			if m := p.byID[id]; m != nil && m.now().State != instance.Gone && !m.destroyed {
				m.destroyed = true
				p.record(harness.Entry{Op: "destroy", ID: id, GoneAt: time.Now().Add(p.settings.StopTime)})
				p.move(m, instance.Stopping)
				p.moveAfter(p.settings.StopTime, m, instance.Gone)
			}
		}
		return nil, nil
	})
	return err
}

func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	_, err := p.call(ctx, "Tag", func() ([]instance.Instance, error) {
		next := p.byID[id].now()
		next.Tags = map[string]string{}
		maps.Copy(next.Tags, p.byID[id].now().Tags)
		maps.Copy(next.Tags, tags)
		p.record(harness.Entry{Op: "tag", ID: id, Tags: tags})
		p.show(p.byID[id], next)
		return nil, nil
	})
	return err
}

func (p *provider) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	var next int
	if _, err := p.call(ctx, "Watch", func() ([]instance.Instance, error) {
		next = len(p.changes)
		for next > 0 && time.Since(p.changes[next-1].since) < p.watchLag() {
			next--
		}
		return nil, nil
	}); err != nil {
		return err
	}
	emit(nil)
	for {
		var batch []instance.Instance
		var changed <-chan struct{}
		var due <-chan time.Time
		p.locked(func() {
			for changed = p.changed; next < len(p.changes); next++ {
				change := p.changes[next]
				if wait := p.watchLag() - time.Since(change.since); wait > 0 {
					due = time.After(wait)
					return
				}
				if filter.Matches(change.Instance) && !p.faults.silentWatch {
					batch = append(batch, change.Instance)
				}
			}
		})
		if len(batch) > 0 {
			emit(batch)
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *provider) watchLag() time.Duration {
	if p.faults.promptWatch {
		return 0
	}
	return p.settings.ListLag
}
