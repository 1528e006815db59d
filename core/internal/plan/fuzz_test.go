package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

// The API takes specs as JSON. One is either refused, or can be previewed, planned and applied again to no effect.
func FuzzApply(f *testing.F) {
	for _, set := range []options{
		{"size": "2", "zones": "a,b:1", "probe": "yes", "max_age": "1h", "window": "30", "ignore": "image"},
		{"members": "a,b,c", "hooks": "before_create,after_destroy", "secret": "hunter2", "canary": "1"},
	} {
		text, err := json.Marshal((&script{world: newWorld(f)}).spec(set))
		require.NoError(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var spec fleet.Spec
		if json.Unmarshal(text, &spec) != nil {
			return
		}
		w := newWorld(t)
		group, err := edit.Apply(nil, spec, false, w.now)
		if err != nil {
			require.ErrorIs(t, err, fleet.ErrInvalid)
			return
		}
		w.store(group)
		w.planner.Preview(w.now, nil, plan.Changes{Stored: w.group.Clone(), Reports: w.whole()})
		w.planner.Step(w.now, w.changes())
		again, err := edit.Apply(group, spec, false, w.now)
		require.NoError(t, err)
		require.Same(t, group, again)
	})
}
