package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// deletePatience is how long Destroy waits to see a server gone. After that the core goes by lists.
const deletePatience = time.Minute

// Destroy deletes servers, which lets go of their volumes and addresses.
func (p *provider) Destroy(ctx context.Context, ids []string) error {
	return gravest(inParallel(lo.Uniq(ids), func(_ int, id string) error {
		server, err := p.api.server(ctx, id)
		if server == nil {
			return err
		}
		return p.destroy(ctx, server)
	})...)
}

func (p *provider) destroy(ctx context.Context, server *hcloud.Server) error {
	if server.Status == hcloud.ServerStatusDeleting {
		return nil
	}
	if server.Protection.Delete {
		return sdk.Errorf(sdk.Invalid, "server %[1]s is protected from deletion; to allow it, run `hcloud server disable-protection %[1]s delete rebuild`", server.Name)
	}
	if err := p.keepAddresses(ctx, server); err != nil {
		return err
	}
	// Deleting cuts the power, which would lose what has yet to be written to a volume.
	if len(server.Volumes) > 0 && server.Status != hcloud.ServerStatusOff {
		err := p.shutDown(ctx, server)
		if class := sdk.ClassOf(err); class == sdk.Busy || class == sdk.Throttled || ctx.Err() != nil {
			return gravest(err, ctx.Err())
		}
		if err != nil {
			p.log.Warn("a server is deleted without having shut down", "server", server.Name, "error", err)
		}
	}
	ended, err := p.delete(ctx, server)
	if ended {
		gone := p.describe(server)
		gone.State = instance.Gone
		p.gone.put(server.ID, gone)
	}
	return err
}

// keepAddresses unties the primary IPs of a member that was made by hand. Its template may name them for the next server.
func (p *provider) keepAddresses(ctx context.Context, server *hcloud.Server) error {
	if server.Labels[instance.TagMember] == "" || server.Labels[instance.TagLaunch] != "" {
		return nil
	}
	for _, id := range lo.Compact([]int64{server.PublicNet.IPv4.ID, server.PublicNet.IPv6.ID}) {
		if err := p.api.keepPrimaryIP(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// delete reports whether the server was seen to go, and so holds nothing any more.
func (p *provider) delete(ctx context.Context, server *hcloud.Server) (ended bool, err error) {
	accepted, _, err := p.api.Server.DeleteWithResult(ctx, server)
	if err == nil && accepted.Action.ID != 0 {
		if err = p.actions.await(ctx, deletePatience, accepted.Action); !isFailedAction(err) {
			return err == nil, nil
		}
	}
	if isNotFound(err) {
		return false, nil
	}
	return false, classify(err, "deleting server %s", server.Name)
}
