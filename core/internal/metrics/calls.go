package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var (
	classes = []sdk.Class{sdk.Unknown, sdk.Invalid, sdk.Denied, sdk.Throttled, sdk.NoCapacity, sdk.Busy}
	methods = []string{"List", "Create", "Destroy", "Watch", "Tag", "Finish", "Drain", "Retire", "PowerOff", "PowerOn", "Suspend", "Reboot", "Logs", "Resolve", "Reconfigure"}
)

// Provider stands in for an instance plugin. It has every optional method, and Abilities says which work.
type Provider interface {
	instance.Provider[json.RawMessage]
	instance.Watcher
	instance.Tagger
	instance.Finisher[json.RawMessage]
	instance.Drainer[json.RawMessage]
	instance.Retirer
	instance.Suspender
	instance.Rebooter
	instance.LogReader
	instance.Resolver[json.RawMessage]
	instance.Reconfigurer[json.RawMessage]
	Abilities() instance.Abilities
	ListPages(ctx context.Context, filter instance.Filter, take func(page []instance.Instance)) error
}

// Calls counts and times the calls made to instance providers.
type Calls struct {
	total, errors *prometheus.CounterVec
	duration      *prometheus.HistogramVec
}

// NewCalls returns a Calls that has seen none.
func NewCalls() *Calls {
	return &Calls{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "remuda_provider_calls_total", Help: "Calls made to the instance provider.",
		}, []string{"provider", "method"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "remuda_provider_errors_total", Help: "Calls to the instance provider that failed, unless this core gave them up. The class busy is routine: the step is still under way.",
		}, []string{"provider", "method", "class"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "remuda_provider_call_duration_seconds", Help: "How long calls to the instance provider took, except Watch.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 15, 60},
		}, []string{"provider", "method"}),
	}
}

// Measure returns a provider that does as the given one does, and is counted under the name.
func (c *Calls) Measure(name string, provider Provider) Provider {
	// A series that began at one would hide the first failure from rate and increase.
	for _, method := range methods {
		c.total.WithLabelValues(name, method)
		for _, class := range classes {
			c.errors.WithLabelValues(name, method, string(class))
		}
	}
	return measured{Provider: provider, name: name, calls: c}
}

type measured struct {
	Provider
	name  string
	calls *Calls
}

// count takes a call that the core itself gave up, as at the end of a term, for no fault of the provider.
func (m measured) count(ctx context.Context, method string, call func() error) error {
	m.calls.total.WithLabelValues(m.name, method).Inc()
	err := call()
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, errors.ErrUnsupported) {
		m.calls.errors.WithLabelValues(m.name, method, string(sdk.ClassOf(err))).Inc()
	}
	return err
}

func (m measured) time(ctx context.Context, method string, call func() error) error {
	start := time.Now()
	err := m.count(ctx, method, call)
	m.calls.duration.WithLabelValues(m.name, method).Observe(time.Since(start).Seconds())
	return err
}

func (m measured) List(ctx context.Context, filter instance.Filter) (listed []instance.Instance, err error) {
	err = m.time(ctx, "List", func() error {
		listed, err = m.Provider.List(ctx, filter)
		return err
	})
	return listed, err
}

func (m measured) ListPages(ctx context.Context, filter instance.Filter, take func([]instance.Instance)) error {
	return m.time(ctx, "List", func() error { return m.Provider.ListPages(ctx, filter, take) })
}

func (m measured) Create(ctx context.Context, launch instance.Launch[json.RawMessage]) (created []instance.Instance, err error) {
	err = m.time(ctx, "Create", func() error {
		created, err = m.Provider.Create(ctx, launch)
		return err
	})
	return created, err
}

func (m measured) Destroy(ctx context.Context, ids []string) error {
	return m.time(ctx, "Destroy", func() error { return m.Provider.Destroy(ctx, ids) })
}

// Watch is not timed, since it lasts as long as all is well.
func (m measured) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	return m.count(ctx, "Watch", func() error { return m.Provider.Watch(ctx, filter, emit) })
}

func (m measured) Tag(ctx context.Context, id string, tags map[string]string) error {
	return m.time(ctx, "Tag", func() error { return m.Provider.Tag(ctx, id, tags) })
}

func (m measured) Finish(ctx context.Context, template json.RawMessage, ids []string) error {
	return m.time(ctx, "Finish", func() error { return m.Provider.Finish(ctx, template, ids) })
}

func (m measured) Drain(ctx context.Context, template json.RawMessage, ids []string) error {
	return m.time(ctx, "Drain", func() error { return m.Provider.Drain(ctx, template, ids) })
}

func (m measured) Retire(ctx context.Context, cluster, group, member string) error {
	return m.time(ctx, "Retire", func() error { return m.Provider.Retire(ctx, cluster, group, member) })
}

func (m measured) PowerOff(ctx context.Context, ids []string) error {
	return m.time(ctx, "PowerOff", func() error { return m.Provider.PowerOff(ctx, ids) })
}

func (m measured) PowerOn(ctx context.Context, ids []string) error {
	return m.time(ctx, "PowerOn", func() error { return m.Provider.PowerOn(ctx, ids) })
}

func (m measured) Suspend(ctx context.Context, ids []string) error {
	return m.time(ctx, "Suspend", func() error { return m.Provider.Suspend(ctx, ids) })
}

func (m measured) Reboot(ctx context.Context, ids []string) error {
	return m.time(ctx, "Reboot", func() error { return m.Provider.Reboot(ctx, ids) })
}

func (m measured) Logs(ctx context.Context, id string) (output []byte, err error) {
	err = m.time(ctx, "Logs", func() error {
		output, err = m.Provider.Logs(ctx, id)
		return err
	})
	return output, err
}

func (m measured) Resolve(ctx context.Context, template json.RawMessage) (resolved json.RawMessage, err error) {
	err = m.time(ctx, "Resolve", func() error {
		resolved, err = m.Provider.Resolve(ctx, template)
		return err
	})
	return resolved, err
}

func (m measured) Reconfigure(ctx context.Context, from, to json.RawMessage, ids []string) error {
	return m.time(ctx, "Reconfigure", func() error { return m.Provider.Reconfigure(ctx, from, to, ids) })
}
