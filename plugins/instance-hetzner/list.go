package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// manyServers is about where lists come too seldom for a core that expects one every ten seconds.
const manyServers = 400

// List waits for its ration, and never answers from an earlier list.
func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	labels, err := codec.Labels(nil, filter.Tags)
	if err != nil {
		return nil, nil // no server can carry such a tag
	}
	ctx = withPriority(ctx, listing)
	rationed, err := p.api.lists.admit(ctx)
	if err != nil {
		return nil, err
	}
	began, launches := time.Now(), p.launches()
	servers, err := p.api.servers(rationed, labels)
	if err != nil {
		return nil, err
	}
	p.warnOfSize(len(servers))

	launches = append(launches, p.launches()...)
	gone := p.gone.all()
	servers = slices.DeleteFunc(servers, func(server *hcloud.Server) bool {
		// A server that Create is still following may yet fail, and must not then seem to have died.
		provisional := server.Status != hcloud.ServerStatusRunning && slices.Contains(launches, server.Labels[instance.TagLaunch])
		return provisional || lo.HasKey(gone, server.ID)
	})
	found := make([]instance.Instance, len(servers))
	if err := gravest(inParallel(servers, func(i int, server *hcloud.Server) error {
		if found[i] = p.describe(server); !filter.Matches(found[i]) {
			return nil
		}
		return p.confirmStop(ctx, server, &found[i], began)
	})...); err != nil {
		return nil, err
	}
	return lo.Filter(append(found, lo.Values(gone)...), func(i instance.Instance, _ int) bool { return filter.Matches(i) }), nil
}

func (p *provider) launches() (tokens []string) {
	for token := range p.launching.Range {
		tokens = append(tokens, token.(string))
	}
	return tokens
}

func (p *provider) warnOfSize(servers int) {
	if spacing := time.Duration(servers) * p.api.tick(); spacing > manyServers*time.Second {
		p.slowLists.Do(func() {
			p.log.Warn("the rate limit spaces lists of so many servers; set poll_interval, if you have not",
				"servers", servers, "poll_interval", (spacing / 15).Round(time.Second))
		})
	}
}
