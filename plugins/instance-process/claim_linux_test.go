package process

import (
	"testing"

	"github.com/remuda/remuda/sdk"
)

func TestAPortIsNotChosenAgainFromAnotherFolderBeforeItIsBound(t *testing.T) {
	slow := newRig(t).create(scaler("a", 1, "exec sleep 600"))
	other := newRig(t)
	other.reserveAllPortsBut(slow.Port)
	other.refuses(scaler("b", 1, "true"), sdk.NoCapacity, "no port")
}
