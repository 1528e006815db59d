package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remuda/remuda/sdk/elector"
)

// fence picks the cluster's row only while the term lasts. An UPDATE tests it again after any wait for the row's
// lock, and keeps the next leader waiting until it has committed.
const fence = `name = @cluster AND nonce = @nonce AND expires > clock_timestamp() AND ` + sound

const whyFenced = "its lease ran out or was revoked, or PostgreSQL has failed over"

// term is a spell of leadership that this provider won.
type term struct {
	number elector.Term
	// nonce tells this term from any other, even one that a restored database gave the same number.
	nonce string
	// ctx ends with the term. Its cause wraps elector.ErrDeposed.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	queue   []*commit
	writing bool
}

func newTerm(nonce string) *term {
	t := &term{nonce: nonce}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// end refuses all further use of the term, and returns the refusal. The lease stands until the core
// resigns, because the core may act for as long as its last renewal promised.
func (t *term) end(why string) error {
	t.cancel(fmt.Errorf("%w: %s", elector.ErrDeposed, why))
	return context.Cause(t.ctx)
}

// term returns the term if this provider holds it, and an error if it does not or knows it to have ended.
func (p *provider) term(number elector.Term) (*term, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil || p.held.number != number {
		return nil, elector.ErrDeposed
	}
	return p.held, context.Cause(p.held.ctx)
}

func (p *provider) fenceArgs(t *term) pgx.NamedArgs {
	args := p.args()
	args["nonce"] = t.nonce
	return args
}

func (p *provider) Renew(ctx context.Context, number elector.Term) (time.Duration, error) {
	t, err := p.term(number)
	if err != nil {
		return 0, err
	}
	tx := p.db.begin()
	lasts := tx.scan(`UPDATE {schema}.clusters SET expires = clock_timestamp() + @ttl::interval, `+vouch+`
		WHERE `+fence+` RETURNING true`, p.fenceArgs(t), new(bool))
	if err := tx.commit(ctx, askTimeout); err != nil {
		return 0, err
	}
	if !*lasts {
		return 0, t.end(whyFenced)
	}
	return p.ttl, nil
}

// Resign also ends a term that this core won through a plugin process that has since been killed.
func (p *provider) Resign(ctx context.Context, number elector.Term) error {
	t, _ := p.term(number)
	if t == nil {
		return p.release(ctx, askTimeout, "", number)
	}
	_ = t.end("it was resigned")
	if err := p.release(ctx, askTimeout, t.nonce, 0); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == t {
		p.held = nil
	}
	return nil
}
