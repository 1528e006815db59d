package engine

import (
	"context"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/registry"
)

// Discovery returns the configuration's discovery block.
func (e *Engine) Discovery() config.Discovery { return e.parts.Wiring.Discovery }

// WaitLoaded waits until the node registry has been read once, or ctx ends.
func (e *Engine) WaitLoaded(ctx context.Context) error {
	if err := e.registry.WaitLoaded(ctx); err != nil {
		return err
	}
	return e.AwaitState(ctx)
}

// Follow tells a follower of all groups and nodes, and from then on of each change.
func (e *Engine) Follow(follower registry.Follower) { e.registry.Follow(follower) }

// BlockNames returns the names of the configuration's registry blocks.
func (e *Engine) BlockNames() []string {
	var names []string
	for _, block := range e.parts.Wiring.Registries {
		names = append(names, block.Name)
	}
	return names
}
