package inventory

import (
	"context"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// minListGap and maxListGap bound the rest between lists that are asked for.
	minListGap = 10 * time.Millisecond
	maxListGap = time.Second
	firstRetry = 250 * time.Millisecond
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
		v.awaitNeed(ctx, began.Add(v.Source.PollInterval))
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

// awaitNeed returns at the given time, or sooner if someone needs a newer list than the last.
func (v *Inventory) awaitNeed(ctx context.Context, until time.Time) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		v.mu.Lock()
		needed := v.view.ListedAt.Before(v.wantedAt) || v.watchedFrom > v.round
		v.mu.Unlock()
		if needed {
			return
		}
		select {
		case <-v.poke:
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (v *Inventory) filter() instance.Filter {
	return instance.Filter{Tags: map[string]string{instance.TagCluster: v.cluster}}
}

// list lists once. It reports whether that worked.
func (v *Inventory) list(ctx context.Context, began time.Time) bool {
	v.mu.Lock()
	v.round++
	v.mu.Unlock()
	listed, err := v.Source.List(ctx, v.filter())
	if ctx.Err() != nil {
		return false
	}
	info := v.Source.Info()

	v.mu.Lock()
	defer v.mu.Unlock()
	defer v.wakeAll()
	close(v.listed)
	v.listed = make(chan struct{})
	if err != nil {
		if v.view.Failure == nil {
			v.view.FailingSince = began
		}
		v.view.Failure = &fleet.Failure{Class: sdk.ClassOf(err), Message: v.scrub.Scrub(err.Error())}
		return false
	}
	if scope := v.Source.Type + ":" + info.Scope; scope != v.view.Scope {
		for _, r := range v.records {
			v.drop(r)
		}
		for _, g := range v.groups {
			g.changed, g.whole = nil, true
		}
		v.view.Scope = scope
	}
	v.view.Info, v.view.Abilities = info, instance.AbilitiesOf(v.Source.Provider)
	v.view.Failure, v.view.ListedAt = nil, began
	v.view.Watching = v.watchedFrom != 0 && v.watchedFrom <= v.round
	v.view.Lists++
	v.takeList(listed, began)
	return true
}

func (v *Inventory) takeList(listed []instance.Instance, began time.Time) {
	now, lag := time.Now(), v.view.Info.ListLag
	// What the watch said while the list was on its way, or within its lag before that, may be the newer word.
	overtaken := func(r *record) bool { return r.watchedAt.After(began.Add(-lag)) || r.watchedIn == v.round }
	for _, reported := range listed {
		r := v.records[reported.ID]
		// A list may lag by more than the one before it did, and so show a running instance as it was before.
		outrun := r != nil && r.State == instance.Running && reported.State == instance.Pending && r.runningAt.After(began.Add(-lag))
		if r == nil || !overtaken(r) && !outrun || reported.State == instance.Gone {
			r = v.note(reported, now)
		}
		if r != nil {
			r.listedIn = v.round
		}
	}
	remembrance := max(2*lag, minRemembrance)
	for _, r := range v.records {
		switch {
		case r.listedIn == v.round || overtaken(r):
		case r.State == instance.Gone && began.Sub(r.goneAt) > remembrance, r.Absence != nil && began.Sub(r.Absence.Since) > remembrance:
			v.drop(r)
		case r.State != instance.Gone && r.Absence == nil:
			v.miss(r, began)
		}
	}
}
