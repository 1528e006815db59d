package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

// memory is a state provider that lists its writes and fails on request.
type memory struct {
	feed state.Feed

	mu      sync.Mutex
	records map[string][]byte
	version uint64
	// writes holds the keys put or deleted, heartbeats apart.
	writes  []string
	watches []context.CancelFunc
	// fault, if set, sees each key before it is put, and "" before a watch.
	fault func(ctx context.Context, key string) error
	// watchLag delays each update.
	watchLag time.Duration
}

func newMemory() *memory { return &memory{records: map[string][]byte{}} }

func (m *memory) check(ctx context.Context, key string) error {
	m.mu.Lock()
	fault := m.fault
	m.mu.Unlock()
	if fault == nil {
		return nil
	}
	return fault(ctx, key)
}

func (m *memory) Put(ctx context.Context, records []state.Record) error {
	for _, record := range records {
		if err := m.check(ctx, record.Key); err != nil {
			return err
		}
	}
	m.change(state.Update{Put: records})
	return nil
}

func (m *memory) Delete(_ context.Context, keys []string) error {
	m.change(state.Update{Deleted: keys})
	return nil
}

func (m *memory) change(u state.Update) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range u.Put {
		m.records[record.Key] = record.Value
		if !strings.HasPrefix(record.Key, "core/") {
			m.writes = append(m.writes, record.Key)
		}
	}
	for _, key := range u.Deleted {
		delete(m.records, key)
	}
	m.writes = append(m.writes, u.Deleted...)
	m.version++
	u.Version = m.version
	m.feed.Publish(u)
}

func (m *memory) Snapshot(_ context.Context, prefix string) (state.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := state.Snapshot{Version: m.version}
	for _, key := range slices.Sorted(maps.Keys(m.records)) {
		if strings.HasPrefix(key, prefix) {
			snapshot.Records = append(snapshot.Records, state.Record{Key: key, Value: m.records[key]})
		}
	}
	return snapshot, nil
}

func (m *memory) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	if err := m.check(ctx, ""); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	m.mu.Lock()
	m.watches = append(m.watches, cancel)
	m.mu.Unlock()
	return m.feed.Watch(ctx, m, prefix, func(u state.Update) {
		time.Sleep(m.watchLag)
		emit(u)
	})
}

func (m *memory) setFault(fault func(ctx context.Context, key string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// lose is a provider that restarts empty.
func (m *memory) lose() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.records)
	for _, cancel := range m.watches {
		cancel()
	}
}

func (m *memory) takeWrites() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	writes := m.writes
	m.writes = nil
	return writes
}

func (m *memory) keys(prefix string) (keys []string) {
	snapshot, _ := m.Snapshot(context.Background(), prefix)
	for _, record := range snapshot.Records {
		keys = append(keys, record.Key)
	}
	return keys
}

// plant writes a record as another core would.
func plant[T any](t *testing.T, m *memory, key string, data T) {
	t.Helper()
	value, err := encode(data)
	require.NoError(t, err)
	m.change(state.Update{Put: []state.Record{{Key: key, Value: value}}})
	synctest.Wait()
}

func down(context.Context, string) error { return errors.New("down") }

func hang(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func refuse(bad string) func(context.Context, string) error {
	return func(_ context.Context, key string) error {
		if key == bad {
			return sdk.Errorf(sdk.Invalid, "too large")
		}
		return nil
	}
}

func start(provider state.Provider, name string, log hclog.Logger) *Registry {
	self := func() fleet.CoreStatus { return fleet.CoreStatus{Name: name, Role: "follower"} }
	return Open(Config{State: provider, Self: self, Log: log})
}

func open(t testing.TB, provider state.Provider, name string) *Registry {
	t.Helper()
	r := start(provider, name, hclog.NewNullLogger())
	t.Cleanup(r.Close)
	require.NoError(t, r.WaitLoaded(t.Context()))
	return r
}

// pass lets fake time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func steady(name string) fleet.GroupStatus {
	return fleet.GroupStatus{Name: name, Phase: fleet.Steady, ObservedAt: time.Now().UTC(), Intents: []fleet.IntentStatus{}}
}

func running(n int) []fleet.InstanceStatus {
	instances := make([]fleet.InstanceStatus, n)
	for i := range instances {
		instances[i] = fleet.InstanceStatus{
			ID: fmt.Sprintf("i-%06d", i), Provider: "lab", Address: fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255),
			State: "running", Health: fleet.Healthy, Revision: 1, InService: true, LaunchedAt: time.Unix(1e9, 0).UTC(),
		}
	}
	return instances
}

func put(instances ...fleet.InstanceStatus) fleet.InstanceChanges {
	return fleet.InstanceChanges{Instances: func(yield func(fleet.InstanceStatus, bool) bool) {
		for _, i := range instances {
			if !yield(i, i.State != "gone") {
				return
			}
		}
	}}
}

// publish gives a group's status and all of its instances.
func publish(p *Publisher, status fleet.GroupStatus, instances []fleet.InstanceStatus) {
	p.PublishInstances(status.Name, fleet.InstanceChanges{Whole: true, Instances: put(instances...).Instances})
	p.PublishGroup(status)
}

func nodes(r *Registry) []fleet.Node { return slices.Collect(r.Nodes(fleet.Query{})) }

func group(t *testing.T, r *Registry, name string) fleet.GroupStatus {
	t.Helper()
	status, err := r.Group(name)
	require.NoError(t, err)
	status.Instances = slices.Collect(r.Instances(name, fleet.Query{}))
	return status
}

func fired(changed <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	default:
		return false
	}
}
