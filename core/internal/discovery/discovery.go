// Package discovery serves the node registry in the forms that other programs look machines up in:
// DNS, and Prometheus's HTTP service discovery.
package discovery

import (
	"context"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// loadPatience is how long a request waits for a core that has just started.
const loadPatience = time.Second

// Registry is the node registry, as any core holds it.
type Registry interface {
	// WaitLoaded waits until the registry has been read once. Before that, absence means nothing.
	WaitLoaded(ctx context.Context) error
	// Changed returns a channel that is closed when the registry next changes.
	Changed() <-chan struct{}
	// GroupNames returns the names of all groups and registry blocks, sorted.
	GroupNames() []string
	// GroupNodes returns the same slice for as long as the group's nodes do not change.
	GroupNodes(name string) (nodes []fleet.Node, found bool)
}

func waitLoaded(ctx context.Context, registry Registry) error {
	ctx, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	return registry.WaitLoaded(ctx)
}
