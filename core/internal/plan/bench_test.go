package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/sdk/instance"
)

// BenchmarkStep times a step with nothing new, in a group that is steady and in one whose every instance is
// outdated; the step that follows a command such as scale; and the rebuild that follows one such as an apply.
func BenchmarkStep(b *testing.B) {
	for _, size := range []struct {
		kind  fleet.Kind
		count int
	}{{fleet.Scaler, 1000}, {fleet.Scaler, 10_000}, {fleet.Scaler, 100_000}, {fleet.Quorum, 1000}, {fleet.Quorum, 10_000}} {
		s := steadyGroup(b, size.kind, size.count)
		for _, state := range []string{"steady", "rolling", "commanded", "rebuilt"} {
			b.Run(fmt.Sprintf("%s/%d/%s", size.kind, size.count, state), func(b *testing.B) {
				if state == "rolling" {
					s.boot = time.Hour
					s.obey("apply image=v2" + map[fleet.Kind]string{fleet.Scaler: " surge=1"}[size.kind])
					s.second()
				}
				changes := plan.Changes{Reports: map[string]fleet.Report{providerName: {View: s.view}}}
				maxAge := fleet.Duration(10_000 * time.Hour)
				b.ReportAllocs()
				for b.Loop() {
					if state == "commanded" || state == "rebuilt" {
						changes.Stored = s.group.Clone()
					}
					if state == "rebuilt" {
						maxAge++
						changes.Stored.Group = new(*s.group.Group)
						changes.Stored.Policy.MaxAge = maxAge
					}
					s.planner.Step(s.now, changes)
				}
			})
		}
	}
}

func steadyGroup(b testing.TB, kind fleet.Kind, count int) *script {
	s := &script{world: newWorld(b)}
	members := make([]string, count)
	if kind == fleet.Quorum {
		for i := range members {
			members[i] = fmt.Sprintf("m%05d", i)
		}
		s.obey("apply members=" + strings.Join(members, ","))
	} else {
		s.obey(fmt.Sprintf("apply size=%d", count))
	}
	s.boot = 0
	target := s.group.Revision(s.group.Target)
	for _, member := range members {
		s.add("v1", "", map[string]string{instance.TagMember: member, instance.TagLaunch: "earlier", instance.TagRevision: target.Tag(target.Slot(member))})
	}
	s.second()
	require.Equal(b, fleet.Steady, s.out.Status.Phase)
	return s
}
