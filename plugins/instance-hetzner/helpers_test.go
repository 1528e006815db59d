package hetzner

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

const (
	createRoute = "POST /servers"
	listRoute   = "GET /servers"
	deleteRoute = "DELETE /servers/{id}"
	actionRoute = "POST /servers/{id}/actions/"
)

var (
	small     = withDefaults[Template](conformance.Values{"server_type": "cx23", "image": "debian-12", "location": "fsn1"})
	ofCluster = instance.Filter{Tags: map[string]string{instance.TagCluster: "demo"}}
	quietly   = sdk.Env{Log: hclog.NewNullLogger()}
	// lifelike takes about as long as Hetzner does.
	lifelike = hetznerfake.Options{
		InMemory: true, CreateTime: 12 * time.Second, ActionTime: 3 * time.Second, ShutdownTime: 8 * time.Second, HealthTime: 20 * time.Second,
	}
)

func withDefaults[T any](values conformance.Values) T {
	return lo.Must(schema.Decode[T](lo.Must(json.Marshal(values))))
}

// rig is a provider and the project that it sees.
type rig struct {
	*provider
	t     *testing.T
	cloud *hetznerfake.Cloud
}

func settingsFor(cloud *hetznerfake.Cloud) Settings {
	return withDefaults[Settings](conformance.Values{"token": hetznerfake.Token, "endpoint": cloud.URL})
}

func newRig(t *testing.T, options hetznerfake.Options) *rig {
	r := &rig{t: t, cloud: hetznerfake.New(t, options)}
	r.restart(settingsFor(r.cloud))
	return r
}

// restart puts a provider that remembers nothing in the place of the last.
func (r *rig) restart(settings Settings) {
	r.t.Helper()
	p, err := connect(r.t.Context(), quietly, settings, r.cloud)
	require.NoError(r.t, err)
	r.provider = p.(*provider)
}

func onFakeTime(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, lifelike)) })
}

// forEach is onFakeTime for each of some named cases.
func forEach[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, *rig, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { onFakeTime(t, func(t *testing.T, r *rig) { test(t, r, c) }) })
	}
}

func scalerLaunch(count int, template Template) instance.Launch[Template] {
	random := make([]byte, 16)
	_, _ = rand.Read(random)
	token := hex.EncodeToString(random)
	tags := map[string]string{instance.TagCluster: "demo", instance.TagGroup: "web", instance.TagLaunch: token}
	return instance.Launch[Template]{Token: token, Count: count, Tags: tags, Template: template}
}

func warmLaunch(count int, template Template) instance.Launch[Template] {
	launch := scalerLaunch(count, template)
	launch.Tags[instance.TagWarming] = "true"
	return launch
}

func memberLaunch(member string, template Template) instance.Launch[Template] {
	launch := scalerLaunch(1, template)
	launch.Tags[instance.TagGroup], launch.Tags[instance.TagMember] = "db", member
	return launch
}

func with(change func(*Template)) Template {
	template := small
	change(&template)
	return template
}

func (r *rig) create(launch instance.Launch[Template]) []string {
	r.t.Helper()
	made, err := r.Create(r.t.Context(), launch)
	require.NoError(r.t, err)
	require.Len(r.t, made, launch.Count)
	return idsOf(made)
}

func (r *rig) list(filter instance.Filter) []instance.Instance {
	r.t.Helper()
	found, err := r.List(r.t.Context(), filter)
	require.NoError(r.t, err)
	return found
}

// only returns the one instance that a list shows.
func (r *rig) only() instance.Instance {
	r.t.Helper()
	found := r.list(instance.Filter{})
	require.Len(r.t, found, 1)
	return found[0]
}

// existing returns the IDs in the project's own record.
func (r *rig) existing() []string {
	return lo.Map(r.cloud.Servers(), func(s hetznerfake.Server, _ int) string { return formatID(s.ID) })
}

func (r *rig) change(id string, change func(*hetznerfake.Server)) {
	r.cloud.Change(lo.Must(parseID(id)), change)
}

// story returns what has happened to servers, of the given kinds.
func (r *rig) story(kinds ...hetznerfake.EventKind) []hetznerfake.EventKind {
	return lo.Map(r.cloud.Events(kinds...), func(e hetznerfake.Event, _ int) hetznerfake.EventKind { return e.Kind })
}

// whileCalling looks each half second while a call is under way, and returns its error.
func whileCalling(call func() error, look func()) error {
	ended := make(chan error)
	go func() { ended <- call() }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(500 * time.Millisecond):
			look()
		}
	}
}

// untilDone repeats a step while it is Busy, as the core does.
func untilDone(t *testing.T, step func() error) {
	t.Helper()
	err := step()
	for tries := 0; sdk.ClassOf(err) == sdk.Busy && tries < 300; tries++ {
		time.Sleep(time.Second)
		err = step()
	}
	require.NoError(t, err)
}

func idsOf(instances []instance.Instance) []string {
	return lo.Map(instances, func(i instance.Instance, _ int) string { return i.ID })
}

func requireFailure(t *testing.T, err error, class sdk.Class, says string) {
	t.Helper()
	require.ErrorContains(t, err, says)
	require.Equal(t, class, sdk.ClassOf(err), "%v", err)
}
