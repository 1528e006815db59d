package process

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// The patrol slows a little with each instance, which bounds its share of a processor.
const (
	patrolInterval    = 50 * time.Millisecond
	patrolPerInstance = 250 * time.Microsecond
)

var errClosed = errors.New("the provider is closed")

// snapshot is every recorded instance, at one revision of the store.
type snapshot struct {
	revision  int
	instances []instance.Instance
	live      int
	// restarting names the instances whose last run has yet to end.
	restarting []string
	// stale is closed when there is a newer snapshot.
	stale chan struct{}
}

func (p *provider) publish() {
	old := p.latest.Load()
	if old.revision == p.store.revision {
		return
	}
	fresh := &snapshot{revision: p.store.revision, stale: make(chan struct{})}
	for _, r := range p.store.Records {
		fresh.instances = append(fresh.instances, r.view(p.dir))
		if r.State != instance.Gone {
			fresh.live++
		}
		if r.Goal == goalRestart {
			fresh.restarting = append(fresh.restarting, r.ID)
		}
	}
	p.latest.Store(fresh)
	close(old.stale)
}

// patrol observes at once when a child exits, and often besides: for the instances of other plugin
// processes, for what those processes change, and for the passing of time.
func (p *provider) patrol(ctx context.Context) {
	defer close(p.stopped)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(exits)
	failing := false
	for {
		select {
		case <-exits:
		case <-time.After(patrolInterval + time.Duration(p.latest.Load().live)*patrolPerInstance):
		case <-ctx.Done():
			return
		}
		err := p.transact(ctx, nil)
		if err != nil && !failing && ctx.Err() == nil {
			p.env.Log.Error("cannot observe instances", "error", err)
		}
		failing = err != nil
	}
}

func (p *provider) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	last := p.latest.Load()
	emit(nil)
	for {
		select {
		case <-last.stale:
		case <-p.stopped:
			return errClosed
		case <-ctx.Done():
			return ctx.Err()
		}
		next := p.latest.Load()
		if changed := changes(last, next, filter); len(changed) > 0 {
			emit(changed)
		}
		last = next
	}
}

func changes(last, next *snapshot, filter instance.Filter) (changed []instance.Instance) {
	before := map[string]instance.Instance{}
	for _, view := range last.instances {
		if filter.Matches(view) {
			before[view.ID] = view
		}
	}
	for _, view := range next.instances {
		old := before[view.ID]
		delete(before, view.ID)
		if filter.Matches(view) && (view.State != old.State || view.Detail != old.Detail || !maps.Equal(view.Tags, old.Tags)) {
			changed = append(changed, view)
		}
	}
	// A slow watcher may have missed all the time for which a gone instance was on record.
	for _, view := range before {
		if view.State != instance.Gone {
			view.State = instance.Gone
			changed = append(changed, view)
		}
	}
	return changed
}
