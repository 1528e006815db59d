// Package postgres is the elector plugin that elects a leader, and keeps the ledger, in PostgreSQL.
//
// The leader is named in one row, with the time on the database's clock at which its lease ends. Nothing depends on
// a session, so connections may break or be pooled.
package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

var errClosed = errors.New("the PostgreSQL elector is closed")

type provider struct {
	db            *database
	cluster, core string
	ttl           time.Duration
	log           hclog.Logger

	// closing is closed by Close, which then waits for the campaigns and observers in calls.
	closing chan struct{}
	calls   sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	held    *term // the latest term won, until it is resigned
	seen    position
	highest elector.Term
}

// New returns the provider without waiting for PostgreSQL.
func New(_ context.Context, env sdk.Env, settings Settings) (elector.Provider, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	db, err := openDatabase(settings)
	if err != nil {
		return nil, err
	}
	return &provider{
		db: db, cluster: env.Cluster, core: env.Core, log: env.Log, closing: make(chan struct{}),
		ttl: settings.TTL.Truncate(time.Microsecond), // as PostgreSQL does
	}, nil
}

// begin gives a long call a context that Close ends. Call done when it is over.
func (p *provider) begin(ctx context.Context) (_ context.Context, done func(), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	over := make(chan struct{})
	p.calls.Go(func() {
		select {
		case <-p.closing:
			cancel(errClosed)
			<-over
		case <-over:
			cancel(nil)
		}
	})
	return ctx, func() { close(over) }, nil
}

// Close resigns at once, so that a core's death costs no lease's worth of waiting.
func (p *provider) Close() error {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.closing)
	}
	p.mu.Unlock()
	p.calls.Wait() // A campaign may be just about to win.
	defer p.db.close()

	p.mu.Lock()
	held := p.held
	p.mu.Unlock()
	if held == nil {
		return nil
	}
	return p.Resign(context.Background(), held.number)
}
