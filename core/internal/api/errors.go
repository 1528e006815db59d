package api

import (
	"errors"
	"net/http"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// The sorts of failure that the API adds to those of packages fleet and access, for errors.Is.
var (
	// ErrTooLarge is a request whose body is over its route's limit.
	ErrTooLarge = errors.New("too large")
	// ErrOutcomeUnknown is a change that was sent and never answered. It must not be repeated blindly.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrUnreachable is a request that no core answered, and that changed nothing.
	ErrUnreachable = errors.New("unreachable")
)

// sorts says how each sort of error travels. Any other is "internal".
var sorts = []struct {
	err    error
	code   string
	status int
}{
	{fleet.ErrInvalid, "invalid", http.StatusBadRequest},
	{access.ErrUnauthorized, "unauthorized", http.StatusUnauthorized},
	{access.ErrForbidden, "forbidden", http.StatusForbidden},
	{fleet.ErrNotFound, "not_found", http.StatusNotFound},
	{fleet.ErrConflict, "conflict", http.StatusConflict},
	{ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
	{ErrOutcomeUnknown, "outcome_unknown", http.StatusBadGateway},
	{fleet.ErrUnavailable, "unavailable", http.StatusServiceUnavailable},
}

// failure is the body of every answer that is not a success.
type failure struct {
	Code     string         `json:"code"`
	Message  string         `json:"error"`
	Problems fleet.Problems `json:"problems,omitempty"`
}

func writeError(w http.ResponseWriter, err error) {
	body, status := failure{Code: "internal", Message: err.Error()}, http.StatusInternalServerError
	body.Problems, _ = errors.AsType[fleet.Problems](err)
	for _, sort := range sorts {
		if errors.Is(err, sort.err) {
			body.Code, status = sort.code, sort.status
			break
		}
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="remuda"`)
	}
	writeJSON(w, status, body)
}

// err is the inverse of writeError.
func (f failure) err() error {
	if len(f.Problems) > 0 {
		return f.Problems
	}
	for _, sort := range sorts {
		if sort.code == f.Code {
			return fleet.Refuse(sort.err, "%s", f.Message)
		}
	}
	return errors.New(f.Message)
}

func outcomeUnknown(who string, cause error) error {
	return fleet.Refuse(ErrOutcomeUnknown, "%s was sent the change but did not answer (%v), so it may or may not "+
		"have been committed; check `remuda status` and `remuda events` before repeating it", who, cause)
}
