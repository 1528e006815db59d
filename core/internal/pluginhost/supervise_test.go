package pluginhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func signal(t *testing.T, h *handle, signal syscall.Signal) int {
	pid := h.Status().PID
	require.Positive(t, pid)
	require.NoError(t, syscall.Kill(pid, signal))
	return pid
}

func kill(t *testing.T, h *handle) int { return signal(t, h, syscall.SIGKILL) }

func TestLostPluginIsRestarted(t *testing.T) {
	t.Parallel()
	for _, blow := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM} {
		t.Run(blow.String(), func(t *testing.T) {
			b := newBench(t)
			b.timing.patience = 1000 // a frozen plugin must not need it
			p := b.puppet()
			watching, watched := make(chan struct{}), make(chan error, 1)
			go func() {
				watched <- p.Watch(t.Context(), instance.Filter{}, func([]instance.Instance) { close(watching) })
			}()
			<-watching
			created := b.hang(t.Context(), p)

			pid := signal(t, p.handle, blow)
			err := <-created
			require.Error(t, err)
			assert.Equal(t, sdk.Unknown, sdk.ClassOf(err))
			assert.Error(t, <-watched)

			await(t, func() bool { return !p.Status().Running || p.Status().Restarts > 0 })
			_, err = p.List(t.Context(), instance.Filter{})
			require.NoError(t, err, "a call waits for the restart")
			assert.True(t, gone(pid))
			assert.Equal(t, fleet.PluginStatus{Kind: "instance", Name: "puppet.a", Running: true, PID: p.Status().PID, Restarts: 1}, p.Status())
		})
	}
}

// A process cannot be starved of CPU on demand, so this one's pings are dropped on the way.
func TestBusyPluginIsGivenTime(t *testing.T) {
	times := defaultTiming
	times.ping, times.patience = time.Millisecond, 5
	l := newLink("the plugin", &times)
	l.child = &child{cmd: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}
	pings := 0
	answerTheFifthAndTenth := func(context.Context, string, any, any, *grpc.ClientConn, grpc.UnaryInvoker, ...grpc.CallOption) error {
		if pings++; pings == 5 || pings == 10 {
			return nil
		}
		return status.Error(codes.DeadlineExceeded, "busy")
	}
	var err error
	l.conn, err = grpc.NewClient("passthrough:///unused", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(answerTheFifthAndTenth))
	require.NoError(t, err)
	l.keepWatch()
	assert.GreaterOrEqual(t, pings, 15)
	assert.ErrorContains(t, context.Cause(l.life), "missed 5 pings")
}

func TestExitIsNoticedWhileGrandchildHoldsOutput(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	config := puppetConfig(b.dir)
	// The grandchild lasts until the test's folder is removed, or two minutes.
	config.Plugin.Path = b.write("wrapper", fmt.Sprintf(
		"#!/bin/sh\n(for i in $(seq 120); do [ -d %s ] && sleep 1; done) &\nexec %s", b.dir, b.path("remuda-instance-puppet")), 0o755)
	p := start(t, b.StartInstance, config)
	kill(t, p.handle)
	await(t, func() bool { return p.Status().Restarts == 1 })
}

func TestCallsEnd(t *testing.T) {
	b := newBench(t)
	p := b.puppet()
	ctx, cancel := context.WithCancel(t.Context())
	created := b.hang(ctx, p)
	cancel()
	assert.ErrorIs(t, <-created, context.Canceled)
	b.awaitFile("cancelled")

	b.timing.cloudCall = 50 * time.Millisecond
	_, err := p.Create(t.Context(), do("hang"))
	assert.ErrorContains(t, err, "deadline exceeded")
	assert.Equal(t, sdk.Unknown, sdk.ClassOf(err))
	assert.Zero(t, p.Status().Restarts)
}

func TestInvalidSettingsFailTheStart(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	config := puppetConfig(b.dir)
	config.Settings = json.RawMessage(`{"dir": "d", "zones": 0}`)
	_, err := b.StartInstance(t.Context(), config)
	invalid, ok := errors.AsType[*sdk.Error](err)
	require.True(t, ok, err)
	assert.Equal(t, "zones", invalid.Field)

	b.write("refuse", string(sdk.Invalid), 0o600)
	_, err = b.StartInstance(t.Context(), puppetConfig(b.dir))
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
}

func TestRefusedConstructorIsRetried(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	refusal := b.write("refuse", string(sdk.Denied), 0o600)
	p := b.puppet()
	_, err := p.List(t.Context(), instance.Filter{})
	assert.Equal(t, sdk.Denied, sdk.ClassOf(err))
	assert.Contains(t, p.Status().Problem, "the cloud says no")
	assert.Zero(t, p.Info())
	problems, err := p.ValidateTemplate(t.Context(), json.RawMessage(`{"typo": 1}`), instance.Use{})
	require.NoError(t, err)
	assert.Len(t, problems, 1)

	require.NoError(t, os.Remove(refusal))
	await(t, func() bool { return p.Status().Problem == "" })
	assert.Equal(t, instance.Info{Scope: "stage", ListLag: time.Second, MaxBatch: 7, Tokens: true}, p.Info())
	assert.Equal(t, instance.Abilities{Watch: true, Drain: true}, instance.AbilitiesOf(p))
	assert.Zero(t, p.Status().Restarts)
}

func TestRestartInAnotherScopeIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.puppet()
	scope := b.write("scope", "-two", 0o600)
	kill(t, p.handle)
	await(t, func() bool { return strings.Contains(p.Status().Problem, `"stage-two"`) })

	_, err := p.List(t.Context(), instance.Filter{})
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	assert.Equal(t, "stage", p.Info().Scope)
	_, err = p.Create(t.Context(), do("run short"))
	assert.Equal(t, sdk.Throttled, sdk.ClassOf(err), "Invalid would close a launch that may have started instances")

	require.NoError(t, os.Remove(scope))
	await(t, func() bool { return p.Status().Problem == "" })
}

func TestCloseEndsThePlugin(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.puppet()
	pid, created := p.Status().PID, b.hang(t.Context(), p)
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	assert.Equal(t, pid, group, "a signal to the core's group must not reach it")

	require.NoError(t, p.Close())
	assert.True(t, gone(pid))
	assert.FileExists(t, b.path("closed"))
	assert.Error(t, <-created)
	assert.ErrorContains(t, p.Destroy(t.Context(), nil), "closed")

	frozen := b.puppet()
	pid = signal(t, frozen.handle, syscall.SIGSTOP)
	await(t, func() bool { return isStopped(pid) })
	require.NoError(t, frozen.Close())
	assert.True(t, gone(pid))
}

func TestKilledCoreLeavesNoPlugin(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string]bool{"running": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			core := exec.Command(b.path("core"), b.dir)
			out, err := core.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, core.Start())
			defer func() { _ = core.Process.Kill() }()
			var pid int
			_, err = fmt.Fscan(out, &pid)
			require.NoError(t, err)
			require.Positive(t, pid)

			if frozen {
				// The core is stopped first, or it might kill the plugin itself.
				for _, pid := range []int{core.Process.Pid, pid} {
					require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
					await(t, func() bool { return isStopped(pid) })
				}
			}
			require.NoError(t, core.Process.Kill())
			_ = core.Wait()
			await(t, func() bool { return gone(pid) })
			assert.FileExists(t, b.path("closed"))
		})
	}
}
