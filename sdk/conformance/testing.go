package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
	"github.com/remuda/remuda/sdk/state"
)

// Values are settings or a template as a user writes them: a duration is a string such as "30s", and a
// block is more Values. They are not the plugin's struct, so that its tags, defaults and Validate
// method are tested too.
type Values map[string]any

// Instance tests an instance plugin. The template must suit a scaler, and boot an instance that keeps running.
func Instance[Settings, Template any](t *testing.T, construct instance.Constructor[Settings, Template], settings, template Values) {
	t.Helper()
	decoded := decode[Template](t, "template", template)
	if validator, ok := any(&decoded).(instance.Validator); ok {
		if err := validator.Validate(instance.Use{}); err != nil {
			t.Fatalf("validating the template: %v", err)
		}
	}
	InstanceSuite(build(t, construct, settings)[0], decoded).Test(t)
}

// Elector tests an elector plugin, as two cores with the same settings in a cluster of their own.
func Elector[Settings any](t *testing.T, construct elector.Constructor[Settings], settings Values) {
	t.Helper()
	cores := build(t, construct, settings, settings)
	ElectorSuite(cores[0], cores[1]).Test(t)
}

// State tests a state plugin, as one core for each of the settings. It takes two to check that cores agree.
func State[Settings any](t *testing.T, construct state.Constructor[Settings], settings Values, peers ...Values) {
	t.Helper()
	cores := build(t, construct, append([]Values{settings}, peers...)...)
	StateSuite(cores[0], cores[1:]...).Test(t)
}

// Test runs each check as a subtest.
func (s Suite) Test(t *testing.T) {
	t.Helper()
	for _, check := range s.checks {
		t.Run(check.name, func(t *testing.T) {
			switch result := s.run(t.Context(), check); {
			case result.Err != nil:
				t.Error(result.Err)
			case result.Skipped != "":
				t.Skip(result.Skipped)
			}
		})
	}
}

// build makes the providers of one cluster, which last as long as the test.
func build[Settings, Provider any](t *testing.T, construct func(context.Context, sdk.Env, Settings) (Provider, error), cores ...Values) []Provider {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	cluster := NewClusterName()
	var providers []Provider
	for i, values := range cores {
		settings := decode[Settings](t, "settings", values)
		if validator, ok := any(&settings).(interface{ Validate() error }); ok {
			if err := validator.Validate(); err != nil {
				t.Fatalf("validating the settings: %v", err)
			}
		}
		core := fmt.Sprintf("core-%d", i+1)
		env := sdk.Env{
			Cluster: cluster, Core: core, ConfigDir: dir, DataDir: t.TempDir(),
			Log: hclog.New(&hclog.LoggerOptions{Name: core}),
		}
		// As in a plugin, the context lasts until the provider has been closed.
		ctx, cancel := context.WithCancel(context.Background())
		t.Cleanup(cancel)
		provider, err := construct(ctx, env, settings)
		if err != nil {
			t.Fatalf("making the provider: %v", err)
		}
		if closer, ok := any(provider).(io.Closer); ok {
			t.Cleanup(func() {
				if err := closer.Close(); err != nil {
					t.Errorf("closing the provider: %v", err)
				}
			})
		}
		providers = append(providers, provider)
	}
	return providers
}

func decode[T any](t *testing.T, what string, values Values) (decoded T) {
	t.Helper()
	data, err := json.Marshal(values)
	if err == nil {
		decoded, err = schema.Decode[T](data)
	}
	if err != nil {
		t.Fatalf("reading the %s: %v", what, err)
	}
	return decoded
}
