package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (s *Server) cores(w http.ResponseWriter, _ *http.Request) {
	answer(w, List(s.backend.Cores()), nil)
}

func (s *Server) schemas(w http.ResponseWriter, r *http.Request) {
	schemas, err := s.backend.Schemas(r.Context())
	answer(w, schemas, err)
}

func (s *Server) wiring(w http.ResponseWriter, r *http.Request) {
	caller := callerOf(r)
	answer(w, lo.OmitBy(s.backend.Wiring(), func(block, _ string) bool {
		name, isRegistry := strings.CutPrefix(block, "registry.")
		return isRegistry && !caller.Sees(name)
	}), nil)
}

func (s *Server) history(w http.ResponseWriter, r *http.Request) {
	history, err := s.backend.History(r.PathValue("name"))
	answer(w, List(history), err)
}

func (s *Server) revisionDiff(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.Atoi(r.PathValue("revision"))
	if err != nil {
		writeError(w, fleet.Refuse(fleet.ErrInvalid, "a revision is a number, not %.40q", r.PathValue("revision")))
		return
	}
	diff, err := s.backend.RevisionDiff(r.PathValue("name"), number)
	answer(w, diff, err)
}

func (s *Server) audit(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	since, err := time.Parse(time.RFC3339, query.Get("since"))
	if err != nil && query.Has("since") {
		writeError(w, fleet.Refuse(fleet.ErrInvalid, "the parameter since must be a time, such as 2026-01-31T09:00:00Z"))
		return
	}
	limit, err := parseLimit(r)
	if err != nil {
		writeError(w, err)
		return
	}
	entries, err := s.backend.Audit(query.Get("group"), since)
	if err != nil {
		writeError(w, err)
		return
	}
	entries = callerOf(r).Audit(entries, s.names())
	if limit > 0 {
		entries = entries[max(len(entries)-limit, 0):]
	}
	answerList(w, slices.Values(entries))
}

func (s *Server) logs(w http.ResponseWriter, r *http.Request) {
	logs, err := s.backend.Logs(r.Context(), r.PathValue("name"), r.URL.Query().Get("instance"))
	answer(w, logs, err)
}

func (s *Server) observe(w http.ResponseWriter, r *http.Request) {
	cursor, _ := s.changes.now()
	w.Header().Set(cursorHeader, string(cursor))
	withBody(func(r *http.Request, request observeRequest) (Observation, error) {
		if err := requireGroups(r, request.Group); err != nil {
			return Observation{}, err
		}
		since, latest, err := s.backend.Observe(r.Context(), request.Group)
		latest = access.Seen(callerOf(r).Grant, latest, func(receipt fleet.Receipt) string { return receipt.Group })
		return Observation{Since: since, Latest: List(latest)}, err
	})(w, r)
}

func (s *Server) apply(r *http.Request, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	receipts, err := s.backend.Apply(r.Context(), proposal)
	return List(receipts), err
}

func (s *Server) command(verb fleet.Verb) http.HandlerFunc {
	return withBody(func(r *http.Request, command fleet.Command) (fleet.Receipt, error) {
		command.Verb = verb
		return s.backend.Command(r.Context(), r.PathValue("name"), command)
	})
}

func (s *Server) stepDown(r *http.Request, _ struct{}) (struct{}, error) {
	return struct{}{}, s.backend.StepDown(r.Context())
}

func (s *Server) export(r *http.Request, request exportRequest) (json.RawMessage, error) {
	return s.backend.Export(r.Context(), request.Handoff)
}

func (s *Server) rekey(r *http.Request, _ struct{}) (fleet.Rekeyed, error) {
	return s.backend.Rekey(r.Context())
}

func (s *Server) importLedger(w http.ResponseWriter, r *http.Request) {
	export, err := readBody(r)
	if err != nil {
		writeError(w, err)
		return
	}
	receipts, err := s.backend.Import(r.Context(), export)
	answer(w, List(receipts), err)
}
