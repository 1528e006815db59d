// Package notify sends events to webhooks. They wait in the ledger's outbox until a receiver accepts them, so a
// new leader sends what the last one could not.
package notify

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// orphanLife is how long notifications are kept for a receiver that this core lacks. Another core may have it.
const orphanLife = 24 * time.Hour

// Outbox is where notifications wait.
type Outbox interface {
	Outbox() []fleet.Notification
	ChangeOutbox(add, drop []fleet.Notification) error
}

// Config is what a Notifier needs.
type Config struct {
	Cluster   string
	Receivers []fleet.Receiver
	Transport http.RoundTripper
	// Changed is called when the warnings change.
	Changed func()
	Log     hclog.Logger
}

// Notifier is a core's sender of notifications. None of its methods but Run waits.
type Notifier struct {
	couriers []*courier
	posted   chan struct{}

	mu sync.Mutex
	// unsaved holds, by receiver, what was posted and is not in the outbox yet.
	unsaved map[string][]fleet.Notification
}

// New returns a notifier that sends nothing until it is Run.
func New(config Config) *Notifier {
	n := &Notifier{posted: make(chan struct{}, 1), unsaved: map[string][]fleet.Notification{}}
	for _, receiver := range config.Receivers {
		n.couriers = append(n.couriers, &courier{Receiver: receiver, config: config, woken: make(chan struct{}, 1)})
	}
	return n
}

// Wants reports whether any receiver is to hear of an event.
func (n *Notifier) Wants(event fleet.Event) bool {
	return slices.ContainsFunc(n.couriers, func(c *courier) bool { return c.wants(event) })
}

// Address returns a notification for each event, which must have its ID, and each receiver that wants it.
func (n *Notifier) Address(events []fleet.Event) (addressed []fleet.Notification) {
	for _, c := range n.couriers {
		var own []fleet.Notification
		for _, event := range events {
			if c.wants(event) {
				own = append(own, fleet.Notification{Receiver: c.Name, Event: event})
			}
		}
		addressed = append(addressed, bounded(own)...)
	}
	return addressed
}

// Post has notifications put in the outbox soon. It is for those that go with no change to the ledger.
func (n *Notifier) Post(notifications []fleet.Notification) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, notification := range notifications {
		n.unsaved[notification.Receiver] = bounded(append(n.unsaved[notification.Receiver], notification))
		ring(n.posted)
	}
}

// Wake says that the outbox has gained something.
func (n *Notifier) Wake() {
	for _, c := range n.couriers {
		ring(c.woken)
	}
}

// Warnings has a sentence for each receiver that is failing.
func (n *Notifier) Warnings() []string {
	return lo.FilterMap(n.couriers, func(c *courier, _ int) (string, bool) {
		warning := c.warning.Load()
		return lo.FromPtr(warning), warning != nil
	})
}

// Run delivers one term's outbox until ctx ends.
func (n *Notifier) Run(ctx context.Context, outbox Outbox) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	for _, c := range n.couriers {
		couriers.Go(func() { c.run(ctx, outbox) })
	}
	orphans := slices.DeleteFunc(outbox.Outbox(), func(waiting fleet.Notification) bool {
		return time.Since(waiting.Event.Time) < orphanLife || slices.ContainsFunc(n.couriers, func(c *courier) bool { return c.Name == waiting.Receiver })
	})
	if len(orphans) > 0 {
		_ = outbox.ChangeOutbox(nil, orphans) // the next term tries again
	}
	for {
		select {
		case <-n.posted:
			n.save(ctx, outbox)
		case <-ctx.Done():
			return
		}
	}
}

func (n *Notifier) save(ctx context.Context, outbox Outbox) {
	n.mu.Lock()
	unsaved := slices.Concat(lo.Values(n.unsaved)...)
	clear(n.unsaved)
	n.mu.Unlock()
	if len(unsaved) == 0 {
		return
	}
	if err := outbox.ChangeOutbox(unsaved, nil); err != nil {
		n.Post(unsaved)
		pause.For(ctx, maxRetry)
	}
	n.Wake()
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
