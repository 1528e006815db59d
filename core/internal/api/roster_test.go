package api

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// astray is a follower whose leader has an address that no request can be sent to.
type astray struct {
	Backend
	leaderless chan struct{}
}

func (astray) Changed() <-chan struct{}        { return nil }
func (astray) Tokens() ([]access.Token, error) { return nil, fleet.ErrUnavailable }

func (a astray) Leader(context.Context) (string, error) {
	select {
	case <-a.leaderless:
		return "", fleet.ErrUnavailable
	default:
		return "not an address", nil
	}
}

func TestAFollowerStopsTrustingItsCopyIfItCannotAskTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := astray{leaderless: make(chan struct{})}
		r := lo.Must(NewServer(backend, Options{Guard: lo.Must(access.NewGuard("t", "demo"))})).roster
		r.tokens = []access.Token{{Hash: "held"}}
		go r.follow(t.Context())

		time.Sleep(45 * time.Second)
		require.Len(t, lo.Must(r.current(t.Context())), 1, "a failover takes less than this")
		time.Sleep(20 * time.Second)
		_, err := r.current(t.Context())
		require.ErrorIs(t, err, fleet.ErrUnavailable)

		close(backend.leaderless)
		time.Sleep(time.Hour)
		require.Len(t, lo.Must(r.current(t.Context())), 1, "with no leader, nothing can have been revoked")
	})
}
