package leadership

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/elector"
)

type generousElector struct{ elector.Provider }

func (generousElector) Renew(context.Context, elector.Term) (time.Duration, error) {
	return time.Hour, nil
}

// woken returns a term as a frozen core finds it: past its deadline, with no timer having fired.
func woken(t *testing.T) *term {
	overdue := newTerm(t.Context(), 1)
	overdue.deadline = time.Now().Add(-time.Second)
	return overdue
}

func TestCheckDoesNotWaitForTheAlarm(t *testing.T) {
	overdue := woken(t)
	assert.ErrorIs(t, overdue.Check(), elector.ErrDeposed)
	assert.Error(t, overdue.Context().Err())
}

func TestALateRenewalRevivesNoTerm(t *testing.T) {
	overdue := woken(t)
	_, _ = overdue.renew(generousElector{}, time.Minute)
	assert.ErrorIs(t, overdue.Check(), elector.ErrDeposed)
}
