package registry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

// update is a state.Update, decoded. Data that could not be read is nil.
type update struct {
	// complete says that these are all the records there are, and first that none came before.
	complete, first bool

	nodes   []nodeUpdate
	groups  map[string]*groupRecord
	cores   map[string]*heartbeat
	events  []fleet.Event
	deleted []string
}

type nodeUpdate struct {
	owner owner
	key   string
	node  heldNode
}

// follow feeds the mirror until ctx ends.
func (r *Registry) follow(ctx context.Context) {
	retry := retrier{log: r.log, job: "watching"}
	first := true
	for ctx.Err() == nil {
		began, complete := time.Now(), true
		err := r.state.Watch(ctx, "", func(raw state.Update) {
			u := r.decodeUpdate(raw)
			u.complete, u.first = complete, first
			r.apply(u)
			r.echoes.hear(raw)
			if first {
				close(r.loaded)
			}
			complete, first = false, false
		})
		r.live.Store(false)
		if time.Since(began) > maxBackoff {
			retry.after(ctx, nil)
		}
		retry.after(ctx, cmp.Or(err, errors.New("the watch ended")))
	}
}

func (r *Registry) apply(u update) {
	touched, changed := r.mirror.apply(u, time.Now())
	if r.events.apply(u) || changed {
		r.changed.fire()
	}
	r.live.Store(true)
	if u.complete {
		r.eventsDue.ring()
		r.beatDue.ring()
	}
	if publisher := r.publisher.Load(); publisher != nil {
		publisher.recheck(touched, u.complete)
	}
}

func (r *Registry) decodeUpdate(raw state.Update) update {
	u := update{groups: map[string]*groupRecord{}, cores: map[string]*heartbeat{}, deleted: raw.Deleted}
	for _, record := range raw.Put {
		var err error
		switch k, name := parseKey(record.Key); k {
		case kindNode, kindUnmanaged:
			node := heldNode{digest: digest(record.Value)}
			node.status, err = decode[fleet.InstanceStatus](record.Value)
			u.nodes = append(u.nodes, nodeUpdate{owner{k, name}, record.Key, node})
		case kindGroup:
			u.groups[name], err = decode[groupRecord](record.Value)
		case kindCore:
			u.cores[name], err = decode[heartbeat](record.Value)
		case kindEvent:
			var event *fleet.Event
			if event, err = decode[fleet.Event](record.Value); err == nil {
				event.ID = name
				u.events = append(u.events, *event)
			}
		}
		if errors.Is(err, errNewer) {
			r.warnOnce("skipping state records in a newer format; upgrade this core", record.Key, err)
		} else if err != nil {
			r.warnOnce("skipping unreadable state records; the leader will rewrite those it needs", record.Key, err)
		}
	}
	return u
}
