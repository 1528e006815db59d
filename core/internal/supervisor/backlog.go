package supervisor

import (
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/plan/effect"
)

// Bounds on the results that a backlog holds back.
const (
	maxHeld     = 128
	maxHoldTime = 5 * time.Second
)

// backlog hands on the results of hooks in batches while others are queueing to run. Each delivery costs a step
// and a write to the ledger, and a launch's intent names up to a thousand instances.
type backlog struct {
	deliver func(...effect.Result)

	mu         sync.Mutex
	unfinished int
	held       []effect.Result
	timer      *time.Timer
}

func (b *backlog) add() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unfinished++
}

// finish holds no more results than there are hooks in the queue, so the planner can refill that before it runs dry.
func (b *backlog) finish(result effect.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unfinished--
	b.held = append(b.held, result)
	if result.Failure != nil || len(b.held) >= min(b.unfinished-maxGroupHooks, maxHeld) {
		b.flush()
	} else if b.timer == nil {
		b.timer = time.AfterFunc(maxHoldTime, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.flush()
		})
	}
}

func (b *backlog) flush() {
	if b.timer != nil {
		b.timer.Stop()
	}
	// A destroy rests on what is observed after its hooks ended, which must be no older for their having been held.
	now := time.Now()
	for i := range b.held {
		b.held[i].EndedAt = now
	}
	b.deliver(b.held...)
	b.held, b.timer = nil, nil
}
