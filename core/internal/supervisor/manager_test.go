package supervisor

import (
	"context"
	"encoding/json"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

const listLag = time.Minute

// cloud lists nothing, and counts the launches that reach it.
type cloud struct {
	instance.Provider[json.RawMessage]
	launches atomic.Int32
	panics   atomic.Bool
}

func (c *cloud) Info() instance.Info {
	return instance.Info{Scope: "here", ListLag: listLag, MaxBatch: 1}
}

func (c *cloud) List(context.Context, instance.Filter) ([]instance.Instance, error) { return nil, nil }

func (c *cloud) Create(_ context.Context, launch instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	c.launches.Add(1)
	if c.panics.Swap(false) {
		panic("after the launch was sent")
	}
	return []instance.Instance{{ID: launch.Token, State: instance.Pending}}, nil
}

// core is a term that lasts as long as its context, a store that takes any write, and a deaf Reporter.
type core struct{ ctx context.Context }

func (c core) Context() context.Context                                  { return c.ctx }
func (c core) Check() error                                              { return c.ctx.Err() }
func (core) Number() elector.Term                                        { return 1 }
func (core) Abdicate(error)                                              {}
func (core) Read(context.Context, elector.Term) ([]elector.Entry, error) { return nil, nil }
func (core) Commit(context.Context, elector.Term, elector.Changes) error { return nil }
func (core) PublishGroup(fleet.GroupStatus)                              {}
func (core) PublishInstances(string, fleet.InstanceChanges)              {}
func (core) Instances(string) iter.Seq[fleet.InstanceStatus]             { return nil }
func (core) RemoveGroup(string)                                          {}
func (core) Record(...fleet.Event)                                       {}
func (core) Address([]fleet.Event) []fleet.Notification                  { return nil }
func (core) StepDown()                                                   {}

// withEmptyScaler supervises a steady scaler of size 0 on fake time. change edits it in the ledger.
func withEmptyScaler(t *testing.T, play func(t *testing.T, c *cloud, change func(func(*fleet.Group)))) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		term, c := core{ctx}, &cloud{}
		l, err := ledger.Open(term, term, ledger.Options{Cluster: "demo"})
		require.NoError(t, err)
		spec := fleet.Spec{Name: "web", Policy: fleet.DefaultPolicy(fleet.Scaler), Slots: []fleet.Slot{{Provider: "fake.x", Template: json.RawMessage(`{}`)}}}
		group, err := edit.Apply(nil, spec, false, time.Now())
		require.NoError(t, err)
		require.NoError(t, l.Update(func(*fleet.Notes) ([]*fleet.Group, error) { return []*fleet.Group{group}, nil }))
		manager := Start(Config{
			Cluster: "demo", Term: term, Ledger: l, Prober: health.NewProber(nil), Reporter: term, Log: hclog.NewNullLogger(),
			Sources: []inventory.Source{{Provider: c, Name: "fake.x", Type: "fake", PollInterval: 10 * time.Second}},
		})
		defer manager.Wait()
		defer cancel()
		time.Sleep(5 * time.Second)
		play(t, c, func(change func(*fleet.Group)) {
			next := *l.Group("web")
			change(&next)
			require.NoError(t, l.Update(func(*fleet.Notes) ([]*fleet.Group, error) { return []*fleet.Group{&next}, nil }))
			manager.Notify("web")
		})
	})
}

func TestAnotherCoresLastChangeIsGivenTimeToShowInLists(t *testing.T) {
	withEmptyScaler(t, func(t *testing.T, c *cloud, change func(func(*fleet.Group))) {
		change(func(imported *fleet.Group) { imported.Size, imported.LastClosed = 1, time.Now() })
		time.Sleep(listLag - time.Second)
		require.Zero(t, c.launches.Load())
		time.Sleep(listLag)
		require.EqualValues(t, 1, c.launches.Load())
	})
}

func TestALaunchThatPanicsIsWaitedForLikeOneWhoseReplyWasLost(t *testing.T) {
	withEmptyScaler(t, func(t *testing.T, c *cloud, change func(func(*fleet.Group))) {
		c.panics.Store(true)
		change(func(group *fleet.Group) { group.Size = 1 })
		time.Sleep(listLag - time.Second)
		require.EqualValues(t, 1, c.launches.Load())
		time.Sleep(time.Hour)
		require.Greater(t, c.launches.Load(), int32(1))
	})
}
