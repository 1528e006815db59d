// Package gossip is a state provider that keeps a copy of every record on every core, with no server.
//
// Memberlist finds the peers and encrypts what they say. Records travel directly: a write goes to each
// peer at once (link.go), and whatever a core missed it pulls by digest (repair.go).
package gossip

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

const (
	maxKey   = 32 << 10
	maxValue = 16 << 20
	// startWait is how long a starting core waits for its peers' records, so that its first answers are right.
	startWait = 2 * time.Second
	// collectInterval is the least that a tombstone is kept, and half the most.
	collectInterval = 30 * time.Minute
)

var errClosed = errors.New("the gossip provider is closed")

// host is the network and the wall clock that a provider runs on.
type host struct {
	listen listenFunc
	now    func() time.Time
}

type provider struct {
	now     func() time.Time
	disk    disk
	cluster *cluster
	repair  *repairer
	feed    state.Feed

	// mu also keeps changes in order on their way to the feed and the peers.
	mu      sync.RWMutex
	replica *replica.Replica
	// life ends when the provider is closed.
	life  context.Context
	close func() error
}

// New starts gossiping. It succeeds even if no other core answers, and keeps trying them.
func New(ctx context.Context, env sdk.Env, settings Settings) (state.Provider, error) {
	p, err := start(ctx, env, settings, host{listen: listen, now: time.Now})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func start(ctx context.Context, env sdk.Env, settings Settings, h host) (*provider, error) {
	config, err := settings.check(func(e endpoint) ([]netip.AddrPort, error) { return e.resolve(ctx) })
	if err != nil {
		return nil, err
	}
	p := &provider{now: h.now, disk: newDisk(env), replica: replica.New(replica.Origin(max(rand.Uint64(), 1)))}
	saved, err := p.disk.load()
	if err != nil {
		return nil, err
	}
	p.replica.Merge(saved)

	life, stop := context.WithCancel(context.Background())
	p.life = life
	p.cluster = newCluster(env.Log, config)
	p.repair = newRepairer(p.cluster, p.digest)
	if err := p.cluster.open(env, h.listen, p); err != nil {
		stop()
		return nil, err
	}
	var keeping sync.WaitGroup
	keeping.Go(func() { p.keep(life) })
	p.close = sync.OnceValue(func() error {
		p.mu.Lock()
		stop()
		p.mu.Unlock()
		var leaving sync.WaitGroup
		leaving.Go(p.cluster.close)
		defer leaving.Wait()
		keeping.Wait()
		return p.save()
	})

	caughtUp := make(chan struct{})
	joined := make(chan struct{})
	go p.cluster.rejoin(life, sync.OnceFunc(func() { close(joined) }))
	go p.repair.run(life, joined, sync.OnceFunc(func() { close(caughtUp) }))
	select {
	case <-caughtUp:
	case <-time.After(startWait):
	case <-ctx.Done():
	}
	return p, nil
}

// Close hands the last writes to the peers, leaves them and saves the snapshot.
func (p *provider) Close() error { return p.close() }

func (p *provider) Put(ctx context.Context, records []state.Record) error {
	for _, record := range records {
		if record.Key == "" || len(record.Key) > maxKey || len(record.Value) == 0 || len(record.Value) > maxValue {
			return sdk.Errorf(sdk.Invalid, "state record %.80q needs a key of 1 to %d bytes and a value of 1 to %d bytes",
				record.Key, maxKey, maxValue)
		}
	}
	return p.write(ctx, records)
}

func (p *provider) Delete(ctx context.Context, keys []string) error {
	records := make([]state.Record, len(keys))
	for i, key := range keys {
		records[i].Key = key
	}
	return p.write(ctx, records)
}

func (p *provider) write(ctx context.Context, records []state.Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	delta, update := p.replica.Write(p.now(), records)
	p.feed.Publish(update)
	if len(delta.Entries) > 0 {
		p.cluster.broadcast(delta)
	}
	return nil
}

func (p *provider) Snapshot(ctx context.Context, prefix string) (state.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return state.Snapshot{}, err
	}
	p.mu.RLock()
	version, records := p.replica.Records(prefix)
	p.mu.RUnlock()
	slices.SortFunc(records, func(a, b state.Record) int { return cmp.Compare(a.Key, b.Key) })
	return state.Snapshot{Version: version, Records: records}, nil
}

func (p *provider) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	err := p.feed.Watch(ctx, p, prefix, emit)
	if p.life.Err() != nil {
		return errClosed
	}
	return err
}
