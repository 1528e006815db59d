package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/idmap"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// minRemembrance is the least time that an instance is remembered as gone, so that no stale word revives it.
const minRemembrance = time.Minute

// pager is a provider that can hand a list over in pages, so that it is never held whole.
type pager interface {
	ListPages(ctx context.Context, filter instance.Filter, take func(page []instance.Instance)) error
}

// listing is a list on its way. Only what it says that is new is kept, and that counts only if it succeeds.
type listing struct {
	info  instance.Info
	scope string
	news  []*fleet.Instance
	size  int
}

func (v *Inventory) filter() instance.Filter {
	return instance.Filter{Tags: map[string]string{instance.TagCluster: v.cluster}}
}

// list lists once. It reports whether that worked.
func (v *Inventory) list(ctx context.Context, began time.Time) bool {
	v.mu.Lock()
	v.round++
	v.gap = false
	v.mu.Unlock()
	defer v.expectList(began)()
	l, err := v.fetch(ctx)
	if ctx.Err() != nil {
		return false
	}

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
	if l.scope != v.view.Scope {
		v.records = idmap.Map[*record]{}
		for name, g := range v.groups {
			g.records, g.changed, g.whole = nil, nil, true
			v.tidy(name)
		}
		v.view.Scope = l.scope
	}
	v.view.Info, v.view.Abilities = l.info, instance.AbilitiesOf(v.Source.Provider)
	v.view.Failure, v.view.ListedAt = nil, began
	v.view.Watching = v.watched && !v.gap
	v.view.Spacing = v.spacing(l.size)
	v.view.Lists++
	v.takeList(l.news, began)
	return true
}

func (v *Inventory) fetch(ctx context.Context) (l listing, err error) {
	if paged, ok := v.Source.Provider.(pager); ok {
		err = paged.ListPages(ctx, v.filter(), func(page []instance.Instance) { v.takePage(&l, page) })
		v.takePage(&l, nil) // there may have been none to give the scope
		return l, err
	}
	whole, err := v.Source.List(ctx, v.filter())
	v.takePage(&l, whole)
	return l, err
}

func (v *Inventory) takePage(l *listing, page []instance.Instance) {
	if l.scope == "" { // a plugin knows its scope only once it has answered
		l.info = v.Source.Info()
		l.scope = v.Source.Type + ":" + l.info.Scope
	}
	l.size += len(page)
	v.mu.Lock()
	defer v.mu.Unlock()
	if l.scope == v.view.Scope {
		l.scope = v.view.Scope // one copy of the text, which is also quicker to compare
	}
	var ahead []*record // lists tend to keep their order, and a guess costs less than a search among a million
	for _, reported := range page {
		var r *record
		if len(ahead) > 0 && ahead[0].ID == reported.ID {
			r, ahead = ahead[0], ahead[1:]
		} else if r = v.records.Get(reported.ID); r != nil {
			ahead = v.groups[r.Group].records[r.index+1:]
		}
		if next := v.convert(l.scope, reported, r); r == nil || *r.Instance != next {
			l.news = append(l.news, new(next))
		} else {
			r.listedIn = v.round
		}
	}
}

func (v *Inventory) takeList(news []*fleet.Instance, began time.Time) {
	now, lag, beganAt := time.Now(), v.view.Info.ListLag, began.Sub(v.epoch)
	// What the watch said while the list was on its way, or within its lag before that, may be the newer word.
	overtaken := func(r *record) bool { return r.watchedIn != 0 && r.heardAt > beganAt-lag || r.watchedIn == v.round }
	for _, next := range news {
		r := v.records.Get(next.ID)
		// A list may lag by more than the one before it did, and so show a running instance as it was before.
		outrun := r != nil && r.State == instance.Running && next.State == instance.Pending && r.runningAt > beganAt-lag
		if outrun {
			next = new(*r.Instance)
			next.Absence = nil // it does show that the instance is there
		}
		if r == nil || !overtaken(r) || next.State == instance.Gone || r.State == instance.Pending && next.State == instance.Running {
			r = v.note(next, now)
		}
		if r != nil {
			r.listedIn = v.round
		}
	}
	remembrance := max(2*lag, minRemembrance)
	for _, g := range v.groups {
		for _, r := range slices.Backward(g.records) { // a drop moves only the last
			switch {
			case r.listedIn == v.round || overtaken(r):
			case r.State == instance.Gone && beganAt-r.heardAt > remembrance, r.Absence != nil && began.Sub(r.Absence.Since) > remembrance:
				v.drop(r)
			case r.State != instance.Gone && r.Absence == nil:
				v.miss(r, began)
			}
		}
	}
}
