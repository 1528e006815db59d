package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

// update is a state.Update, with all but its nodes decoded. Data that could not be read is nil.
type update struct {
	// complete says that these are all the records there are, and first that none came before.
	complete, first bool

	nodes   []nodeRecord
	groups  map[string]*groupRecord
	cores   map[string]*heartbeat
	events  []fleet.Event
	deleted []string
}

// errYielded ends a watch, so that the next begins with all that the state holds.
var errYielded = errors.New("another core has taken over")

// follow feeds the mirror and the nodes until ctx ends.
func (r *Registry) follow(ctx context.Context) {
	retry := r.retrier("watching")
	first := true
	for ctx.Err() == nil {
		began, complete := time.Now(), true
		watch, stop := context.WithCancelCause(ctx)
		err := r.state.Watch(watch, "", func(raw state.Update) {
			u := r.decodeUpdate(raw)
			u.complete, u.first = complete, first
			if superseded := r.apply(u); superseded && r.nodes.yield() {
				stop(errYielded)
			}
			r.echoes.hear(raw)
			if complete {
				retry.end()
			}
			if first {
				close(r.loaded)
			}
			complete, first = false, false
		})
		stop(nil)
		r.live.Store(false)
		if errors.Is(context.Cause(watch), errYielded) {
			continue
		}
		if time.Since(began) > maxBackoff {
			retry.after(ctx, nil)
		}
		retry.after(ctx, cmp.Or(err, errors.New("the watch ended")))
	}
}

// apply reports whether the update shows that another core has led since this one did.
func (r *Registry) apply(u update) (superseded bool) {
	nodes := r.nodes.apply(u, r.warnUnreadable)
	touched, changed := r.mirror.apply(u, time.Now())
	if r.events.apply(u) || changed || nodes.changed {
		r.changed.fire()
	}
	r.live.Store(true)
	if u.complete {
		r.eventsDue.ring()
		r.beatDue.ring()
	}
	if publisher := r.publisher.Load(); publisher != nil {
		maps.Copy(touched, nodes.touched)
		publisher.recheck(touched, u.complete)
	}
	for name, beat := range u.cores {
		superseded = superseded || name != r.name && beat != nil && beat.Observed != nil && !u.complete
	}
	return superseded || nodes.superseded
}

func (r *Registry) decodeUpdate(raw state.Update) update {
	u := update{
		nodes:  make([]nodeRecord, 0, len(raw.Put)+len(raw.Deleted)),
		groups: map[string]*groupRecord{}, cores: map[string]*heartbeat{}, deleted: raw.Deleted,
	}
	for _, record := range raw.Put {
		var err error
		switch k, name := parseKey(record.Key); k {
		case kindNode, kindUnmanaged:
			u.nodes = append(u.nodes, nodeRecord{owner{k, name}, record.Key, record.Value})
		case kindGroup:
			u.groups[name], err = decode[groupRecord](record.Value)
		case kindCore:
			u.cores[name], err = r.decodeHeartbeat(record.Value)
		case kindEvent:
			var event *fleet.Event
			if event, err = decode[fleet.Event](record.Value); err == nil {
				event.ID = name
				u.events = append(u.events, *event)
			}
		}
		if err != nil {
			r.warnUnreadable(record.Key, err)
		}
	}
	for _, key := range raw.Deleted {
		if k, name := parseKey(key); k == kindNode || k == kindUnmanaged {
			u.nodes = append(u.nodes, nodeRecord{owner: owner{k, name}, key: key})
		}
	}
	return u
}

func (r *Registry) warnUnreadable(key string, err error) {
	if errors.Is(err, errNewer) {
		r.warnOnce("skipping state records in a newer format; upgrade this core", key, err)
	} else {
		r.warnOnce("skipping unreadable state records; the leader will rewrite those it needs", key, err)
	}
}
