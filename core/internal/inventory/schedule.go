package inventory

import (
	"context"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// minListGap and maxListGap bound the rest between lists that are asked for.
	minListGap = 10 * time.Millisecond
	maxListGap = time.Second
	firstRetry = 250 * time.Millisecond
	// maxSpacing is the longest between lists that are spaced by their size, and so the longest that an event
	// which the watch has lost can go unnoticed.
	maxSpacing = 10 * time.Minute
)

// Run lists and watches the provider until ctx ends.
func (v *Inventory) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watchStarted := false
	retry := firstRetry
	for ctx.Err() == nil {
		began := time.Now()
		ok := v.list(ctx, began)
		if ok && !watchStarted && instance.AbilitiesOf(v.Source.Provider).Watch {
			watchStarted = true
			watching.Go(func() { v.watch(ctx) })
		}
		if !ok {
			pause.For(ctx, min(retry, v.Source.PollInterval))
			retry = min(2*retry, time.Hour)
			continue
		}
		retry = firstRetry
		// A provider that is slow, or whose lists lag anyway, is asked less often.
		pause.For(ctx, min(minListGap+time.Since(began)+v.Source.Info().ListLag/10, maxListGap, v.Source.PollInterval))
		v.awaitNeed(ctx)
	}
}

// Refresh asks for a list that begins at or after the given time, which has come.
func (v *Inventory) Refresh(since time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if since.After(v.wantedAt) {
		v.wantedAt = since
		v.pokeLister()
	}
}

// AwaitList is Refresh that waits until such a list has ended, a list has failed, or ctx ends.
func (v *Inventory) AwaitList(ctx context.Context, since time.Time) {
	v.Refresh(since)
	for {
		v.mu.Lock()
		done, listed := !v.view.ListedAt.Before(since) || v.view.Failure != nil, v.listed
		v.mu.Unlock()
		if done {
			return
		}
		select {
		case <-listed:
		case <-ctx.Done():
			return
		}
	}
}

func (v *Inventory) pokeLister() {
	select {
	case v.poke <- struct{}{}:
	default:
	}
}

// spacing returns how much longer than a poll to rest after a list of so many instances.
func (v *Inventory) spacing(listed int) time.Duration {
	if !v.view.Watching {
		return 0
	}
	return max(min(time.Duration(listed)*v.Source.RestPerInstance, maxSpacing)-v.Source.PollInterval, 0)
}

// awaitNeed returns when the next list is due, or sooner if someone needs a newer one than the last.
func (v *Inventory) awaitNeed(ctx context.Context) {
	for ctx.Err() == nil {
		v.mu.Lock()
		needed, due := v.view.ListedAt.Before(v.wantedAt) || v.gap, v.view.ListedAt.Add(v.Source.PollInterval)
		if v.view.Watching {
			due = due.Add(v.view.Spacing)
		}
		v.mu.Unlock()
		if needed {
			return
		}
		select {
		case <-v.poke:
		case <-time.After(time.Until(due)):
			return
		case <-ctx.Done():
		}
	}
}

// expectList tells the groups, once a list that came early has taken a poll, to count its time from its start.
func (v *Inventory) expectList(began time.Time) (stop func() bool) {
	return time.AfterFunc(v.Source.PollInterval, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if rested := max(began.Sub(v.view.ListedAt)-v.Source.PollInterval, 0); v.view.ListedAt.Before(began) && rested < v.view.Spacing {
			v.view.Spacing = rested
			v.wakeAll()
		}
	}).Stop
}
