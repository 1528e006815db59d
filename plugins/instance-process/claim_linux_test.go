package process

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAPortIsNotChosenAgainFromAnotherFolderBeforeItIsBound(t *testing.T) {
	slow := newRig(t).create(scaler("a", 1, "exec sleep 600"))
	other := newRig(t)
	other.reserveAllPortsBut(slow.Port)
	other.refuses(scaler("b", 1, "true"), sdk.NoCapacity, "no port")
}

func TestThePortOfAPoweredOffInstanceIsClaimedAgain(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, "exec sleep 600"))
	r.must("PowerOff", i.ID)
	r.await(i.ID, instance.Stopped)
	first, _ := claims.Load(i.Port)
	require.Eventually(t, func() bool {
		first.(*time.Timer).Reset(0) // The claim lapses, as when its plugin dies.
		latest, _ := claims.Load(i.Port)
		return latest != first
	}, patience, tick)
	require.False(t, claimPort(i.Port))
}
