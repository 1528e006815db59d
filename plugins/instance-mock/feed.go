package mock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/remuda/remuda/sdk/instance"
)

// feed follows the journal, and tells watchers of each change once it is lag old.
type feed struct {
	cloud *cloud
	lag   time.Duration
	// upcoming holds the changes not yet published. It is used only inside the cloud's transactions.
	upcoming agenda
	stop     context.CancelFunc
	stopped  chan struct{}

	mu     sync.Mutex
	latest *bulletin
}

// bulletin is a link in a chain of news, which each watcher reads at its own pace.
type bulletin struct {
	// ready is closed once the other fields are set.
	ready   chan struct{}
	changed []instance.Instance
	err     error
	next    *bulletin
}

func openWithFeed(ctx context.Context, dir string, lag time.Duration) (*cloud, *feed, error) {
	f := &feed{lag: lag, stopped: make(chan struct{}), latest: &bulletin{ready: make(chan struct{})}}
	history := time.Now().Add(-lag)
	c, err := openCloud(ctx, dir, func(at time.Time, m *machine) {
		if at.After(history) {
			f.upcoming.add(at, m)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	writes, err := fsnotify.NewWatcher()
	if err == nil {
		if err = writes.Add(c.journal.file.Name()); err != nil {
			writes.Close()
		}
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("following the journal, which watch = false would avoid: %w", err), c.close())
	}
	f.cloud = c
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(f.stopped)
		defer writes.Close()
		f.follow(ctx, writes)
	}()
	return c, f, nil
}

func (f *feed) close() {
	f.stop()
	<-f.stopped
}

func (f *feed) follow(ctx context.Context, writes *fsnotify.Watcher) {
	for ctx.Err() == nil {
		var changed []instance.Instance
		var due <-chan time.Time
		err := f.cloud.transact(ctx, func() error {
			then := f.cloud.now.Add(-f.lag)
			changed = f.changesUntil(then)
			if len(f.upcoming) > 0 {
				due = time.After(f.upcoming[0].at.Sub(then))
			}
			return nil
		})
		if len(changed) > 0 || err != nil {
			f.publish(changed, err)
		}
		select {
		case <-writes.Events:
		case <-writes.Errors: //nolint:errcheck // Events were dropped, and reading the journal makes up for them.
		case <-due:
		case <-ctx.Done():
		}
	}
}

func (f *feed) changesUntil(then time.Time) (changed []instance.Instance) {
	seen := map[*machine]bool{}
	for m := f.upcoming.next(then); m != nil; m = f.upcoming.next(then) {
		if view, listed := m.listedAt(then); listed && !seen[m] {
			seen[m] = true
			changed = append(changed, view)
		}
	}
	return changed
}

func (f *feed) publish(changed []instance.Instance, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.latest
	f.latest = &bulletin{ready: make(chan struct{})}
	b.changed, b.err, b.next = changed, err, f.latest
	close(b.ready)
}

func (f *feed) watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	f.mu.Lock()
	b := f.latest
	f.mu.Unlock()
	emit(nil)
	for ; ; b = b.next {
		select {
		case <-b.ready:
		case <-f.stopped:
			return errors.New("the provider is closed")
		case <-ctx.Done():
			return ctx.Err()
		}
		if b.err != nil {
			return b.err
		}
		var selected []instance.Instance
		for _, view := range b.changed {
			if filter.Matches(view) {
				selected = append(selected, view)
			}
		}
		if len(selected) > 0 {
			emit(selected)
		}
	}
}
