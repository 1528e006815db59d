package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/internal/conformance"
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
	NewInstanceSuite(t, construct, settings, template).Test(t)
}

// NewInstanceSuite returns the suite that Instance runs, so that its limits can be set first.
func NewInstanceSuite[Settings, Template any](t *testing.T, construct instance.Constructor[Settings, Template], settings, template Values) Suite {
	t.Helper()
	decoded, err := decode[Template](template)
	if validator, ok := any(&decoded).(instance.Validator); ok && err == nil {
		err = validator.Validate(instance.Use{})
	}
	if err != nil {
		t.Fatalf("checking the template: %v", err)
	}
	return Suite{checks: conformance.InstanceSuiteOn(build(t, construct, settings), decoded)}
}

// Elector tests an elector plugin, as two cores with the same settings in a cluster of their own.
func Elector[Settings any](t *testing.T, construct elector.Constructor[Settings], settings Values) {
	t.Helper()
	conformance.ElectorSuiteOn(build(t, construct, settings, settings)).Test(t)
}

// State tests a state plugin, as one core for each of the settings. It takes two to check that cores agree.
func State[Settings any](t *testing.T, construct state.Constructor[Settings], settings Values, peers ...Values) {
	t.Helper()
	conformance.StateSuiteOn(build(t, construct, append([]Values{settings}, peers...)...)).Test(t)
}

// build makes the providers of one cluster, which last as long as the test. A further core has the last settings.
func build[Settings, Provider any](t *testing.T, construct func(context.Context, sdk.Env, Settings) (Provider, error), each ...Values) *conformance.Cores[Provider] {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	data := t.TempDir()
	cores, err := conformance.StartCores(t.Context(), len(each), func(_ context.Context, seat conformance.Seat) (conformance.Process[Provider], error) {
		settings, err := decode[Settings](each[min(seat.Index, len(each)-1)])
		if validator, ok := any(&settings).(interface{ Validate() error }); ok && err == nil {
			err = validator.Validate()
		}
		if err != nil {
			return conformance.Process[Provider]{}, fmt.Errorf("checking the settings: %w", err)
		}
		return inProcess(construct, settings, sdk.Env{
			Cluster: seat.Cluster, Core: seat.Core, ConfigDir: dir, DataDir: filepath.Join(data, seat.Cluster, seat.Core),
			Log: hclog.New(&hclog.LoggerOptions{Name: seat.Core}),
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cores.Close(); err != nil {
			t.Errorf("closing the provider: %v", err)
		}
	})
	return cores
}

func inProcess[Settings, Provider any](construct func(context.Context, sdk.Env, Settings) (Provider, error), settings Settings, env sdk.Env) (conformance.Process[Provider], error) {
	if err := os.MkdirAll(env.DataDir, 0o700); err != nil {
		return conformance.Process[Provider]{}, err
	}
	// As in a plugin, the context lasts until the provider has been closed.
	ctx, cancel := context.WithCancel(context.Background())
	provider, err := construct(ctx, env, settings)
	if err != nil {
		cancel()
		return conformance.Process[Provider]{}, fmt.Errorf("making the provider: %w", err)
	}
	return conformance.Process[Provider]{Provider: provider, Stop: func() error {
		defer cancel()
		if closer, ok := any(provider).(io.Closer); ok {
			return closer.Close()
		}
		return nil
	}}, nil
}

func decode[T any](values Values) (decoded T, err error) {
	data, err := json.Marshal(values)
	if err != nil {
		return decoded, err
	}
	return schema.Decode[T](data)
}
