package cli

import (
	"context"
	"net/http"
	"sync"

	"github.com/remuda/remuda/core/internal/discovery"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/metrics"
	"github.com/remuda/remuda/core/internal/ui"
)

// faces is what a core shows beside its API: discovery, metrics and the dashboard.
type faces struct {
	// routes need the token.
	routes  map[string]http.Handler
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// startFaces starts those that run by themselves, until stop.
func startFaces(ctx context.Context, core *engine.Engine, options engine.Options) (*faces, error) {
	cluster, dashboard := core.Status().Cluster, ui.New(core)
	f := &faces{routes: map[string]http.Handler{
		"GET /metrics":                 metrics.Handler(core, options.Calls),
		"GET /v1/discovery/prometheus": discovery.Prometheus(cluster, core),
		"GET /dashboard/overview":      dashboard,
	}}
	ctx, f.cancel = context.WithCancel(ctx)
	if address := core.Discovery().DNS; address != "" {
		names, err := discovery.ListenDNS(address, cluster, core)
		if err != nil {
			f.cancel()
			return nil, err
		}
		options.Log.Info("serving DNS", "address", names.Address(), "zone", cluster+".remuda.")
		f.running.Go(func() {
			if err := names.Serve(ctx); err != nil {
				options.Log.Error("DNS is no longer served; restart this core", "error", err)
			}
		})
	}
	f.running.Go(func() { dashboard.Run(ctx) })
	return f, nil
}

func (f *faces) stop() {
	f.cancel()
	f.running.Wait()
}
