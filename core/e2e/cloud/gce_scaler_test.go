package cloud

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
)

func gceScaler(size int, template, blocks string) string {
	return fmt.Sprintf(`
		group "web" {
			provider = instance.gce.main
			size     = %d
			template {
				machine_type = "e2-small"
				image        = "debian-cloud/debian-12"
				%s
			}
			update {
				max_surge        = 1
				min_healthy_time = "0s"
			}
			%s
		}`, size, template, blocks)
}

func TestGCEScaleHealDestroy(t *testing.T) {
	lab := newGCELab(t)
	lab.start(gceScaler(3, "spot = true", ""))
	lab.settle("web", 3, gceAny)
	lab.core.Must("scale", "web", "10")
	vms := lab.settle("web", 10, gceAny)
	assert.Equal(t, 2, lab.cloud.Calls("instances.bulkInsert"))

	lab.cloud.Remove(vms[0])
	lab.cloud.SetStatus(vms[1], "TERMINATED") // preempted, and left stopped
	lab.settle("web", 10, gceNot(vms[0], vms[1]))
	assert.Len(t, lab.cloud.Events(gcefake.Created), 12)
	lab.checkPeak(10)
	lab.destroy("web")
}

func TestGCERollKeepsTheInstanceGroupFull(t *testing.T) {
	lab := newGCELab(t)
	lab.cloud.AddGroup(gcefake.ZoneA, "web")
	lab.start(gceScaler(3, `instance_group = "web"`, ""))
	lab.settle("web", 3, gceAny)

	began := time.Now()
	lab.apply("e2-small", "e2-medium")
	vms := lab.settle("web", 3, gceLarger)
	assert.ElementsMatch(t, lo.Map(vms, func(vm gcefake.VM, _ int) string { return vm.Name }), lab.cloud.GroupMembers(gcefake.ZoneA, "web"))
	least, _ := gceLevel(lab.cloud.Events(), began, gcefake.Joined, gcefake.Leaving, gcefake.Deleting)
	assert.Equal(t, 3, least, "VMs in the instance group")
	lab.checkPeak(4)

	lab.destroy("web")
	drained := map[string]bool{}
	for _, event := range lab.cloud.Events(gcefake.Left, gcefake.Deleting) {
		require.True(t, event.Kind == gcefake.Left || drained[event.VM.ID()], "%s was deleted before it had drained", event.VM.Name)
		drained[event.VM.ID()] = true
	}
	assert.Len(t, drained, 6)
}

func TestGCEExhaustedZoneOverflowsAndReturns(t *testing.T) {
	lab := newGCELab(t)
	lab.cloud.SetCapacity(gcefake.ZoneA, 1)
	lab.start(gceScaler(4, "", `
		rebalance_after = "2s"
		placement "a" {
			template { zone = "us-central1-a" }
		}
		placement "b" {
			priority = 1
			template { zone = "us-central1-b" }
		}`))
	vms := lab.settle("web", 4, gceAny)
	assert.Equal(t, map[string]int{gcefake.ZoneA: 1, gcefake.ZoneB: 3}, lo.CountValuesBy(vms, func(vm gcefake.VM) string { return vm.Zone }))

	began := time.Now()
	lab.cloud.SetCapacity(gcefake.ZoneA, 10)
	lab.settle("web", 4, func(vm gcefake.VM) bool { return vm.Zone == gcefake.ZoneA })
	least, _ := gceLevel(lab.cloud.Events(), began, gcefake.Running, gcefake.Deleting)
	assert.Equal(t, 4, least, "running VMs")
	lab.checkPeak(5)
}

func TestGCEEmptyZoneGivesItsShareToAnEqual(t *testing.T) {
	lab := newGCELab(t)
	lab.cloud.SetCapacity(gcefake.ZoneA, 0)
	lab.start(gceScaler(4, "", `
		placement "a" {
			template { zone = "us-central1-a" }
		}
		placement "b" {
			template { zone = "us-central1-b" }
		}`))
	lab.settle("web", 4, func(vm gcefake.VM) bool { return vm.Zone == gcefake.ZoneB })
	lab.checkPeak(4)
	assert.Empty(t, lab.cloud.Events(gcefake.Deleting))
	assert.Contains(t, lab.core.Log(), "ZONE_RESOURCE_POOL_EXHAUSTED")
	assert.NotContains(t, lab.core.Log(), "event=lost", "VMs that never had stock did not die")
}

func TestGCEUnknownOutcomesMakeNoSurplus(t *testing.T) {
	lab := newGCELab(t)
	lab.cloud.Inject(gcefake.Fault{Method: "instances.bulkInsert", Status: http.StatusForbidden, Reason: "rateLimitExceeded"})
	lab.cloud.Inject(gcefake.Fault{Method: "instances.bulkInsert", LoseReply: true})
	lab.cloud.Inject(gcefake.Fault{Method: "instances.bulkInsert", Hang: true})
	lab.start(gceScaler(3, "", ""))
	lab.settle("web", 3, gceAny)

	lab.core.Must("scale", "web", "6")
	harness.Eventually(t, "the launch that hangs", func() bool { return len(lab.cloud.VMs()) == 6 })
	lab.core.Kill()
	lab.cloud.ForgetRequestIDs()
	lab.core.Start()
	lab.settle("web", 6, gceAny)

	lab.cloud.Inject(gcefake.Fault{Method: "zoneOperations.get", Status: http.StatusForbidden, Reason: "rateLimitExceeded", Times: 6})
	lab.core.Must("scale", "web", "7")
	lab.settle("web", 7, gceAny)
	assert.Len(t, lab.cloud.Events(gcefake.Created), 7)
}

func TestGCEUnlistedVMsAreNotReplaced(t *testing.T) {
	lab := newGCELab(t)
	lab.cloud.SetListLag(time.Hour) // far beyond the list_lag setting
	lab.start(gceScaler(3, "", ""))
	harness.Eventually(t, "the launch", func() bool { return len(lab.cloud.VMs()) == 3 })
	lab.awaitLists(15)
	lab.cloud.SetListLag(0)
	lab.settle("web", 3, gceAny)
	lab.checkPeak(3)
}

func TestGCEUnreachableZoneChangesNothing(t *testing.T) {
	lab := newGCELab(t)
	lab.start(gceScaler(3, `zone = "us-central1-b"`, ""))
	lab.settle("web", 3, gceAny)
	before := lab.cloud.Events()

	lab.cloud.SetUnreachable(gcefake.ZoneB, true)
	lab.core.Await("web", "the outage as its reason", func(s fleet.GroupStatus) bool {
		return s.Phase != fleet.Steady && strings.Contains(s.Reason, gcefake.ZoneB+" is unreachable")
	})
	lab.awaitLists(4)
	lab.cloud.SetUnreachable(gcefake.ZoneB, false)
	lab.core.AwaitSteady("web")

	lab.Edit("main.hcl", `["us-central1-a", "us-central1-b"]`, `["us-central1-c"]`)
	lab.core.Restart()
	assert.Len(t, lab.core.AwaitSteady("web").Instances, 3, "after its zone left the settings")
	assert.Equal(t, before, lab.cloud.Events())
	assert.Equal(t, 1, lab.cloud.Calls("instances.bulkInsert"))
}

func TestGCEHandMadeVMs(t *testing.T) {
	lab := newGCELab(t)
	labelled := lab.cloud.AddVM(gcefake.VM{Zone: gcefake.ZoneB, Name: "seed", Labels: map[string]string{"remuda-cluster": "demo", "remuda-group": "web"}})
	stranger := lab.cloud.AddVM(gcefake.VM{Zone: gcefake.FarZone, Name: "old-mail"})
	harness.Eventually(t, "the VMs to be older than the list lag", func() bool { return time.Since(lab.cloud.Events()[0].Time) > time.Second })
	lab.start(gceScaler(2, "", "") + `
		registry "legacy" {
			provider = instance.gce.main
			match    = "^old-"
		}`)
	lab.settle("web", 3, gceAny)
	assert.True(t, slices.ContainsFunc(lab.core.Group("web").Instances, func(i fleet.InstanceStatus) bool { return i.ID == labelled.ID() }))

	type node struct {
		ID       string
		CPUs     int
		MemoryMB int `json:"memory_mb"`
	}
	harness.Eventually(t, "the registry to hold the stranger", func() bool {
		var nodes []node
		lab.core.Spawn("nodes", "--json").Decode(&nodes)
		return slices.Contains(nodes, node{stranger.ID(), 2, 2048})
	})
	lab.core.Must("destroy", "web", "--yes", "--wait")
	assert.Equal(t, []gcefake.VM{stranger}, lab.cloud.VMs())
}
