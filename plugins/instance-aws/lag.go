package aws

import (
	"maps"
	"sync"
	"time"
)

// lagWindow remembers when names were first seen, to tell "EC2 does not show it yet" from "it is not there".
type lagWindow struct {
	lag time.Duration

	mu      sync.Mutex
	started map[string]time.Time
	swept   time.Time
}

// keepClosed is how long a closed window is kept, so that a slow retry does not start it again.
const keepClosed = time.Hour

// start opens the window of each name that has had none.
func (w *lagWindow) start(names ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if w.started == nil {
		w.started = map[string]time.Time{}
	}
	if now.Sub(w.swept) > keepClosed {
		maps.DeleteFunc(w.started, func(_ string, at time.Time) bool { return now.Sub(at) > w.lag+keepClosed })
		w.swept = now
	}
	for _, name := range names {
		if _, ok := w.started[name]; !ok {
			w.started[name] = now
		}
	}
}

// isOpen reports whether EC2's silence about the name, in a call made at the given time, may be only lag.
func (w *lagWindow) isOpen(name string, asked time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, ok := w.started[name]
	return ok && asked.Sub(at) < w.lag
}
