// Package discovery serves the node registry in the forms that other programs look machines up in:
// DNS, and Prometheus's HTTP service discovery.
package discovery

import (
	"context"
	"iter"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
)

// loadPatience is how long a request waits for a core that has just started.
const loadPatience = time.Second

// Registry is the node registry, as any core holds it.
type Registry interface {
	// WaitLoaded waits until the registry has been read once. Before that, absence means nothing.
	WaitLoaded(ctx context.Context) error
	// SelectNodes yields the nodes that the query picks, by group.
	SelectNodes(query fleet.Query) iter.Seq[fleet.Node]
	// BlockNames returns the names of the registry blocks.
	BlockNames() []string
	// Follow tells a follower of all groups and nodes, and from then on of each change.
	Follow(follower registry.Follower)
}

func waitLoaded(ctx context.Context, nodes Registry) error {
	ctx, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	return nodes.WaitLoaded(ctx)
}
