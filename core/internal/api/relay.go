package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/core/internal/registry"
)

const (
	// relayPath has the version of what cores exchange there, which is no interface for others.
	relayPath = "/cores/v1/state"
	// relaySilence is three of the longest gaps between a leader's heartbeats.
	relaySilence = 15 * time.Second
	relayBeat    = 2 * time.Second
	relayRetry   = 250 * time.Millisecond
)

// Relay passes the leader's state to followers that have no state provider to share it.
type Relay interface {
	// Relay and Hear are the leader's side.
	Relay(ctx context.Context, send func(registry.Relayed) error) error
	Hear(ctx context.Context, core fleet.CoreStatus) error

	// The rest are the follower's, and are used only if Needed.
	Needed() bool
	Self() fleet.CoreStatus
	Copy(ctx context.Context) (take func(registry.Relayed) error, _ error)
	Report(err error)
}

var errNoRelay = fleet.Refuse(fleet.ErrNotFound, "this core shares no state")

func (s *Server) sendState(w http.ResponseWriter, r *http.Request) {
	if s.relay == nil {
		writeError(w, errNoRelay)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	stream, encoder := http.NewResponseController(w), json.NewEncoder(w)
	_ = s.relay.Relay(r.Context(), func(part registry.Relayed) error { // the follower sees the stream end
		return errors.Join(stream.SetWriteDeadline(time.Now().Add(stallTimeout)), encoder.Encode(part), stream.Flush())
	})
}

func (s *Server) hearCore(r *http.Request, core fleet.CoreStatus) (struct{}, error) {
	if s.relay == nil {
		return struct{}{}, errNoRelay
	}
	return struct{}{}, s.relay.Hear(r.Context(), core)
}

// followState keeps this core's state a copy of whichever core leads, until ctx ends.
func (s *Server) followState(ctx context.Context) {
	for s.relay != nil && s.relay.Needed() && ctx.Err() == nil {
		switch leader, err := s.backend.Leader(ctx); {
		case err != nil:
		case leader == "":
			s.awaitDeposal(ctx, leader)
		default:
			if err := s.copyState(ctx, leader); ctx.Err() == nil {
				s.relay.Report(err)
			}
		}
		pause.For(ctx, relayRetry)
	}
}

// copyState returns why it has stopped.
func (s *Server) copyState(ctx context.Context, leader string) error {
	client, err := s.clientOf(leader)
	if err != nil {
		return err
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	beside.Go(func() {
		s.awaitDeposal(ctx, leader)
		stop(errors.New("the leader is changing"))
	})
	beside.Go(func() {
		for beating := true; beating; beating = pause.For(ctx, relayBeat) {
			_, _, _ = post[struct{}](ctx, client, relayPath, s.relay.Self(), false) // the stream shows any failure
		}
	})
	silence := time.AfterFunc(relaySilence, func() { stop(errors.New("the leader has fallen silent")) })
	defer silence.Stop()

	err = s.readState(ctx, client, func() { silence.Reset(relaySilence) })
	if errors.Is(err, access.ErrUnauthorized) {
		return errForeignToken
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s *Server) readState(ctx context.Context, leader *Client, heard func()) error {
	response, err := leader.send(ctx, request{method: http.MethodGet, path: relayPath})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	take, err := s.relay.Copy(ctx)
	for decoder := json.NewDecoder(response.Body); err == nil; heard() {
		var part registry.Relayed
		if err := decoder.Decode(&part); err != nil {
			return leader.unanswered(err, false)
		}
		if err = take(part); err == nil && part.Whole {
			s.relay.Report(nil)
		}
	}
	return err
}
