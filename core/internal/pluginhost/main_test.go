package pluginhost

import (
	"bytes"
	"context"
	"encoding/json"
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
	"remuda-instance-puppet":    func() { instance.Serve(newPuppet) },
	"remuda-instance-stagehand": func() { instance.Serve(newStagehand) },
	"remuda-instance-mock":      func() { instance.Serve(mock.New) },
	"remuda-elector-bolt":       func() { elector.Serve(inFolder(openElector)) },
	"remuda-elector-usher":      func() { elector.Serve(newUsher) },
	"remuda-state-bolt":         func() { state.Serve(inFolder(openState)) },
	"core":                      playCore,
}

func TestMain(m *testing.M) {
	if play, ok := roles[filepath.Base(os.Args[0])]; ok {
		play()
	}
	// The race detector would otherwise hold up each plugin's exit for a second.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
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
	// A process that another test forks meanwhile would hold the file open, and make it "busy" to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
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
