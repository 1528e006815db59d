package hetzner

import (
	"context"
	"errors"
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

var errNoServer = errors.New("the reply does not describe the server; check the endpoint")

// api is the official client, paced.
type api struct {
	*hcloud.Client
	*pacer
}

func newAPI(endpoint, token string, transport http.RoundTripper) *api {
	pacer := newPacer(transport)
	return &api{pacer: pacer, Client: hcloud.NewClient(
		hcloud.WithEndpoint(endpoint),
		hcloud.WithToken(token),
		hcloud.WithApplication("remuda", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: pacer}),
		// The client would repeat even a create after a timeout. The core decides when to try again.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)}
}

// server returns nil for one that is absent, as one with a malformed ID is.
func (a *api) server(ctx context.Context, text string) (*hcloud.Server, error) {
	id, ok := parseID(text)
	if !ok {
		return nil, nil
	}
	server, _, err := a.Server.GetByID(ctx, id)
	if server != nil && server.ID != id {
		server, err = nil, errNoServer
	}
	return server, classify(err, "reading server %d", id)
}

// servers returns all that have the labels.
func (a *api) servers(ctx context.Context, labels map[string]string) ([]*hcloud.Server, error) {
	servers, err := everyPage(func(page hcloud.ListOpts) ([]*hcloud.Server, *hcloud.Response, error) {
		page.LabelSelector = selector(labels)
		return a.Server.List(ctx, hcloud.ServerListOpts{ListOpts: page, Sort: byID})
	}, func(server *hcloud.Server) int64 { return server.ID })
	return servers, classify(err, "listing servers")
}
