package registry

import (
	"context"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// The rest after a round grows with the instances that it compared, which bounds the publisher's share
// of a processor however often it is called: 100,000 instances are compared at most once a second.
const (
	minRest         = 10 * time.Millisecond
	restPerInstance = 10 * time.Microsecond
)

// round is one pass over the dirty owners.
type round struct {
	want    map[owner]content
	flushes []chan struct{}
	batch   batch
	// compared counts instances.
	compared int
	observed map[string]observation
}

func (p *Publisher) run(ctx context.Context) {
	retry := retrier{log: p.registry.log, job: "publishing status and nodes"}
	for p.due.wait(ctx) {
		if !p.registry.live.Load() {
			continue // there is nothing to compare with until the watch is back, which rings
		}
		r := p.beginRound()
		r.write(ctx)
		p.endRound(r)
		retry.after(ctx, r.batch.err)
		pause.For(ctx, max(minRest, time.Duration(r.compared)*restPerInstance))
	}
}

func (p *Publisher) beginRound() *round {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &round{
		want:     make(map[owner]content, len(p.dirty)),
		flushes:  p.flushes,
		batch:    batch{registry: p.registry},
		observed: map[string]observation{},
	}
	for o := range p.dirty {
		c, wanted := p.want[o]
		if !wanted {
			c.removed = p.retained[o.kind]
		}
		r.want[o] = c
	}
	clear(p.dirty)
	p.flushes = nil
	return r
}

func (p *Publisher) endRound(r *round) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failed := r.batch.err != nil
	for o := range r.want {
		if failed {
			p.dirty[o] = true
		}
		if o.kind != kindNode {
			continue
		}
		if seen, ok := r.observed[o.name]; !ok || failed {
			delete(p.observed, o.name)
		} else if seen != p.observed[o.name] {
			p.observed[o.name] = seen
			p.registry.Announce()
		}
	}
	if failed {
		p.flushes = append(p.flushes, r.flushes...)
		p.due.ring()
		return
	}
	for _, done := range r.flushes {
		close(done)
	}
}

// write puts nodes before statuses, so that whoever reads "steady" finds the nodes that make it so.
func (r *round) write(ctx context.Context) {
	for o, c := range r.want {
		switch {
		case r.batch.err != nil:
			return
		case c.removed:
			r.writeNodes(ctx, o, nil)
		case c.instances != nil:
			r.writeNodes(ctx, o, c.instances())
		}
	}
	for o, c := range r.want {
		if c.status != nil {
			r.writeStatus(ctx, *c.status)
		} else if c.removed && o.kind == kindNode {
			r.removeStatus(ctx, o.name)
		}
	}
	r.batch.send(ctx)
}

const unencodable = "skipping records that cannot be encoded"

func (r *round) writeNodes(ctx context.Context, o owner, instances []fleet.InstanceStatus) {
	registry := r.batch.registry
	r.compared += len(instances)
	mismatches, surplus := registry.mirror.diff(o, instances)
	for _, key := range surplus {
		r.batch.delete(ctx, key)
	}
	for _, m := range mismatches {
		if r.batch.err != nil {
			return
		}
		value, err := encode(m.want)
		if err != nil {
			registry.warnOnce(unencodable, m.key, err)
		} else if digest(value) != m.held { // text that is not UTF-8 never decodes to what was encoded
			r.batch.put(ctx, m.key, value)
		}
	}
}

func (r *round) writeStatus(ctx context.Context, status fleet.GroupStatus) {
	registry, key := r.batch.registry, kindGroup.key(status.Name)
	record, err := newGroupRecord(status)
	var value []byte
	if err == nil {
		value, err = encode(record)
	}
	if err != nil {
		registry.warnOnce(unencodable, key, err)
		return
	}
	r.observed[status.Name] = observation{Digest: record.Digest, At: status.ObservedAt.UTC()}
	if held, _ := registry.mirror.statusDigest(status.Name); held != record.Digest {
		r.batch.put(ctx, key, value)
	}
}

func (r *round) removeStatus(ctx context.Context, name string) {
	mirror := r.batch.registry.mirror
	if _, held := mirror.statusDigest(name); held {
		r.batch.delete(ctx, kindGroup.key(name))
	} else {
		mirror.forgetGroup(name)
	}
}
