package gce

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func requireField(t *testing.T, field string, err error) {
	t.Helper()
	requireClass(t, sdk.Invalid, err)
	first, _ := errors.AsType[*sdk.Error](err)
	require.Equal(t, field, first.Field, "%v", err)
}

func TestStartupScriptsKeyCountsAsMetadata(t *testing.T) {
	ofSize := func(total int) Template {
		return with(func(t *Template) {
			t.StartupScript = strings.Repeat("x", maxMetadataValue)
			t.Metadata = map[string]string{"a": strings.Repeat("x", total-maxMetadataValue-len("startup-script")-len("a"))}
		})
	}
	require.NoError(t, ofSize(maxMetadata-1).Validate(instance.Use{}))
	requireField(t, "metadata", ofSize(maxMetadata).Validate(instance.Use{}))
}

func TestTemplateValidation(t *testing.T) {
	scaler, member := instance.Use{}, instance.Use{Member: "db-0"}
	require.NoError(t, everything.Validate(scaler))
	require.NoError(t, Template{InstanceTemplate: "base", NetworkIP: "10.0.0.5", Disks: []Disk{{Source: "regions/us-central1/disks/a"}}}.Validate(member))

	large := strings.Repeat("x", maxMetadataValue)
	require.NoError(t, with(func(t *Template) { t.StartupScript = large }).Validate(scaler))
	manyLabels := map[string]string{}
	for i := range maxUserLabels + 1 {
		manyLabels[fmt.Sprint("k", i)] = ""
	}
	for _, c := range []struct {
		field  string
		use    instance.Use
		change func(*Template)
	}{
		{"zone", scaler, func(t *Template) { t.Zone = "us-central1" }},
		{"machine_type", scaler, func(t *Template) { t.MachineType = "" }},
		{"machine_type", scaler, func(t *Template) { t.MachineType = "t3.micro" }},
		{"image", scaler, func(t *Template) { t.Image = "" }},
		{"image", scaler, func(t *Template) { t.Image = "debian-cloud/" }},
		{"instance_template", scaler, func(t *Template) { t.InstanceTemplate = "global/images/base" }},
		{"service_account", scaler, func(t *Template) { t.ServiceAccount = "serviceAccount:web@acme.example" }},
		{"external_address", member, func(t *Template) { t.ExternalAddress = "203.0.113.5" }},
		{"network", scaler, func(t *Template) { t.Network = "My Network" }},
		{"subnetwork", scaler, func(t *Template) { t.Zone, t.Subnetwork = zoneA, "regions/europe-west1/subnetworks/a" }},
		{"service_account", scaler, func(t *Template) { t.ServiceAccount = "web" }},
		{"scopes", scaler, func(t *Template) { t.Scopes = []string{"cloud-platform"} }},
		{"startup_script", scaler, func(t *Template) { t.StartupScript = large + "x" }},
		{"metadata", scaler, func(t *Template) { t.Metadata = map[string]string{"a b": ""} }},
		{"metadata", scaler, func(t *Template) { t.Metadata = map[string]string{"a": large + "x"} }},
		{"metadata", scaler, func(t *Template) { t.Metadata = map[string]string{"a": large, "b": large} }},
		{"metadata", scaler, func(t *Template) { t.Metadata, t.StartupScript = map[string]string{"startup-script": "a"}, "b" }},
		{"boot_disk.size", scaler, func(t *Template) { t.BootDisk = &BootDisk{Size: 4} }},
		{"labels", scaler, func(t *Template) { t.Labels = map[string]string{"Team": "a"} }},
		{"labels", scaler, func(t *Template) { t.Labels = map[string]string{"version": "1.2"} }},
		{"labels", scaler, func(t *Template) { t.Labels = map[string]string{"remuda-group": "db"} }},
		{"labels", scaler, func(t *Template) { t.Labels = manyLabels }},
		{"network_tags.1", scaler, func(t *Template) { t.NetworkTags = []string{"a", ""} }},
		{"network_ip", scaler, func(t *Template) { t.NetworkIP = "10.0.0.5" }},
		{"network_ip", member, func(t *Template) { t.NetworkIP = "10.0.0.5/24" }},
		{"disks", scaler, func(t *Template) { t.Disks = []Disk{{Source: "a"}} }},
		{"disks.0.source", member, func(t *Template) { t.Zone, t.Disks = zoneA, []Disk{{Source: "zones/" + zoneB + "/disks/a"}} }},
		{"disks.1.source", member, func(t *Template) { t.Disks = []Disk{{Source: "a"}, {Source: "b", DeviceName: "a"}} }},
		{"instance_group", scaler, func(t *Template) { t.InstanceGroup = "../web" }},
		{"machine_types", scaler, func(t *Template) { t.MachineTypes = []string{"e2-medium"} }},
		{"machine_types", member, func(t *Template) { t.MachineType, t.MachineTypes = "", []string{"e2-medium"} }},
		{"machine_types", scaler, func(t *Template) { t.MachineType, t.MachineTypes = "", strings.Split("abcdefghijk", "") }},
		{"machine_types.1", scaler, func(t *Template) { t.MachineType, t.MachineTypes = "", []string{"a", "a"} }},
		{"machine_types.0", scaler, func(t *Template) { t.MachineType, t.MachineTypes = "", []string{""} }},
		{"machine_types.1", instance.Use{Suspend: true}, func(t *Template) { t.MachineType, t.MachineTypes = "", []string{"e2-small", "g2-standard-4"} }},
		{"allocation_strategy", scaler, func(t *Template) { t.AllocationStrategy = anyType }},
		{"allocation_strategy", scaler, func(t *Template) { t.MachineType, t.MachineTypes, t.AllocationStrategy = "", []string{"a"}, "cheap" }},
		{"image_family", scaler, func(t *Template) { t.ImageFamily = "golden" }},
		{"image_family", scaler, func(t *Template) { t.Image, t.ImageFamily = "", "a/b/c" }},
		{"backend_services", scaler, func(t *Template) { t.BackendServices = []string{"web"} }},
		{"backend_services", scaler, func(t *Template) { t.InstanceGroup, t.BackendServices = "web", strings.Split("abcdef", "") }},
		{"backend_services.0", scaler, func(t *Template) { t.InstanceGroup, t.BackendServices = "web", []string{""} }},
		{"backend_services.0", scaler, func(t *Template) { t.InstanceGroup, t.BackendServices = "web", []string{"global/urlMaps/web"} }},
		{"external_address", scaler, func(t *Template) { t.ExternalAddress = "front" }},
		{"external_address", member, func(t *Template) { t.ExternalAddress = "203.0.113.5" }},
		{"external_address", member, func(t *Template) { t.ExternalAddress, t.ExternalIP = "front", new(false) }},
		{"disks.0.size", member, func(t *Template) { t.Disks = []Disk{{Source: "a", Size: 10}} }},
		{"disks.0.size", member, func(t *Template) { t.Zone, t.Disks = zoneA, []Disk{{Source: "a", Size: -1}} }},
		{"disks.0.type", member, func(t *Template) { t.Disks = []Disk{{Source: "a", Type: "pd-ssd"}} }},
		{"disks.0.source", member, func(t *Template) { t.Zone, t.Disks = zoneA, []Disk{{Source: "regions/us-central1/disks/a", Size: 10}} }},
		{"", instance.Use{Member: strings.Repeat(".", 150)}, func(*Template) {}},
	} {
		requireField(t, c.field, with(c.change).Validate(c.use))
	}
}

func TestSettingsValidation(t *testing.T) {
	zones := []string{zoneA}
	for _, endpoint := range []string{"", "https://compute.example", "http://localhost:8080/", "http://[::1]:8080"} {
		require.NoError(t, Settings{Project: "example.com:acme", Zones: zones, Endpoint: endpoint}.Validate())
	}
	requireField(t, "project", Settings{Project: "Acme Prod", Zones: zones}.Validate())
	requireField(t, "zones", Settings{Project: "acme"}.Validate())
	requireField(t, "zones.1", Settings{Project: "acme", Zones: []string{zoneA, "us-east-1a"}}.Validate())
	requireField(t, "impersonate_service_account", Settings{Project: "acme", Zones: zones, Impersonate: "../a@b"}.Validate())
	requireField(t, "list_lag", Settings{Project: "acme", Zones: zones, ListLag: -1}.Validate())
	for _, endpoint := range []string{"compute.example", "http://compute.example", "http://localhost.example", "https://compute.example/compute/v1"} {
		requireField(t, "endpoint", Settings{Project: "acme", Zones: zones, Endpoint: endpoint}.Validate())
	}
}

func TestBadCredentialsAreNamedButNotShown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.json")
	require.NoError(t, os.WriteFile(file, []byte("hunter2"), 0o600))
	for _, credentials := range []string{file, file + ".missing"} {
		_, err := asCaller(credentials, computeScope, nil)
		requireField(t, "credentials", err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for _, contents := range []string{`{"private_key": "hunter2"}`, `{"type": "authorized_user", "refresh_token": "hunter2"}`} {
		err := Settings{Project: "acme", Zones: []string{zoneA}, Credentials: contents}.Validate()
		requireField(t, "credentials", err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLabelsAreCountedBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	template := with(func(t *Template) { t.Labels, t.InstanceGroup = map[string]string{}, strings.Repeat("g", 63) })
	for i := range maxUserLabels {
		template.Labels[fmt.Sprint("k", i)] = ""
	}
	nineLabels := instance.Use{Member: strings.Repeat("m", 9*63)}
	template.BackendServices = []string{strings.Repeat("s", 63)} // three labels, and four for the other tags
	require.NoError(t, template.Validate(nineLabels))
	template.BackendServices = append(template.BackendServices, strings.Repeat("t", 63))
	requireField(t, "labels", template.Validate(nineLabels))

	cloud, p := setup(t, gcefake.Options{})
	var inherited []string
	for i := range 14 {
		inherited = append(inherited, fmt.Sprintf(`"i%d": ""`, i))
	}
	cloud.AddTemplate("base", strings.Replace(baseProperties, `"cost": "shared"`, strings.Join(inherited, ","), 1))
	_, err := p.Create(t.Context(), scalerLaunch(1, Template{InstanceTemplate: "base", Labels: template.Labels}))
	requireField(t, "labels", err)
	require.ErrorContains(t, err, "come to 65")
	assert.Zero(t, cloud.Calls("instances.bulkInsert"))
}

func TestImageFamilyTakesTheFormsThatImageDoes(t *testing.T) {
	const own, debian = "global/images/family/web", "projects/debian-cloud/global/images/family/debian-12"
	for written, want := range map[string]string{
		"web": own, "family/web": own, own: own,
		"debian-cloud/debian-12": debian, debian: debian, "https://www.googleapis.com/compute/v1/" + debian: debian,
	} {
		template := Template{MachineType: "e2-small", ImageFamily: written}
		require.NoError(t, template.Validate(instance.Use{}))
		assert.Equal(t, want, template.sourceImage(), written)
	}
	requireField(t, "image_family", Template{MachineType: "e2-small", ImageFamily: "global/images/web"}.Validate(instance.Use{}))
}
