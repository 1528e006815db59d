package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// direct is the mock plugin with no core: no ledger, planner or registry.
type direct struct {
	*pluginhost.Instance
	b      *testing.B
	lab    *harness.Lab
	tokens atomic.Int64
}

var ours = instance.Filter{Tags: map[string]string{instance.TagCluster: "demo"}}

func startDirect(b *testing.B, bootTime time.Duration) *direct {
	return joinCloud(b, harness.New(b), bootTime)
}

// joinCloud starts the plugin on a lab's cloud, which a core may be using too.
func joinCloud(b *testing.B, lab *harness.Lab, bootTime time.Duration) *direct {
	plugin, err := pluginhost.Host{}.StartInstance(b.Context(), pluginhost.Config{
		Plugin:   pluginhost.Plugin{Type: "mock", Path: testbin.Build(b, "plugins/instance-mock/cmd/remuda-instance-mock")},
		Settings: fmt.Appendf(nil, `{"dir": %q, "boot_time": %q}`, lab.Path("cloud"), bootTime),
		Env:      sdk.Env{Cluster: "demo", DataDir: lab.Path("direct")},
	})
	require.NoError(b, err)
	b.Cleanup(func() { _ = plugin.Close() })
	return &direct{Instance: plugin, b: b, lab: lab}
}

// create makes the launches that a core would: the same tags, batches and calls in flight.
func (d *direct) create(count int) {
	var calls errgroup.Group
	calls.SetLimit(8)
	for batch := d.Info().MaxBatch; count > 0; count -= batch {
		token := fmt.Sprintf("%032x", d.tokens.Add(1))
		launch := instance.Launch[json.RawMessage]{
			Token: token, Count: min(count, batch), Template: json.RawMessage(`{"image":"v1"}`),
			Tags: map[string]string{
				instance.TagCluster: "demo", instance.TagGroup: "web", instance.TagRevision: token[:16], instance.TagLaunch: token,
			},
		}
		calls.Go(func() error {
			_, err := d.Create(d.b.Context(), launch)
			return err
		})
	}
	require.NoError(d.b, calls.Wait())
}

func (d *direct) list() []instance.Instance {
	listed, err := d.List(d.b.Context(), ours)
	require.NoError(d.b, err)
	return listed
}

// watch returns a function that waits until the next instance reaches a state.
func (d *direct) watch(state instance.State) (await func()) {
	ctx, cancel := context.WithCancel(d.b.Context())
	d.b.Cleanup(cancel)
	reached := make(chan struct{}, 1000)
	go func() {
		_ = d.Watch(ctx, ours, func(changed []instance.Instance) { // if it fails, await runs out of patience
			if len(changed) == 0 {
				reached <- struct{}{}
			}
			for _, i := range changed {
				if i.State == state {
					reached <- struct{}{}
				}
			}
		})
	}()
	await = func() {
		select {
		case <-reached:
		case <-time.After(harness.Patience):
			d.b.Fatalf("the watch showed no %s instance", state)
		}
	}
	await() // the watch says with an empty event that it has begun
	return await
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
