package cloud

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
)

func gceDisksByAddress(vms []gcefake.VM) map[string][]string {
	return lo.SliceToMap(vms, func(vm gcefake.VM) (string, []string) { return vm.Address, vm.Disks })
}

var gceMembers = map[string][]string{"10.0.0.5": {"data-0"}, "10.0.0.6": {"data-1"}, "10.0.0.7": {"data-2"}}

func startGCEQuorum(t *testing.T) *gceLab {
	t.Helper()
	lab := newGCELab(t)
	for _, disks := range gceMembers {
		lab.cloud.AddDisk(gcefake.ZoneA, disks[0])
	}
	lab.start(`
		group "db" {
			provider = instance.gce.main
			members  = { "10.0.0.5" = "data-0", "10.0.0.6" = "data-1", "10.0.0.7" = "data-2" }
			template {
				machine_type = "e2-small"
				image        = "debian-cloud/debian-12"
				network_ip   = each.key
				disks { source = each.value }
			}
			update { min_healthy_time = "0s" }
		}`)
	return lab
}

func TestGCEMembersKeepAddressAndDisk(t *testing.T) {
	lab, want := startGCEQuorum(t), gceMembers
	vms := lab.settle("db", 3, gceAny)
	assert.Equal(t, want, gceDisksByAddress(vms))

	lab.cloud.SetStatus(vms[0], "TERMINATED")
	assert.Equal(t, want, gceDisksByAddress(lab.settle("db", 3, gceNot(vms[0]))))

	began := time.Now()
	lab.apply("e2-small", "e2-medium")
	assert.Equal(t, want, gceDisksByAddress(lab.settle("db", 3, gceLarger)))
	least, _ := gceLevel(lab.cloud.Events(), began, gcefake.Running, gcefake.Deleting)
	assert.Equal(t, 2, least, "running members")
	assert.Len(t, lab.cloud.Events(gcefake.Created), 7)
	lab.checkIdentity()

	lab.destroy("db")
	for _, disks := range want {
		assert.True(t, lab.cloud.HasDisk(gcefake.ZoneA, disks[0]), disks[0])
	}
}

func TestGCERolloutWaitsForAMemberThatHoldsItsDisk(t *testing.T) {
	lab := startGCEQuorum(t)
	lab.settle("db", 3, gceAny)
	lab.cloud.SetStopTime(time.Hour)
	lab.apply("e2-small", "e2-medium")
	harness.Eventually(t, "a member to stop", func() bool { return len(lab.cloud.Events(gcefake.Deleting)) > 0 })
	slow := lab.cloud.Events(gcefake.Deleting)[0].VM
	lab.awaitLists(10)
	assert.Contains(t, lab.core.Group("db").Reason, slow.ID())
	assert.Len(t, lab.cloud.Events(gcefake.Deleting), 1)
	assert.Equal(t, 3, lab.cloud.Calls("instances.insert"))

	lab.cloud.SetStopTime(0)
	lab.cloud.Remove(slow)
	assert.Equal(t, gceMembers, gceDisksByAddress(lab.settle("db", 3, gceLarger)))
	lab.checkIdentity()
}

func TestGCEDiskThatFailsToAttachCostsOneMember(t *testing.T) {
	lab := startGCEQuorum(t)
	lab.settle("db", 3, gceAny)
	lab.cloud.Inject(gcefake.Fault{
		Method: "instances.insert", Times: gcefake.Always,
		Late: true, Status: http.StatusBadRequest, Reason: "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
	})
	lab.apply("e2-small", "e2-medium")
	lab.core.Await("db", "the failure as its reason", func(s fleet.GroupStatus) bool { return strings.Contains(s.Reason, "RESOURCE_IN_USE") })
	lab.awaitLists(10)
	stopped := lo.UniqMap(lab.cloud.Events(gcefake.Deleting), func(e gcefake.Event, _ int) string { return e.VM.Address })
	assert.Len(t, stopped, 1)

	lab.cloud.ClearFaults()
	assert.Equal(t, gceMembers, gceDisksByAddress(lab.settle("db", 3, gceLarger)))
	lab.checkIdentity()
}

func TestGCEExamples(t *testing.T) {
	t.Parallel()
	for example, c := range map[string]struct {
		group  string
		byZone map[string]int
	}{
		"gce-scaler": {"web", map[string]int{gcefake.ZoneA: 2, gcefake.ZoneB: 2}},
		"gce-quorum": {"etcd", map[string]int{gcefake.ZoneA: 1, gcefake.ZoneB: 1, gcefake.ZoneC: 1}},
	} {
		t.Run(example, func(t *testing.T) {
			lab := newGCELab(t)
			for _, zone := range []string{gcefake.ZoneA, gcefake.ZoneB, gcefake.ZoneC} {
				lab.cloud.AddGroup(zone, "web")
			}
			lab.cloud.AddBackendService("web", "web")
			lab.cloud.PublishImage("debian-cloud", "debian-12", "debian-12-bookworm-v20260101")
			require.NoError(t, os.CopyFS(lab.Dir, os.DirFS(filepath.Join(testbin.Root(t), "examples", "hcl", example))))
			lab.Edit("main.hcl", "project = var.project\n", "project = var.project\n"+lab.settings())
			validated := lab.Run("validate", ".")
			require.Zero(t, validated.Code, validated)

			health := regexp.MustCompile(`health \{[^}]*\}`).FindString(lab.Read("main.hcl"))
			require.NotEmpty(t, health)
			lab.Edit("main.hcl", health, "")
			lab.core = lab.Start("a", "--var", "project="+gcefake.Project)
			vms := lab.settle(c.group, lo.Sum(lo.Values(c.byZone)), func(vm gcefake.VM) bool { return vm.ExternalIP })
			assert.Equal(t, c.byZone, lo.CountValuesBy(vms, func(vm gcefake.VM) string { return vm.Zone }))
		})
	}
}
