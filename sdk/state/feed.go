package state

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Feed does the work of Provider.Watch for a provider that publishes its changes to it.
// The zero Feed is ready to use.
type Feed struct {
	mu       sync.Mutex
	watchers map[*watcher]struct{}
}

type watcher struct {
	prefix  string
	pending map[string]change // guarded by Feed.mu
	wake    chan struct{}
}

// change is the latest that happened to a key. A nil value is a deletion.
type change struct {
	version uint64
	value   []byte
}

// Publish passes a change on without waiting for any watcher.
// Call it in order of version, once Snapshot would show the change.
func (f *Feed) Publish(update Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		for _, record := range update.Put {
			w.note(record.Key, change{update.Version, record.Value})
		}
		for _, key := range update.Deleted {
			w.note(key, change{version: update.Version})
		}
		if len(w.pending) > 0 {
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
}

func (w *watcher) note(key string, latest change) {
	if strings.HasPrefix(key, w.prefix) {
		w.pending[key] = latest
	}
}

// Watch emits the provider's snapshot and then what is published, until ctx ends.
func (f *Feed) Watch(ctx context.Context, provider Provider, prefix string, emit func(Update)) error {
	// Subscribing before the snapshot misses nothing. Versions weed out what arrives both ways.
	w := f.subscribe(prefix)
	defer f.unsubscribe(w)
	snapshot, err := provider.Snapshot(ctx, prefix)
	if err != nil {
		return err
	}
	version := snapshot.Version
	emit(Update{Version: version, Put: snapshot.Records})
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		}
		if update := fold(f.take(w), version); update.Version > version {
			version = update.Version
			emit(update)
		}
	}
}

func (f *Feed) subscribe(prefix string) *watcher {
	w := &watcher{prefix: prefix, pending: map[string]change{}, wake: make(chan struct{}, 1)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers == nil {
		f.watchers = map[*watcher]struct{}{}
	}
	f.watchers[w] = struct{}{}
	return w
}

func (f *Feed) unsubscribe(w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, w)
}

func (f *Feed) take(w *watcher) map[string]change {
	f.mu.Lock()
	defer f.mu.Unlock()
	pending := w.pending
	w.pending = map[string]change{}
	return pending
}

// fold makes one update, in key order, of the changes that came after a version.
func fold(changes map[string]change, after uint64) Update {
	var update Update
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		latest := changes[key]
		if latest.version <= after {
			continue
		}
		update.Version = max(update.Version, latest.version)
		if latest.value == nil {
			update.Deleted = append(update.Deleted, key)
		} else {
			update.Put = append(update.Put, Record{Key: key, Value: latest.value})
		}
	}
	return update
}
