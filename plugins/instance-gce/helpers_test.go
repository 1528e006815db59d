package gce

import (
	"crypto/rand"
	"encoding/hex"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	zoneA = gcefake.ZoneA
	zoneB = gcefake.ZoneB
)

var (
	small     = Template{MachineType: "e2-small", Image: "debian-cloud/debian-12"}
	ofCluster = instance.Filter{Tags: map[string]string{instance.TagCluster: "demo"}}
)

func settingsFor(cloud *gcefake.Cloud, zones ...string) Settings {
	return Settings{Project: gcefake.Project, Zones: zones, Endpoint: cloud.URL}
}

func start(t testing.TB, settings Settings) *provider {
	t.Helper()
	p, err := New(t.Context(), sdk.Env{Log: hclog.NewNullLogger()}, settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.(io.Closer).Close()) })
	return p.(*provider)
}

func setup(t testing.TB, options gcefake.Options) (*gcefake.Cloud, *provider) {
	t.Helper()
	cloud := gcefake.New(t, options)
	cloud.AddTemplate(fromSnapshot.InstanceTemplate, snapshotProperties)
	return cloud, start(t, settingsFor(cloud, zoneA, zoneB))
}

func scalerLaunch(count int, template Template) instance.Launch[Template] {
	random := make([]byte, 16)
	_, _ = rand.Read(random)
	token := hex.EncodeToString(random)
	tags := map[string]string{instance.TagCluster: "demo", instance.TagGroup: "web", instance.TagLaunch: token}
	return instance.Launch[Template]{Token: token, Count: count, Tags: tags, Template: template}
}

func memberLaunch(member string, template Template) instance.Launch[Template] {
	launch := scalerLaunch(1, template)
	launch.Tags[instance.TagGroup], launch.Tags[instance.TagMember] = "db", member
	return launch
}

// fromSnapshot names an instance template that setup makes, and that no bulk insert takes.
var fromSnapshot = Template{InstanceTemplate: "restored"}

var snapshotProperties = strings.Replace(baseProperties, `"sourceImage": "global/images/base"`,
	`"sourceSnapshot": "global/snapshots/base", "resourcePolicies": ["daily"]`, 1)

var flexible = with(func(t *Template) { t.MachineType, t.MachineTypes = "", []string{"n2-standard-2", "e2-standard-2"} })

type launchTest func(t *testing.T, method string, launch instance.Launch[Template])

// eachKind runs a test for a scaler's bulk insert and a member's insert.
func eachKind(t *testing.T, test launchTest) {
	t.Parallel()
	runKind(t, "bulk", "instances.bulkInsert", scalerLaunch(3, small), test)
	runKind(t, "member", "instances.insert", memberLaunch("db-0", small), test)
}

// eachWay adds the other ways of making a scaler's VMs.
func eachWay(t *testing.T, test launchTest) {
	eachKind(t, test)
	runKind(t, "flexible", "regionInstances.bulkInsert", scalerLaunch(3, flexible), test)
	runKind(t, "one by one", "instances.insert", scalerLaunch(3, fromSnapshot), test)
}

func runKind(t *testing.T, name, method string, launch instance.Launch[Template], test launchTest) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, method, launch)
	})
}

func with(change func(*Template)) Template {
	template := small
	change(&template)
	return template
}

func create(t testing.TB, p *provider, launch instance.Launch[Template]) []string {
	t.Helper()
	made, err := p.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Len(t, made, launch.Count)
	return idsOf(made)
}

func list(t testing.TB, p *provider, filter instance.Filter) []instance.Instance {
	t.Helper()
	found, err := p.List(t.Context(), filter)
	require.NoError(t, err)
	return found
}

func idsOf(instances []instance.Instance) []string {
	return lo.Map(instances, func(i instance.Instance, _ int) string { return i.ID })
}

func existing(cloud *gcefake.Cloud) []string {
	return lo.Map(cloud.VMs(), func(vm gcefake.VM, _ int) string { return vm.ID() })
}

func requireClass(t testing.TB, class sdk.Class, err error) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, class, sdk.ClassOf(err), "%v", err)
}

// whileBusy repeats a step as the core does.
func whileBusy(t testing.TB, step func() error) {
	t.Helper()
	var err error
	require.Eventually(t, func() bool {
		err = step()
		return sdk.ClassOf(err) != sdk.Busy
	}, time.Minute, 50*time.Millisecond)
	require.NoError(t, err)
}
