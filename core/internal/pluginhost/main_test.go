package pluginhost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/remuda/remuda/core/internal/builtin"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/state"
)

// roles are the programs that this test binary plays, by the name of the link that it is run through.
var roles = map[string]func(){
	"remuda-instance-puppet": func() { instance.Serve(newPuppet) },
	"remuda-instance-mock":   func() { instance.Serve(mock.New) },
	"remuda-elector-bolt":    func() { elector.Serve(inFolder(openElector)) },
	"remuda-state-bolt":      func() { state.Serve(inFolder(openState)) },
	"core":                   playCore,
}

func TestMain(m *testing.M) {
	if play, ok := roles[filepath.Base(os.Args[0])]; ok {
		play()
	}
	goleak.VerifyTestMain(m)
}

var folder *builtin.Folder // kept from the collector, which would drop its lock

func openElector() (elector.Provider, error) { return folder.OpenElector() }
func openState() (state.Provider, error)     { return folder.OpenState(hclog.NewNullLogger()) }

func inFolder[Provider any](open func() (Provider, error)) func(context.Context, sdk.Env, struct{}) (Provider, error) {
	return func(_ context.Context, env sdk.Env, _ struct{}) (provider Provider, err error) {
		if folder, err = builtin.Lock(env.DataDir, env.Core); err != nil {
			return provider, err
		}
		return open()
	}
}

// playCore starts a puppet, prints its PID and waits to be killed.
func playCore() {
	p, err := Host{Dirs: []string{filepath.Dir(os.Args[0])}}.StartInstance(context.Background(), puppetConfig(os.Args[1]))
	if err == nil {
		_, err = p.List(context.Background(), instance.Filter{})
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Status().PID)
	time.Sleep(5 * time.Minute)
	os.Exit(1)
}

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

func (p *puppet) Watch(ctx context.Context, _ instance.Filter, emit func([]instance.Instance)) error {
	emit(nil)
	<-ctx.Done()
	return ctx.Err()
}

func puppetConfig(dir string) Config {
	return Config{Plugin: Plugin{Type: "puppet"}, Name: "puppet.a", Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, dir))}
}

// bench is a host whose only folder holds every role.
type bench struct {
	Host
	t   testing.TB
	dir string
	log *logBuffer
}

func newBench(t testing.TB) bench {
	self, err := os.Executable()
	require.NoError(t, err)
	dir, log := t.TempDir(), new(logBuffer)
	for name := range roles {
		require.NoError(t, os.Symlink(self, filepath.Join(dir, name)))
	}
	// Waits are long, so that a loaded machine fails nothing; tests that are about one shorten it.
	times := defaultTiming
	times.start, times.downWait, times.stop = time.Minute, time.Minute, time.Minute
	times.maxBackoff = 200 * time.Millisecond
	return bench{Host{Dirs: []string{dir}, Log: hclog.New(&hclog.LoggerOptions{Output: log}), timing: &times}, t, dir, log}
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) write(name, text string, mode os.FileMode) string {
	require.NoError(b.t, os.WriteFile(b.path(name), []byte(text), mode))
	return b.path(name)
}

func (b bench) puppet() *Instance { return start(b.t, b.StartInstance, puppetConfig(b.dir)) }

func start[Handle interface{ Close() error }](t testing.TB, starter func(context.Context, Config) (Handle, error), config Config) Handle {
	t.Helper()
	handle, err := starter(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = handle.Close() })
	return handle
}

func (b bench) awaitFile(name string) {
	b.t.Helper()
	await(b.t, func() bool { return isFile(b.path(name)) })
}

func await(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

func do(action string) instance.Launch[json.RawMessage] {
	return instance.Launch[json.RawMessage]{Count: 1, Template: json.RawMessage(fmt.Sprintf(`{"do": %q}`, action))}
}

// hang returns once the puppet is inside a Create that ends only with its context.
func (b bench) hang(ctx context.Context, p *Instance) <-chan error {
	failed := make(chan error, 1)
	go func() {
		_, err := p.Create(ctx, do("hang"))
		failed <- err
	}()
	b.awaitFile("hanging")
	return failed
}

// gone counts a zombie as gone, since not every container reaps orphans.
func gone(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	return len(state) == 0 && syscall.Kill(pid, 0) != nil || bytes.Contains(state, []byte("Z"))
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
