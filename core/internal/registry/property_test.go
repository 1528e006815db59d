package registry

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

var groupNames = []string{"db", "web", "web-2"}

// copier is a Follower that holds it against the registry if a change does not fit the ones before.
type copier struct {
	t     *testing.T
	nodes map[fleet.Node]bool
}

func (*copier) SetGroup(string, bool) {}

func (*copier) SetFormerNames(string, []string) {}

func (c *copier) ReplaceNode(old, next *fleet.Node) {
	if old != nil && !c.nodes[*old] {
		c.t.Errorf("%+v is replaced, but was never added", *old)
	} else if old != nil {
		delete(c.nodes, *old)
	}
	if next != nil {
		c.nodes[*next] = true
	}
}

// stall is hang that ends, since a watch has no timeout.
func stall(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return hang(ctx, key)
}

// cluster is two cores on one state, and what their leader has been told.
type cluster struct {
	*rand.Rand
	t         *testing.T
	provider  *memory
	cores     [2]*Registry
	copies    [2]*copier
	leader    int
	publisher *Publisher
	told      map[string]map[identity]fleet.InstanceStatus
}

func pick[T any](c *cluster, items ...T) T { return items[c.IntN(len(items))] }

func (c *cluster) instance() fleet.InstanceStatus {
	return fleet.InstanceStatus{
		ID: fmt.Sprint("zone/", c.IntN(pick(c, 4, 4, 2*pageSize))), Provider: pick(c, "a", "b"), Member: pick(c, "", "", "", "m0", "m1"),
		State: pick(c, "running", "running", "destroying", "gone"), Address: pick(c, "", "10.0.0.1", "10.0.0.2"), InService: c.IntN(2) == 0,
		LaunchedAt: pick(c, time.Time{}, time.Unix(1e9, 1).UTC(), time.Unix(1e9, 2).UTC()),
	}
}

func (c *cluster) change(name string) {
	whole := c.told[name] == nil || c.IntN(10) == 0
	if whole {
		c.told[name] = map[identity]fleet.InstanceStatus{}
	}
	instances := make([]fleet.InstanceStatus, pick(c, 0, 1, 1, 1, 2, 2, 3, 5, 5, 8, 8, 6*pageSize))
	for n := range instances {
		i := c.instance()
		instances[n], c.told[name][identity{i.Provider, i.ID}] = i, i
	}
	maps.DeleteFunc(c.told[name], func(_ identity, i fleet.InstanceStatus) bool { return i.State == "gone" })
	c.publisher.PublishInstances(name, fleet.InstanceChanges{Whole: whole, Instances: put(instances...).Instances})
	c.publisher.PublishGroup(steady(name))
}

// meddle writes as a deposed leader might.
func (c *cluster) meddle() {
	i := c.instance()
	key := groupOwner(pick(c, groupNames...)).nodeKey(identity{i.Provider, i.ID})
	value, err := encode(i)
	require.NoError(c.t, err)
	c.provider.change(pick(c,
		state.Update{Deleted: []string{key}},
		state.Update{Put: []state.Record{{Key: key, Value: value}}},
		state.Update{Put: []state.Record{{Key: key, Value: []byte("garbled")}}},
		state.Update{Put: []state.Record{{Key: key + "/astray", Value: value}}},
	))
}

func (c *cluster) elect() {
	if c.publisher != nil {
		c.publisher.Close()
	}
	c.leader = c.IntN(2)
	c.publisher = c.cores[c.leader].Lead(c.t.Context())
	c.publisher.Retain(slices.Collect(maps.Keys(c.told)))
	pass(pick(c, 0, time.Second))
	for _, name := range slices.Sorted(maps.Keys(c.told)) {
		publish(c.publisher, steady(name), c.instances(name))
	}
}

func (c *cluster) instances(name string) []fleet.InstanceStatus {
	return slices.SortedFunc(maps.Values(c.told[name]), func(a, b fleet.InstanceStatus) int { return a.Cursor().Compare(b.Cursor()) })
}

func (c *cluster) nodes() (all []fleet.Node) {
	for name, instances := range c.told {
		for _, i := range instances {
			if i.State != "destroying" {
				all = append(all, fleet.Node{ID: i.ID, Group: name, Member: i.Member, Address: i.Address, Provider: i.Provider, Revision: i.Revision, InService: i.InService, Managed: true})
			}
		}
	}
	slices.SortFunc(all, func(a, b fleet.Node) int { return a.Cursor().Compare(b.Cursor()) })
	return all
}

func same[T comparable](t *testing.T, want, got []T, about ...any) {
	t.Helper()
	if !slices.Equal(want, got) {
		require.Equal(t, want, got, about...)
	}
}

// checkQuery compares a random query's answer with the full listing, filtered.
func (c *cluster) checkQuery(r *Registry) {
	i, name := c.instance(), pick(c, groupNames...)
	query := fleet.Query{Group: pick(c, "", name), ID: pick(c, "", "", i.ID), Address: pick(c, "", i.Address)}
	query.After = pick(c, nil, new(fleet.Node{Group: pick(c, groupNames...), Managed: c.IntN(4) > 0, ID: i.ID, Member: i.Member}.Cursor()))
	same(c.t, slices.DeleteFunc(c.nodes(), func(n fleet.Node) bool { return !query.Matches(n.Cursor(), n.Address) }), slices.Collect(r.Nodes(query)), query)
	query.After = pick(c, nil, new(i.Cursor()))
	same(c.t, slices.DeleteFunc(c.instances(name), func(i fleet.InstanceStatus) bool { return !query.Matches(i.Cursor(), i.Address) }),
		slices.Collect(r.Instances(name, query)), query)
}

func (c *cluster) checkSettled() {
	c.provider.setFault(nil)
	pass(4 * maxBackoff)
	count, want := 0, c.nodes()
	for _, instances := range c.told {
		count += len(instances)
	}
	require.Len(c.t, c.provider.keys("node/"), count)
	rebuilt := start(c.provider, "fresh", c.cores[0].log)
	defer rebuilt.Close()
	require.NoError(c.t, rebuilt.WaitLoaded(c.t.Context()))
	for _, r := range append(c.cores[:], rebuilt) {
		same(c.t, want, nodes(r), r.name)
		c.checkQuery(r)
	}
	for _, copied := range c.copies {
		same(c.t, want, slices.SortedFunc(maps.Keys(copied.nodes), func(a, b fleet.Node) int { return a.Cursor().Compare(b.Cursor()) }))
	}
}

// TestChangesAddUpOnEveryCore holds the leader to what it was told at all times, whatever the state does. Once
// that works, the other core, a new one and the followers must agree.
func TestChangesAddUpOnEveryCore(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &cluster{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, provider: newMemory(), told: map[string]map[identity]fleet.InstanceStatus{}}
				c.provider.watchLag = pick(c, 0, 30*time.Millisecond, time.Second)
				for n := range c.cores {
					c.cores[n], c.copies[n] = open(t, c.provider, fmt.Sprint("core-", n)), &copier{t, map[fleet.Node]bool{}}
					c.cores[n].Follow(c.copies[n])
				}
				c.elect()
				for range 60 {
					name := pick(c, groupNames...)
					change := func() { c.change(name) }
					pick(c, change, change, change, change, change, change, c.meddle, c.meddle, c.elect, c.provider.lose, c.checkSettled,
						func() { c.provider.setFault(pick(c, nil, down, stall)) },
						func() { c.publisher.RemoveGroup(name); delete(c.told, name) },
					)()
					pass(pick(c, 0, 0, 20*time.Millisecond, 2*time.Second))
					if c.told[name] != nil {
						same(t, c.instances(name), slices.Collect(c.cores[c.leader].Instances(name, fleet.Query{})))
					}
				}
				c.checkSettled()
			})
		})
	}
}
