// Package ui is the read-only dashboard: its static files, and the summaries that only it asks for.
package ui

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"net/http"

	"github.com/samber/lo"
	"golang.org/x/sync/semaphore"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/history"
)

// policy lets the page load only its own files, talk only to its core, and never turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var static embed.FS

// Core is what the dashboard shows.
type Core interface {
	// Changed returns a channel that is closed when a status or an instance next changes.
	Changed() <-chan struct{}
	Status() fleet.ClusterStatus
	SelectInstances(name string, query fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error)
	SelectNodes(query fleet.Query) iter.Seq[fleet.Node]
	Departed(group, provider, id string) (fleet.InstanceStatus, bool)
	BlockNames() []string
	Events(after string) []fleet.Event
	Cores() []fleet.CoreStatus
}

// Files serves the page. It holds nothing about the cluster, and so needs no token.
func Files() http.Handler {
	files := http.FileServerFS(lo.Must(fs.Sub(static, "static")))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
	return mux
}

// Dashboard serves what the page shows. The page comes from the same binary, so the answers' forms are private.
type Dashboard struct {
	core    Core
	history *history.History
	grids   grids
	// searching lets one search run at a time, so that viewers take one processor at most.
	searching *semaphore.Weighted
}

// New returns a core's dashboard.
func New(core Core, past *history.History) *Dashboard {
	return &Dashboard{core: core, history: past, grids: grids{core: core}, searching: semaphore.NewWeighted(1)}
}

// Routes returns the handlers by pattern. They must be served to viewers only, and show each what its token sees.
func (d *Dashboard) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /dashboard/overview":  answering(d.overview),
		"GET /dashboard/history":   answering(d.chart),
		"GET /dashboard/instances": answering(d.search),
		"GET /dashboard/instance":  answering(d.inspect),
	}
}

func answering[T any](read func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := read(r)
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has left
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, access.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, fleet.ErrNotFound):
		return http.StatusNotFound
	default: // the core cannot tell at present
		return http.StatusServiceUnavailable
	}
}
