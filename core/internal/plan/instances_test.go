package plan_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// checkInstanceChanges makes sure that the changes add up to a description of every instance afresh.
func (w *world) checkInstanceChanges() {
	changes := w.planner.InstanceChanges(false)
	if changes.Whole {
		w.published = map[string]fleet.InstanceStatus{}
	}
	for status, exists := range changes.Instances {
		if delete(w.published, status.ID); exists {
			w.published[status.ID] = status
		}
	}
	want := map[string]fleet.InstanceStatus{}
	for _, status := range w.planner.Instances() {
		want[status.ID] = status
	}
	if !maps.Equal(want, w.published) {
		require.Equal(w.t, want, w.published, strings.Join(w.log, "\n"))
	}
}

func TestOnlyTheInstancesThatChangedAreDescribed(t *testing.T) {
	s := steadyGroup(t, fleet.Scaler, 300)
	described := func() (ids []string) {
		for status := range s.planner.InstanceChanges(false).Instances {
			ids = append(ids, status.ID)
		}
		return slices.Compact(ids)
	}
	require.Len(t, described(), 300)
	s.second()
	require.Empty(t, described())
	s.obey("scale 301")
	s.second()
	require.Len(t, described(), 1)
}

func TestDoubtAloneChangesAnInstance(t *testing.T) {
	s := &script{world: newWorld(t)}
	for _, line := range []string{"cloud lag=5s", "given size=4", "hide i01", "run 1s"} {
		s.obey(line)
	}
	require.False(t, s.published["i01"].InService)
	s.obey("hide i02 i03")
	s.obey("run 1s")
	require.True(t, s.published["i01"].InService, "so many are missing that the lists are doubted")
}
