// Package leadership runs a service for as long as this core leads, and never longer.
//
// A core goes from follower to leader to retired, and then campaigns for a fresh term. It does not
// campaign until the service has stopped, so it never wins a term that it cannot serve, and changes of
// leader during a slow Start or Stop come down to the latest.
package leadership

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	// callTimeout bounds the calls to the elector that no lease bounds.
	callTimeout = 5 * time.Second
	// stopGrace is how long a slow service may delay the next leader.
	stopGrace = time.Second
	// exitGrace is how long a slow service may delay the return of Run.
	exitGrace = 10 * time.Second
	// holdBack is the head start that other cores get after a step-down.
	holdBack = 2 * time.Second
)

// ErrNotLeader is returned by StepDown on a core that holds no term.
var ErrNotLeader = errors.New("this core is not the leader")

var errSteppedDown = errors.New("this core stepped down")

// Service is the work of the leader. Its methods are called one at a time, and ctx is the term's.
type Service interface {
	// Validate says whether this core is fit to lead. If it is not, it resigns and tries again later.
	Validate(ctx context.Context, term Term) error
	// Start begins the work and returns. If it fails, it leaves nothing running.
	Start(ctx context.Context, term Term) error
	// Stop waits for the work to end. It follows each successful Start, once the term has ended.
	Stop()
}

// Election is one core's part in choosing the leader.
type Election struct {
	provider  elector.Provider
	candidate elector.Candidate
	service   Service
	log       hclog.Logger

	mu      sync.Mutex
	view    view
	changed chan struct{}
}

// New returns an election that does nothing until it is Run.
func New(provider elector.Provider, candidate elector.Candidate, service Service, log hclog.Logger) *Election {
	return &Election{provider: provider, candidate: candidate, service: service, log: log, changed: make(chan struct{})}
}

// Run campaigns and leads until ctx ends, then stops the service and resigns. Call it once.
func (e *Election) Run(ctx context.Context) {
	var observer sync.WaitGroup
	defer observer.Wait()
	observer.Go(func() { e.observe(ctx) })

	var campaigns, terms backoff
	for ctx.Err() == nil {
		e.update(func(v *view) { v.term = nil })
		number, err := e.provider.Campaign(ctx, e.candidate)
		if err != nil {
			if ctx.Err() == nil {
				e.log.Debug("campaign failed", "error", err)
				e.update(func(v *view) { v.setback = fmt.Errorf("cannot campaign: %w", err) })
				pause.For(ctx, campaigns.next())
			}
			continue
		}
		campaigns = backoff{}
		began := time.Now()
		if reason := e.lead(ctx, number); errors.Is(reason, errSteppedDown) {
			e.awaitSuccessor(ctx, number)
		} else {
			pause.For(ctx, terms.after(time.Since(began)))
		}
	}
}

// lead sees a term through, and returns why it ended.
func (e *Election) lead(ctx context.Context, number elector.Term) error {
	t := newTerm(ctx, number)
	e.update(func(v *view) { v.term, v.serving = t, false })
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		e.serve(t)
	}()

	<-t.ctx.Done()
	reason := context.Cause(t.ctx)
	e.update(func(v *view) { v.setback = reason })
	if ctx.Err() != nil || errors.Is(reason, errSteppedDown) {
		e.log.Info("giving up the lead", "term", number)
	} else {
		e.log.Warn("no longer leading", "term", number, "reason", reason)
	}

	// Resigning before the service has stopped is safe, as its term already fails every Check.
	if !closedWithin(stopped, stopGrace) {
		e.log.Warn("the leader's work is slow to stop; this core will not campaign until it has", "term", number)
	}
	e.resign(ctx, t)
	select {
	case <-stopped:
	case <-ctx.Done():
		closedWithin(stopped, exitGrace)
	}
	return reason
}

// serve takes the service through one term.
func (e *Election) serve(t *term) {
	ttl, err := t.renew(e.provider, callTimeout)
	if err != nil {
		t.Abdicate(fmt.Errorf("cannot confirm the new term: %w", err))
		return
	}
	go t.keepAlive(e.provider, ttl)

	if err := e.service.Validate(t.ctx, t); err != nil {
		t.Abdicate(fmt.Errorf("this core cannot lead: %w", err))
	}
	if t.Check() != nil {
		return
	}
	if err := e.service.Start(t.ctx, t); err != nil {
		t.Abdicate(fmt.Errorf("this core failed to start leading: %w", err))
		return
	}
	defer e.service.Stop()
	e.update(func(v *view) {
		if t.Check() == nil {
			v.serving, v.setback = true, nil
			e.log.Debug("leading", "term", t.number)
		}
	})
	<-t.ctx.Done()
}

// resign keeps trying while the lease may stand in a successor's way. It tries once even after ctx ends.
func (e *Election) resign(ctx context.Context, t *term) {
	attempt := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		if err := e.provider.Resign(ctx, t.number); !errors.Is(err, elector.ErrDeposed) {
			return err
		}
		return nil
	}
	err := attempt()
	t.resignErr = err
	close(t.resigned)
	if err != nil {
		e.log.Warn("cannot resign; the next leader may have to wait out the lease", "term", t.number, "error", err)
	}
	var retry backoff
	for err != nil && !t.lapsed() && pause.For(ctx, retry.next()) {
		err = attempt()
	}
}

// StepDown ends this core's term, and returns once it has resigned.
// The core leads again only if no other takes over within a short time.
func (e *Election) StepDown(ctx context.Context) error {
	t := e.snapshot().term
	if t == nil || t.Check() != nil {
		return ErrNotLeader
	}
	t.Abdicate(errSteppedDown)
	select {
	case <-t.resigned:
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.resignErr != nil {
		return fmt.Errorf("this core has stopped leading, but another may have to wait out its lease: %w", t.resignErr)
	}
	return nil
}

func (e *Election) awaitSuccessor(ctx context.Context, resigned elector.Term) {
	ctx, cancel := context.WithTimeout(ctx, holdBack)
	defer cancel()
	for {
		changed := e.Changed()
		if e.snapshot().observed.Term > resigned {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
