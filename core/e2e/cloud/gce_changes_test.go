package cloud

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
)

func TestGCEMovedFamilyChangesNothingUntilAnApply(t *testing.T) {
	const diff = `template.image = "projects/shop/global/images/web-1" -> "projects/shop/global/images/web-2"`
	lab := newGCELab(t)
	made := func() map[string]int {
		return lo.CountValuesBy(lab.cloud.Events(gcefake.Created), func(e gcefake.Event) string { return path.Base(e.VM.Image) })
	}
	lab.cloud.PublishImage("shop", "web", "web-1")
	lab.start(strings.Replace(gceScaler(2, "", ""), `image        = "debian-cloud/debian-12"`, `image_family = "shop/web"`, 1))
	lab.settle("web", 2, gceAny)

	lab.cloud.PublishImage("shop", "web", "web-2")
	assert.Contains(t, lab.core.Must("plan", "main.hcl"), diff)
	lab.core.Must("scale", "web", "0", "--wait")
	lab.core.Restart()
	lab.core.Must("scale", "web", "2", "--wait")
	assert.NotContains(t, lab.core.Log(), "differs from the ledger")
	require.Equal(t, map[string]int{"web-1": 4}, made())

	assert.Contains(t, lab.core.Must("apply", "main.hcl", "--yes"), diff)
	lab.settle("web", 2, func(vm gcefake.VM) bool { return path.Base(vm.Image) == "web-2" })
	assert.Equal(t, map[string]int{"web-1": 4, "web-2": 2}, made())
	lab.core.Must("plan", "main.hcl", "--detailed-exitcode")
}

func TestGCEChangingOnlyBalancersReplacesNothing(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.cloud.AddGroup(gcefake.ZoneA, "plain")
	lab.start(gceScaler(3, `instance_group = "plain"`, ""))
	vms := lab.settle("web", 3, gceAny)

	lab.Edit("main.hcl", `instance_group = "plain"`, gceBalanced)
	assert.Contains(t, lab.core.Must("apply", "main.hcl", "--yes"), "can change in place")
	harness.Eventually(t, "a VM in the new group", func() bool { return len(lab.cloud.GroupMembers(gcefake.ZoneA, "web")) > 0 })
	lab.core.Kill()
	lab.core.Start()
	lab.core.AwaitSteady("web")
	assert.Empty(t, lab.cloud.GroupMembers(gcefake.ZoneA, "plain"))
	assert.Len(t, lab.cloud.GroupMembers(gcefake.ZoneA, "web"), 3)
	kinds := lo.Map(lab.cloud.Events(gcefake.Serving, gcefake.Leaving, gcefake.Created, gcefake.Deleting), func(e gcefake.Event, _ int) gcefake.EventKind { return e.Kind })
	assert.Equal(t, 3, lo.Count(kinds, gcefake.Created))
	assert.NotContains(t, kinds, gcefake.Deleting)
	assert.Equal(t, lo.Times(3, func(int) gcefake.EventKind { return gcefake.Leaving }), kinds[len(kinds)-3:], "they leave once they serve")

	lab.cloud.SetSick(func(vm gcefake.VM) bool { return vm.ID() == vms[0].ID() })
	lab.settle("web", 3, gceNot(vms[0]))
}

func TestGCEMembersInSeveralZonesChangeBackendsOneAtATime(t *testing.T) {
	lab := newGCELab(t)
	for _, name := range []string{"web", "next"} {
		lab.cloud.AddGroup(gcefake.ZoneA, name)
		lab.cloud.AddGroup(gcefake.ZoneB, name)
		lab.cloud.AddBackendService(name, name)
	}
	lab.start(fmt.Sprintf(`
		group "db" {
			provider = instance.gce.main
			members  = { a = { zone = %[1]q }, b = { zone = %[2]q }, c = { zone = %[2]q } }
			template {
				zone         = each.value.zone
				machine_type = "e2-small"
				image        = "debian-cloud/debian-12"
				%s
			}
		}`, gcefake.ZoneA, gcefake.ZoneB, gceBalanced))
	lab.settle("db", 3, gceAny)

	began := time.Now()
	lab.Edit("main.hcl", gceBalanced, strings.ReplaceAll(gceBalanced, "web", "next"))
	lab.core.Must("apply", "main.hcl", "--yes", "--wait")
	assert.Len(t, lab.cloud.GroupMembers(gcefake.ZoneA, "next"), 1)
	assert.Len(t, lab.cloud.GroupMembers(gcefake.ZoneB, "next"), 2)
	least, _ := gceLevel(lab.cloud.Events(), began, gcefake.Serving, gcefake.Leaving, gcefake.Deleting)
	assert.Equal(t, 2, least, "VMs that a balancer uses")
	assert.Len(t, lab.cloud.Events(gcefake.Created), 3)
}
