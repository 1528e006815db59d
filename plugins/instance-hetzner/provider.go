// Package hetzner runs Remuda's instances as Hetzner Cloud servers.
package hetzner

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxBatch is small because the API has no call for several servers.
const maxBatch = 10

// provider can lose all that it remembers, at the cost of a few requests or a longer wait.
type provider struct {
	settings Settings
	scope    string
	log      hclog.Logger

	api       *api
	actions   *actions
	catalog   *catalog
	balancers *balancers

	// launching holds the tokens of the calls to Create that are under way.
	launching sync.Map
	// off holds the servers that are known to be stopped, and gone those that were deleted lately.
	off  *expiring[int64, offState]
	gone *expiring[int64, instance.Instance]
	// contested holds the private addresses that Hetzner has refused lately.
	contested *expiring[privateAddress, struct{}]
	slowLists sync.Once
}

var (
	_ instance.Tagger             = (*provider)(nil)
	_ instance.Finisher[Template] = (*provider)(nil)
	_ instance.Drainer[Template]  = (*provider)(nil)
	_ instance.Switcher           = (*provider)(nil)
	_ instance.Rebooter           = (*provider)(nil)
)

// Abilities says what the provider offers, so that a file can be checked without credentials.
func (Template) Abilities() instance.Abilities {
	return instance.AbilitiesOf[Template]((*provider)(nil))
}

// New returns a provider for the project that the token belongs to. It asks Hetzner which that is.
func New(ctx context.Context, env sdk.Env, settings Settings) (instance.Provider[Template], error) {
	return connect(ctx, env, settings, http.DefaultTransport)
}

func connect(ctx context.Context, env sdk.Env, settings Settings, transport http.RoundTripper) (instance.Provider[Template], error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	token := strings.TrimSpace(cmp.Or(settings.Token, os.Getenv("HCLOUD_TOKEN")))
	if token == "" {
		return nil, sdk.Errorf(sdk.Denied, "there is no API token; set token, or HCLOUD_TOKEN in the core's environment")
	}
	api := newAPI(settings.Endpoint, token, transport)
	scope, err := api.identifyProject(ctx)
	if err != nil {
		return nil, err
	}
	actions, catalog := newActions(api), newCatalog(api)
	return &provider{
		settings: settings, scope: scope, log: env.Log,
		api: api, actions: actions, catalog: catalog, balancers: newBalancers(api, actions),
		off:       newExpiring[int64, offState](time.Hour),
		gone:      newExpiring[int64, instance.Instance](2 * time.Minute),
		contested: newExpiring[privateAddress, struct{}](time.Hour),
	}, nil
}

// Info claims no tokens. A server's name is free again once it is deleted, so a launch that was
// repeated then would make another.
func (p *provider) Info() instance.Info {
	return instance.Info{Scope: p.scope, ListLag: p.settings.ListLag, MaxBatch: maxBatch}
}
