package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestProgressNeverShowsAnImproperFraction(t *testing.T) {
	now := time.Now()
	for want, status := range map[string]fleet.GroupStatus{
		"2/3 healthy":                           {Desired: 3, Running: 2, Healthy: 2, UpToDate: 2},
		"5 healthy (3 desired)":                 {Desired: 3, Running: 5, Healthy: 5, UpToDate: 5},
		"4 healthy (3 desired), 1/3 up to date": {Desired: 3, Running: 4, Healthy: 4, UpToDate: 1},
		"2 running":                             {Phase: fleet.Destroying, Running: 2},
	} {
		status.ObservedAt = now
		assert.Equal(t, want, describeCounts(await.Progress{Status: &status}))
	}
	assert.Empty(t, describeCounts(await.Progress{Outcome: await.Gone, Status: &fleet.GroupStatus{}}))
	assert.Equal(t, "5 (3 desired)", countCell(5, fleet.GroupStatus{Desired: 3, ObservedAt: now}))
	assert.Equal(t, "2/3", countCell(2, fleet.GroupStatus{Desired: 3, ObservedAt: now}))
	assert.Equal(t, "2", countCell(2, fleet.GroupStatus{Phase: fleet.Destroying, ObservedAt: now}))
}

func TestWhatANewLeaderHasYetToSeeIsNotCalledUnhealthy(t *testing.T) {
	unlisted := fleet.GroupStatus{Desired: 5}
	unprobed := fleet.GroupStatus{Desired: 5, Running: 5, UpToDate: 5, Unprobed: 5, ObservedAt: time.Now()}
	for _, status := range []fleet.GroupStatus{unlisted, unprobed} {
		assert.Equal(t, "not observed yet", describeCounts(await.Progress{Status: &status}))
		assert.Equal(t, "5 desired, not observed yet", describeInstances(status))
		assert.Equal(t, "?/5", countCell(status.Healthy, status))
	}
	unprobed.Healthy, unprobed.Unprobed = 2, 3
	assert.Equal(t, "2/5 healthy, 3 not observed yet", describeCounts(await.Progress{Status: &unprobed}))
}

func TestAPlansReasonAgreesWithItsCount(t *testing.T) {
	change := fleet.InstanceChange{Action: fleet.ActionReplace, Count: 1, IDs: []string{"a"}, Why: "it is stopped"}
	assert.Equal(t, "replace 1 instance (a): it is stopped", describeChange(change, fleet.Scaler))
	change.Count, change.IDs = 2, []string{"a", "b"}
	assert.Equal(t, "replace 2 instances (a, b): each is stopped", describeChange(change, fleet.Scaler))
}
