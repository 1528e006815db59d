package ui

import (
	"net/http"
	"strconv"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/history"
)

type overview struct {
	// Now is the core's clock in Unix milliseconds.
	Now    int64               `json:"now"`
	Status fleet.ClusterStatus `json:"status"`
	Cores  []fleet.CoreStatus  `json:"cores"`
	// Grids has one for each group, and each registry block.
	Grids []grid `json:"grids,omitempty"`
}

func (d *Dashboard) overview(r *http.Request) (overview, error) {
	caller := access.CallerOf(r.Context())
	grids := access.Seen(caller.Grant, d.grids.current(), func(g grid) string { return g.Name })
	status := caller.Status(d.core.Status())
	for i, group := range status.Groups {
		if group.Pool != nil { // its instances are fetched with the others
			status.Groups[i].Pool = &fleet.PoolStatus{Size: group.Pool.Size, Warming: group.Pool.Warming, Intents: group.Pool.Intents}
		}
	}
	return overview{Now: time.Now().UnixMilli(), Status: status, Cores: d.core.Cores(), Grids: grids}, nil
}

type chart struct {
	Sizes   []history.Size `json:"sizes,omitempty"`
	Problem string         `json:"problem,omitempty"`
}

// chart gives the sizes of a group, or of all that the caller sees, from a time on.
func (d *Dashboard) chart(r *http.Request) (chart, error) {
	caller, group := access.CallerOf(r.Context()), r.URL.Query().Get("group")
	since, _ := strconv.ParseInt(r.URL.Query().Get("since"), 10, 64) // without one, all sizes are sent
	answer := chart{Problem: d.history.Problem()}
	if group == "" {
		answer.Sizes = d.history.Total(caller.Sees, since)
	} else if caller.Sees(group) {
		answer.Sizes = d.history.Of(group, since)
	}
	return answer, nil
}
