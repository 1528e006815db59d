package placement_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestOldInstancesAreReplacedWithinTheLimitsAndTheWindow(t *testing.T) {
	t.Parallel()
	const maxAge = 10 * time.Second
	lab := example(t, "max-age")
	lab.Env = []string{"REMUDA_VAR_max_age=" + maxAge.String()}
	closed, open := daily(time.Now().UTC().Add(12*time.Hour)), daily(time.Now().UTC().Add(-time.Hour))
	lab.Edit("main.hcl", "Europe/Berlin", "UTC")
	lab.Edit("main.hcl", "0 2 * * SUN", closed)
	core, cloud := lab.Start("a"), lab.Cloud("run")

	// renewed reports that the first instances of a group have all gone, and it is whole again.
	renewed := func(group string, size int) bool {
		verdict := cloud.Judge("fresh").Group(group)
		first := firstCreated(cloud.Journal(), group, size)
		return len(verdict.Live) >= size && !slices.ContainsFunc(verdict.IDs(), func(id string) bool { return slices.Contains(first, id) })
	}
	harness.Eventually(t, "web and db to be renewed", func() bool { return renewed("web", 4) && renewed("db", 3) })
	assert.Equal(t, 2, cloud.Judge("fresh").Group("reports").Creates, "reports should have waited for its window")
	assert.Contains(t, core.Must("events", "db"), "max_age")

	lab.Edit("main.hcl", closed, open)
	core.Must("apply", "--yes")
	harness.Eventually(t, "reports to be renewed", func() bool { return renewed("reports", 2) })

	verdict := cloud.Judge("fresh")
	verdict.Check(t, "web", harness.Limits{MaxLive: 5, MinHealthy: 4})
	verdict.Check(t, "db", harness.Limits{MaxLive: 3, MinHealthy: 2})
	verdict.Check(t, "reports", harness.Limits{MaxLive: 3, MinHealthy: 2})
	born := map[string]time.Time{}
	for _, entry := range cloud.Journal() {
		switch entry.Op {
		case "create":
			born[entry.ID] = entry.Time
		case "destroy":
			assert.GreaterOrEqual(t, entry.Time.Sub(born[entry.ID]), maxAge*9/10, "%s went too young", entry.ID)
		}
	}
}

func firstCreated(journal harness.Journal, group string, count int) []string {
	var ids []string
	for _, entry := range journal {
		if entry.Op == "create" && entry.Tags["remuda-group"] == group && len(ids) < count {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}
