package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk"
)

func TestAnAutoscaledGroupKeepsItsSizeWhenTheLedgerIsLost(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=6")
	spec := s.spec(options{"size": "0"})
	second := fleet.Duration(time.Second)
	spec.Policy.Autoscale = &fleet.Autoscale{Min: 1, Max: 10, Interval: second, Schedules: []fleet.Schedule{{Name: "s", Min: 2, Window: fleet.Window{Cron: "0 8 * * *", Duration: 60 * second}}}}
	seeded, err := edit.Seed(nil, spec, &cause.Cause{Code: cause.LedgerLost}, s.now)
	require.NoError(t, err)
	s.group = fleet.NewSnapshot(seeded)
	s.failover()
	s.run(5 * time.Second)
	s.store(s.applied(spec))
	s.run(5 * time.Second)
	require.Equal(t, 6, s.live())
}

func TestAProviderCanBeRenamedDuringADrain(t *testing.T) {
	s := &script{world: newWorld(t)}
	for _, order := range []string{"given size=2 hooks=before_destroy", "cloud hooks=fail", "scale 1", "run 3s"} {
		s.obey(order)
	}
	spec := s.spec(nil)
	spec.Slots[0].Provider = "mock.renamed"
	s.store(s.applied(spec))
	changes := s.changes()
	changes.Reports = map[string]fleet.Report{"mock.renamed": s.whole()[providerName]}
	s.group.Apply(s.planner.Step(s.now, changes).Writes)
	require.Equal(t, "mock.renamed", s.group.OpenIntents()[0].Provider)
	require.Equal(t, fleet.StageDrain, s.group.OpenIntents()[0].Stage)
}

func TestRenamingAProviderIsNoRollout(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=2 canary=1")
	spec := s.spec(nil)
	spec.Slots[0].Provider = "mock.renamed"
	s.store(s.applied(spec))
	changes := s.changes()
	changes.Reports = map[string]fleet.Report{"mock.renamed": s.whole()[providerName]}
	ready := s.planner.Step(s.now, changes)
	require.Equal(t, fleet.Steady, ready.Status.Phase, ready.Status.Reason)
	require.Equal(t, 2, ready.Writes.Group.Stable)
}

func TestAValueThatBecomesSensitiveIsScrubbedFromThenOn(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=1 hooks=after_healthy")
	spec := s.spec(nil)
	spec.Secrets = []string{"hunter2"}
	group := s.applied(spec)
	require.Equal(t, spec.Secrets, group.Revision(group.Target).Secrets)
}

func TestNothingMakesWayForAProviderThatHasNeverBeenListed(t *testing.T) {
	for _, given := range []string{"given members=a,b,c", "given size=3 unavailable=1"} {
		t.Run(given, func(t *testing.T) {
			s := &script{world: newWorld(t)}
			s.obey(given)
			spec := s.spec(nil)
			for i := range spec.Slots {
				spec.Slots[i].Provider = "mock.other"
			}
			s.store(s.applied(spec))
			changes := s.changes()
			changes.Reports["mock.other"] = fleet.Report{View: fleet.View{Failure: &fleet.Failure{Class: sdk.Denied, Message: "bad credentials"}, FailingSince: s.now}}
			require.Empty(t, s.planner.Step(s.now, changes).Writes.Intents)
		})
	}
}

func TestAPlanSaysWhyAnAutoscaledGroupHasItsSize(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=6")
	spec := s.spec(options{"size": "0"})
	spec.Policy.Autoscale = &fleet.Autoscale{
		Min: 1, Max: 4, Interval: fleet.Duration(time.Second),
		Metrics: []fleet.Metric{{Name: "load", Source: fleet.Source{Command: []string{"load"}}, PerInstance: 1}},
	}
	preview := s.previewOf(spec)
	require.Equal(t, 4, preview.Size)
	require.Equal(t, "autoscaled between 1 and 4", preview.SizeReason)
	require.Equal(t, []string{"i06", "i05"}, preview.Instances[0].IDs)
}

func TestAFaultyPlacementIsUsedAgainOnceItsTemplateIsMended(t *testing.T) {
	s := &script{world: newWorld(t)}
	spec := s.spec(options{"size": "2", "zones": "a,b", "probe": "yes"})
	sound := spec.Slots[1].Template
	spec.Slots[1].Template = []byte(`{"image":"broken","zone":"b"}`)
	s.store(s.applied(spec))
	s.settle(time.Minute)
	inB := func(m *machine) bool { return m.zone == "b" && m.healthyAt(s.now) }
	require.Equal(t, []int{2, 0}, []int{s.live(), s.count(inB)})

	spec.Slots[1].Template = sound
	s.store(s.applied(spec))
	s.obey("scale 3")
	s.settle(time.Minute)
	require.Equal(t, []int{3, 1}, []int{s.live(), s.count(inB)})
}
