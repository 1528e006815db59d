package hooks

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

func hook(script string, keepGoing bool) fleet.Hook {
	return fleet.Hook{Point: fleet.BeforeDestroy, Command: []string{"sh", "-c", script}, Continue: keepGoing}
}

func unheard(fleet.Hook, string) {}

func TestHooksRunInOrderUntilOneHalts(t *testing.T) {
	slow := hook("sleep 600", true)
	slow.Timeout = fleet.Duration(time.Millisecond)
	results, err := Run(t.Context(), command.In(t.TempDir()), []fleet.Hook{
		hook("echo one >note", false),
		slow,
		hook("cat note; exit 2", false),
		hook("echo never", false),
	}, Subject{}, unheard)

	require.EqualError(t, err, "before_destroy hook: sh: exit status 2")
	require.Len(t, results, 3)
	require.Equal(t, Result{Hook: hook("echo one >note", false)}, results[0])
	require.ErrorContains(t, results[1].Err, "timed out")
	require.Equal(t, "one\n", results[2].Output)
}

func TestCancellationIsNoPermissionToContinue(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Run(ctx, command.In(t.TempDir()), []fleet.Hook{hook("true", true)}, Subject{}, unheard)
	require.ErrorIs(t, err, context.Canceled)
}

func TestHooksAreToldTheirSubject(t *testing.T) {
	t.Setenv("REMUDA_PORT", "1")
	show := []fleet.Hook{hook(`set -u; printf %s "$REMUDA_GROUP|$REMUDA_MEMBER|$REMUDA_INSTANCE_ID|$REMUDA_ADDRESS|$REMUDA_PORT|$REMUDA_REASON|$REMUDA_PEERS"`, false)}
	for want, subject := range map[string]Subject{
		`db|a||||bootstrap|[]`: {Group: "db", Member: "a", Reason: fleet.Bootstrap},
		`db|a|p-1|127.0.0.1|7100|retire|[{"member":"b","id":"p-2","address":"127.0.0.1","port":7101,"health":"healthy"}]`: {
			Group: "db", Member: "a", InstanceID: "p-1", Address: "127.0.0.1", Port: 7100, Reason: fleet.Retire,
			Peers: []Peer{{Member: "b", ID: "p-2", Address: "127.0.0.1", Port: 7101, Health: "healthy"}},
		},
	} {
		results, err := Run(t.Context(), command.In(t.TempDir()), show, subject, unheard)
		require.NoError(t, err)
		require.Equal(t, want, results[0].Output)
	}
}
