package api

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// longestHold bounds a long poll, since a status also grows stale with nothing changing.
	longestHold = 5 * time.Second
	// pace is the least time between two answers to one watcher, however busy the fleet.
	pace = 100 * time.Millisecond
)

// Cursor marks what one run of one core knew at some moment. The zero Cursor marks nothing.
type Cursor string

// SameCore reports whether both cursors come from the same run of the same core.
func (c Cursor) SameCore(other Cursor) bool {
	mine, _, _ := strings.Cut(string(c), ".")
	theirs, _, _ := strings.Cut(string(other), ".")
	return mine == theirs
}

// changes numbers the backend's changes, so that a client misses none between two requests.
type changes struct {
	backend Reader
	run     string

	mu    sync.Mutex
	count uint64
	next  <-chan struct{}
}

func newChanges(backend Reader) *changes {
	return &changes{backend: backend, run: rand.Text()[:10], next: backend.Changed()}
}

// now returns the present cursor, and a channel that is closed when it is outdated.
func (c *changes) now() (Cursor, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.next:
		c.count++
		c.next = c.backend.Changed()
	default:
	}
	return Cursor(c.run + "." + strconv.FormatUint(c.count, 10)), c.next
}

// pacer holds back an answer that has news. Its context ends when the answer is due.
type pacer func(context.Context)

func evenly(ctx context.Context) { <-ctx.Done() }

// await holds a client that has seen the present state until that changes, and returns the new cursor.
func (c *changes) await(ctx context.Context, seen Cursor, holdBack pacer) Cursor {
	current, outdated := c.now()
	if !seen.SameCore(current) {
		return current
	}
	paced, cancel := context.WithTimeout(ctx, pace)
	defer cancel()
	if seen == current {
		select {
		case <-outdated:
		case <-time.After(longestHold):
		case <-ctx.Done():
		}
	}
	holdBack(paced)
	current, _ = c.now()
	return current
}
