package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

const reconnectInterval = 500 * time.Millisecond

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:               "status [GROUP]",
		Short:             "Show every group, or one group with its instances",
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			if watch {
				return a.watchStatus(ctx, optional(args))
			}
			view, err := readStatus(ctx, core, optional(args), "")
			if err != nil {
				return err
			}
			return a.report(view.value, view.draw)
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes; with --json, one object a line")
	return cmd
}

// statusView is the status of the cluster or of one group.
type statusView struct {
	value  any
	draw   func(*display.Printer)
	cursor api.Cursor
}

func readStatus(ctx context.Context, core *api.Client, name string, seen api.Cursor) (statusView, error) {
	if name == "" {
		cluster, cursor, err := core.Status(ctx, api.Read{ChangedSince: seen})
		return statusView{cluster, func(p *display.Printer) { drawCluster(p, cluster, time.Now()) }, cursor}, err
	}
	group, cursor, err := core.Group(ctx, name, api.Read{ChangedSince: seen})
	return statusView{group, func(p *display.Printer) { drawGroup(p, group, time.Now()) }, cursor}, err
}

func (a *app) watchStatus(ctx context.Context, name string) error {
	live := a.human().Live()
	var seen api.Cursor
	var printed []byte
	err := a.stayConnected(ctx, func(core *api.Client) error {
		for {
			view, err := readStatus(ctx, core, name, seen)
			if err != nil {
				return err
			}
			seen = view.cursor
			if !a.json {
				live.Show(view.draw)
			} else if line, err := json.Marshal(view.value); err == nil && !bytes.Equal(line, printed) {
				printed = line
				_, _ = a.stdout.Write(append(line, '\n'))
			}
			if err := a.stdout.Err(); err != nil {
				return err
			}
		}
	}, func(lost error) {
		live.Show(func(p *display.Printer) { p.Paragraph(display.Yellow.Of("Reconnecting: "), lost.Error()) })
	})
	if errors.Is(err, fleet.ErrNotFound) && seen != "" {
		live.Show(func(p *display.Printer) { p.Line("Group %s is gone.", name) })
		return nil
	}
	return err
}

// stayConnected runs follow, and again whenever the core goes away, until the user interrupts it.
// It tells lost once for each such spell.
func (a *app) stayConnected(ctx context.Context, follow func(*api.Client) error, lost func(error)) error {
	var lastLoss time.Time
	for {
		core, err := a.connect()
		if err == nil {
			err = follow(core)
			core.Close()
		}
		if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, api.ErrUnreachable) {
			return err
		}
		if time.Since(lastLoss) > 2*reconnectInterval {
			lost(err)
		}
		lastLoss = time.Now()
		select {
		case <-time.After(reconnectInterval):
		case <-ctx.Done():
			return nil
		}
	}
}
