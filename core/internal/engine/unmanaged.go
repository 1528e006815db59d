package engine

import (
	"context"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/registry"
	"github.com/remuda/remuda/sdk/instance"
)

// mirrorUnmanaged keeps the nodes of registry blocks equal to what their providers list, until ctx ends.
func (l *leader) mirrorUnmanaged(ctx context.Context) {
	blocks := map[string][]registry.Block{}
	for _, block := range l.parts.Wiring.Registries {
		blocks[block.Provider] = append(blocks[block.Provider], registry.Block(block))
	}
	l.RetainBlocks(l.BlockNames())
	for _, source := range l.parts.Sources {
		if blocks := blocks[source.Name]; len(blocks) > 0 {
			l.running.Go(func() { l.mirror(ctx, source, blocks) })
		}
	}
}

func (l *leader) mirror(ctx context.Context, source inventory.Source, blocks []registry.Block) {
	poll := time.NewTicker(source.PollInterval)
	defer poll.Stop()
	failing := false
	for {
		listed, err := source.List(ctx, instance.Filter{})
		switch {
		case err == nil:
			for _, block := range blocks {
				l.PublishUnmanaged(block.Name, block.Nodes(l.parts.Wiring.Cluster, listed))
			}
		case !failing && ctx.Err() == nil:
			l.log.Warn("a registry block's provider cannot be listed, so its nodes stay as they are",
				"provider", source.Name, "error", fleet.NewScrubber(source.Secrets).Scrub(err.Error()))
		}
		failing = err != nil
		select {
		case <-poll.C:
		case <-ctx.Done():
			return
		}
	}
}
