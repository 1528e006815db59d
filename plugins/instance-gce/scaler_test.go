package gce

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
)

func typesOf(cloud *gcefake.Cloud) map[string]int {
	return lo.CountValuesBy(cloud.VMs(), func(vm gcefake.VM) string { return vm.Zone + " " + vm.MachineType })
}

func TestMachineTypesAreTakenInOrderAndInOneZone(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
	cloud.SetCapacityOf(zoneA, "n2-standard-2", 2)
	cloud.SetCapacityOf(zoneA, "e2-standard-2", 1)
	launch := scalerLaunch(5, flexible)
	for range 2 {
		made, err := p.Create(t.Context(), launch)
		requireClass(t, sdk.NoCapacity, err)
		assert.ElementsMatch(t, existing(cloud), idsOf(made))
		assert.Equal(t, map[string]int{zoneA + " n2-standard-2": 2, zoneA + " e2-standard-2": 1}, typesOf(cloud))
		cloud.SetCapacityOf(zoneA, "e2-standard-2", 10)
	}
}

func TestAllocationStrategyDecidesWhoChooses(t *testing.T) {
	t.Parallel()
	for strategy, want := range map[string]string{"": "n2-standard-2", prioritized: "n2-standard-2", anyType: "e2-standard-2"} {
		cloud, p := setup(t, gcefake.Options{})
		template := flexible
		template.AllocationStrategy = strategy
		create(t, p, scalerLaunch(2, template))
		assert.Equal(t, map[string]int{zoneA + " " + want: 2}, typesOf(cloud))
	}
}

func TestWhatBulkInsertRefusesIsMadeOneByOne(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
	cloud.AddTemplate("sole", strings.Replace(baseProperties, `"provisioningModel": "SPOT"`, `"nodeAffinities": [{}]`, 1))
	ids := create(t, p, scalerLaunch(2, Template{InstanceTemplate: "sole"}))
	ids = append(ids, create(t, p, scalerLaunch(waveSize+3, fromSnapshot))...)
	assert.ElementsMatch(t, existing(cloud), ids)
	assert.Zero(t, cloud.Calls("instances.bulkInsert"))

	_, err := p.Create(t.Context(), scalerLaunch(1, Template{InstanceTemplate: "sole", MachineTypes: flexible.MachineTypes}))
	requireField(t, "machine_types", err)
}

func TestInterruptedInsertsAreCompletedNotRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		fault gcefake.Fault
		class sdk.Class
	}{
		"lost reply":       {gcefake.Fault{Method: "instances.insert", After: 3, LoseReply: true}, sdk.Unknown},
		"throttled":        {gcefake.Fault{Method: "instances.insert", After: 3, Status: http.StatusForbidden, Reason: "rateLimitExceeded"}, sdk.Throttled},
		"throttled lookup": {gcefake.Fault{Method: "zoneOperations.list", After: 5, Status: http.StatusForbidden, Reason: "rateLimitExceeded"}, sdk.Throttled},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
			cloud.Inject(c.fault)
			launch := scalerLaunch(20, fromSnapshot)
			_, err := p.Create(t.Context(), launch)
			requireClass(t, c.class, err)

			cloud.ForgetRequestIDs()
			ids := create(t, start(t, settingsFor(cloud, zoneB, zoneA)), launch)
			assert.ElementsMatch(t, existing(cloud), ids)
			assert.Equal(t, map[string]int{zoneA + " e2-medium": 20}, typesOf(cloud))
		})
	}
}

func TestAWaveThatFallsShortIsTheLast(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.SetCapacity(zoneA, 4)
	launch := scalerLaunch(maxBatch, fromSnapshot)
	for range 2 {
		made, err := p.Create(t.Context(), launch)
		requireClass(t, sdk.NoCapacity, err)
		assert.Len(t, made, 4)
		assert.ElementsMatch(t, existing(cloud), idsOf(made))
		assert.Equal(t, 1+waveSize, cloud.Calls("instances.insert"))
		cloud.SetCapacity(zoneA, maxBatch)
	}
}

func TestOneUnknownInsertOutweighsTheRefusalOfOthers(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.Inject(gcefake.Fault{Method: "instances.insert", After: 1, Times: 3, Status: http.StatusForbidden, Reason: "quotaExceeded"})
	cloud.Inject(gcefake.Fault{Method: "instances.insert", LoseReply: true})
	_, err := p.Create(t.Context(), scalerLaunch(5, fromSnapshot))
	requireClass(t, sdk.Unknown, err)
}

func TestRepeatKeepsToTheFirstCallsWay(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
	cloud.AddTemplate("base", baseProperties)
	alone, together := scalerLaunch(3, fromSnapshot), scalerLaunch(3, Template{InstanceTemplate: "base"})
	first, second := create(t, p, alone), create(t, p, together)
	cloud.RemoveTemplate(fromSnapshot.InstanceTemplate)
	cloud.AddTemplate("base", snapshotProperties)
	assert.ElementsMatch(t, first, create(t, p, alone))
	assert.ElementsMatch(t, second, create(t, p, together))
	assert.Len(t, cloud.VMs(), 6)
}

func TestImageFamilyIsPinnedOnlyByResolve(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	same, err := p.Resolve(t.Context(), small)
	require.NoError(t, err)
	assert.Equal(t, small, same)
	assert.False(t, small.HasAlias())
	assert.Zero(t, cloud.Calls(""))

	for alias, project := range map[string]string{"golden": gcefake.Project, "debian-cloud/golden": "debian-cloud"} {
		template := Template{MachineType: "e2-small", ImageFamily: alias}
		_, err := p.Resolve(t.Context(), template)
		requireField(t, "image_family", err)

		cloud.PublishImage(project, "golden", "golden-1")
		pinned, err := p.Resolve(t.Context(), template)
		require.NoError(t, err)
		assert.False(t, pinned.HasAlias())
		cloud.PublishImage(project, "golden", "golden-2")
		create(t, p, scalerLaunch(1, pinned))
		assert.Equal(t, "projects/"+project+"/global/images/golden-1", lo.LastOrEmpty(cloud.VMs()).Image)

		create(t, p, scalerLaunch(1, template))
		assert.Equal(t, strings.Replace("projects/"+project+"/global/images/family/golden", "projects/acme-test/", "", 1), lo.LastOrEmpty(cloud.VMs()).Image)
	}
}
