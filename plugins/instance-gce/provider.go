// Package gce runs Remuda's instances as Google Compute Engine VMs.
package gce

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// maxBatch is below bulkInsert's 5,000 because deleting takes paced calls for each VM.
	maxBatch = 500
	// maxBulkOperations is how many bulk inserts Compute Engine runs at once for a project.
	maxBulkOperations = 10
)

type provider struct {
	zones   []string
	listLag time.Duration
	log     hclog.Logger

	cloud       *connection
	bulk        *semaphore.Weighted
	shapes      shapeCache
	listings    listingCache
	lifted      liftedMarks
	provisional *provisional
	// moves holds the names of the instance groups that a call is taking VMs out of, to put them in another.
	moves sync.Map
}

var (
	_ instance.Tagger                 = (*provider)(nil)
	_ instance.Finisher[Template]     = (*provider)(nil)
	_ instance.Drainer[Template]      = (*provider)(nil)
	_ instance.Resolver[Template]     = (*provider)(nil)
	_ instance.Reconfigurer[Template] = (*provider)(nil)
	_ instance.Suspender              = (*provider)(nil)
	_ instance.Rebooter               = (*provider)(nil)
	_ instance.LogReader              = (*provider)(nil)
)

// Abilities says what the provider offers, so that a file can be checked without credentials.
func (Template) Abilities() instance.Abilities {
	return instance.AbilitiesOf[Template]((*provider)(nil))
}

// New returns a provider for one project. It finds credentials, but makes no call to Compute Engine.
func New(_ context.Context, env sdk.Env, settings Settings) (instance.Provider[Template], error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	cloud, err := connect(settings, newTransport())
	if err != nil {
		return nil, err
	}
	return &provider{
		zones:       settings.Zones,
		listLag:     settings.ListLag,
		log:         env.Log,
		cloud:       cloud,
		bulk:        semaphore.NewWeighted(maxBulkOperations),
		provisional: newProvisional(),
	}, nil
}

// Info gives the whole project as the scope, since lists cover it whatever the zones setting says.
func (p *provider) Info() instance.Info {
	return instance.Info{Scope: "projects/" + p.cloud.project, ListLag: p.listLag, MaxBatch: maxBatch, Tokens: true}
}

func (p *provider) Close() error {
	p.cloud.closeIdle()
	return nil
}
