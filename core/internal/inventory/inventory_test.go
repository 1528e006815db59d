package inventory_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/sdk/instance"
)

const poll = 10 * time.Second

// provider says whatever a test has it say. It ignores filters, as a faulty plugin might.
type provider struct {
	instance.Provider[json.RawMessage]
	lag    time.Duration
	events chan instance.Instance

	mu      sync.Mutex
	listing []instance.Instance
	failure error
	delay   time.Duration
	lists   int
}

func (p *provider) Info() instance.Info { return instance.Info{Scope: "here", ListLag: p.lag} }

func (p *provider) List(context.Context, instance.Filter) ([]instance.Instance, error) {
	p.mu.Lock()
	listing, failure, delay := p.listing, p.failure, p.delay
	p.lists++
	p.mu.Unlock()
	time.Sleep(delay)
	return listing, failure
}

func (p *provider) Watch(ctx context.Context, _ instance.Filter, emit func([]instance.Instance)) error {
	emit(nil)
	for {
		select {
		case event, open := <-p.events:
			if !open {
				return errors.ErrUnsupported
			}
			emit([]instance.Instance{event})
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *provider) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func web(id string, state instance.State) instance.Instance {
	return instance.Instance{ID: id, State: state, Tags: map[string]string{instance.TagCluster: "demo", instance.TagGroup: "web"}}
}

// scenario runs an inventory on fake time. after lets time pass, and describes the group "web".
func scenario(t *testing.T, lag time.Duration, play func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string)) {
	spacedScenario(t, lag, 0, play)
}

func spacedScenario(t *testing.T, lag, rest time.Duration, play func(*testing.T, *provider, *inventory.Inventory, func(time.Duration) []string)) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{lag: lag, events: make(chan instance.Instance), listing: []instance.Instance{web("a", instance.Running)}}
		v := inventory.New(inventory.Source{Provider: p, Name: "fake.x", Type: "fake", PollInterval: poll, RestPerInstance: rest, Secrets: []string{"hunter2"}}, "demo")
		v.Subscribe("web", func() {})
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() { v.Run(ctx); close(done) }()
		after := func(d time.Duration) (seen []string) {
			time.Sleep(d)
			synctest.Wait()
			for _, i := range v.Report("web").Instances {
				if i.Absence != nil {
					seen = append(seen, i.ID+" missing")
				} else {
					seen = append(seen, i.ID+" "+string(i.State))
				}
			}
			slices.Sort(seen)
			return seen
		}
		require.Equal(t, []string{"a running"}, after(2*time.Second))
		play(t, p, v, after)
		cancel()
		<-done
	})
}

func TestAnAbsentInstanceIsReportedOnceAndThenForgotten(t *testing.T) {
	scenario(t, time.Minute, func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string) {
		require.True(t, v.Changes("web").Whole)
		p.set(func() { p.listing = nil })
		require.Equal(t, []string{"a missing"}, after(time.Minute))
		require.Len(t, v.Changes("web").Instances, 1)
		require.Empty(t, after(3*time.Minute))
		require.Empty(t, v.Changes("web").Instances)
	})
}

func TestAListWithinItsLagDoesNotUndoWhatTheWatchSaid(t *testing.T) {
	scenario(t, time.Minute, func(t *testing.T, p *provider, _ *inventory.Inventory, after func(time.Duration) []string) {
		p.events <- web("a", instance.Stopped)
		p.events <- web("b", instance.Running)
		require.Equal(t, []string{"a stopped", "b running"}, after(time.Minute-time.Second))
		require.Equal(t, []string{"a running", "b missing"}, after(2*poll), "after the lag, a list is the newer word")
	})
}

func TestAListWithinItsLagDoesNotMakeARunningInstancePendingAgain(t *testing.T) {
	scenario(t, time.Minute, func(t *testing.T, p *provider, _ *inventory.Inventory, after func(time.Duration) []string) {
		p.set(func() { p.listing = nil })
		require.Equal(t, []string{"a missing"}, after(20*time.Second))
		p.set(func() { p.listing = []instance.Instance{web("a", instance.Pending)} })
		require.Equal(t, []string{"a running"}, after(30*time.Second))
		require.Equal(t, []string{"a pending"}, after(30*time.Second))
	})
}

func TestAFailedListLosesNothingAndIsNotHammered(t *testing.T) {
	scenario(t, 0, func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string) {
		p.set(func() { p.listing, p.failure, p.lists = nil, errors.New("bad key hunter2"), 0 })
		require.Equal(t, []string{"a running"}, after(20*poll))
		require.Equal(t, "bad key (sensitive)", v.Report("web").Failure.Message)
		p.set(func() { require.Less(t, p.lists, 30) })
	})
}

func TestAListDoesNotUndoNewerEvents(t *testing.T) {
	scenario(t, 0, func(t *testing.T, p *provider, v *inventory.Inventory, after func(time.Duration) []string) {
		p.set(func() { p.delay = 2 * time.Second })
		v.Refresh(time.Now())
		after(time.Second)
		p.events <- web("a", instance.Gone)
		p.events <- web("b", instance.Running)
		require.Equal(t, []string{"a gone", "b running"}, after(2*time.Second))
		require.Contains(t, after(2*poll), "a gone", "a stale list revives nothing that the provider called gone")
	})
}

func TestOnlyTheClustersTagsMakeAnInstanceOurs(t *testing.T) {
	scenario(t, 0, func(t *testing.T, p *provider, _ *inventory.Inventory, after func(time.Duration) []string) {
		foreign := web("x", instance.Running)
		foreign.Tags[instance.TagCluster] = "other"
		p.set(func() {
			p.listing = []instance.Instance{web("a", instance.Running), foreign, {ID: "y"}, web("", instance.Running)}
		})
		p.events <- foreign
		require.Equal(t, []string{"a running"}, after(poll))
	})
}

// pagedProvider gives its list one instance at a time, and fails only after the first.
type pagedProvider struct{ *provider }

func (p pagedProvider) ListPages(ctx context.Context, filter instance.Filter, page func([]instance.Instance)) error {
	listing, err := p.List(ctx, filter)
	for one := range slices.Chunk(listing, 1) {
		if page(one); err != nil {
			break
		}
	}
	return err
}

func TestAListThatFailsAfterItsFirstPageChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{listing: []instance.Instance{web("a", instance.Running), web("b", instance.Running)}}
		v := inventory.New(inventory.Source{Provider: pagedProvider{p}, Name: "fake.x", Type: "fake", PollInterval: poll}, "demo")
		v.Subscribe("web", func() {})
		go v.Run(t.Context())
		time.Sleep(time.Second)
		require.Len(t, v.Changes("web").Instances, 2)

		p.set(func() {
			p.listing, p.failure = []instance.Instance{web("a", instance.Stopped), web("b", instance.Running)}, errors.New("cut off")
		})
		time.Sleep(time.Minute)
		report := v.Changes("web")
		require.NotNil(t, report.Failure)
		require.Empty(t, report.Instances)

		p.set(func() { p.listing, p.failure = p.listing[:1], nil })
		time.Sleep(time.Minute)
		changed := v.Changes("web").Instances
		require.Len(t, changed, 2)
		require.Equal(t, instance.Stopped, changed[0].State)
		require.NotNil(t, changed[1].Absence)
	})
}
