package hetzner

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// PowerOff waits for the servers to stop, since Hetzner does not see to a guest that ignores its power button.
func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	servers, err := p.existing(ctx, ids)
	if err != nil {
		return err
	}
	return gravest(inParallel(servers, func(_ int, server *hcloud.Server) error {
		switch state := stateOf(server.Status); {
		case state == instance.Pending, state == instance.Stopped && server.Locked:
			return stillBusy(server)
		case state == instance.Running:
			return p.shutDown(ctx, server)
		}
		return nil
	})...)
}

// shutDown presses the power button, and cuts the power if the guest has not stopped in time.
func (p *provider) shutDown(ctx context.Context, server *hcloud.Server) error {
	deadline, pressed := time.Now().Add(p.settings.ShutdownTimeout), server.Status == hcloud.ServerStatusStopping
	for pause := 2 * p.api.tick(); time.Now().Before(deadline); pause = min(2*pause, 16*p.api.tick()) {
		if !pressed {
			// After an unknown error the guest may be shutting down, or may have yet to be asked.
			_, _, err := p.api.Server.Shutdown(ctx, server)
			pressed = err == nil
			if refusal := classify(err, "shutting down server %s", server.Name); !pressed && sdk.ClassOf(refusal) != sdk.Unknown {
				return lo.Ternary(isNotFound(err), nil, refusal)
			}
		}
		if err := sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return err
		}
		// A look that fails does not cut the guest's time short.
		if now, err := p.api.server(ctx, formatID(server.ID)); err == nil && (now == nil || now.Status == hcloud.ServerStatusOff) {
			p.off.put(server.ID, turnedOff)
			return nil
		}
	}
	err := p.actions.run(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return p.api.Server.Poweroff(ctx, server) })
	return unlessAbsent(err, "cutting the power of server %s", server.Name)
}

// PowerOn starts the servers that are off, or none if one is not ready for that.
func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	servers, err := p.existing(ctx, ids)
	if err != nil {
		return err
	}
	for _, server := range servers {
		if server.Status == hcloud.ServerStatusStopping || server.Status == hcloud.ServerStatusOff && server.Locked {
			return stillBusy(server)
		}
	}
	return changeEach(servers, instance.Stopped, func(server *hcloud.Server) error {
		if err := p.endWarming(ctx, server); err != nil {
			return unlessAbsent(err, "taking server %s out of the warm pool", server.Name)
		}
		p.off.forget(server.ID)
		// Stock can still fail once the start has been accepted.
		err := p.actions.run(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return p.api.Server.Poweron(ctx, server) })
		p.off.forget(server.ID) // a list may have noted it again meanwhile
		return unlessAbsent(err, "starting server %s", server.Name)
	})
}

func (p *provider) endWarming(ctx context.Context, server *hcloud.Server) error {
	if !lo.HasKey(server.Labels, instance.TagWarming) {
		return nil
	}
	labels := maps.Clone(server.Labels)
	delete(labels, instance.TagWarming)
	_, _, err := p.api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Name: strings.TrimSuffix(server.Name, warmingSuffix), Labels: labels})
	return err
}

// Reboot resets servers, since one that hangs would not answer a request to reboot.
func (p *provider) Reboot(ctx context.Context, ids []string) error {
	servers, err := p.existing(ctx, ids)
	if err != nil {
		return err
	}
	return changeEach(servers, instance.Running, func(server *hcloud.Server) error {
		err := p.actions.run(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return p.api.Server.Reset(ctx, server) })
		return unlessAbsent(err, "resetting server %s", server.Name)
	})
}

// existing returns those of the servers that are not absent.
func (p *provider) existing(ctx context.Context, ids []string) ([]*hcloud.Server, error) {
	ids = lo.Uniq(ids)
	servers := make([]*hcloud.Server, len(ids))
	errs := inParallel(ids, func(i int, id string) (err error) {
		servers[i], err = p.api.server(ctx, id)
		return err
	})
	return lo.Compact(servers), gravest(errs...)
}

// changeEach changes the servers that are in a state. If only some fail, the error promises nothing.
func changeEach(servers []*hcloud.Server, state instance.State, change func(*hcloud.Server) error) error {
	servers = slices.DeleteFunc(servers, func(server *hcloud.Server) bool { return stateOf(server.Status) != state })
	errs := inParallel(servers, func(_ int, server *hcloud.Server) error { return change(server) })
	err := gravest(errs...)
	if err != nil && slices.Contains(errs, nil) {
		return sdk.Errorf(sdk.Unknown, "%w", err)
	}
	return err
}

func stillBusy(server *hcloud.Server) error {
	return sdk.Errorf(sdk.Busy, "server %s is %s, and Hetzner is still at work on it", server.Name, server.Status)
}

func unlessAbsent(err error, format string, args ...any) error {
	if isNotFound(err) {
		return nil
	}
	return classify(err, format, args...)
}
