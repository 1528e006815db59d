package hetzner

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// memberPatience is how long a server may take to be made if it then has to be assembled.
// A large snapshot takes minutes, and the core gives a call ten.
const memberPatience = 8 * time.Minute

var tokenPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// Create never asks for a name that may be taken, which Hetzner can hold against an account. It first looks for
// the launch's servers, sends each request once, and sends no more after one has failed.
func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	if err := checkLaunch(launch); err != nil {
		return nil, err
	}
	if _, running := p.launching.LoadOrStore(launch.Token, nil); running {
		return nil, sdk.Errorf(sdk.Throttled, "an earlier call for this launch has yet to end")
	}
	defer p.launching.Delete(launch.Token)

	servers, err := p.api.servers(withPriority(ctx, launching), map[string]string{instance.TagLaunch: launch.Token})
	if err == nil && len(servers) < launch.Count {
		servers, err = p.createMissing(ctx, launch, servers)
	}
	if sdk.ClassOf(err) == sdk.Invalid {
		p.catalog.forget()
	}
	return lo.Map(servers, func(server *hcloud.Server, _ int) instance.Instance { return p.describe(server) }), err
}

func checkLaunch(launch instance.Launch[Template]) error {
	switch {
	case !tokenPattern.MatchString(launch.Token) || launch.Tags[instance.TagLaunch] != launch.Token:
		return sdk.Errorf(sdk.Invalid, "launch token %q is not 32 hexadecimal digits, or not among the tags", launch.Token)
	case launch.Count < 1 || launch.Count > maxBatch:
		return sdk.Errorf(sdk.Invalid, "a launch takes 1 to %d servers, not %d", maxBatch, launch.Count)
	case launch.Count > 1 && len(launch.Template.identity()) > 0:
		return sdk.Errorf(sdk.Invalid, "%d servers cannot share an address or a volume", launch.Count)
	}
	return launch.Template.Validate(instance.Use{Member: launch.Tags[instance.TagMember]})
}

// createMissing returns the servers that the launch has by now, the earlier ones included.
func (p *provider) createMissing(ctx context.Context, launch instance.Launch[Template], earlier []*hcloud.Server) ([]*hcloud.Server, error) {
	blueprint, refusal := p.blueprintFor(ctx, launch)
	var accepted []hcloud.ServerCreateResult
	for index := 0; refusal == nil && len(earlier)+len(accepted) < launch.Count; index++ {
		request := blueprint.ServerCreateOpts
		request.Name = serverName(launch, index)
		if slices.ContainsFunc(earlier, func(server *hcloud.Server) bool {
			return strings.TrimSuffix(server.Name, warmingSuffix) == request.Name
		}) {
			continue
		}
		if launch.Tags[instance.TagWarming] != "" {
			request.Name += warmingSuffix
		}
		// The look-up has waited for the first server's turn, and would be wasted if that had to wait again.
		result, _, err := p.api.Server.Create(withPriority(ctx, lo.Ternary(len(accepted) == 0, ordinary, launching)), request)
		if err == nil && result.Server.ID == 0 {
			err = errNoServer
		}
		if refusal = classify(err, "creating a %s server in %s", launch.Template.ServerType, launch.Template.Location); refusal == nil {
			result.Server.Status = hcloud.ServerStatusInitializing // even if it is called "off"
			accepted = append(accepted, result)
		}
	}

	made := make([]*hcloud.Server, len(accepted))
	failures := inParallel(accepted, func(i int, result hcloud.ServerCreateResult) (err error) {
		made[i], err = p.follow(ctx, result, blueprint.assembly)
		return err
	})
	return append(earlier, lo.Compact(made)...), gravest(append(failures, refusal)...)
}

// follow sees an accepted server through, because stock can still fail. One that does fail is deleted.
func (p *provider) follow(ctx context.Context, accepted hcloud.ServerCreateResult, parts *assembly) (*hcloud.Server, error) {
	server, patience := accepted.Server, lo.Ternary(parts == nil, actionPatience, memberPatience)
	err := p.actions.await(ctx, patience, accepted.Action)
	if err == nil {
		err = p.actions.await(ctx, actionPatience, accepted.NextActions...)
	}
	if parts == nil && !isFailedAction(err) {
		return server, nil // Hetzner needs no more from us, however long it takes
	}
	if err = classify(err, "creating server %s", server.Name); err == nil {
		err = p.assemble(ctx, server, *parts)
	}
	if err == nil {
		return server, nil
	}
	if _, kept := p.delete(ctx, server); kept != nil {
		return server, sdk.Errorf(sdk.Unknown, "%w; then %w", err, kept)
	}
	return nil, err
}
