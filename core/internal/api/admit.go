package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// recheckInterval is how often the token of a request that is still open is looked at again.
const recheckInterval = time.Second

// admit lets through only the requests that a route's rule and limit allow.
func (s *Server) admit(route route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		caller, err := s.identify(r)
		r = r.WithContext(access.WithCaller(r.Context(), caller))
		if err == nil {
			err = cmp.Or(caller.Require(route.role), requireGroups(r, append(r.URL.Query()["group"], r.PathValue("name"))...))
		}
		if err == nil && r.ContentLength > route.limit {
			err = tooLarge(route.limit)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, route.limit)
		ctx, end := context.WithCancelCause(context.WithValue(r.Context(), admitterKey{}, s))
		defer end(nil)
		admitted := r.WithContext(ctx)
		recheck := time.AfterFunc(recheckInterval, func() { end(awaitRefusal(admitted)) })
		defer recheck.Stop()
		route.handler(w, admitted)
	})
}

type admitterKey struct{}

// readmit refuses a request whose token has stopped holding, or has followed a rename, since it was let in.
func readmit(r *http.Request) error {
	caller, err := r.Context().Value(admitterKey{}).(*Server).identify(r)
	if err == nil && !slices.Equal(caller.Groups, callerOf(r).Groups) {
		return fleet.Refuse(fleet.ErrUnavailable, "one of the token's groups has just been renamed, and nothing was changed; try again")
	}
	return err
}

// awaitRefusal returns when a request's token no longer holds, or the request has ended.
func awaitRefusal(r *http.Request) error {
	for {
		if err := readmit(r); err != nil || !pause.For(r.Context(), recheckInterval) {
			return err
		}
	}
}

func (s *Server) identify(r *http.Request) (access.Caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") {
		return access.Caller{}, access.ErrUnknown
	}
	var consulted bool
	caller, err := s.guard.Identify(secret, func() ([]access.Token, error) {
		consulted = true
		return s.roster.current(r.Context())
	})
	if consulted && errors.Is(err, access.ErrUnknown) {
		// It may have been made a moment ago.
		return s.guard.Identify(secret, func() ([]access.Token, error) { return s.roster.fresh(r.Context()) })
	}
	return caller, err
}

func callerOf(r *http.Request) access.Caller { return access.CallerOf(r.Context()) }

// requireGroups refuses a request that names a group which its caller does not see. An empty name is none.
func requireGroups(r *http.Request, names ...string) error {
	for _, name := range names {
		if err := callerOf(r).RequireGroup(name); err != nil && name != "" {
			return err
		}
	}
	return nil
}

type passRequest struct {
	Expires fleet.Duration `json:"expires"`
}

func (s *Server) pass(r *http.Request, request passRequest) (access.Issued, error) {
	if life := request.Expires.Std(); life <= 0 || life > access.MaxPassLife {
		return access.Issued{}, fleet.Refuse(fleet.ErrInvalid, "it must expire within %.0fh from now; for longer, make a token with `remuda token create`", access.MaxPassLife.Hours())
	}
	return s.guard.Pass(callerOf(r), request.Expires.Std()), nil
}

func (s *Server) tokens(w http.ResponseWriter, _ *http.Request) {
	tokens, err := s.backend.Tokens()
	listed := make([]access.Token, len(tokens))
	for i, token := range tokens {
		listed[i], listed[i].Hash = token, ""
	}
	answer(w, listed, err)
}

func (s *Server) createToken(r *http.Request, request access.Request) (access.Issued, error) {
	defer s.roster.hurry()
	return s.backend.CreateToken(r.Context(), request)
}

func (s *Server) revokeToken(r *http.Request, _ struct{}) (struct{}, error) {
	defer s.roster.hurry()
	return struct{}{}, s.backend.RevokeToken(r.Context(), r.PathValue("token"))
}
