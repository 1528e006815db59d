package mock

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// plain returns settings without watching, which fake time could not wait on.
func plain(t testing.TB) Settings {
	return Settings{Dir: t.TempDir(), Idempotent: true, MaxBatch: 1000}
}

func open(t testing.TB, settings Settings) *provider {
	p, err := New(t.Context(), sdk.Env{}, settings)
	require.NoError(t, err)
	t.Cleanup(func() { p.(io.Closer).Close() })
	return p.(*provider)
}

func launchOf(token string, count int, template Template) instance.Launch[Template] {
	return instance.Launch[Template]{Token: token, Count: count, Tags: map[string]string{instance.TagLaunch: token}, Template: template}
}

func create(t testing.TB, p *provider, token string, count int, template Template) []string {
	started, err := p.Create(t.Context(), launchOf(token, count, template))
	require.NoError(t, err)
	return idsOf(started)
}

func idsOf(instances []instance.Instance) (ids []string) {
	for _, i := range instances {
		ids = append(ids, i.ID)
	}
	return ids
}

func list(t testing.TB, p *provider, filter instance.Filter) []instance.Instance {
	found, err := p.List(t.Context(), filter)
	require.NoError(t, err)
	return found
}

func byHand(t *testing.T, p *provider, args ...string) string {
	var out strings.Builder
	require.NoError(t, Hand(append([]string{"--dir", p.settings.Dir}, args...), &out))
	return strings.TrimSpace(out.String())
}

// journalOf returns the journal's entries with the given op.
func journalOf(t *testing.T, dir string, want op) (entries []entry) {
	text, err := os.ReadFile(filepath.Join(dir, journalName))
	require.NoError(t, err)
	for line := range bytes.Lines(text) {
		var e entry
		require.NoError(t, json.Unmarshal(line, &e))
		if e.Op == want {
			entries = append(entries, e)
		}
	}
	return entries
}

func TestConformance(t *testing.T) {
	for name, settings := range map[string]conformance.Values{
		"prompt":  {},
		"lagging": {"list_lag": "50ms", "boot_time": "20ms", "start_time": "20ms", "stop_time": "20ms", "latency": "4ms"},
		"bare":    {"watch": false, "idempotent": false, "max_batch": 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings["dir"] = t.TempDir()
			if name == "lagging" { // The suite cannot provoke a notice.
				p := open(t, Settings{Dir: settings["dir"].(string), MaxBatch: 1})
				byHand(t, p, "notice", byHand(t, p, "add"), "1h")
			}
			suite := conformance.NewInstanceSuite(t, New, settings, conformance.Values{"image": "v1"})
			suite.MaxInstances = 12
			suite.Test(t)
		})
	}
}

func TestListsShowTheCloudAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.ListLag, settings.BootTime, settings.StopTime = 10*time.Second, time.Second, 2*time.Second
		settings.BrokenImages = []string{"bad"}
		p := open(t, settings)
		ids := create(t, p, "a", 1, Template{Image: "bad"})
		time.Sleep(2 * time.Second)
		byHand(t, p, "heal", ids[0])
		time.Sleep(time.Second)
		byHand(t, p, "stop", ids[0])
		time.Sleep(time.Second)
		require.NoError(t, p.Destroy(t.Context(), append(ids, ids[0], "unknown")))
		require.NoError(t, p.Destroy(t.Context(), ids))
		require.Len(t, journalOf(t, settings.Dir, opDestroy), 1)

		time.Sleep(5 * time.Second)
		for _, want := range []string{"", "pending", "running!", "running", "stopped", "stopping", "stopping", "gone", "gone", "gone", "gone", "gone", ""} {
			for _, filter := range []instance.Filter{{}, {IDs: ids}, {Tags: map[string]string{instance.TagLaunch: "a"}}} {
				got := ""
				for _, i := range list(t, p, filter) {
					if got += string(i.State); i.Impaired {
						got += "!"
					}
				}
				require.Equal(t, want, got)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestTagsLagAndListAnInstanceOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.ListLag = time.Second
		p := open(t, settings)
		id := byHand(t, p, "add", "--name", "old-1", "--tag", "team=a,b=c")
		with := func(team string) []string {
			return idsOf(list(t, p, instance.Filter{Tags: map[string]string{"team": team}}))
		}
		was := "a,b=c"
		time.Sleep(time.Second)
		for _, team := range []string{"x", "a,b=c"} {
			require.NoError(t, p.Tag(t.Context(), id, map[string]string{"team": team}))
			require.Equal(t, []string{id}, with(was))
			require.Empty(t, with(team))
			time.Sleep(time.Second)
			require.Equal(t, []string{id}, with(team))
			was = team
		}
		require.Equal(t, sdk.Invalid, sdk.ClassOf(p.Tag(t.Context(), "unknown", nil)))
	})
}

func TestTokensHoldAcrossProvidersUnlessTurnedOff(t *testing.T) {
	settings := plain(t)
	p := open(t, settings)
	ids := create(t, p, "a", 3, Template{})
	require.NoError(t, p.Destroy(t.Context(), ids))
	require.Equal(t, ids, create(t, open(t, settings), "a", 3, Template{}))
	require.NotContains(t, ids, create(t, open(t, plain(t)), "a", 1, Template{})[0], "IDs differ between folders")

	settings.Idempotent = false
	create(t, open(t, settings), "a", 3, Template{})
	require.Len(t, journalOf(t, settings.Dir, opCreate), 6)
}

func TestCapacityAndAddressesAreHeldUntilGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.Capacity, settings.StopTime = map[string]int{"a": 2}, time.Second
		p := open(t, settings)
		try := func(token string, count int, template Template, wantCount int, want sdk.Class) []string {
			t.Helper()
			started, err := p.Create(t.Context(), launchOf(token, count, template))
			require.Equal(t, want, sdk.ClassOf(err))
			require.Len(t, started, wantCount)
			return idsOf(started)
		}
		zoned, fixed := Template{Zone: "a"}, Template{Address: "127.0.0.9"}
		victims := append(try("a", 3, zoned, 2, sdk.NoCapacity), create(t, p, "b", 1, fixed)...)
		require.NoError(t, p.Destroy(t.Context(), victims))
		try("c", 1, zoned, 0, sdk.NoCapacity)
		try("d", 1, fixed, 0, sdk.Busy)
		byHand(t, p, "kill", victims[0])

		time.Sleep(time.Second)
		try("a", 3, zoned, 2, sdk.NoCapacity)
		try("e", 3, zoned, 2, sdk.NoCapacity)
		create(t, p, "d", 1, fixed)
		byHand(t, p, "capacity", "a", "3")
		try("f", 2, zoned, 1, sdk.NoCapacity)
		byHand(t, p, "capacity", "a", "none")
		create(t, p, "g", 10, zoned)
		try("h", 1001, zoned, 0, sdk.Invalid)
		try("i", 2, Template{Address: "127.0.0.8"}, 0, sdk.Invalid)
	})
}

func TestAProtectedInstanceFailsItsWholeBatch(t *testing.T) {
	p := open(t, plain(t))
	ids := create(t, p, "a", 2, Template{})
	byHand(t, p, "protect", ids[1])
	require.Equal(t, sdk.Denied, sdk.ClassOf(p.Destroy(t.Context(), ids)))
	require.Empty(t, journalOf(t, p.settings.Dir, opDestroy))
	byHand(t, p, "unprotect", ids[1])
	require.NoError(t, p.Destroy(t.Context(), ids))
	require.Len(t, journalOf(t, p.settings.Dir, opDestroy), 2)
}

func TestInjectedFailures(t *testing.T) {
	for want, change := range map[error]func(*Settings){
		errDropped:   func(s *Settings) { s.FailRate = 1 },
		errReplyLost: func(s *Settings) { s.LostReplyRate = 1 },
	} {
		settings := plain(t)
		settings.Watch = true
		change(&settings)
		p := open(t, settings)
		id := byHand(t, p, "add")
		started, createErr := p.Create(t.Context(), launchOf("a", 1, Template{}))
		found, listErr := p.List(t.Context(), instance.Filter{})
		require.Empty(t, append(started, found...))
		console, logsErr := p.Logs(t.Context(), id)
		require.Empty(t, console)
		ids := []string{id}
		for _, err := range []error{
			createErr, listErr, logsErr, p.Tag(t.Context(), id, nil), p.Watch(t.Context(), instance.Filter{}, nil),
			p.Reboot(t.Context(), ids), p.Suspend(t.Context(), ids), p.PowerOn(t.Context(), ids), p.PowerOff(t.Context(), ids), p.Destroy(t.Context(), ids),
		} {
			require.ErrorIs(t, err, want)
			require.Equal(t, sdk.Unknown, sdk.ClassOf(err))
		}
		require.Len(t, journalOf(t, settings.Dir, opCall), 10)
		for _, effect := range []op{opReboot, opPowerOn, opDestroy} {
			require.Equal(t, errors.Is(want, errReplyLost), len(journalOf(t, settings.Dir, effect)) == 1)
		}
	}
}

func TestRateAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.Rate, settings.Latency = 2, 10*time.Millisecond
		p := open(t, settings)
		start := time.Now()
		list(t, p, instance.Filter{})
		require.Equal(t, settings.Latency, time.Since(start))
		list(t, p, instance.Filter{})
		_, err := p.Create(t.Context(), launchOf("a", 1, Template{}))
		require.Equal(t, sdk.Throttled, sdk.ClassOf(err))
		time.Sleep(time.Second)
		require.Empty(t, list(t, p, instance.Filter{}))
	})
}

func TestWatchSeesOtherWritersAndThePassingOfTime(t *testing.T) {
	settings := plain(t)
	writer := open(t, settings)
	require.ErrorIs(t, writer.Watch(t.Context(), instance.Filter{}, nil), errors.ErrUnsupported)
	require.False(t, instance.AbilitiesOf(writer).Watch)
	writer.settings.BootTime = 50 * time.Millisecond
	settings.Watch, settings.ListLag = true, 50*time.Millisecond
	p := open(t, settings)

	events := make(chan []instance.Instance, 100)
	filter := instance.Filter{Tags: map[string]string{instance.TagLaunch: "a"}}
	go func() { _ = p.Watch(t.Context(), filter, func(changed []instance.Instance) { events <- changed }) }()
	require.Empty(t, <-events)
	create(t, writer, "unwatched", 1, Template{})
	start := time.Now()
	ids := create(t, writer, "a", 1, Template{})
	await := func(state instance.State) {
		for changed := range events {
			if require.Equal(t, ids, idsOf(changed)); changed[0].State == state {
				return
			}
		}
	}
	await(instance.Running)
	require.GreaterOrEqual(t, time.Since(start), 100*time.Millisecond)
	writer.settings.StopTime = 50 * time.Millisecond
	require.NoError(t, writer.PowerOff(t.Context(), ids))
	await(instance.Stopped)
	byHand(t, p, "notice", ids[0], "100ms")
	await(instance.Gone)
	ids = []string{byHand(t, p, "add", "--tag", instance.TagLaunch+"=a")}
	byHand(t, p, "kill", ids[0])
	await(instance.Gone)
}

func TestValidation(t *testing.T) {
	err := Settings{Dir: "d", FailRate: 30, BootTime: -1, StartTime: -1, Capacity: map[string]int{"a": -1}}.Validate()
	for _, field := range []string{"fail_rate", "boot_time", "start_time", "max_batch", "capacity.a"} {
		require.ErrorContains(t, err, field+": ")
	}
	require.NoError(t, Template{Address: "127.0.0.2"}.Validate(instance.Use{Member: "a"}))
	require.ErrorContains(t, Template{Address: "127.0.0.2"}.Validate(instance.Use{}), "scaler")
	require.ErrorContains(t, Template{Address: "x"}.Validate(instance.Use{Member: "a"}), "IP address")
}

func Benchmark100kInstances(b *testing.B) {
	settings := plain(b)
	fill := func(p *provider) {
		for i := range 100 {
			create(b, p, strconv.Itoa(i), 1000, Template{Image: "v1"})
		}
	}
	p := open(b, settings)
	fill(p)
	b.Run("create", func(b *testing.B) {
		for b.Loop() {
			fill(open(b, plain(b)))
		}
	})
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			list(b, p, instance.Filter{})
		}
	})
	b.Run("reopen", func(b *testing.B) {
		for b.Loop() {
			open(b, settings)
		}
	})
}
