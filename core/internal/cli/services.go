package cli

import (
	"context"
	"maps"
	"net/http"
	"sync"

	"github.com/remuda/remuda/core/internal/discovery"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/history"
	"github.com/remuda/remuda/core/internal/metrics"
	"github.com/remuda/remuda/core/internal/ui"
)

// services are what a core serves beside its API: discovery, metrics and the dashboard.
type services struct {
	// routes need the token.
	routes  map[string]http.Handler
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// startServices starts those that run by themselves, until stop.
func startServices(ctx context.Context, core *engine.Engine, options engine.Options) (*services, error) {
	sizes := history.Open(options.DataDir, options.Log.Named("history"))
	cluster, dashboard := core.Status().Cluster, ui.New(core, sizes)
	s := &services{routes: map[string]http.Handler{
		"GET /metrics":                 metrics.Handler(core, options.Calls),
		"GET /v1/discovery/prometheus": discovery.Prometheus(cluster, core),
	}}
	maps.Copy(s.routes, dashboard.Routes())
	ctx, s.cancel = context.WithCancel(ctx)
	if address := core.Discovery().DNS; address != "" {
		names, err := discovery.ListenDNS(address, cluster, core)
		if err != nil {
			s.cancel()
			return nil, err
		}
		options.Log.Info("serving DNS", "address", names.Address(), "zone", cluster+".remuda.")
		s.running.Go(func() {
			if err := names.Serve(ctx); err != nil {
				options.Log.Error("DNS is no longer served; restart this core", "error", err)
			}
		})
	}
	s.running.Go(func() { sizes.Follow(ctx, core) })
	return s, nil
}

func (s *services) stop() {
	s.cancel()
	s.running.Wait()
}
