package pluginhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/schema"
)

// handle is the part that Instance, Elector and State share: it leads calls to the plugin's current run.
type handle struct {
	config Config
	source source
	times  *timing
	log    hclog.Logger
	stop   context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	now     condition
	changed chan struct{} // closed and replaced with each change of now
}

// condition is what a handle knows of its plugin at one moment.
type condition struct {
	link       *link // the latest run, which may have ended
	configured bool
	// problem says why calls cannot be made. If refused, it is the provider's own word, and is their error.
	problem  error
	refused  bool
	info     *pb.InstanceInfo
	restarts int
	closed   bool
}

func (c condition) running() bool { return !c.closed && c.link.life.Err() == nil }

func (h *handle) condition() (condition, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.now, h.changed
}

func (h *handle) update(change func(*condition)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.now)
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *handle) name() string {
	return fmt.Sprintf("the %s plugin %q", h.config.Plugin.Kind, h.config.Name)
}

// Schema describes what a user can write for the plugin, as of its latest run.
func (h *handle) Schema() schema.Plugin {
	now, _ := h.condition()
	return now.link.schema
}

// Status says whether the plugin runs, and what keeps it from working.
func (h *handle) Status() fleet.PluginStatus {
	now, _ := h.condition()
	status := fleet.PluginStatus{Kind: string(h.config.Plugin.Kind), Name: h.config.Name, Running: now.running(), Restarts: now.restarts}
	if status.Running && now.link.child != nil {
		status.PID = now.link.child.pid()
	}
	if !status.Running || !now.configured {
		status.Problem = now.why().Error()
	}
	return status
}

func (c condition) why() error {
	if c.closed {
		return errors.New("it has been closed")
	}
	return cmp.Or(c.problem, context.Cause(c.link.life), errors.New("it is still starting"))
}

// Close stops the plugin, which closes its provider first, and waits until it is gone.
func (h *handle) Close() error {
	h.update(func(c *condition) { c.closed = true })
	h.stop()
	<-h.done
	return nil
}

// await returns a link that can take a call, waiting briefly for a restart. After an error nothing was sent.
func (h *handle) await(ctx context.Context, needsProvider bool) (*link, error) {
	patience := time.After(h.times.downWait)
	for {
		now, changed := h.condition()
		switch {
		case now.running() && (now.configured || !needsProvider):
			return now.link, nil
		case now.refused && needsProvider && !now.closed:
			return nil, now.problem
		}
		if !now.closed {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return nil, sdk.Errorf(sdk.Throttled, "waiting for %s: %w", h.name(), ctx.Err())
			case <-patience:
			}
		}
		return nil, sdk.Errorf(sdk.Throttled, "%s is down: %s", h.name(), now.why().Error())
	}
}

func (h *handle) call(ctx context.Context, method string, limit time.Duration, do rpc) error {
	l, err := h.await(ctx, true)
	if err != nil {
		return err
	}
	return l.call(ctx, method, limit, do)
}

// follow is call for a stream that has no good end.
func (h *handle) follow(ctx context.Context, method string, do rpc) error {
	return cmp.Or(h.call(ctx, method, unbounded, do), ctx.Err(), fmt.Errorf("%s ended its %s without saying why", h.name(), method))
}
