package pluginhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

type puppetSettings struct {
	Dir   string `remuda:"dir,required,path" doc:"Its files steer the puppet."`
	Zones int    `remuda:"zones" default:"1"`
}

func (s *puppetSettings) Validate() error {
	if s.Zones < 1 {
		return sdk.FieldErrorf("zones", "must be at least 1")
	}
	return nil
}

type puppetTemplate struct {
	Do      string `remuda:"do"`
	Secret  string `remuda:"secret,sensitive"`
	Volumes []struct {
		ID string `remuda:"id,required"`
	} `remuda:"volumes"`
}

func (t puppetTemplate) Validate(use instance.Use) error {
	if t.Do == "refuse" {
		return errors.New(fmt.Sprint(use))
	}
	if len(t.Volumes) > 0 && use.Member == "" {
		return errors.Join(sdk.FieldErrorf("volumes.0.id", "cannot be shared"), errors.New("use members"))
	}
	return nil
}

// puppet does what its template says, and tells what happened through files.
type puppet struct {
	env   sdk.Env
	dir   string
	scope string
}

func newPuppet(_ context.Context, env sdk.Env, settings puppetSettings) (instance.Provider[puppetTemplate], error) {
	if class, err := os.ReadFile(filepath.Join(settings.Dir, "refuse")); err == nil {
		return nil, sdk.Errorf(sdk.Class(class), "the cloud says no")
	}
	scope, _ := os.ReadFile(filepath.Join(settings.Dir, "scope"))
	return &puppet{env: env, dir: settings.Dir, scope: "stage" + string(scope)}, nil
}

func (p *puppet) mark(name string) error { return os.WriteFile(filepath.Join(p.dir, name), nil, 0o600) }

func (p *puppet) Close() error {
	p.env.Log.Info("closing") // to a core that may be dead
	return p.mark("closed")
}

func (p *puppet) Info() instance.Info {
	return instance.Info{Scope: p.scope, ListLag: time.Second, MaxBatch: 7, Tokens: true}
}

var fullInstance = instance.Instance{
	ID: "i-1", Name: "web", Address: "127.0.0.1", Port: 80, State: instance.Stopped, Impaired: true, Detail: "exit status 2",
	Tags: map[string]string{"k": "v"}, LaunchedAt: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), CPUs: 2, MemoryMB: 512,
	Notice: instance.Notice{Kind: instance.Termination, At: time.Date(2026, 2, 3, 4, 5, 6, 7, time.UTC)},
}

func fleetOf(size int) []instance.Instance {
	instances := make([]instance.Instance, size)
	var tags map[string]string
	for i := range instances {
		if i%1000 == 0 {
			tags = map[string]string{instance.TagCluster: "demo", instance.TagGroup: "web", instance.TagLaunch: fmt.Sprintf("%032d", i)}
		}
		instances[i] = instance.Instance{ID: fmt.Sprintf("i-%017d", i), Address: "127.0.0.1", State: instance.Running, Tags: tags, LaunchedAt: fullInstance.LaunchedAt}
	}
	// One instance of a launch may have been retagged.
	instances[1].Tags = map[string]string{instance.TagLaunch: instances[0].Tags[instance.TagLaunch]}
	return instances
}

var largeFleet = sync.OnceValue(func() []instance.Instance { return fleetOf(100_000) })

func (p *puppet) List(_ context.Context, filter instance.Filter) ([]instance.Instance, error) {
	switch filter.Tags["list"] {
	case "large":
		return largeFleet(), nil
	case "stateless":
		return []instance.Instance{fullInstance, {ID: "i-2"}}, nil
	case "env":
		tags := map[string]string{"cluster": p.env.Cluster, "core": p.env.Core, "config": p.env.ConfigDir, "data": p.env.DataDir}
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			tags[name] = value
		}
		return []instance.Instance{{ID: "env", State: instance.Running, Tags: tags}}, nil
	}
	return []instance.Instance{fullInstance}, nil
}

func (p *puppet) Create(ctx context.Context, launch instance.Launch[puppetTemplate]) ([]instance.Instance, error) {
	switch launch.Template.Do {
	case "hang":
		_ = p.mark("hanging")
		<-ctx.Done()
		_ = p.mark("cancelled")
		return nil, ctx.Err()
	case "panic":
		panic("strings cut")
	case "speak":
		fmt.Println("to stdout")
		fmt.Fprintln(os.Stderr, "to stderr")
		p.env.Log.Error("to the log", "count", 1234567890)
	case "run short":
		return []instance.Instance{fullInstance}, sdk.Errorf(sdk.NoCapacity, "only \xff one left")
	}
	return nil, nil
}

func (p *puppet) Destroy(context.Context, []string) error { return nil }

func (p *puppet) Drain(_ context.Context, template puppetTemplate, ids []string) error {
	return sdk.Errorf(sdk.Busy, "%v must %s", ids, template.Do)
}

func (p *puppet) Watch(ctx context.Context, _ instance.Filter, emit func([]instance.Instance)) error {
	emit(nil)
	<-ctx.Done()
	return ctx.Err()
}

func puppetConfig(dir string) Config {
	return Config{Plugin: Plugin{Type: "puppet"}, Name: "puppet.a", Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, dir))}
}

// stagehand is a puppet with the abilities that it lacks. Each answers with what it was given.
type stagehand struct{ puppet }

func newStagehand(context.Context, sdk.Env, struct{}) (instance.Provider[puppetTemplate], error) {
	return &stagehand{puppet{scope: "wings"}}, nil
}

func (*stagehand) Close() error { return nil }

func (*stagehand) Finish(_ context.Context, template puppetTemplate, ids []string) error {
	if template.Do == "" {
		return nil
	}
	return sdk.Errorf(sdk.Busy, "%v must first %s", ids, template.Do)
}

func (*stagehand) Retire(_ context.Context, cluster, group, member string) error {
	if member == "idle" {
		return nil
	}
	return sdk.Errorf(sdk.Busy, "%s/%s/%s is in use", cluster, group, member)
}
