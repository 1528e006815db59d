package await

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	receipt = fleet.Receipt{Group: "web", Generation: 6, Change: 5}
)

type status = fleet.GroupStatus

func web(phase fleet.Phase) status {
	return status{Name: "web", Phase: phase, Generation: 6, ObservedGeneration: 6, Change: 5, ObservedAt: noon}
}

func TestJudge(t *testing.T) {
	canary := &fleet.RolloutStatus{AwaitingPromotion: true}
	for name, test := range map[string]struct {
		phase fleet.Phase
		edit  func(*status)
		want  Outcome
	}{
		"fresh and steady":            {fleet.Steady, func(*status) {}, Steady},
		"steady before we asked":      {fleet.Steady, func(s *status) { s.ObservedAt = noon.Add(-1) }, Waiting},
		"steady before the change":    {fleet.Steady, func(s *status) { s.ObservedGeneration = 5 }, Waiting},
		"scaled since":                {fleet.Steady, func(s *status) { s.Generation, s.ObservedGeneration = 7, 7 }, Steady},
		"applied since":               {fleet.Steady, func(s *status) { s.Change = 7 }, Superseded},
		"reverted":                    {fleet.Steady, func(s *status) { s.Change, s.Reverted = 7, &fleet.Reversion{Change: 5} }, Reverted},
		"an earlier change reverted":  {fleet.Steady, func(s *status) { s.Reverted = &fleet.Reversion{Change: 2} }, Steady},
		"blocked":                     {fleet.Blocked, func(*status) {}, Blocked},
		"blocked before the change":   {fleet.Blocked, func(s *status) { s.ObservedGeneration = 5 }, Waiting},
		"canary":                      {fleet.Updating, func(s *status) { s.Rollout = canary }, AwaitingPromotion},
		"canary before its promotion": {fleet.Updating, func(s *status) { s.Rollout, s.ObservedGeneration = canary, 5 }, Waiting},
		"canary in a stale status":    {fleet.Unknown, func(s *status) { s.Rollout = canary }, Waiting},
		"paused":                      {fleet.Paused, func(s *status) { s.Rollout = canary }, Waiting},
	} {
		seen := web(test.phase)
		test.edit(&seen)
		got, _ := Goal{Receipt: receipt}.judge(seen, noon)
		assert.Equal(t, test.want, got, name)
	}
}

// running is a wait in the background, whose core can be swapped.
type running struct {
	core    atomic.Pointer[apitest.Core]
	reports chan Report
}

func start(t *testing.T, core *apitest.Core, wait Wait) *running {
	r := &running{reports: make(chan Report, 1)}
	r.core.Store(core)
	wait.Connect = func() (*api.Client, error) { return api.NewClient(r.core.Load().Endpoint) }
	wait.Show = func(Report) {}
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		report, err := wait.Run(ctx)
		if err != nil {
			report.Trouble = err.Error()
		}
		r.reports <- report
	}()
	return r
}

func (r *running) outcomes(t *testing.T) (outcomes []Outcome) {
	t.Helper()
	report := <-r.reports
	require.Empty(t, report.Trouble)
	for _, progress := range report.Groups {
		outcomes = append(outcomes, progress.Outcome)
	}
	return outcomes
}

func holding(groups ...status) apitest.State { return apitest.State{Now: noon, Groups: groups} }

func TestARestartedCoreKeepsTheAwaitedChange(t *testing.T) {
	first := apitest.Start(t, holding(web(fleet.Updating)))
	wait := start(t, first, Wait{Group: "web"})
	first.AwaitCalls(t, "Status", 1)
	first.Stop()

	reverted := web(fleet.Steady)
	reverted.Change, reverted.Reverted = 7, &fleet.Reversion{Change: 5}
	wait.core.Store(apitest.Start(t, holding(reverted)))
	assert.Equal(t, []Outcome{Reverted}, wait.outcomes(t))
}

func TestANewLeaderIsJudgedByItsOwnClock(t *testing.T) {
	first := apitest.Start(t, holding(web(fleet.Updating)))
	follower := apitest.Start(t, apitest.State{Leader: first.Endpoint.Address, Groups: []status{web(fleet.Steady)}})
	wait := start(t, follower, Wait{})
	first.AwaitCalls(t, "Status", 1)

	behind := holding(web(fleet.Steady))
	behind.Now = noon.Add(-time.Hour)
	behind.Groups[0].ObservedAt = behind.Now
	second := apitest.Start(t, behind)
	follower.Update(func(s *apitest.State) { s.Leader = second.Endpoint.Address })
	first.Update(func(*apitest.State) {})

	assert.Equal(t, []Outcome{Steady}, wait.outcomes(t))
	assert.Equal(t, 1, second.Count("Observe"))
}

func TestAGroupThatVanishes(t *testing.T) {
	for name, test := range map[string]struct {
		phase fleet.Phase
		wait  Wait
		want  Outcome
	}{
		"after destroy":           {fleet.Steady, Wait{Goals: []Goal{{receipt, EndGone}}}, Gone},
		"while being destroyed":   {fleet.Destroying, Wait{}, Gone},
		"after apply":             {fleet.Unknown, Wait{Goals: []Goal{{receipt, EndSteady}}}, Superseded},
		"while it was converging": {fleet.Converging, Wait{}, Superseded},
	} {
		core := apitest.Start(t, holding(web(test.phase)))
		wait := start(t, core, test.wait)
		core.AwaitCalls(t, "Status", 1)
		core.Update(func(s *apitest.State) { s.Groups = nil })
		assert.Equal(t, []Outcome{test.want}, wait.outcomes(t), name)
	}
}

func TestAGroupWithNoStatusYetIsNotGone(t *testing.T) {
	core := apitest.Start(t, apitest.State{Now: noon, Unreported: []fleet.Receipt{receipt}})
	wait := start(t, core, Wait{})
	core.AwaitCalls(t, "History", 1)
	core.Update(func(s *apitest.State) { s.Unreported, s.Groups = nil, []status{web(fleet.Steady)} })
	assert.Equal(t, []Outcome{Steady}, wait.outcomes(t))
}

func TestAGroupThatTheLedgerHasLostIsNeitherGoneNorSteady(t *testing.T) {
	core := apitest.Start(t, apitest.State{Groups: []status{web(fleet.Blocked)}, LedgerLost: true})
	for _, wait := range []Wait{{}, {Group: "web"}, {Goals: []Goal{{receipt, EndGone}}}} {
		assert.Equal(t, []Outcome{Blocked}, start(t, core, wait).outcomes(t))
	}
}

func TestACanaryWaitsForOtherGroupsButAFailureDoesNot(t *testing.T) {
	canary, other := web(fleet.Updating), web(fleet.Converging)
	canary.Rollout, other.Name = &fleet.RolloutStatus{AwaitingPromotion: true}, "workers"
	core := apitest.Start(t, holding(canary, other))
	wait := start(t, core, Wait{})
	core.AwaitCalls(t, "Status", 1)
	core.Update(func(s *apitest.State) { s.Groups[1].Phase = fleet.Steady })
	assert.Equal(t, []Outcome{AwaitingPromotion, Steady}, wait.outcomes(t))

	wait = start(t, apitest.Start(t, holding(web(fleet.Blocked), other)), Wait{})
	assert.Equal(t, []Outcome{Blocked, Waiting}, wait.outcomes(t))
}
