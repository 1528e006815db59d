package gossip

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
)

const (
	// repairInterval is how often a core that suspects nothing checks with a random peer.
	repairInterval = time.Second
	// repairRest protects the peers, for whom each pull may mean a copy of all records.
	repairRest = 10 * time.Millisecond
	// replyPatience is how long a peer may be silent before the next is asked. A late reply still counts.
	replyPatience = 2 * time.Second
)

// repairer pulls what this core has missed. It asks one peer at a time, so that a core
// that lacks everything receives it once and not from everyone.
type repairer struct {
	cluster *cluster
	digest  func() replica.Digest
	wake    chan struct{}

	mu sync.Mutex
	// wanted holds the peers that probably have news, in turn.
	wanted  []netip.AddrPort
	current *pull
}

// pull is a request that awaits its reply.
type pull struct {
	peer           netip.AddrPort
	progress, done chan struct{}
}

func newRepairer(c *cluster, digest func() replica.Digest) *repairer {
	return &repairer{cluster: c, digest: digest, wake: make(chan struct{}, 1)}
}

// signal wakes whoever waits on a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// run pulls from when joined is closed until ctx ends. It calls idle whenever no peer is wanted.
func (r *repairer) run(ctx context.Context, joined <-chan struct{}, idle func()) {
	select {
	case <-joined:
	case <-ctx.Done():
	}
	routine := time.NewTicker(repairInterval)
	defer routine.Stop()
	for ctx.Err() == nil {
		if p := r.begin(); p != nil {
			r.await(ctx, p)
			time.Sleep(repairRest)
			continue
		}
		idle()
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-routine.C:
			if peers := r.cluster.peers(); len(peers) > 0 {
				r.want(peers[rand.N(len(peers))])
			}
		}
	}
}

func (r *repairer) want(peer netip.AddrPort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.wanted, peer) {
		r.wanted = append(r.wanted, peer)
	}
	signal(r.wake)
}

func (r *repairer) begin() *pull {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = nil
	if len(r.wanted) > 0 {
		r.current = &pull{peer: r.wanted[0], progress: make(chan struct{}, 1), done: make(chan struct{}, 1)}
		r.wanted = r.wanted[1:]
	}
	return r.current
}

func (r *repairer) await(ctx context.Context, p *pull) {
	go func() {
		digest := r.digest()
		if r.cluster.isOutdated(p.peer) {
			digest = digest.WithoutHorizon()
		}
		if !r.cluster.send(p.peer, wire.Message{Kind: wire.Request, Digest: digest}) {
			signal(p.done)
		}
	}()
	for {
		select {
		case <-p.progress:
			continue
		case <-p.done:
		case <-time.After(replyPatience):
		case <-ctx.Done():
		}
		return
	}
}

// progressed notes that part of a long message has come from a peer.
func (r *repairer) progressed(peer netip.AddrPort) {
	if p := r.pullFrom(peer); p != nil {
		signal(p.progress)
	}
}

func (r *repairer) answered(peer netip.AddrPort) {
	if p := r.pullFrom(peer); p != nil {
		signal(p.done)
	}
}

func (r *repairer) pullFrom(peer netip.AddrPort) *pull {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil && r.current.peer == peer {
		return r.current
	}
	return nil
}
