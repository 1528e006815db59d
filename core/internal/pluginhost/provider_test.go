package pluginhost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/state"
)

func boltConfig(t *testing.T) Config {
	return Config{Plugin: Plugin{Type: "bolt"}, Env: sdk.Env{DataDir: t.TempDir()}}
}

func TestConformanceOverTheWire(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	t.Run("instance", func(t *testing.T) {
		config := Config{Plugin: Plugin{Type: "mock"}, Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, t.TempDir()))}
		conformance.InstanceSuite(start(t, b.StartInstance, config), json.RawMessage(`{"image": "v1"}`)).Test(t)
	})
	t.Run("elector", func(t *testing.T) {
		p := start(t, b.StartElector, boltConfig(t))
		conformance.ElectorSuite(p, p).Test(t)
	})
	t.Run("state", func(t *testing.T) {
		conformance.StateSuite(start(t, b.StartState, boltConfig(t))).Test(t)
	})
}

func listOf(which string) instance.Filter {
	return instance.Filter{Tags: map[string]string{"list": which}}
}

func TestInstanceCalls(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.puppet()
	t.Run("instances come beside an error", func(t *testing.T) {
		created, err := p.Create(t.Context(), do("run short"))
		assert.Equal(t, []instance.Instance{fullInstance}, created)
		assert.Equal(t, sdk.NoCapacity, sdk.ClassOf(err))
		assert.EqualError(t, err, "only \uFFFD one left")
	})
	t.Run("a panic fails only its call", func(t *testing.T) {
		_, err := p.Create(t.Context(), do("panic"))
		assert.ErrorContains(t, err, "panicked: strings cut")
		assert.Equal(t, sdk.Unknown, sdk.ClassOf(err))
		assert.NoError(t, p.Destroy(t.Context(), nil))
		assert.Zero(t, p.Status().Restarts)
	})
	t.Run("a missing ability is unsupported", func(t *testing.T) {
		assert.ErrorIs(t, p.Tag(t.Context(), "i-1", nil), errors.ErrUnsupported)
		assert.ErrorIs(t, p.Finish(t.Context(), nil, nil), errors.ErrUnsupported)
		assert.ErrorIs(t, p.Retire(t.Context(), "demo", "db", "db-0"), errors.ErrUnsupported)
	})
	t.Run("an ability gets its template", func(t *testing.T) {
		err := p.Drain(t.Context(), do("wait").Template, []string{"i-1"})
		assert.EqualError(t, err, "[i-1] must wait")
		assert.Equal(t, sdk.Busy, sdk.ClassOf(err))
	})
	t.Run("a list is whole or nothing", func(t *testing.T) {
		listed, err := p.List(t.Context(), listOf("stateless"))
		assert.ErrorContains(t, err, `"i-2"`)
		assert.Empty(t, listed)
	})
	t.Run("a large list", func(t *testing.T) {
		listed, err := p.List(t.Context(), listOf("large"))
		require.NoError(t, err)
		assert.True(t, reflect.DeepEqual(largeFleet(), listed))
		assert.Equal(t, reflect.ValueOf(listed[2].Tags).Pointer(), reflect.ValueOf(listed[3].Tags).Pointer(), "one launch shares its tags")
	})
	t.Run("a template past gRPC's default limit", func(t *testing.T) {
		_, err := p.Create(t.Context(), do(strings.Repeat("x", 5<<20)))
		assert.NoError(t, err)
	})
	t.Run("output reaches the log", func(t *testing.T) {
		_, err := p.Create(t.Context(), do("speak"))
		require.NoError(t, err)
		for _, line := range []string{"[INFO]  puppet.a: to stdout", "[WARN]  puppet.a: to stderr", "[ERROR] puppet.a: to the log: count=1234567890"} {
			await(t, func() bool { return strings.Contains(b.log.String(), line) })
		}
	})
}

func TestFinishAndRetire(t *testing.T) {
	p := start(t, newBench(t).StartInstance, Config{Plugin: Plugin{Type: "stagehand"}})
	require.NoError(t, p.Finish(t.Context(), nil, []string{"i-1"}))
	require.NoError(t, p.Retire(t.Context(), "demo", "db", "idle"))
	assert.Equal(t, instance.Abilities{Watch: true, Drain: true, Finish: true, Retire: true}, instance.AbilitiesOf(p))

	for want, err := range map[string]error{
		"[i-1 i-2] must first attach": p.Finish(t.Context(), do("attach").Template, []string{"i-1", "i-2"}),
		"demo/db/db-0 is in use":      p.Retire(t.Context(), "demo", "db", "db-0"),
	} {
		assert.EqualError(t, err, want)
		assert.Equal(t, sdk.Busy, sdk.ClassOf(err))
	}
}

// bulk is several chunks of small values, one value past gRPC's default limit, and several chunks of keys.
func bulk() (entries []elector.Entry, keys []string) {
	for i := range 3000 {
		keys = append(keys, fmt.Sprintf("%01000d", i))
		entries = append(entries, elector.Entry{Key: keys[i], Value: []byte("v")})
	}
	return append(entries, elector.Entry{Key: "large", Value: bytes.Repeat([]byte("x"), 5<<20)}), keys
}

func TestLargeLedger(t *testing.T) {
	t.Parallel()
	p := start(t, newBench(t).StartElector, boltConfig(t))
	term, err := p.Campaign(t.Context(), elector.Candidate{Name: "one"})
	require.NoError(t, err)
	entries, keys := bulk()
	commit := func(changes elector.Changes, want []elector.Entry) {
		require.NoError(t, p.Commit(t.Context(), term, changes))
		read, err := p.Read(t.Context(), term)
		require.NoError(t, err)
		assert.True(t, reflect.DeepEqual(want, read))
	}
	commit(elector.Changes{Put: entries}, entries)

	// The last chunk cannot be sent, so none may be applied.
	require.Error(t, p.Commit(t.Context(), term, elector.Changes{Delete: append(keys[:3000:3000], "\xff")}))
	commit(elector.Changes{}, entries)

	small := []elector.Entry{{Key: "large", Value: []byte("no more")}}
	commit(elector.Changes{Put: small, Delete: keys}, small)

	kill(t, p.handle)
	await(t, func() bool {
		return errors.Is(p.Commit(t.Context(), term, elector.Changes{Put: entries}), elector.ErrDeposed)
	})
}

func TestLargeState(t *testing.T) {
	t.Parallel()
	p := start(t, newBench(t).StartState, boltConfig(t))
	entries, keys := bulk()
	var records []state.Record
	for _, entry := range entries {
		records = append(records, state.Record(entry))
	}
	require.NoError(t, p.Put(t.Context(), records))
	snapshot, err := p.Snapshot(t.Context(), "")
	require.NoError(t, err)
	assert.True(t, reflect.DeepEqual(records, snapshot.Records))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var updates []state.Update
	err = p.Watch(ctx, "", func(update state.Update) {
		if updates = append(updates, update); len(updates) == 2 || !assert.NoError(t, p.Delete(ctx, keys)) {
			cancel()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, updates, 2)
	assert.True(t, reflect.DeepEqual(state.Update{Version: snapshot.Version, Put: records}, updates[0]))
	assert.Len(t, updates[1].Deleted, len(keys))
}

func BenchmarkList100000(b *testing.B) {
	p := newBench(b).puppet()
	b.ReportAllocs()
	for b.Loop() {
		listed, err := p.List(b.Context(), listOf("large"))
		require.NoError(b, err)
		require.Equal(b, 100_000, len(listed))
	}
}
