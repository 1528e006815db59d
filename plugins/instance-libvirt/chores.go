package libvirt

import (
	"context"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
)

const (
	// A domain with work left is looked at again after these pauses, the first of which doubles up to the second.
	firstPause   = 100 * time.Millisecond
	longestPause = time.Second
	// failurePause spares the log, and a host that is down.
	failurePause = 5 * time.Second
	// reviewInterval is the least time between sweeps, and between checks of addresses that are known.
	reviewInterval = time.Minute
)

// chores does what takes longer than a call: waiting for addresses and shutdowns, and clearing up after a plugin
// that was killed. Only calls and lists set it to work, so the plugin of a core that does not lead changes nothing.
type chores struct {
	p      *provider
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu sync.Mutex
	// again has a key for each domain that is being tended, and says whether it has been added since the last look.
	again      map[string]bool
	reviewedAt time.Time
}

func (p *provider) startChores(ctx context.Context) *chores {
	c := &chores{p: p, again: map[string]bool{}}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return c
}

func (c *chores) stop() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.work.Wait()
}

// review takes on what a list shows to be left.
func (c *chores) review(all []*domain) {
	c.mu.Lock()
	thorough := time.Since(c.reviewedAt) >= reviewInterval && c.ctx.Err() == nil
	if thorough {
		c.reviewedAt = time.Now()
		c.work.Go(func() {
			c.report("sweeping the pool failed", c.p.hosts.briefly(c.ctx, func(h *host) error { return c.p.sweep(c.ctx, h) }))
		})
	}
	c.mu.Unlock()
	for _, d := range all {
		if d.unsettled() || thorough && d.seeksAddress() {
			c.add(d.id)
		}
	}
}

// add has a domain looked at until it is settled.
func (c *chores) add(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, tended := c.again[id]
	if c.again[id] = true; !tended && c.ctx.Err() == nil {
		c.work.Go(func() { c.tend(id) })
	}
}

func (c *chores) tend(id string) {
	for pause := firstPause; c.sleep(pause); pause = min(2*pause, longestPause) {
		c.mu.Lock()
		c.again[id] = false
		c.mu.Unlock()

		settled, err := c.p.advance(c.ctx, id)
		if err != nil {
			// The next list brings the domain back, if this core still leads.
			c.report("finishing work on a domain failed", err, "id", id)
			c.sleep(failurePause)
		}
		if (settled || err != nil) && c.drop(id) {
			return
		}
	}
}

func (c *chores) drop(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.again[id] {
		return false
	}
	delete(c.again, id)
	return true
}

func (c *chores) sleep(pause time.Duration) bool {
	select {
	case <-c.ctx.Done():
	case <-time.After(pause):
	}
	return c.ctx.Err() == nil
}

func (c *chores) report(what string, err error, pairs ...any) {
	if err != nil && c.ctx.Err() == nil {
		c.p.log.Warn(what, append(pairs, "error", err)...)
	}
}

// unsettled leaves out a launch that its core may yet repeat.
func (d *domain) unsettled() bool {
	if d.unborn() {
		return d.Launching.overdue()
	}
	return d.Launching != nil || d.Removing != nil || d.stopping != nil || d.awaitsAddress()
}

// advance takes the next step that a domain's metadata asks for. The power button is thus pressed again and again,
// since a guest that is still booting misses it.
func (p *provider) advance(ctx context.Context, id string) (settled bool, err error) {
	err = p.exclusively(ctx, id, func() error {
		return p.hosts.briefly(ctx, func(h *host) error {
			d, err := h.find(id)
			if settled = d == nil || !d.unsettled(); d == nil {
				return err
			}
			switch {
			case d.unborn() && d.Launching.overdue():
				return p.remove(ctx, h, d)
			case d.unborn():
				return nil
			case d.Launching != nil:
				return p.seal(ctx, h, d)
			case d.Removing != nil:
				return p.carryOnRemoval(ctx, h, d)
			case d.stopping != nil:
				_, err = h.shutDown(d, d.stopping)
			case d.seeksAddress():
				err = h.learnAddress(d)
			}
			return err
		})
	})
	return settled, except(err, virt.ErrNoDomain)
}
