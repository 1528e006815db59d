package cli

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestWhichGroupsAPauseExcuses(t *testing.T) {
	work := []fleet.InstanceChange{{Action: fleet.ActionReplace, Count: 1}}
	diff := func(path string) []fleet.Difference { return []fleet.Difference{{Path: path, Old: "1", New: "2"}} }
	db := func(path string, instances []fleet.InstanceChange) fleet.GroupPreview {
		return fleet.GroupPreview{Name: "db", Action: fleet.ActionUpdate, Diff: diff(path), Instances: instances}
	}
	behind := func(name, other string) fleet.GroupPreview {
		return fleet.GroupPreview{Name: name, Action: fleet.ActionNone, Instances: work, WaitsFor: []string{other}}
	}
	statuses := []fleet.GroupStatus{
		{Name: "db", Phase: fleet.Paused},
		{Name: "web", Phase: fleet.Updating, WaitsFor: &fleet.WaitStatus{}},
		{Name: "lb", Phase: fleet.Updating, WaitsFor: &fleet.WaitStatus{}},
	}
	for name, test := range map[string]struct {
		plan []fleet.GroupPreview
		want []string
	}{
		"a rename":                {[]fleet.GroupPreview{{Name: "store", MovedFrom: "db", Action: fleet.ActionUpdate, Instances: work}}, []string{"store"}},
		"a dependency's rename":   {[]fleet.GroupPreview{db("depends_on", work)}, []string{"db"}},
		"a setting":               {[]fleet.GroupPreview{db("drain_time", nil)}, []string{"db"}},
		"a template":              {[]fleet.GroupPreview{db("template.image", work), behind("web", "db")}, nil},
		"a destroy":               {[]fleet.GroupPreview{{Name: "db", Action: fleet.ActionDestroy}}, nil},
		"groups behind its work":  {[]fleet.GroupPreview{behind("lb", "web"), behind("web", "db"), db("depends_on", work)}, []string{"db", "lb", "web"}},
		"its work is taken away":  {[]fleet.GroupPreview{behind("web", "db"), db("template.image", nil)}, []string{"db"}},
		"a pool that has to grow": {[]fleet.GroupPreview{{Name: "db", Action: fleet.ActionUpdate, Diff: diff("warm_pool.size"), Pool: &fleet.PoolPreview{Size: 1}}}, nil},
	} {
		assert.Equal(t, test.want, slices.Sorted(maps.Keys(stuckAmong(test.plan, statuses))), name)
	}
	renamed := stuckAmong([]fleet.GroupPreview{{Name: "store", MovedFrom: "db", Action: fleet.ActionUpdate}}, statuses)
	assert.Contains(t, renamed["store"], "`remuda resume store`")
}
