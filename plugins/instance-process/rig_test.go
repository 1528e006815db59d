package process

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const patience, tick = time.Minute, 5 * time.Millisecond

func newProvider(dir string) (instance.Provider[Template], error) {
	return New(context.Background(), sdk.Env{ConfigDir: dir, Log: hclog.NewNullLogger()}, Settings{Dir: dir, LogLimitMB: 1})
}

// rig is a provider under test, whose configuration folder is also its dir.
type rig struct {
	*provider
	t *testing.T
}

// newRig returns a provider in a new folder, whose instances are all destroyed when the test ends.
func newRig(t *testing.T) rig {
	dir := t.TempDir()
	t.Cleanup(func() {
		last := openRig(t, dir)
		for _, i := range last.list() {
			last.destroy(i.ID)
		}
	})
	return openRig(t, dir)
}

func openRig(t *testing.T, dir string) rig {
	p, err := newProvider(dir)
	require.NoError(t, err)
	t.Cleanup(func() { p.(io.Closer).Close() })
	return rig{p.(*provider), t}
}

func scaler(token string, count int, script string) instance.Launch[Template] {
	return instance.Launch[Template]{
		Token: token, Count: count, Tags: map[string]string{instance.TagCluster: "c", instance.TagGroup: "db"},
		Template: Template{Command: []string{"sh", "-c", script}, Address: "127.0.0.1", StopTimeout: time.Second},
	}
}

func member(token, name, script string) instance.Launch[Template] {
	launch := scaler(token, 1, script)
	launch.Tags[instance.TagMember] = name
	return launch
}

func (r rig) create(launch instance.Launch[Template]) instance.Instance {
	started, err := r.Create(context.Background(), launch)
	require.NoError(r.t, err)
	require.Len(r.t, started, launch.Count)
	return started[0]
}

func (r rig) refuses(launch instance.Launch[Template], class sdk.Class, words string) {
	r.t.Helper()
	started, err := r.Create(context.Background(), launch)
	require.ErrorContains(r.t, err, words)
	require.Equal(r.t, class, sdk.ClassOf(err))
	require.Empty(r.t, started)
}

// reserveAllPortsBut gives every other port to a member that is down.
func (r rig) reserveAllPortsBut(free int) {
	require.NoError(r.t, r.transact(r.t.Context(), func() error {
		for port := firstPort; port < firstPort+portCount; port++ {
			if port != free {
				r.store.Ports[strconv.Itoa(port)] = port
			}
		}
		return nil
	}))
}

func (r rig) list(ids ...string) []instance.Instance {
	found, err := r.List(context.Background(), instance.Filter{IDs: ids})
	require.NoError(r.t, err)
	return found
}

func (r rig) await(id string, state instance.State) (found instance.Instance) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		found = append(r.list(id), instance.Instance{State: instance.Gone})[0]
		return found.State == state
	}, patience, tick, "%s never became %s", id, state)
	return found
}

func (r rig) destroy(id string) {
	require.NoError(r.t, r.Destroy(context.Background(), []string{id}))
	r.await(id, instance.Gone)
}

// read waits for a file under dir to end in a newline, and returns its text.
func (r rig) read(path string) string {
	r.t.Helper()
	var text []byte
	require.Eventually(r.t, func() bool {
		text, _ = os.ReadFile(filepath.Join(r.dir, path))
		return strings.HasSuffix(string(text), "\n")
	}, patience, tick, "%s was never written", path)
	return strings.TrimSpace(string(text))
}

// watch returns the provider's events from now on.
func (r rig) watch() <-chan instance.Instance {
	events, ready := make(chan instance.Instance, 100), make(chan struct{})
	go func() {
		_ = r.Watch(r.t.Context(), instance.Filter{}, func(changed []instance.Instance) {
			if len(changed) == 0 {
				close(ready)
			}
			for _, i := range changed {
				events <- i
			}
		})
	}()
	<-ready
	return events
}

// until returns the first event that shows the state.
func until(events <-chan instance.Instance, state instance.State) instance.Instance {
	for {
		if event := <-events; event.State == state {
			return event
		}
	}
}
