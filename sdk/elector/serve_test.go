package elector

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/internal/wire/pb"
)

// lateWinner wins just as its caller gives up.
type lateWinner struct {
	Provider
	giveUp   context.CancelFunc
	resigned Term
}

func (w *lateWinner) Campaign(context.Context, Candidate) (Term, error) {
	w.giveUp()
	return 7, nil
}

func (w *lateWinner) Resign(ctx context.Context, term Term) error {
	if ctx.Err() == nil {
		w.resigned = term
	}
	return ctx.Err()
}

func TestTermThatNobodyHearsOfIsResigned(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	winner := &lateWinner{giveUp: cancel}
	s := server{current: func() (Provider, error) { return winner, nil }}
	_, err := s.Campaign(ctx, &pb.CampaignRequest{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, Term(7), winner.resigned)
}
