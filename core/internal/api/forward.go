package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// partingGrace is how long a core that has stopped leading may take to answer a change that it was sent.
const partingGrace = 10 * time.Second

var errForeignToken = errors.New("the leader refused this core's token; give every core the same REMUDA_TOKEN")

// askLeader has the leader answer a request that changes nothing.
func (s *Server) askLeader(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
		defer cancel()
		s.atLeader(w, r.WithContext(ctx), handler, false)
	}
}

// orderLeader has the leader carry out a change. A client that hangs up does not cancel it, since a
// commit that is cut short leaves the leader unsure of its own ledger.
func (s *Server) orderLeader(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		author := fleet.Author{Actor: callerOf(r).Name, Message: strings.TrimSpace(r.URL.Query().Get("message"))}
		if len(author.Message) > fleet.MaxMessageBytes {
			writeError(w, fleet.Refuse(fleet.ErrInvalid, "the message has %d bytes, and the limit is %d; nothing was changed", len(author.Message), fleet.MaxMessageBytes))
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), changeTimeout)
		defer cancel()
		s.atLeader(w, r.WithContext(fleet.WithAuthor(ctx, author)), handler, true)
	}
}

func (s *Server) atLeader(w http.ResponseWriter, r *http.Request, handler http.HandlerFunc, changes bool) {
	switch leader, err := s.backend.Leader(r.Context()); {
	case err != nil:
		writeError(w, err)
	case leader == "":
		// This core may have let the caller in as a follower, by an older list of tokens than its ledger's.
		if err := readmit(r); err != nil {
			writeError(w, err)
			return
		}
		handler(w, r)
	case r.Header.Get(forwardedHeader) != "":
		// Two cores that each take the other for the leader must not pass a request back and forth.
		writeError(w, fleet.Refuse(fleet.ErrUnavailable, "the leader is changing; try again"))
	default:
		s.forward(w, r, leader, changes)
	}
}

// forward sends a request to the leader, once. It keeps the caller's token, so the leader judges who asked.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, leader string, changes bool) {
	target, err := parseAddress(leader)
	if err != nil {
		writeError(w, fleet.Refuse(fleet.ErrUnavailable, "cannot forward to the leader: %v", err))
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go func() {
		s.awaitDeposal(ctx, leader)
		if changes {
			pause.For(ctx, partingGrace)
		}
		cancel(errors.New("it fell silent, and no longer leads"))
	}()
	traced, connected := traceConnection(ctx)

	proxy := httputil.ReverseProxy{
		Transport: s.transport,
		ErrorLog:  s.log.StandardLogger(nil),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Set(forwardedHeader, "1")
			// The transport repeats a POST that carries either of these.
			request.Out.Header.Del("Idempotency-Key")
			request.Out.Header.Del("X-Idempotency-Key")
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized && callerOf(r).Name == fleet.ActorRoot {
				return errForeignToken
			}
			clear(w.Header()) // the leader sets the same ones
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeError(w, forwardingError(err, leader, changes, connected.Load()))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(traced))
}

func forwardingError(err error, leader string, changes, connected bool) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge(over.Limit)
	}
	switch {
	case errors.Is(err, errForeignToken):
		return err
	case !changes:
		return fleet.Refuse(fleet.ErrUnavailable, "cannot reach the leader at %s: %v", leader, explainTLS(err))
	case connected:
		return outcomeUnknown("the leader at "+leader, err)
	default:
		return fleet.Refuse(fleet.ErrUnavailable, "cannot reach the leader at %s: %v; nothing was changed", leader, explainTLS(err))
	}
}

// awaitDeposal returns when the leader no longer leads, so that no request hangs on a frozen one.
func (s *Server) awaitDeposal(ctx context.Context, leader string) {
	for pause.For(ctx, time.Second) {
		if current, err := s.backend.Leader(ctx); err != nil || current != leader {
			return
		}
	}
}

// clientOf returns a client with which this core asks another in its own name.
func (s *Server) clientOf(core string) (*Client, error) {
	address, err := NormalizeAddress(core)
	return &Client{address: address, token: s.guard.Root(), transport: s.transport}, err
}
