package gce

import (
	"crypto/rand"
	"encoding/hex"
	"io"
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

// eachKind runs a test for both ways of making VMs.
func eachKind(t *testing.T, test func(t *testing.T, method string, launch instance.Launch[Template])) {
	t.Parallel()
	for method, launch := range map[string]instance.Launch[Template]{
		"instances.bulkInsert": scalerLaunch(3, small),
		"instances.insert":     memberLaunch("db-0", small),
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			test(t, method, launch)
		})
	}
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
