package plan_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/core/internal/plan/order"
)

// dependency plays the group "db", which the world's group comes to depend on.
func (s *script) dependency(event string) {
	db := fleet.Group{Definition: fleet.Definition{Name: "db", Life: fleet.Active, Policy: fleet.Policy{Kind: fleet.Scaler}}}
	if s.db.Group != nil {
		db = *s.db.Group
	}
	switch event {
	case "changes":
		db.Generation++
		db.Change, db.Target, db.TakenBack = db.Generation, db.Stable+1, 0
	case "settles":
		if !db.Rolling() {
			db.Generation++
		}
		db.Stable, s.db.Standing = db.Target, order.Standing{Generation: db.Generation, Settled: true}
	case "reverts":
		db.Generation++
		db.Reverted = &fleet.Reversion{Change: db.Change, Cause: "it was not healthy"}
		db.Change, db.Revert, db.TakenBack, db.Target = db.Generation, db.Generation, db.Generation, db.Stable
	case "blocks":
		s.db.Standing = order.Standing{Generation: db.Generation, Obstacle: cause.Cause{Code: cause.OtherBlocked, Other: "db"}}
	default:
		require.Fail(s.t, "a dependency never "+event)
	}
	db.Revisions = []*fleet.Revision{{Number: db.Stable}, {Number: db.Target, Restart: 1}}
	s.db.Group = &db
}

func (s *script) ordered(old, next *fleet.Group) *fleet.Group {
	change := &edit.Change{Old: old, Next: next}
	edit.NewStack([]*edit.Change{change}, func(string) *fleet.Group { return s.db.Group }).Order()
	return change.Next
}

// BenchmarkOrder orders a new chain, the longest that so many groups can form.
func BenchmarkOrder(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count, " groups"), func(b *testing.B) {
			s := &script{world: newWorld(b)}
			spec, groups := s.spec(options{"size": "1"}), make([]*fleet.Group, count)
			for i := range groups {
				spec.Name = fmt.Sprint("g", i)
				groups[i] = lo.Must(edit.Apply(nil, spec, false, epoch))
				spec.Policy.DependsOn = []string{spec.Name}
			}
			for b.Loop() {
				changes := make([]*edit.Change, count)
				for i, g := range groups {
					changes[i] = &edit.Change{Next: g}
				}
				stack := edit.NewStack(changes, nil)
				require.NoError(b, stack.Check())
				stack.Order()
				require.Len(b, stack.Stages(), count)
			}
		})
	}
}
