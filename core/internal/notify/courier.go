package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

const (
	// A receiver is sent up to burst messages at once, and from then on one in each gap.
	burst = 20
	gap   = 5 * time.Second
	// A failed delivery is tried again after minRetry, doubling to maxRetry.
	minRetry = 500 * time.Millisecond
	maxRetry = 30 * time.Second
)

// courier delivers to one receiver, oldest first.
type courier struct {
	fleet.Receiver
	config Config
	woken  chan struct{}
	// warning is nil unless the last delivery failed.
	warning atomic.Pointer[string]
}

func (c *courier) wants(event fleet.Event) bool {
	return slices.Contains(c.Events, event.Type) || len(c.Events) == 0 && event.Level == fleet.Warning
}

func (c *courier) run(ctx context.Context, outbox Outbox) {
	defer c.warning.Store(nil)
	allowance := rate.NewLimiter(rate.Every(gap), burst)
	var retry time.Duration
	var failingSince time.Time
	for ctx.Err() == nil {
		waiting := slices.DeleteFunc(outbox.Outbox(), func(n fleet.Notification) bool { return n.Receiver != c.Name })
		if len(waiting) == 0 {
			select {
			case <-c.woken:
			case <-ctx.Done():
			}
			continue
		}
		// With its allowance spent, a receiver hears of all that is waiting in one message.
		err := c.attend(ctx, outbox, waiting, allowance.Tokens() < 2)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			retry, failingSince = 0, time.Time{}
			c.warn(nil)
			allowance.Reserve()
			pause.For(ctx, time.Duration((1-allowance.Tokens())*float64(gap)))
		default:
			if retry == 0 {
				failingSince = time.Now()
				c.config.Log.Warn("a notification cannot be delivered; retrying", "notify", c.Name, "error", err)
			}
			c.warn(new(fmt.Sprintf("notify %q has been failing since %s, so its messages wait: %v", c.Name, failingSince.UTC().Format("2006-01-02 15:04:05 UTC"), err)))
			retry = min(max(2*retry, minRetry), maxRetry)
			pause.For(ctx, retry)
		}
	}
}

// attend tries to deliver the oldest notification, having first folded what is too much.
func (c *courier) attend(ctx context.Context, outbox Outbox, waiting []fleet.Notification, asOne bool) error {
	shorter := bounded(waiting)
	if asOne && len(waiting) > 1 {
		shorter = []fleet.Notification{fold(waiting)}
	}
	if kept := len(shorter) - 1; len(shorter) < len(waiting) {
		if err := outbox.ChangeOutbox(shorter[kept:], waiting[kept:]); err != nil {
			return err
		}
	}
	oldest := shorter[:1]
	switch err := c.deliver(ctx, oldest[0]); {
	case err == nil:
		return outbox.ChangeOutbox(nil, oldest)
	case errors.Is(err, errMessageRefused) && oldest[0].Folded == nil:
		// It would hold up all the others for ever. Its summary is shorter, and has less of its text.
		return errors.Join(err, outbox.ChangeOutbox([]fleet.Notification{fold(oldest)}, oldest))
	default:
		return err
	}
}

func (c *courier) warn(warning *string) {
	if old := c.warning.Swap(warning); old != nil || warning != nil {
		c.config.Changed()
	}
}
