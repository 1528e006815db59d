package hetzner

import (
	"maps"
	"sync"
	"time"
)

// expiring is a map that forgets an entry some time after it was put. It is safe for concurrent use.
type expiring[K comparable, V any] struct {
	life time.Duration

	mu      sync.Mutex
	entries map[K]dated[V]
	sweptAt time.Time
}

type dated[V any] struct {
	value V
	at    time.Time
}

func newExpiring[K comparable, V any](life time.Duration) *expiring[K, V] {
	return &expiring[K, V]{life: life, entries: map[K]dated[V]{}}
}

func (e *expiring[K, V]) put(key K, value V) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.sweptAt) > e.life {
		e.sweep()
	}
	e.entries[key] = dated[V]{value, time.Now()}
}

func (e *expiring[K, V]) get(key K) (value V, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if entry, ok := e.entries[key]; ok && time.Since(entry.at) <= e.life {
		return entry.value, true
	}
	return value, false
}

func (e *expiring[K, V]) all() map[K]V {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sweep()
	all := make(map[K]V, len(e.entries))
	for key, entry := range e.entries {
		all[key] = entry.value
	}
	return all
}

func (e *expiring[K, V]) forget(key K) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.entries, key)
}

func (e *expiring[K, V]) clear() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.entries)
}

func (e *expiring[K, V]) sweep() {
	e.sweptAt = time.Now()
	maps.DeleteFunc(e.entries, func(_ K, entry dated[V]) bool { return e.sweptAt.Sub(entry.at) > e.life })
}
