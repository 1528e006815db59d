package supervisor

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk"
)

func thousand() (ids []string) {
	for i := range 1000 {
		ids = append(ids, fmt.Sprint("i", i))
	}
	return ids
}

func TestARefusedBatchIsSplitDownToTheCulprit(t *testing.T) {
	calls := 0
	done, err := inParts(effect.Batch{IDs: thousand()}, 1000, func(ids []string) error {
		if calls++; slices.Contains(ids, "i617") {
			return sdk.Errorf(sdk.Denied, "one of %d is protected", len(ids))
		}
		return nil
	})
	require.EqualError(t, err, "one of 1 is protected")
	require.Len(t, done, 999)
	require.LessOrEqual(t, calls, 21)
}

func TestManyCulpritsHoldUpNoOtherForLong(t *testing.T) {
	left := thousand()
	protected := func(id string) bool { return id[len(id)-1] == '0' && len(id) == 4 && id[2] == '0' }
	for try := 0; try < 50 && len(left) > 9; try++ {
		done, err := inParts(effect.Batch{Call: effect.Call{Failures: try}, IDs: left}, 1000, func(ids []string) error {
			if slices.ContainsFunc(ids, protected) {
				return sdk.Errorf(sdk.Denied, "protected")
			}
			return nil
		})
		require.Error(t, err)
		left = slices.DeleteFunc(left, func(id string) bool { return slices.Contains(done, id) })
	}
	require.Len(t, left, 9)
}

func TestAFailingProviderMeetsNoStormOfCalls(t *testing.T) {
	for class, most := range map[sdk.Class]int{sdk.Throttled: 1, sdk.Unknown: 1, sdk.Denied: 1 + maxSplitCalls} {
		calls := 0
		done, err := inParts(effect.Batch{IDs: thousand()}, 1000, func([]string) error { calls++; return sdk.Errorf(class, "no") })
		require.Equal(t, class, sdk.ClassOf(err))
		require.Empty(t, done)
		require.LessOrEqual(t, calls, most, class)
	}
}
