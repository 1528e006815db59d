// Package ui is the read-only dashboard: its static files, and the summaries that only it asks for.
package ui

import (
	"embed"
	"encoding/json"
	"io/fs"
	"iter"
	"net/http"
	"strconv"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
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

// Dashboard serves what the page shows. The page comes from the same binary, so the answer's form is private.
type Dashboard struct {
	core  Core
	grids grids
	sizes sizes
}

// New returns a core's dashboard. It has sizes to chart only while it is Run.
func New(core Core) *Dashboard { return &Dashboard{core: core, grids: grids{core: core}} }

type overview struct {
	// Now is the core's clock in Unix milliseconds, and the next request's `since`.
	Now    int64               `json:"now"`
	Status fleet.ClusterStatus `json:"status"`
	Cores  []fleet.CoreStatus  `json:"cores"`
	Grids  map[string]grid     `json:"grids"`
	Sizes  map[string][]size   `json:"sizes"`
}

// ServeHTTP answers with everything but events and instances. It must sit behind the API's token.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	since, _ := strconv.ParseInt(r.URL.Query().Get("since"), 10, 64) // without one, all sizes are sent
	caller := access.CallerOf(r.Context())
	now, sizes := d.sizes.since(since)
	answer := overview{Now: now, Grids: d.grids.current(), Status: caller.Status(d.core.Status()), Cores: d.core.Cores(), Sizes: sizes}
	if caller.Limited() {
		answer.Grids, answer.Sizes = lo.PickByKeys(answer.Grids, caller.Groups), lo.PickByKeys(sizes, caller.Groups)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has left
}
