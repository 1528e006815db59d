package inventory

import (
	"context"
	"errors"
	"time"

	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/instance"
)

// watch follows the provider's events until ctx ends. Polling covers for it whenever it is down.
func (v *Inventory) watch(ctx context.Context) {
	retry := firstRetry
	for ctx.Err() == nil {
		began := time.Now()
		err := v.Source.Provider.(instance.Watcher).Watch(ctx, v.filter(), v.takeEvents)
		v.mu.Lock()
		v.watched, v.gap, v.view.Watching = false, false, false
		v.pokeLister() // lists are no longer spaced
		v.wakeAll()
		v.mu.Unlock()
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		if time.Since(began) > v.Source.PollInterval {
			retry = firstRetry
		}
		pause.For(ctx, retry)
		retry = min(2*retry, max(v.Source.PollInterval, firstRetry))
	}
}

func (v *Inventory) takeEvents(changed []instance.Instance) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.watched {
		// Only a list from here on closes the gap before the watch.
		v.watched, v.gap = true, true
		v.pokeLister()
	}
	now := time.Now()
	for _, reported := range changed {
		// An event may be older than the lists that have lacked the instance for all their lag, so it revives nothing.
		r := v.records.Get(reported.ID)
		if r != nil && r.Absence != nil && v.view.ListedAt.Sub(r.Absence.Since) >= v.view.Info.ListLag && reported.State != instance.Gone {
			continue
		}
		if r := v.note(new(v.convert(v.view.Scope, reported, r)), now); r != nil {
			r.watchedIn, r.heardAt = v.round, now.Sub(v.epoch)
		}
	}
}
