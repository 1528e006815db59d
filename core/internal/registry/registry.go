// Package registry keeps what is: nodes, group status, cores and events. They live in a state provider,
// so every core serves them, from memory. Nothing here authorises a change to a machine.
package registry

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

const (
	// callTimeout bounds one write to the state provider.
	callTimeout = 15 * time.Second
	// closeTimeout bounds the last writes of a core that is stopping.
	closeTimeout = 2 * time.Second
)

// Config is what a Registry needs.
type Config struct {
	State state.Provider
	// Self describes this core. It is called from Open onward, on any goroutine, and must not block.
	// Its Name never changes, and the registry sets SeenAt.
	Self func() fleet.CoreStatus
	Log  hclog.Logger
}

// Registry is one core's view of the state. No method but WaitLoaded and Close waits for the provider.
type Registry struct {
	name  string
	state state.Provider
	self  func() fleet.CoreStatus
	log   hclog.Logger

	mirror  *mirror
	nodes   table
	faults  faults
	events  *eventLog
	echoes  echoes
	changed broadcast
	// publisher is nil unless this core leads.
	publisher atomic.Pointer[Publisher]
	// live is whether the mirror is following the provider.
	live   atomic.Bool
	loaded chan struct{}

	// lastBeat spares this core the decoding of its own heartbeat.
	lastBeat atomic.Pointer[sentBeat]

	beatDue, eventsDue wakeup
	warned             sync.Map

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open starts following the state provider, which must stay usable until Close returns.
func Open(config Config) *Registry {
	ctx, stop := context.WithCancel(context.Background())
	r := &Registry{
		name:      config.Self().Name,
		state:     config.State,
		self:      config.Self,
		log:       config.Log,
		mirror:    newMirror(),
		faults:    faults{failing: map[string]error{}},
		events:    newEventLog(config.Self().Name),
		loaded:    make(chan struct{}),
		beatDue:   newWakeup(),
		eventsDue: newWakeup(),
		stop:      stop,
	}
	for _, work := range []func(context.Context){r.follow, r.beat, r.age, r.storeEvents} {
		r.workers.Go(func() { work(ctx) })
	}
	return r
}

// Close stops the registry. It tries briefly to store the last events and to tell the other cores.
func (r *Registry) Close() {
	if publisher := r.publisher.Load(); publisher != nil {
		publisher.Close()
	}
	r.stop()
	r.workers.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := r.flushEvents(ctx); err != nil {
		r.log.Warn("the latest events could not be stored", "error", err)
	}
	farewell := heartbeat{Core: r.Self()}
	farewell.Core.Role = Unreachable
	if err := r.putHeartbeat(ctx, farewell); err != nil {
		r.log.Debug("the other cores could not be told that this one is stopping", "error", err)
	}
}

// WaitLoaded waits until the state has been read once, or ctx ends.
func (r *Registry) WaitLoaded(ctx context.Context) error {
	select {
	case <-r.loaded:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the state provider has not sent its records yet: %w", context.Cause(ctx))
	}
}

// Changed returns a channel that is closed when status, nodes or events next change.
func (r *Registry) Changed() <-chan struct{} { return r.changed.next() }

// warnOnce reports a lasting fault the first time that it is met.
func (r *Registry) warnOnce(message, key string, err error) {
	if _, repeated := r.warned.LoadOrStore(message, true); !repeated {
		r.log.Warn(message, "key", key, "error", err)
	}
}
