package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// How many exports, and how many reads of logs, may be under way at once.
const (
	maxExports  = 4
	maxLogReads = 16
)

type route struct {
	pattern string
	// role is the least that may use it. If the pattern has a group's {name}, the caller must also see that.
	role access.Role
	// limit bounds the request's body.
	limit   int64
	handler http.HandlerFunc
}

// verbs has the least role that may give each command.
var verbs = map[fleet.Verb]access.Role{
	fleet.VerbScale: access.Operator, fleet.VerbReplace: access.Operator, fleet.VerbReboot: access.Operator,
	fleet.VerbProtect: access.Operator, fleet.VerbUnprotect: access.Operator,
	fleet.VerbPause: access.Operator, fleet.VerbResume: access.Operator,
	fleet.VerbPromote: access.Operator, fleet.VerbUndo: access.Operator, fleet.VerbRestart: access.Operator,
	fleet.VerbEnterStandby: access.Operator, fleet.VerbExitStandby: access.Operator,

	fleet.VerbAdopt: access.Admin, fleet.VerbAbandon: access.Admin, fleet.VerbPrune: access.Admin,
	fleet.VerbDestroy: access.Admin, fleet.VerbRelease: access.Admin,
}

// routes lists everything that needs a token.
func (s *Server) routes() []route {
	routes := []route{
		{"GET /v1/status", access.Viewer, 0, s.watchable(s.status)},
		{"GET /v1/groups", access.Viewer, 0, s.watchable(s.fromState(s.groups))},
		{"GET /v1/groups/{name}", access.Viewer, 0, s.watchable(s.fromState(s.group))},
		{"GET /v1/nodes", access.Viewer, 0, s.watchable(s.fromState(s.nodes))},
		{"GET /v1/cores", access.Viewer, 0, s.watchable(s.cores)},
		{"GET /v1/events", access.Viewer, 0, s.events},
		{"GET /v1/schemas", access.Viewer, 0, s.schemas},
		{"GET /v1/wiring", access.Viewer, 0, s.wiring},
		{"POST /v1/passes", access.Viewer, maxCommandBytes, withBody(s.pass)},

		{"GET /v1/groups/{name}/history", access.Viewer, 0, s.askLeader(s.history)},
		{"GET /v1/groups/{name}/history/{revision}", access.Viewer, 0, s.askLeader(s.revisionDiff)},
		{"GET /v1/audit", access.Viewer, 0, s.askLeader(s.audit)},
		{"POST /v1/observe", access.Viewer, maxCommandBytes, s.askLeader(s.observe)},
		{"GET /v1/groups/{name}/logs", access.Operator, 0, s.askLeader(atMost(maxLogReads, s.logs))},
		{"POST /v1/plan", access.Operator, MaxDocumentBytes, s.askLeader(withBody(s.plan))},
		{"GET /v1/tokens", access.Admin, 0, s.askLeader(s.tokens)},

		{"POST /v1/apply", access.Admin, MaxDocumentBytes, s.orderLeader(withBody(s.apply))},
		{"POST /v1/step-down", access.Admin, maxCommandBytes, s.orderLeader(withBody(s.stepDown))},
		{"POST /v1/ledger/export", access.Admin, maxCommandBytes, s.orderLeader(atMost(maxExports, withBody(s.export)))},
		{"POST /v1/ledger/import", access.Admin, MaxDocumentBytes, s.orderLeader(s.importLedger)},
		{"POST /v1/ledger/rekey", access.Admin, maxCommandBytes, s.orderLeader(withBody(s.rekey))},
		{"POST /v1/tokens", access.Admin, maxCommandBytes, s.orderLeader(withBody(s.createToken))},
		{"POST /v1/tokens/{token}/revoke", access.Admin, maxCommandBytes, s.orderLeader(withBody(s.revokeToken))},

		{"GET " + rosterPath, access.Admin, 0, s.askLeader(s.roster.serve)},
		{"GET " + relayPath, access.Admin, 0, s.sendState},
		{"POST " + relayPath, access.Admin, maxCommandBytes, withBody(s.hearCore)},
	}
	for verb, role := range verbs {
		routes = append(routes, route{"POST /v1/groups/{name}/" + string(verb), role, maxCommandBytes, s.orderLeader(s.command(verb))})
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
		if err := context.Cause(r.Context()); errors.Is(err, access.ErrUnauthorized) {
			writeError(w, err)
			return
		}
		read(w, r)
	}
	return chooseBy("leader", s.askLeader(local), local)
}

// fromState is for answers that would pass for an empty fleet on a core that knows nothing.
func (s *Server) fromState(read http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.backend.AwaitState(r.Context()); err != nil {
			writeError(w, err)
			return
		}
		read(w, r)
	}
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
