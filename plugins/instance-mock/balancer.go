package mock

import (
	"context"
	"slices"

	"github.com/remuda/remuda/sdk"
)

type attachment struct{ id, balancer string }

func (p *provider) Finish(ctx context.Context, template Template, ids []string) error {
	return p.rebalance(ctx, "Finish", Template{}, template, ids)
}

func (p *provider) Drain(ctx context.Context, template Template, ids []string) error {
	return p.rebalance(ctx, "Drain", template, Template{}, ids)
}

func (p *provider) Reconfigure(ctx context.Context, from, to Template, ids []string) error {
	return p.rebalance(ctx, "Reconfigure", from, to, ids)
}

// rebalance attaches instances to what only to has, and then detaches them from what only from has.
func (p *provider) rebalance(ctx context.Context, method string, from, to Template, ids []string) error {
	return p.callOn(ctx, method, ids, func(ids []string, _ Settings) ([]entry, error) {
		if err := p.checkBalancers(to); err != nil {
			return nil, err
		}
		return slices.Concat(p.cloud.planMoves(opAttach, to, from, ids), p.cloud.planMoves(opDetach, from, to, ids)), nil
	})
}

func (c *cloud) planMoves(move op, of, except Template, ids []string) (moves []entry) {
	for _, balancer := range of.Balancers {
		for _, id := range ids {
			if !slices.Contains(except.Balancers, balancer) && c.mustExist(id) == nil && c.attached[attachment{id, balancer}] == (move == opDetach) {
				moves = append(moves, entry{Op: move, ID: id, Balancer: balancer})
			}
		}
	}
	return moves
}

func (p *provider) checkBalancers(template Template) error {
	for _, balancer := range template.Balancers {
		if !slices.Contains(p.settings.Balancers, balancer) {
			return sdk.FieldErrorf("balancers", "there is no load balancer %q; add it to the provider's balancers", balancer)
		}
	}
	return nil
}
