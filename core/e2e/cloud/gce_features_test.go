package cloud

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

const gceBalanced = `
	instance_group   = "web"
	backend_services = ["web"]`

func newBalancedGCELab(t *testing.T) *gceLab {
	t.Helper()
	lab := newGCELab(t)
	lab.cloud.AddGroup(gcefake.ZoneA, "web")
	lab.cloud.AddBackendService("web", "web")
	return lab
}

func gceMixed(group string) string {
	return strings.Replace(group, `machine_type = "e2-small"`, `machine_types = ["n2-standard-2", "e2-small"]`, 1)
}

func gceFromSnapshot(lab *gceLab, group string) string {
	lab.cloud.AddTemplate("restored", `{"disks": [{"boot": true, "initializeParams": {"sourceSnapshot": "global/snapshots/base"}}]}`)
	return strings.Replace(group, `image        = "debian-cloud/debian-12"`, `instance_template = "restored"`, 1)
}

func TestGCERolloutWaitsForTheBalancerAcrossAFailover(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.start(gceScaler(2, gceBalanced, ""))
	lab.settle("web", 2, gceAny)

	began := time.Now()
	lab.cloud.SetSick(gceLarger)
	lab.apply("e2-small", "e2-medium")
	lab.core.Await("web", "the balancer as its reason", func(s fleet.GroupStatus) bool { return strings.Contains(s.Reason, "backend service web") })
	lab.core.Kill()
	lab.core.Start()
	lab.awaitLists(8)
	assert.Empty(t, lab.cloud.Events(gcefake.Leaving, gcefake.Deleting))

	lab.cloud.SetSick(nil)
	lab.settle("web", 2, gceLarger)
	least, _ := gceLevel(lab.cloud.Events(), began, gcefake.Serving, gcefake.Leaving, gcefake.Deleting)
	assert.Equal(t, 2, least, "VMs that the balancer uses")
	assert.Len(t, lab.cloud.Events(gcefake.Created), 4)
	lab.checkPeak(3)
}

func TestGCEBalancerHealthRepairsOneButNotAll(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.start(gceScaler(3, gceBalanced, ""))
	vms := lab.settle("web", 3, gceAny)
	lab.core.Restart()
	lab.cloud.SetSick(func(vm gcefake.VM) bool { return vm.ID() == vms[0].ID() })
	lab.settle("web", 3, gceNot(vms[0]))

	lab.cloud.SetSick(gceAny)
	lab.core.AwaitPhase("web", fleet.Blocked, "max_unhealthy")
	lab.awaitLists(5)
	lab.cloud.SetSick(nil)
	lab.settle("web", 3, gceAny)
	assert.Len(t, lab.cloud.Events(gcefake.Created), 4)
	assert.Len(t, lab.cloud.Events(gcefake.Leaving), 1)
}

func TestGCERebootedVMReturnsToItsBalancer(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.start(gceScaler(2, gceBalanced, "repair { reboots = 1 }"))
	vms := lab.settle("web", 2, gceAny)
	lab.cloud.SetSick(func(vm gcefake.VM) bool { return vm.ID() == vms[0].ID() })
	harness.Eventually(t, "a reset", func() bool { return len(lab.cloud.Events(gcefake.Reset)) > 0 })
	lab.cloud.SetSick(nil)
	lab.settle("web", 2, gceAny)
	assert.Len(t, lab.cloud.GroupMembers(gcefake.ZoneA, "web"), 2)
	assert.Len(t, lab.cloud.Events(gcefake.Created), 2)
}

func TestGCEWarmPoolOfMixedTypesGoesToZeroAndBack(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.cloud.SetCapacityOf(gcefake.ZoneA, "n2-standard-2", 1)
	lab.start(gceMixed(gceScaler(2, gceBalanced, "warm_pool {\nsize = 2\nreuse = true\n}")))
	await := func(running, stopped int) {
		t.Helper()
		harness.Eventually(t, "VMs in service and in the pool", func() bool {
			count := lo.CountValuesBy(lab.cloud.VMs(), func(vm gcefake.VM) string { return vm.Status })
			return count["RUNNING"] == running && count["TERMINATED"] == stopped && len(lab.cloud.VMs()) == running+stopped &&
				len(lab.cloud.GroupMembers(gcefake.ZoneA, "web")) == running
		})
		lab.core.Await("web", "a pool that is ready", func(s fleet.GroupStatus) bool { return s.Pool != nil && len(s.Pool.Intents) == 0 })
		lab.core.AwaitSteady("web")
	}
	await(2, 2)
	assert.Len(t, lab.cloud.Events(gcefake.Joined), 2, "warming VMs join no balancer")
	lab.cloud.SetCapacityOf(gcefake.ZoneA, "n2-standard-2", 10)

	lab.core.Must("scale", "web", "0")
	await(0, 2)
	warm := lab.cloud.VMs()
	lab.core.Must("scale", "web", "2")
	await(2, 2)
	assert.ElementsMatch(t, lo.Map(warm, func(vm gcefake.VM, _ int) string { return vm.Name }), lab.cloud.GroupMembers(gcefake.ZoneA, "web"))
	assert.NotContains(t, lab.core.Log(), "impaired")
}

func TestGCEGroupGetsWhatItsQuotaAllows(t *testing.T) {
	for name, shape := range map[string]func(*gceLab, string) string{
		"bulk":       func(_ *gceLab, group string) string { return group },
		"mixed":      func(_ *gceLab, group string) string { return gceMixed(group) },
		"one by one": gceFromSnapshot,
	} {
		t.Run(name, func(t *testing.T) {
			lab := newGCELab(t)
			lab.cloud.SetQuota(7)
			lab.start(shape(lab, gceScaler(12, "", "")))
			lab.core.Await("web", "seven VMs, and the quota as its reason", func(s fleet.GroupStatus) bool {
				return len(lab.cloud.VMs()) == 7 && strings.Contains(s.Reason, "Quota 'INSTANCES' exceeded")
			})
			lab.cloud.SetQuota(100)
			lab.settle("web", 12, gceAny)
			assert.Len(t, lab.cloud.Events(gcefake.Created), 12)
		})
	}
}

func TestGCELargeGroupOfSingleInsertsSurvivesAFailover(t *testing.T) {
	const size = 60
	lab := newBalancedGCELab(t)
	lab.cloud.SetPageSize(0)
	lab.cloud.Inject(gcefake.Fault{Method: "instances.insert", After: 10, Status: http.StatusForbidden, Reason: "rateLimitExceeded"})
	lab.cloud.Inject(gcefake.Fault{Method: "instances.insert", After: 20, Hang: true})
	lab.start(gceFromSnapshot(lab, gceScaler(size, gceBalanced, "")))
	harness.Eventually(t, "the insert that hangs", func() bool { return lab.cloud.Calls("instances.insert") >= 32 })
	lab.core.Kill()
	lab.cloud.ForgetRequestIDs()
	lab.core.Start()
	lab.settle("web", size, gceAny)
	assert.Len(t, lab.cloud.Events(gcefake.Created), size)
	assert.Len(t, lab.cloud.GroupMembers(gcefake.ZoneA, "web"), size)
	lab.destroy("web")
}

func TestGCEMembersKeepExternalAddressesAndCreatedDisks(t *testing.T) {
	lab := newGCELab(t)
	want := map[string]string{"db-0": "203.0.113.10", "db-1": "203.0.113.11", "db-2": "203.0.113.12"}
	for member, address := range want {
		lab.cloud.AddAddress(member, address)
	}
	lab.cloud.Inject(gcefake.Fault{Method: "disks.insert", Hang: true})
	lab.start(`
		group "db" {
			provider = instance.gce.main
			members  = ["db-0", "db-1", "db-2"]
			template {
				zone             = "us-central1-a"
				machine_type     = "e2-small"
				image            = "debian-cloud/debian-12"
				external_address = each.key
				disks {
					source = each.key
					size   = 20
				}
			}
			update { min_healthy_time = "0s" }
		}`)
	harness.Eventually(t, "the disk that hangs", func() bool { return lab.cloud.Calls("disks.insert") > 0 })
	lab.core.Kill()
	lab.core.Start()
	equipped := func(vm gcefake.VM) bool {
		member := vm.Labels[instance.TagMember]
		return vm.ExternalAddress == want[member] && len(vm.Disks) == 1 && vm.Disks[0] == member
	}
	disks := func() map[string]gcefake.Disk {
		return lo.MapValues(want, func(_, member string) gcefake.Disk { return lab.cloud.Disk(gcefake.ZoneA, member) })
	}
	lab.settle("db", 3, equipped)
	first := disks()

	lab.apply("e2-small", "e2-medium")
	lab.settle("db", 3, func(vm gcefake.VM) bool { return equipped(vm) && gceLarger(vm) })
	lab.checkIdentity()
	lab.destroy("db")
	require.Equal(t, first, disks())
}

func TestGCEVMThatItsBalancerDoesNotTakeBackIsReplaced(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.start(strings.Replace(gceScaler(2, gceBalanced, ""), "max_surge", "max_unavailable = 1\nmax_surge", 1))
	vms := lab.settle("web", 2, gceAny)
	lab.apply("max_surge", "deadline = \"6s\"\nmax_surge")
	lab.core.Must("reboot", "web", vms[0].ID())
	harness.Eventually(t, "its drain", func() bool { return len(lab.cloud.Events(gcefake.Leaving)) > 0 })
	lab.cloud.SetSick(func(vm gcefake.VM) bool { return vm.ID() == vms[0].ID() })
	lab.settle("web", 2, gceNot(vms[0]))
	assert.NotContains(t, lab.core.Log(), "removal-called-off")
}

func TestGCEVMThatIsCuredOnStandbyReturns(t *testing.T) {
	lab := newBalancedGCELab(t)
	lab.start(gceScaler(2, gceBalanced, ""))
	sick := lab.settle("web", 2, gceAny)[0]
	lab.core.Must("protect", "web", sick.ID())
	lab.cloud.SetSick(func(vm gcefake.VM) bool { return vm.ID() == sick.ID() })
	lab.core.AwaitPhase("web", fleet.Blocked, "unhealthy in backend service")
	lab.core.Must("standby", "enter", "web", sick.ID())
	lab.core.Await("web", "its standby", func(s fleet.GroupStatus) bool { return s.Standby == 1 && s.Phase == fleet.Steady })

	lab.cloud.SetSick(nil)
	lab.core.Must("unprotect", "web", sick.ID())
	lab.core.Must("standby", "exit", "web", sick.ID(), "--wait")
	lab.settle("web", 2, gceAny)
	assert.Contains(t, lab.cloud.GroupMembers(gcefake.ZoneA, "web"), sick.Name)
}
