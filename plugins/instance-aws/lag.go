package aws

import (
	"maps"
	"sync"
	"time"
)

// lagWindow tells "EC2 does not show it yet" from "it is not there". A name's window opens when this
// process first hears of it, which is no earlier than EC2 made it. So a restart or a failover can
// lengthen the doubt, but never cut it short.
type lagWindow struct {
	lag time.Duration

	mu     sync.Mutex
	opened map[string]time.Time
	swept  time.Time
}

// keepClosed is how long a closed window is kept, so that a slow retry does not open it again.
const keepClosed = time.Hour

// open returns when the name's window opened, which is at the given time if it has had none.
func (w *lagWindow) open(name string, at time.Time) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.opened == nil {
		w.opened = map[string]time.Time{}
	}
	if at.Sub(w.swept) > keepClosed {
		maps.DeleteFunc(w.opened, func(_ string, opened time.Time) bool { return at.Sub(opened) > w.lag+keepClosed })
		w.swept = at
	}
	if _, ok := w.opened[name]; !ok {
		w.opened[name] = at
	}
	return w.opened[name]
}

// mayHide reports whether EC2's silence about the name, in a call made at the given time, may be only lag.
func (w *lagWindow) mayHide(name string, asked time.Time) bool {
	return max(asked.Sub(w.open(name, asked)), 0) < w.lag
}

// isOpen is mayHide for a name that has a window, and false for any other.
func (w *lagWindow) isOpen(name string, asked time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	opened, ok := w.opened[name]
	return ok && asked.Sub(opened) < w.lag
}

// hasClosed reports a name that had a window, which has run out.
func (w *lagWindow) hasClosed(name string, asked time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	opened, ok := w.opened[name]
	return ok && asked.Sub(opened) >= w.lag
}

func (w *lagWindow) close(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.opened, name)
}

// recentWrites lets this process read what it has written, while EC2 may still show what was there before.
type recentWrites struct {
	lag time.Duration

	mu     sync.Mutex
	byName map[string]written
}

type written struct {
	value string
	at    time.Time
}

func (w *recentWrites) write(names []string, value string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName == nil {
		w.byName = map[string]written{}
	}
	maps.DeleteFunc(w.byName, func(_ string, old written) bool { return time.Since(old.at) >= w.lag })
	for _, name := range names {
		w.byName[name] = written{value, time.Now()}
	}
}

func (w *recentWrites) read(name, listed string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last, ok := w.byName[name]; ok && time.Since(last.at) < w.lag {
		return last.value
	}
	return listed
}
