package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// Tag reads the labels and writes them all back, which is the only way to change one.
func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	server, err := p.api.server(ctx, id)
	if err != nil {
		return err
	}
	if server == nil {
		return sdk.Errorf(sdk.Invalid, "there is no server with the ID %q; `hcloud server list` shows them", id)
	}
	labels, err := codec.Labels(server.Labels, tags)
	if err != nil {
		return err
	}
	_, _, err = p.api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Labels: labels})
	return classify(err, "labelling server %s", server.Name)
}
