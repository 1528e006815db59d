package gossip

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	rejoinInterval = 3 * time.Second
	// forgetAfter is how long a former peer that is not a seed keeps being tried.
	forgetAfter = 24 * time.Hour
)

// rejoin keeps trying the seeds and former peers that are not peers now, because memberlist alone never
// heals a partition. It calls settled on each success, and when a round has nothing left to try.
func (c *cluster) rejoin(ctx context.Context, settled func()) {
	for {
		var round sync.WaitGroup
		try := func(address netip.AddrPort) {
			round.Go(func() {
				if c.join(ctx, address) {
					settled()
				}
			})
		}
		for _, seed := range c.config.seeds {
			round.Go(func() {
				for _, address := range c.resolveSeed(ctx, seed) {
					try(address)
				}
			})
		}
		for _, address := range c.formerPeers() {
			try(address)
		}
		go func() {
			round.Wait()
			settled()
		}()
		select {
		case <-ctx.Done():
			return
		case <-time.After(rejoinInterval):
		}
	}
}

func (c *cluster) resolveSeed(ctx context.Context, seed endpoint) []netip.AddrPort {
	ctx, cancel := context.WithTimeout(ctx, rejoinInterval)
	defer cancel()
	addresses, err := seed.resolve(ctx)
	if err != nil {
		c.warnings.raise(seed.host, "cannot resolve a name in join; still trying", "name", seed.host, "error", err)
		return nil
	}
	c.warnings.clear(seed.host)
	if c.config.keyring == nil && slices.ContainsFunc(addresses, func(a netip.AddrPort) bool { return offLoopback(a.Addr()) }) {
		c.warnings.raise("keys for "+seed.host, "not joining a core off loopback without keys", "name", seed.host)
		return nil
	}
	return addresses
}

// heardFrom has a stranger joined. That is a peer from before this core restarted, too quickly to be missed.
func (c *cluster) heardFrom(address netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[address] == nil {
		c.lost[address] = time.Now()
	}
}

func (c *cluster) formerPeers() []netip.AddrPort {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.lost, func(_ netip.AddrPort, at time.Time) bool { return time.Since(at) > forgetAfter })
	return slices.Collect(maps.Keys(c.lost))
}

// join reports whether it joined the address. It skips one that is a peer or is being tried already.
func (c *cluster) join(ctx context.Context, address netip.AddrPort) bool {
	c.mu.Lock()
	skip := ctx.Err() != nil || address == c.self || c.links[address] != nil || c.joining[address]
	if !skip {
		c.joining[address] = true
	}
	c.mu.Unlock()
	if skip {
		return false
	}
	_, err := c.members.Join([]string{address.String()})
	c.mu.Lock()
	delete(c.joining, address)
	c.mu.Unlock()
	if err != nil && ctx.Err() == nil {
		c.reportJoin(address, err)
	}
	return err == nil
}

// reportJoin reads the error's text, since memberlist keeps nothing else of its cause.
func (c *cluster) reportJoin(address netip.AddrPort, err error) {
	cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "1 error occurred:\n\t*")), " ")
	if strings.Contains(cause, "dial ") || strings.Contains(cause, "timeout") {
		c.warnings.raise(address.String(), "cannot reach a core; still trying", "address", address.String(), "error", cause)
		return
	}
	c.warnings.raise(refusedBy(address), "a core refused to gossip; check that it has the same cluster name and keys",
		"address", address.String(), "error", cause)
}

// refusedBy names the warning that a core would not gossip.
func refusedBy(address netip.AddrPort) string { return "refused by " + address.String() }
