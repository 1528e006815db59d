package etcd

import (
	"context"

	"github.com/remuda/remuda/sdk/elector"
)

func (p *provider) Read(ctx context.Context, number elector.Term) ([]elector.Entry, error) {
	t, err := p.term(number)
	if err != nil {
		return nil, err
	}
	return t.ledger.Read(ctx)
}

func (p *provider) Commit(ctx context.Context, number elector.Term, changes elector.Changes) error {
	t, err := p.term(number)
	if err != nil {
		return err
	}
	return t.ledger.Commit(ctx, changes)
}
