package registry

import (
	"context"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// rest lets a burst of changes share a write.
const rest = 10 * time.Millisecond

// round is one pass over the dirty owners. It writes at most a batch of each one's nodes, so that a large group
// holds up no other.
type round struct {
	publisher *Publisher
	want      map[owner]content
	batch     batch
	backlogs  []backlog
	// unfinished holds the owners that have more nodes to write.
	unfinished map[owner]bool
	observed   map[string]observation
}

func (p *Publisher) run(ctx context.Context) {
	retry := p.registry.retrier("publishing status and nodes")
	defer retry.end()
	for p.due.wait(ctx) {
		if !p.registry.live.Load() {
			continue // there is nothing to compare with until the watch is back, which rings
		}
		r := p.beginRound()
		r.write(ctx)
		p.endRound(r)
		if retry.after(ctx, r.batch.err); len(r.unfinished) == 0 {
			pause.For(ctx, rest)
		}
	}
}

func (p *Publisher) beginRound() *round {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &round{
		publisher:  p,
		want:       make(map[owner]content, len(p.dirty)),
		batch:      batch{registry: p.registry},
		unfinished: map[owner]bool{},
		observed:   map[string]observation{},
	}
	for o := range p.dirty {
		if r.want[o] = p.wanted(o); r.want[o].removed {
			p.empty(o)
		}
	}
	p.dirty = map[owner]bool{} // clearing would cost as much as the most that it has held
	return r
}

func (p *Publisher) endRound(r *round) {
	failed := r.batch.err != nil
	if failed {
		for _, b := range r.backlogs {
			p.registry.nodes.restore(b)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for o := range r.want {
		if failed || r.unfinished[o] {
			p.dirty[o] = true
			p.due.ring()
		} else if p.wanted(o).removed {
			p.registry.nodes.release(o)
		}
		if o.kind != kindNode {
			continue
		}
		switch seen, ok := r.observed[o.name]; {
		case failed || !ok && !r.unfinished[o]:
			delete(p.observed, o.name)
		case ok && seen != p.observed[o.name]:
			p.observed[o.name] = seen
			p.registry.Announce()
		}
	}
}

// write puts nodes before statuses, so that whoever reads "steady" finds the nodes that make it so.
func (r *round) write(ctx context.Context) {
	for o := range r.want {
		if r.batch.err != nil {
			return
		}
		r.writeNodes(ctx, o)
	}
	for o, c := range r.want {
		switch {
		case c.status != nil && (c.status.Phase != fleet.Steady || !r.unfinished[o]):
			r.writeStatus(ctx, c)
		case c.removed && o.kind == kindNode && !r.unfinished[o]:
			r.removeStatus(ctx, o.name)
		}
	}
	r.batch.send(ctx)
}

const unencodable = "skipping records that cannot be encoded"

func (r *round) writeNodes(ctx context.Context, o owner) {
	b := r.batch.registry.nodes.takeBacklog(r.publisher, o, maxBatchKeys)
	if b.more {
		r.unfinished[o] = true
	}
	if len(b.puts)+len(b.deletes) > 0 {
		r.backlogs = append(r.backlogs, b)
	}
	for _, key := range b.deletes {
		r.batch.delete(ctx, key)
	}
	for _, record := range b.puts {
		r.batch.put(ctx, record.Key, record.Value)
	}
}

func (r *round) writeStatus(ctx context.Context, c content) {
	registry, name := r.batch.registry, c.status.Name
	sum, err := c.digest()
	if held, _ := registry.mirror.statusDigest(name); err == nil && held != sum {
		var value []byte
		if value, err = encode(groupRecord{Digest: sum, Status: *c.status}); err == nil {
			r.batch.put(ctx, kindGroup.key(name), value)
		}
	}
	if err != nil {
		registry.warnOnce(unencodable, kindGroup.key(name), err)
		return
	}
	r.observed[name] = observation{Digest: sum, At: c.status.ObservedAt.UTC()}
}

func (r *round) removeStatus(ctx context.Context, name string) {
	mirror := r.batch.registry.mirror
	if _, held := mirror.statusDigest(name); held {
		r.batch.delete(ctx, kindGroup.key(name))
	} else {
		mirror.forgetGroup(name)
	}
}
