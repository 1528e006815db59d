package aws_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// userEnv is the environment before TestMain shuts out the user's AWS account.
var userEnv = os.Environ()

func TestMain(m *testing.M) {
	for name, value := range ec2fake.Env() {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

const lag = 5 * time.Minute

var (
	basic   = aws.Template{AMI: ec2fake.ImageV1, InstanceType: "m7g.large", SubnetID: ec2fake.SubnetA}
	cluster = instance.Filter{Tags: map[string]string{instance.TagCluster: "test"}}
)

type provider interface {
	instance.Provider[aws.Template]
	instance.Tagger
	instance.Finisher[aws.Template]
	instance.Drainer[aws.Template]
	instance.Suspender
	instance.Rebooter
	instance.LogReader
	instance.Retirer
	instance.Resolver[aws.Template]
	instance.Reconfigurer[aws.Template]
}

// rig is a provider with a cloud of its own.
type rig struct {
	provider
	t     testing.TB
	cloud *ec2fake.Cloud
}

// newRig runs the test in parallel with the others.
func newRig(t *testing.T, options ec2fake.Options) *rig {
	t.Parallel()
	return attachRig(t, ec2fake.Start(t, options), options.ListLag)
}

// attachRig starts a provider that knows nothing of earlier ones, as after a crash.
func attachRig(t testing.TB, cloud *ec2fake.Cloud, listLag time.Duration) *rig {
	settings := aws.Settings{Region: ec2fake.Region, Endpoint: cloud.URL, ListLag: listLag}
	return &rig{provider: connect(t, settings), t: t, cloud: cloud}
}

func connect(t testing.TB, settings aws.Settings) provider {
	t.Helper()
	p, err := aws.New(t.Context(), sdk.Env{Cluster: "test", Log: hclog.NewNullLogger()}, settings)
	require.NoError(t, err)
	return p.(provider)
}

func newLaunch(template aws.Template, count int) instance.Launch[aws.Template] {
	random := make([]byte, 16)
	rand.Read(random)
	token := hex.EncodeToString(random)
	return instance.Launch[aws.Template]{Token: token, Count: count, Template: template, Tags: map[string]string{
		instance.TagCluster: "test", instance.TagGroup: "web", instance.TagLaunch: token,
	}}
}

func (r *rig) create(template aws.Template, count int) []string {
	r.t.Helper()
	started, err := r.Create(r.t.Context(), newLaunch(template, count))
	require.NoError(r.t, err)
	require.Len(r.t, started, count)
	return idsOf(started)
}

func (r *rig) list(filter instance.Filter) []instance.Instance {
	r.t.Helper()
	listed, err := r.List(r.t.Context(), filter)
	require.NoError(r.t, err)
	return listed
}

func (r *rig) get(id string) instance.Instance {
	r.t.Helper()
	listed := r.list(instance.Filter{IDs: []string{id}})
	require.Len(r.t, listed, 1)
	return listed[0]
}

func (r *rig) liveIDs() []string {
	return lo.Map(r.cloud.Live(), func(i ec2fake.Instance, _ int) string { return i.ID })
}

func (r *rig) deny(action string) {
	r.cloud.Inject(ec2fake.Fault{Action: action, Status: http.StatusForbidden, Code: "UnauthorizedOperation"})
}

// launched creates one instance and returns the cloud's record of it.
func (r *rig) launched(template aws.Template) ec2fake.Instance {
	r.t.Helper()
	r.create(template, 1)
	return lo.LastOrEmpty(r.cloud.Instances())
}

// over returns a template that names a new launch template, made of a query.
func (r *rig) over(query string, edit func(*aws.Template)) aws.Template {
	name := fmt.Sprint("users-", len(r.cloud.LaunchTemplates()))
	r.cloud.AddLaunchTemplateVersion(name, "InstanceType=t3.micro&"+query+"&ImageId="+ec2fake.ImageV1)
	template := aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: name, Version: 1}}
	if edit != nil {
		edit(&template)
	}
	return template
}

func requireParams(t testing.TB, got url.Values, want map[string]string) {
	t.Helper()
	for param, value := range want {
		require.Equal(t, value, got.Get(param), param)
	}
}

func (r *rig) requireNeverThrottled() {
	r.t.Helper()
	for _, call := range r.cloud.Calls() {
		require.NotEqual(r.t, "RequestLimitExceeded", call.Code, call.Action)
	}
}

func idsOf(instances []instance.Instance) []string {
	return lo.Map(instances, func(i instance.Instance, _ int) string { return i.ID })
}

func with(edit func(*aws.Template)) aws.Template {
	template := basic
	edit(&template)
	return template
}

func requireClass(t testing.TB, want sdk.Class, err error, mentions ...string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, want, sdk.ClassOf(err), err.Error())
	for _, text := range mentions {
		require.ErrorContains(t, err, text)
	}
}

// untilDone repeats a step while it is Busy, as the core does.
func untilDone(t testing.TB, patience time.Duration, step func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := step(); err != nil; err = step() {
		requireClass(t, sdk.Busy, err)
		require.True(t, time.Now().Before(deadline), "still busy: %v", err)
		time.Sleep(patience / 500)
	}
}
