package libvirt

import (
	"context"
	"reflect"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda/remuda/sdk/instance"
)

// heartbeat is how often a quiet watch makes sure that the host is still there.
const heartbeat = 10 * time.Second

// subscribe gives the IDs of the domains that have these events, until ctx ends.
func (h *host) subscribe(ctx context.Context, kinds ...virt.DomainEventID) (<-chan string, error) {
	ids := make(chan string)
	for _, kind := range kinds {
		events, err := h.SubscribeEvents(ctx, kind, nil)
		if err != nil {
			return nil, err
		}
		go func() {
			// go-libvirt ends the subscription only if its channel is read to the end.
			for event := range events {
				select {
				case ids <- subjectOf(event):
				case <-ctx.Done():
				}
			}
		}()
	}
	return ids, nil
}

func subjectOf(event any) string {
	switch e := event.(type) {
	case *virt.DomainEventCallbackLifecycleMsg:
		return idOf(e.Msg.Dom.UUID)
	case *virt.DomainEventCallbackRebootMsg:
		return idOf(e.Msg.Dom.UUID)
	case *virt.DomainEventCallbackMetadataChangeMsg:
		return idOf(e.Dom.UUID)
	}
	return ""
}

// Watch takes an event only as a reason to look at its domain again.
func (p *provider) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h, err := p.hosts.connect(ctx)
	if err != nil {
		return err
	}
	defer h.close()
	w := watch{host: h, filter: filter, seen: map[string]instance.Instance{}}

	var changed <-chan string
	if err := w.briefly(ctx, func(h *host) (err error) {
		if changed, err = h.subscribe(ctx, virt.DomainEventIDLifecycle, virt.DomainEventIDMetadataChange); err != nil {
			return err
		}
		all, err := h.domains()
		for _, d := range all {
			w.note(d.id, d)
		}
		return err
	}); err != nil {
		return err
	}
	emit(nil)
	for err == nil {
		select {
		case id := <-changed:
			var d *domain
			if err = w.briefly(ctx, func(h *host) (err error) { d, err = h.find(id); return err }); err == nil {
				if view, news := w.note(id, d); news {
					emit([]instance.Instance{view})
				}
			}
		case <-time.After(heartbeat):
			err = w.briefly(ctx, ping)
		case <-h.wire.life.Done():
			err = h.broken()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func ping(h *host) error {
	_, err := h.ConnectGetLibVersion()
	return err
}

type watch struct {
	host   *host
	filter instance.Filter
	// seen is the last view of each selected domain.
	seen map[string]instance.Instance
}

func (w watch) briefly(ctx context.Context, work func(*host) error) error {
	ctx, cancel := withTimeout(ctx, readTimeout)
	defer cancel()
	return w.host.use(ctx, work)
}

// note takes in a look at a domain, which is nil if it is gone, and reports whether that is news.
func (w watch) note(id string, d *domain) (view instance.Instance, news bool) {
	last, known := w.seen[id]
	if d == nil {
		delete(w.seen, id)
		last.State, last.Impaired, last.Detail = instance.Gone, false, ""
		return last, known
	}
	if view = d.view(); !w.filter.Matches(view) {
		delete(w.seen, id)
		return view, false
	}
	if !d.listed() {
		return view, false
	}
	w.seen[id] = view
	return view, !reflect.DeepEqual(view, last)
}
