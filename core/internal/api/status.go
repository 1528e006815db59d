package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// statusOf has only the groups that the caller sees or, if the request names one, that.
func (s *Server) statusOf(r *http.Request) fleet.ClusterStatus {
	status := callerOf(r).Status(s.backend.Status())
	if name := r.URL.Query().Get("group"); name != "" {
		status.Groups = slices.DeleteFunc(status.Groups, func(g fleet.GroupStatus) bool { return g.Name != name })
	}
	return status
}

func (s *Server) names() fleet.Names { return fleet.NamesOf(s.backend.Status().Groups) }

func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	status := s.statusOf(r)
	head := struct {
		fleet.ClusterStatus
		// Groups hides the list, which is streamed.
		Groups struct{} `json:"groups,omitzero"`
	}{ClusterStatus: status}
	answerObject(w, head, "groups", slices.Values(status.Groups))
}

func (s *Server) groups(w http.ResponseWriter, r *http.Request) {
	answerList(w, slices.Values(s.statusOf(r).Groups))
}

// pacer returns how a long poll is kept to its pace. One that awaits steady groups is let off when they are.
func (s *Server) pacer(r *http.Request) (pacer, error) {
	query := r.URL.Query()
	if !query.Has("steady_since") {
		return evenly, nil
	}
	since, err := time.Parse(time.RFC3339, query.Get("steady_since"))
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "the parameter steady_since must be a time, as /v1/observe gives it")
	}
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			began := time.Now()
			_, outdated := s.changes.now()
			if allSteady(s.statusOf(r).Groups, since) {
				return
			}
			// Looking takes at most a tenth of a processor, however many groups there are.
			pause.For(ctx, max(10*time.Since(began), time.Millisecond))
			select {
			case <-outdated:
			case <-ctx.Done():
			}
		}
	}, nil
}

func allSteady(groups []fleet.GroupStatus, since time.Time) bool {
	return len(groups) > 0 && !slices.ContainsFunc(groups, func(g fleet.GroupStatus) bool {
		return g.Phase != fleet.Steady || g.ObservedGeneration < g.Generation || g.ObservedAt.Before(since)
	})
}
