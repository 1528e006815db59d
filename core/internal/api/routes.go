package api

import (
	"encoding/json"
	"net/http"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/remuda/remuda/core/internal/fleet"
)

// How many exports, and how many reads of logs, may be under way at once.
const (
	maxExports  = 4
	maxLogReads = 16
)

type route struct {
	pattern string
	// limit bounds the request's body.
	limit   int64
	handler http.HandlerFunc
}

// routes lists everything that needs the token.
func (s *Server) routes() []route {
	routes := []route{
		{"GET /v1/status", 0, s.watchable(s.status)},
		{"GET /v1/groups", 0, s.watchable(s.groups)},
		{"GET /v1/groups/{name}", 0, s.watchable(s.group)},
		{"GET /v1/nodes", 0, s.watchable(s.nodes)},
		{"GET /v1/cores", 0, s.watchable(s.cores)},
		{"GET /v1/events", 0, s.events},
		{"GET /v1/schemas", 0, s.schemas},
		{"GET /v1/wiring", 0, s.wiring},

		{"GET /v1/groups/{name}/history", 0, s.askLeader(s.history)},
		{"GET /v1/groups/{name}/logs", 0, s.askLeader(atMost(maxLogReads, s.logs))},
		{"POST /v1/plan", MaxDocumentBytes, s.askLeader(withBody(s.plan))},
		{"POST /v1/observe", maxCommandBytes, s.askLeader(s.observe)},

		{"POST /v1/apply", MaxDocumentBytes, s.orderLeader(withBody(s.apply))},
		{"POST /v1/step-down", maxCommandBytes, s.orderLeader(withBody(s.stepDown))},
		{"POST /v1/ledger/export", maxCommandBytes, s.orderLeader(atMost(maxExports, withBody(s.export)))},
		{"POST /v1/ledger/import", MaxDocumentBytes, s.orderLeader(s.importLedger)},
	}
	for _, verb := range []fleet.Verb{
		fleet.VerbScale, fleet.VerbReplace, fleet.VerbAdopt, fleet.VerbProtect, fleet.VerbUnprotect,
		fleet.VerbPause, fleet.VerbResume, fleet.VerbAbandon, fleet.VerbPromote, fleet.VerbUndo,
		fleet.VerbRestart, fleet.VerbDestroy, fleet.VerbRelease, fleet.VerbReboot, fleet.VerbEnterStandby, fleet.VerbExitStandby,
	} {
		routes = append(routes, route{"POST /v1/groups/{name}/" + string(verb), maxCommandBytes, s.orderLeader(s.command(verb))})
	}
	return routes
}

// watchable adds the parameters that most reads share: changed_since, steady_since and leader.
func (s *Server) watchable(read http.HandlerFunc) http.HandlerFunc {
	local := func(w http.ResponseWriter, r *http.Request) {
		holdBack, err := s.pacer(r)
		if err != nil {
			writeError(w, err)
			return
		}
		// The cursor is taken before the read, so a change between the two is reported again, not lost.
		w.Header().Set(cursorHeader, string(s.changes.await(r.Context(), Cursor(r.URL.Query().Get("changed_since")), holdBack)))
		read(w, r)
	}
	return chooseBy("leader", s.askLeader(local), local)
}

// boolParameter is false when absent.
func boolParameter(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	value, err := strconv.ParseBool(query.Get(name))
	if err != nil && query.Has(name) {
		return false, fleet.Refuse(fleet.ErrInvalid, "the parameter %s must be true or false", name)
	}
	return value, nil
}

// chooseBy picks a handler by a boolean parameter.
func chooseBy(parameter string, ifTrue, ifFalse http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch value, err := boolParameter(r, parameter); {
		case err != nil:
			writeError(w, err)
		case value:
			ifTrue(w, r)
		default:
			ifFalse(w, r)
		}
	}
}

// atMost bounds how many requests a handler has at once. It is for answers that are held whole until they are read.
func atMost(n int, handler http.HandlerFunc) http.HandlerFunc {
	underWay := semaphore.NewWeighted(int64(n))
	return func(w http.ResponseWriter, r *http.Request) {
		if !underWay.TryAcquire(1) {
			writeError(w, fleet.Refuse(fleet.ErrUnavailable, "%d such requests are being answered, which is the limit; try again", n))
			return
		}
		defer underWay.Release(1)
		handler(w, r)
	}
}

func (s *Server) cores(w http.ResponseWriter, _ *http.Request) {
	answer(w, List(s.backend.Cores()), nil)
}

func (s *Server) schemas(w http.ResponseWriter, r *http.Request) {
	schemas, err := s.backend.Schemas(r.Context())
	answer(w, schemas, err)
}

func (s *Server) wiring(w http.ResponseWriter, _ *http.Request) {
	answer(w, s.backend.Wiring(), nil)
}

func (s *Server) history(w http.ResponseWriter, r *http.Request) {
	history, err := s.backend.History(r.PathValue("name"))
	answer(w, List(history), err)
}

func (s *Server) logs(w http.ResponseWriter, r *http.Request) {
	logs, err := s.backend.Logs(r.Context(), r.PathValue("name"), r.URL.Query().Get("instance"))
	answer(w, logs, err)
}

func (s *Server) plan(r *http.Request, proposal fleet.Proposal) (fleet.Preview, error) {
	preview, err := s.backend.Preview(r.Context(), proposal)
	preview.Groups = List(preview.Groups)
	return preview, err
}

func (s *Server) observe(w http.ResponseWriter, r *http.Request) {
	cursor, _ := s.changes.now()
	w.Header().Set(cursorHeader, string(cursor))
	withBody(func(r *http.Request, request observeRequest) (Observation, error) {
		since, latest, err := s.backend.Observe(r.Context(), request.Group)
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

func (s *Server) importLedger(w http.ResponseWriter, r *http.Request) {
	export, err := readBody(r)
	if err != nil {
		writeError(w, err)
		return
	}
	receipts, err := s.backend.Import(r.Context(), export)
	answer(w, List(receipts), err)
}
