package plan_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// TestMain fixes the seed unless one is given, so that a run is repeatable.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = flag.Set("rapid.shrinktime", "2s")
	flag.Parse()
	os.Exit(m.Run())
}

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

// stir gives a group random orders and faults. The world checks G1 to G5 at every step.
func stir(t *rapid.T, first string, own func(*script) string) *script {
	s := &script{world: newWorld(t)}
	obey := func(order string) {
		s.log = append(s.log, "> "+order)
		s.obey(order)
	}
	obey(fmt.Sprintf("cloud boot=%s stop=%s lag=%s batch=%s tokens=%s drains=%s",
		pick(t, "0s", "2s"), pick(t, "0s", "3s"), pick(t, "0s", "0s", "4s"), pick(t, "1", "3", "100"), pick(t, "yes", "no"), pick(t, "no", "yes")))
	obey(fmt.Sprintf("apply %s probe=%s hooks=%s", first, pick(t, "yes", "no"),
		pick(t, "", "", "before_destroy", "before_create,after_healthy,before_destroy,after_destroy")))
	for range rapid.IntRange(1, 25).Draw(t, "orders") {
		obey("run " + pick(t, "1s", "1s", "2s", "5s", "15s", "45s"))
		someone := "pause"
		if present := slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return !m.gone.IsZero() }); len(present) > 0 {
			someone = pick(t, "kill", "kill", "stop", "impair", "replace", "protect", "unprotect") + " " + rapid.SampledFrom(present).Draw(t, "machine").id
		}
		obey(pick(t, own(s), own(s), someone, someone, "failover",
			"apply image="+pick(t, "v1", "v2", "v3", "broken"),
			fmt.Sprintf("apply canary=%s auto_promote=%s auto_revert=%s min_healthy=%s", pick(t, "0", "1"), pick(t, "yes", "no"), pick(t, "yes", "no"), pick(t, "0s", "3s")),
			pick(t, "promote", "undo", "restart", "pause", "resume", "resume"),
			"cloud calls="+pick(t, "lost", "lost,lost,unknown", "lost,throttled", "throttled", "unknown,no_capacity", "busy", "denied"),
			"cloud "+pick(t, "lists=unknown", "lists=ok", "lists=ok", "hooks=fail", "hooks=hang", "hooks=ok", "probes=fail", "probes=ok"),
		))
	}
	return s
}

// recover ends the faults, does what status asks of a person, and expects the group to become as desired.
func (s *script) recover(final string) {
	for _, order := range []string{"cloud lists=ok hooks=ok probes=ok capacity.a=99 calls=", "resume", "apply image=final canary=0 auto_revert=no " + final} {
		s.log = append(s.log, "> "+order)
		s.obey(order)
	}
	for _, m := range s.machines {
		s.afflict("heal", m)
	}
	for range 5 {
		s.settle(7 * time.Minute)
		if s.out.Status.Phase != fleet.Blocked {
			break
		}
		s.log = append(s.log, s.status())
		s.unprotectAll()
		s.obey("resume")
		s.run(10 * time.Second)
	}
	s.holds(s.out.Status.Phase == fleet.Steady, "the group did not settle: "+s.status())
	renewed := s.count(func(m *machine) bool { return m.image == "final" && m.healthyAt(s.now) })
	ignored := s.count(func(m *machine) bool {
		return s.group.Policy.Kind == fleet.Quorum && m.tags[instance.TagMember] == "" && !since(m.gone, s.now)
	})
	adopted := s.count(func(m *machine) bool {
		return m.image == "handmade" && m.healthyAt(s.now) && m.tags[instance.TagRevision] != ""
	})
	s.holds(renewed+adopted == s.group.Desired() && s.live() == s.group.Desired()+ignored, "G8: steady, but the cloud differs")

	s.unprotectAll()
	s.obey("destroy")
	s.settle(7 * time.Minute)
	s.holds(s.group.Life == fleet.Removed && s.live() == ignored, "destroy left something behind: "+s.status())
}

func (s *script) unprotectAll() {
	for ref, known := range s.group.Instances {
		if known.Protected {
			s.obey("unprotect " + ref.ID)
		}
	}
}

func TestAScalerKeepsTheGuaranteesAndSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := pick(t, "surge=1 unavailable=0", "surge=0 unavailable=1", "surge=2 unavailable=2", "surge=25% unavailable=0", "surge=0 unavailable=50%")
		s := stir(t, "size=4 "+budget+" zones="+pick(t, "", "", "a,b", "a,b:1"), func(*script) string {
			return pick(t, "scale "+pick(t, "0", "1", "3", "7"), "apply size="+pick(t, "2", "5"), "add", "cloud capacity.a="+pick(t, "0", "2", "99"))
		})
		s.recover("")
	})
}

func TestAQuorumKeepsTheGuaranteesAndSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := stir(t, "members=a,b,c", func(*script) string {
			return pick(t, "apply members="+pick(t, "a,b,c", "a,b,c,d,e", "b,c,d", "a", "a,b:own,c"), "add member="+pick(t, "", "z"))
		})
		s.recover("members=a,b,c")
	})
}

func TestTheSameChangesGiveTheSameSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := stir(t, pick(t, "size=5 zones=a,b", "members=a,b,c"), func(*script) string { return "restart" })
		second := &script{world: newWorld(t)}
		for _, line := range first.log {
			if order, ok := strings.CutPrefix(line, "> "); ok {
				second.log = append(second.log, line)
				second.obey(order)
			}
		}
		require.Equal(t, first.log, second.log)
		require.Equal(t, first.group, second.group)
	})
}

func TestAThousandInstancesBornTogetherExpireWithinTheBudgetAndTheWindow(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=1000 surge=50 max_age=1h window=30")
	first := slices.Clone(s.machines)
	for s.now.Before(epoch.Add(100 * time.Minute)) {
		s.second()
		if s.out.Status.Phase == fleet.Steady && s.out.WakeAt.After(s.now) {
			s.now = s.now.Add(s.out.WakeAt.Sub(s.now).Truncate(time.Second))
		}
	}
	opens := epoch.Add(90 * time.Minute)
	for _, m := range first {
		require.WithinRange(t, m.destroyed, opens, opens.Add(5*time.Minute), m.id)
	}
	require.Len(t, s.machines, 2000)
}

func TestExpiryIsSpreadOverTheLastTenthOfTheAge(t *testing.T) {
	s := &script{world: newWorld(t)}
	s.obey("given size=100 surge=50 max_age=10m")
	s.run(11 * time.Minute)
	seconds := map[time.Time]bool{}
	for _, m := range s.machines[:100] {
		require.WithinRange(t, m.destroyed, epoch.Add(9*time.Minute), epoch.Add(10*time.Minute+5*time.Second), m.id)
		seconds[m.destroyed] = true
	}
	require.Greater(t, len(seconds), 30)
}
