package plugintest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/conformance"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// forgetful has a scope for each process, and saves its tokens only when it is closed.
type forgetful struct {
	instance.Provider[mock.Template]
	file string

	mu       sync.Mutex
	launches map[string][]instance.Instance
}

func newForgetful(ctx context.Context, env sdk.Env, settings mock.Settings) (instance.Provider[struct{}], error) {
	cloud, err := mock.New(ctx, env, settings)
	f := &forgetful{Provider: cloud, file: filepath.Join(env.DataDir, "tokens"), launches: map[string][]instance.Instance{}}
	if saved, absent := os.ReadFile(f.file); err == nil && absent == nil {
		err = json.Unmarshal(saved, &f.launches)
	}
	return f, err
}

func (f *forgetful) Info() instance.Info {
	return instance.Info{Scope: fmt.Sprint("process ", os.Getpid()), MaxBatch: 10, Tokens: true}
}

func (f *forgetful) Create(ctx context.Context, launch instance.Launch[struct{}]) (_ []instance.Instance, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.launches[launch.Token] == nil {
		f.launches[launch.Token], err = f.Provider.Create(context.WithoutCancel(ctx), instance.Launch[mock.Template]{Token: launch.Token, Count: launch.Count, Tags: launch.Tags})
	}
	return f.launches[launch.Token], err
}

func (f *forgetful) Close() error {
	saved, err := json.Marshal(f.launches)
	if err != nil {
		return err
	}
	return os.WriteFile(f.file, saved, 0o600)
}

func TestThePluginIsKilledAndNotJustStopped(t *testing.T) {
	results := check(t, "forgetful", "idempotent=false")
	failed := lo.PickBy(results, func(_ string, result conformance.Result) bool { return result.Err != nil })
	assert.ElementsMatch(t, []string{"scope", "replay"}, lo.Keys(failed))
	assert.ErrorContains(t, results["replay"].Err, "when it was repeated after a restart")
}

// lingering takes a while to close.
type lingering time.Duration

func (l lingering) Close() error {
	time.Sleep(time.Duration(l))
	return nil
}

func (lingering) Status() fleet.PluginStatus { return fleet.PluginStatus{} }

func TestAPluginThatHadToBeKilledDidNotStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, stop(lingering(6*time.Second)))
		assert.ErrorContains(t, stop(lingering(7*time.Second)), "was killed")
	})
}
