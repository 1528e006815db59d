package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/jsonlimit"
)

// Limits on a request's body.
const (
	// MaxDocumentBytes bounds a proposal or a ledger to import.
	MaxDocumentBytes = 256 << 20
	maxCommandBytes  = 64 << 10
)

// listLengths are the limits of package fleet that can be held to before a body is decoded.
var listLengths = jsonlimit.Lengths{
	reflect.TypeFor[fleet.Spec]():     fleet.MaxGroups,
	reflect.TypeFor[fleet.Move]():     fleet.MaxMoves,
	reflect.TypeFor[fleet.Slot]():     fleet.MaxMembers,
	reflect.TypeFor[fleet.Hook]():     fleet.MaxHooks,
	reflect.TypeFor[fleet.Metric]():   fleet.MaxMetrics,
	reflect.TypeFor[fleet.Schedule](): fleet.MaxSchedules,
}

const (
	cursorHeader    = "Remuda-Cursor"
	nextHeader      = "Remuda-Next"
	forwardedHeader = "Remuda-Forwarded"
)

// Observation is the answer to Writer.Observe.
type Observation struct {
	Since  time.Time       `json:"since"`
	Latest []fleet.Receipt `json:"latest"`
	// Cursor tells which core's clock Since was read from.
	Cursor Cursor `json:"-"`
}

type observeRequest struct {
	Group string `json:"group,omitempty"`
}

type exportRequest struct {
	Handoff bool `json:"handoff,omitempty"`
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only when the client has gone
}

// answer writes the result of a call to the backend.
func answer(w http.ResponseWriter, body any, err error) {
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, body)
}

// List returns items in a form that is encoded as [] rather than null when there are none.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func tooLarge(limit int64) error {
	return fleet.Refuse(ErrTooLarge, "the request's body is over this route's limit of %d KiB", limit>>10)
}

// readBody looks at the token again afterwards, since a sender can hold a body back until after a revocation.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	}
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "reading the request's body: %v", err)
	}
	return body, readmit(r)
}

// decodeStrictly refuses unknown fields: a misspelt dry_run, or a setting that only a newer core
// knows, must not be dropped in silence. No body at all leaves the request as it is.
func decodeStrictly[Request any](body []byte, request *Request) error {
	if err := jsonlimit.Check[Request](body, listLengths); err != nil {
		return fleet.Refuse(fleet.ErrInvalid, "the request's body is over a limit: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(request); err != nil && !errors.Is(err, io.EOF) {
		return fleet.Refuse(fleet.ErrInvalid, "the request's body is not what this core expects: %.500v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fleet.Refuse(fleet.ErrInvalid, "the request's body goes on after its JSON value")
	}
	return nil
}

// withBody makes a handler of a call that takes a JSON body.
func withBody[Request, Response any](call func(*http.Request, Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		body, err := readBody(r)
		if err == nil {
			err = decodeStrictly(body, &request)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		response, err := call(r, request)
		answer(w, response, err)
	}
}
