package gce

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

var everything = Template{
	Zone: zoneB, MachineType: "n2-standard-4", Image: "debian-cloud/debian-12",
	Network: "prod", Subnetwork: "apps", ExternalIP: new(true), NetworkTags: []string{"web"},
	ServiceAccount: "web@acme-test.iam.gserviceaccount.com", Scopes: []string{"logging.write"},
	Metadata: map[string]string{"role": "web"}, StartupScript: "echo \"hi\"\n",
	BootDisk: &BootDisk{Size: 50, Type: "pd-ssd"}, Spot: new(true), Labels: map[string]string{"team": "café"},
}

const baseProperties = `{
	"machineType": "e2-medium",
	"labels": {"cost": "shared"},
	"metadata": {"items": [{"key": "enable-oslogin", "value": "TRUE"}]},
	"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "global/images/base", "diskType": "pd-ssd"}}],
	"networkInterfaces": [{"subnetwork": "regions/us-central1/subnetworks/base", "accessConfigs": [{}]}],
	"scheduling": {"provisioningModel": "SPOT"}
}`

func TestEveryFieldReachesTheVM(t *testing.T) {
	eachKind(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		launch.Template = everything
		create(t, p, launch)
		vm := cloud.VMs()[0]
		assert.Equal(t, "café", vm.Labels["team"])
		assert.Equal(t, gcefake.VM{
			Number: vm.Number, Name: vm.Name, Address: vm.Address, Labels: vm.Labels,
			Zone: zoneB, Status: "RUNNING", MachineType: "n2-standard-4", Image: "projects/debian-cloud/global/images/family/debian-12",
			Subnetwork: "regions/us-central1/subnetworks/apps", ExternalIP: true, NetworkTags: []string{"web"},
			ServiceAccount: everything.ServiceAccount, Scopes: []string{"https://www.googleapis.com/auth/logging.write"},
			Metadata: map[string]string{"role": "web", "startup-script": "echo \"hi\"\n"}, BootDiskGB: 50, Preemption: "DELETE",
		}, vm)
	})
}

func TestPlainVMHasNoPublicAddressOrAccount(t *testing.T) {
	eachKind(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		create(t, p, launch)
		assert.False(t, cloud.VMs()[0].ExternalIP)
		assert.Empty(t, cloud.VMs()[0].ServiceAccount)
	})
}

func TestFieldsAreLaidOverAnInstanceTemplate(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddTemplate("base", baseProperties)
	cloud.AddDisk(zoneA, "data-0")
	create(t, p, scalerLaunch(1, Template{InstanceTemplate: "base", ExternalIP: new(false)}))
	create(t, p, memberLaunch("db-0", Template{
		InstanceTemplate: "projects/acme-test/regions/us-central1/instanceTemplates/base",
		NetworkIP:        "10.0.0.5", Disks: []Disk{{Source: "data-0"}}, StartupScript: "true",
	}))

	for _, vm := range cloud.VMs() {
		assert.Equal(t, "e2-medium", vm.MachineType)
		assert.Equal(t, "global/images/base", vm.Image)
		assert.Equal(t, "regions/us-central1/subnetworks/base", vm.Subnetwork)
		assert.Subset(t, vm.Labels, map[string]string{"cost": "shared", instance.TagCluster: "demo"})
	}
	scaler, member := cloud.VMs()[0], cloud.VMs()[1]
	assert.False(t, scaler.ExternalIP)
	assert.True(t, member.ExternalIP)
	assert.Equal(t, "10.0.0.5", member.Address)
	assert.Equal(t, []string{"data-0"}, member.Disks)
	assert.Equal(t, map[string]string{"enable-oslogin": "TRUE", "startup-script": "true"}, member.Metadata)

	_, err := p.Create(t.Context(), scalerLaunch(1, Template{InstanceTemplate: "base", Spot: new(false)}))
	requireField(t, "spot", err)
}

func TestInstanceTemplateCannotTagVMs(t *testing.T) {
	eachKind(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		cloud.AddTemplate("copied", strings.Replace(baseProperties, `"cost"`, `"remuda-placement"`, 1))
		launch.Template = Template{InstanceTemplate: "copied"}
		_, err := p.Create(t.Context(), launch)
		requireField(t, "instance_template", err)
		assert.Empty(t, cloud.VMs())

		cloud.AddTemplate("overwritten", strings.Replace(baseProperties, `"cost"`, `"remuda-cluster"`, 1))
		launch.Template = Template{InstanceTemplate: "overwritten"}
		create(t, p, launch)
		assert.Equal(t, "demo", cloud.VMs()[0].Labels[instance.TagCluster])
	})
}

func TestAPreemptedMemberKeepsTheDisksOfItsInstanceTemplate(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddDisk(zoneA, "data-0")
	cloud.AddTemplate("base", strings.Replace(baseProperties, `"pd-ssd"}}`, `"pd-ssd"}}, {"source": "data-0", "autoDelete": true}`, 1))
	create(t, p, memberLaunch("db-0", Template{InstanceTemplate: "base"}))
	require.Equal(t, []string{"data-0"}, cloud.VMs()[0].Disks)

	cloud.Remove(cloud.VMs()[0])
	assert.True(t, cloud.HasDisk(zoneA, "data-0"))
}

func TestAScalerIsRefusedAnInstanceTemplateForOneVM(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	for cause, properties := range map[string]string{
		"10.0.0.5":    strings.Replace(baseProperties, `"accessConfigs"`, `"networkIP": "10.0.0.5", "accessConfigs"`, 1),
		"203.0.113.5": strings.Replace(baseProperties, `[{}]`, `[{"natIP": "203.0.113.5"}]`, 1),
		"data-0":      strings.Replace(baseProperties, `"pd-ssd"}}`, `"pd-ssd"}}, {"source": "data-0"}`, 1),
	} {
		cloud.AddTemplate("single", properties)
		_, err := p.Create(t.Context(), scalerLaunch(1, Template{InstanceTemplate: "single"}))
		requireField(t, "instance_template", err)
		require.ErrorContains(t, err, cause)
	}
	assert.Zero(t, cloud.Calls("instances.bulkInsert"))
}

func TestAnImageReplacesTheSnapshotOfAnInstanceTemplate(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddTemplate("base", strings.Replace(baseProperties, `"sourceImage": "global/images/base"`, `"sourceSnapshot": "global/snapshots/base"`, 1))
	create(t, p, memberLaunch("db-0", Template{InstanceTemplate: "base", Image: "golden"}))
	assert.Equal(t, "global/images/golden", cloud.VMs()[0].Image)
}

func TestImageShortForms(t *testing.T) {
	for short, want := range map[string]string{
		"golden":                 "global/images/golden",
		"family/golden":          "global/images/family/golden",
		"debian-cloud/debian-12": "projects/debian-cloud/global/images/family/debian-12",
		"debian-cloud/debian-12-bookworm-v20260101": "projects/debian-cloud/global/images/debian-12-bookworm-v20260101",
		"projects/acme/global/images/golden":        "projects/acme/global/images/golden",
	} {
		assert.Equal(t, want, imagePath(short))
		assert.Regexp(t, imagePattern, want)
	}
}
