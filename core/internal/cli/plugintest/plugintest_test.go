package plugintest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/conformance"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "remuda-instance-spot":
		instance.Serve(newSpotCloud)
	case "remuda-instance-forgetful":
		instance.Serve(newForgetful)
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each plugin's exit would take a second
	os.Exit(m.Run())
}

// check runs the suite against this test binary, in the role of a plugin.
func check(t *testing.T, role string, settings ...string) map[string]conformance.Result {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "remuda-instance-"+role)))
	bench, err := Subject{
		Host:     pluginhost.Host{Dirs: []string{dir}, Log: hclog.NewNullLogger()},
		Plugin:   pluginhost.Plugin{Kind: pluginhost.KindInstance, Type: role},
		Settings: settings,
	}.Start(t.Context())
	require.NoError(t, err)
	defer bench.Close()

	results := map[string]conformance.Result{}
	require.Error(t, bench.Suite.Run(t.Context(), func(result conformance.Result) { results[result.Check] = result }))
	return results
}

// spot declares more than its provider offers, and refuses to be stopped.
type spot struct{}

func (spot) Abilities() instance.Abilities { return instance.Abilities{PowerOff: true, Reboot: true} }

func (spot) Validate(use instance.Use) error {
	if use.PowerOff {
		return errors.New("a spot VM cannot be stopped")
	}
	return nil
}

type spotCloud struct {
	instance.Provider[mock.Template]
	instance.Switcher
}

func newSpotCloud(ctx context.Context, env sdk.Env, settings mock.Settings) (instance.Provider[spot], error) {
	cloud, err := mock.New(ctx, env, settings)
	if err != nil {
		return nil, err
	}
	return spotCloud{cloud, cloud.(instance.Switcher)}, nil
}

func (c spotCloud) Create(ctx context.Context, launch instance.Launch[spot]) ([]instance.Instance, error) {
	return c.Provider.Create(ctx, instance.Launch[mock.Template]{Token: launch.Token, Count: launch.Count, Tags: launch.Tags})
}

func TestThePluginAnswersForItsTemplate(t *testing.T) {
	results := check(t, "spot")
	assert.ErrorContains(t, results["declared"].Err, "declares Reboot, but")
	assert.Equal(t, "the template rules it out: a spot VM cannot be stopped", results["power"].Skipped)
}
