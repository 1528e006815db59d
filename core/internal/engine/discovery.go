package engine

import (
	"context"
	"slices"

	"github.com/remuda/remuda/core/internal/config"
)

// Discovery returns the configuration's discovery block.
func (e *Engine) Discovery() config.Discovery { return e.parts.Wiring.Discovery }

// WaitLoaded waits until the node registry has been read once, or ctx ends.
func (e *Engine) WaitLoaded(ctx context.Context) error { return e.registry.WaitLoaded(ctx) }

// GroupNames returns the names that GroupNodes takes, sorted: those of groups and of registry blocks.
func (e *Engine) GroupNames() []string {
	var names []string
	for _, group := range e.registry.Groups() {
		names = append(names, group.Name)
	}
	for _, block := range e.parts.Wiring.Registries {
		names = append(names, block.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
