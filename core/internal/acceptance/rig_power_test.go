package acceptance

import (
	"context"
	"maps"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// toEach is a call that changes each of the named machines that is not destroyed.
func (p *provider) toEach(ctx context.Context, method string, ids []string, change func(*machine)) error {
	_, err := p.call(ctx, method, func() ([]instance.Instance, error) {
		machines, err := p.living(ids)
		for _, m := range machines {
			change(m)
		}
		return nil, err
	})
	return err
}

func (p *provider) living(ids []string) (machines []*machine, _ error) {
	if len(ids) > p.settings.MaxBatch {
		return nil, sdk.Errorf(sdk.Invalid, "a call takes up to %d instances, not %d", p.settings.MaxBatch, len(ids))
	}
	for _, id := range ids {
		if m := p.byID[id]; !m.destroyed && m.now().State != instance.Gone {
			machines = append(machines, m)
		}
	}
	return machines, nil
}

func (m *machine) on() bool {
	return m.now().State == instance.Pending || m.now().State == instance.Running
}

func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	return p.toEach(ctx, "PowerOff", ids, func(m *machine) { p.powerOff(m, false) })
}

func (p *provider) Suspend(ctx context.Context, ids []string) error {
	return p.toEach(ctx, "Suspend", ids, func(m *machine) { p.powerOff(m, true) })
}

func (p *provider) powerOff(m *machine, suspend bool) {
	if m.on() {
		p.record(harness.Entry{Op: "power_off", ID: m.now().ID, Suspended: suspend})
		p.move(m, instance.Stopping)
		p.moveAfter(p.settings.StopTime, m, instance.Stopped)
	}
}

func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	_, err := p.call(ctx, "PowerOn", func() ([]instance.Instance, error) {
		machines, err := p.living(ids)
		off := lo.Reject(machines, func(m *machine, _ int) bool { return m.on() })
		if lo.SomeBy(off, func(m *machine) bool { return m.now().State == instance.Stopping }) {
			return nil, sdk.Errorf(sdk.Busy, "an instance is still stopping")
		}
		for zone, count := range lo.CountValuesBy(off, func(m *machine) string { return m.zone }) {
			if _, err := p.fit(zone, count); err != nil {
				return nil, err
			}
		}
		for _, m := range off {
			next := m.now()
			next.State, next.Tags = instance.Pending, maps.Clone(next.Tags)
			delete(next.Tags, instance.TagWarming)
			p.record(harness.Entry{Op: "power_on", ID: next.ID, RunningAt: time.Now().Add(p.settings.StartTime)})
			p.show(m, next)
			p.moveAfter(p.settings.StartTime, m, instance.Running)
		}
		return nil, err
	})
	return err
}

func (p *provider) Reboot(ctx context.Context, ids []string) error {
	return p.toEach(ctx, "Reboot", ids, func(m *machine) {
		if m.on() {
			m.broken, m.mute = m.broken && m.lasting, m.mute && m.lasting
			p.record(harness.Entry{Op: "reboot", ID: m.now().ID, RunningAt: time.Now().Add(p.settings.BootTime)})
			p.move(m, instance.Pending)
			p.moveAfter(p.settings.BootTime, m, instance.Running)
		}
	})
}

// Logs has nothing of an instance that is destroyed.
func (p *provider) Logs(ctx context.Context, id string) (output []byte, err error) {
	var takes time.Duration
	p.locked(func() { takes = p.faults.consoleTime })
	if err := p.run.sleep(ctx, takes); err != nil {
		return nil, err
	}
	err = p.toEach(ctx, "Logs", []string{id}, func(m *machine) {
		output = []byte(m.console[max(len(m.console)-instance.MaxLogBytes, 0):])
	})
	return output, err
}
