package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

const (
	reconnectInterval = 500 * time.Millisecond
	// maxListed is the most instances that status lists unasked.
	maxListed = 100
	// restFactor keeps a watch's searches of a large group to a small share of the core's time.
	restFactor = 10
)

func (a *app) statusCommand() *cobra.Command {
	var watch, all bool
	cmd := &cobra.Command{
		Use:   "status [GROUP]",
		Short: "Show every group, or one group with its instances",
		Long: `Show every group, or one group with its rollout, placements, open intents and instances.
An answer that is out of date shows its age.

Of a group with over 100 instances, it lists the first 100 that are not healthy, are out of
service, are protected, or have a notice. --all and --json list every one.`,
		Example: `  remuda status
  remuda status web --watch`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			subject := statusSubject{group: optional(args), whole: all || a.json}
			if watch {
				return a.watchStatus(ctx, subject)
			}
			view, err := subject.read(ctx, core, "")
			if err != nil {
				return err
			}
			return a.report(view.value, view.draw)
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes; with --json, one object a line")
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list every instance, even of a group with more than %d", maxListed))
	return cmd
}

// statusView is the status of the cluster or of one group.
type statusView struct {
	value  any
	draw   func(*display.Printer)
	cursor api.Cursor
	// search is how long the core took to find a large group's exceptions.
	search time.Duration
}

// statusSubject is a group, or with no name the cluster.
type statusSubject struct {
	group string
	// whole keeps every instance of a large group.
	whole bool
}

func (s statusSubject) read(ctx context.Context, core *api.Client, seen api.Cursor) (statusView, error) {
	read := api.Read{ChangedSince: seen}
	if s.group == "" {
		cluster, cursor, err := core.Status(ctx, read)
		return statusView{value: cluster, draw: func(p *display.Printer) { drawCluster(p, cluster, time.Now()) }, cursor: cursor}, err
	}
	if !s.whole {
		read.Limit = maxListed + 1
	}
	group, cursor, err := core.Group(ctx, s.group, read)
	if err != nil || s.whole || len(group.Instances) <= maxListed {
		return statusView{value: group, draw: func(p *display.Printer) { drawGroup(p, group, time.Now()) }, cursor: cursor}, err
	}
	began := time.Now()
	if len(group.Instances) == read.Limit { // otherwise an older core has sent them all
		group, _, err = core.Group(ctx, s.group, api.Read{Limit: read.Limit, Exceptions: true})
	}
	group.Instances = slices.DeleteFunc(group.Instances, func(i fleet.InstanceStatus) bool { return !i.IsException() })
	return statusView{draw: func(p *display.Printer) { drawLargeGroup(p, group, time.Now()) }, cursor: cursor, search: time.Since(began)}, err
}

func (a *app) watchStatus(ctx context.Context, subject statusSubject) error {
	live := a.human().Live()
	var seen api.Cursor
	var printed []byte
	err := a.stayConnected(ctx, func(core *api.Client) error {
		for {
			view, err := subject.read(ctx, core, seen)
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
			pause.For(ctx, restFactor*view.search)
		}
	}, func(lost error) {
		live.Show(func(p *display.Printer) { p.Paragraph(display.Yellow.Of("Reconnecting: "), lost.Error()) })
	})
	if errors.Is(err, fleet.ErrNotFound) && seen != "" {
		live.Show(func(p *display.Printer) { p.Line("Group %s is gone.", subject.group) })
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
