package hetzner

import (
	"context"
	"sync"
	"time"
)

type rationKey struct{}

// ration holds a kind of read to a share of the rate limit. A read is paid for afterwards, so that its pages
// come close together however many there are.
type ration struct {
	share float64
	// credit is how far spending may run ahead.
	credit time.Duration

	mu     sync.Mutex
	paidAt time.Time
}

// admit waits for a read's turn, and returns the context for its requests.
func (r *ration) admit(ctx context.Context) (context.Context, error) {
	r.mu.Lock()
	due := r.paidAt.Add(-r.credit)
	r.mu.Unlock()
	return context.WithValue(ctx, rationKey{}, r), sleep(ctx, time.Until(due))
}

// cost is how long the ration takes to earn what the whole project earns in the given time.
func (r *ration) cost(earning time.Duration) time.Duration {
	return time.Duration(float64(earning) / r.share)
}

func (r *ration) spend(tick time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); r.paidAt.Before(now) {
		r.paidAt = now
	}
	r.paidAt = r.paidAt.Add(r.cost(tick))
}
