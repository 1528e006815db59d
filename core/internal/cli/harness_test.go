package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestMain(m *testing.M) {
	for _, variable := range []string{"REMUDA_ADDR", "REMUDA_DATA_DIR", "REMUDA_CA_CERT", access.TokenVariable} {
		_ = os.Unsetenv(variable)
	}
	os.Exit(m.Run())
}

type result struct {
	code           int
	stdout, stderr string
}

// decode fails unless standard output is exactly one JSON value.
func decode[T any](t *testing.T, r result) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &value), "%+v", r)
	return value
}

// answering runs a command with the given standard input.
func answering(t *testing.T, input string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	code := Main(t.Context(), args, Streams{In: strings.NewReader(input), Out: &stdout, Err: &stderr})
	return result{code, stdout.String(), stderr.String()}
}

func remuda(t *testing.T, args ...string) result {
	t.Helper()
	return answering(t, "", args...)
}

// background is a command that runs until it ends or is interrupted.
type background struct {
	mu        sync.Mutex
	output    strings.Builder
	code      chan int
	interrupt context.CancelFunc
}

func inBackground(t *testing.T, args ...string) *background {
	ctx, interrupt := context.WithCancel(t.Context())
	b := &background{code: make(chan int, 1), interrupt: interrupt}
	var running sync.WaitGroup
	running.Go(func() { b.code <- Main(ctx, args, Streams{In: strings.NewReader(""), Out: b, Err: b}) })
	t.Cleanup(running.Wait)
	return b
}

func (b *background) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.Write(text)
}

func (b *background) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.String()
}

func (b *background) awaitOutput(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(b.String(), text) }, time.Minute, 5*time.Millisecond, "awaiting %q in:\n%s", text, b)
}

// startCore serves a scripted core where commands will look for one. A second takes the place of the first.
func startCore(t *testing.T, state apitest.State) *apitest.Core {
	t.Helper()
	if os.Getenv("REMUDA_DATA_DIR") == "" {
		t.Setenv("REMUDA_DATA_DIR", t.TempDir())
	}
	state.Name = "a"
	core := apitest.Start(t, state)
	require.NoError(t, api.WriteEndpoint(os.Getenv("REMUDA_DATA_DIR"), core.Endpoint))
	return core
}

func steadyWeb() fleet.GroupStatus {
	return fleet.GroupStatus{
		Name: "web", Kind: fleet.Scaler, Phase: fleet.Steady, Revision: 2, Generation: 5, ObservedGeneration: 5, Change: 5,
		ObservedAt: time.Now(), Desired: 2, Running: 2, Healthy: 2, UpToDate: 2,
		Instances: []fleet.InstanceStatus{
			{ID: "p-1", Address: "127.0.0.1", Port: 2001, State: "running", Health: fleet.Healthy, Revision: 2},
			{ID: "p-2", Address: "::1", Port: 2002, State: "running", Health: fleet.Healthy, Revision: 2, Protected: true},
		},
	}
}

func holding(groups ...fleet.GroupStatus) apitest.State { return apitest.State{Groups: groups} }

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
