package conformance_test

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// cloud is a provider that is right, but for its flaw.
type cloud struct {
	flaw string
	lag  time.Duration

	mu       sync.Mutex
	machines []instance.Instance
	calls    int
}

const bystander = "bystander"

func newCloud(flaw string, lag time.Duration) *cloud {
	return &cloud{flaw: flaw, lag: lag, machines: []instance.Instance{
		{ID: bystander, State: instance.Running, Tags: map[string]string{instance.TagCluster: "production", instance.TagGroup: "web"}},
	}}
}

func (c *cloud) Info() instance.Info {
	info := instance.Info{Scope: "memory", ListLag: c.lag, MaxBatch: 2, Tokens: true}
	if c.flaw == "understates its lag" {
		info.ListLag /= 2
	}
	return info
}

func (c *cloud) List(ctx context.Context, filter instance.Filter) (found []instance.Instance, _ error) {
	if c.flaw == "hangs when cancelled" && ctx.Err() != nil {
		time.Sleep(time.Hour)
	}
	if c.flaw == "ignores the tag filter" {
		filter.Tags = nil
	}
	lag := c.lag
	switch byID := len(filter.IDs) > 0; {
	case byID && strings.Contains(c.flaw, "fresher by ID"):
		lag = 0
	case c.flaw == "fresher by ID, and late by tag":
		lag *= 2
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if filter.Matches(m) && time.Since(m.LaunchedAt) >= lag {
			found = append(found, m)
		}
	}
	return found, nil
}

func (c *cloud) Create(_ context.Context, launch instance.Launch[struct{}]) (created []instance.Instance, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls++; c.lag > 0 && c.calls%3 == 0 {
		return nil, sdk.Errorf(sdk.Throttled, "slow down")
	}
	for _, m := range c.machines {
		forgotten := c.flaw == "duplicates" || c.flaw == "forgets tokens" && m.State == instance.Gone
		if m.Name == launch.Token && !forgotten {
			created = append(created, m)
		}
	}
	if c.flaw == "lowercases tags" {
		launch.Tags[instance.TagGroup] = strings.ToLower(launch.Tags[instance.TagGroup])
	}
	for len(created) < launch.Count {
		m := instance.Instance{ID: fmt.Sprint("i-", len(c.machines)), Name: launch.Token, State: instance.Running, Tags: launch.Tags, LaunchedAt: time.Now()}
		c.machines, created = append(c.machines, m), append(created, m)
	}
	if c.flaw == "loses replies" {
		return nil, errors.New("connection reset")
	}
	return created, nil
}

func (c *cloud) Destroy(_ context.Context, ids []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		switch at := c.find(id); {
		case at >= 0:
			c.machines[at].State = instance.Gone
		case c.flaw == "refuses absent IDs":
			return errors.New("no such machine")
		case c.flaw == "destroys a neighbour" && len(c.machines) > 1:
			c.machines[len(c.machines)-1].State = instance.Gone
		}
	}
	return nil
}

func (c *cloud) find(id string) int {
	return slices.IndexFunc(c.machines, func(m instance.Instance) bool { return m.ID == id })
}

func (c *cloud) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	if c.flaw == "cannot watch" {
		return errors.ErrUnsupported
	}
	emit(nil)
	for {
		listed, _ := c.List(context.Background(), filter)
		emit(slices.DeleteFunc(listed, func(m instance.Instance) bool { return c.flaw == "never emits Gone" && m.State == instance.Gone }))
		if err := tick(ctx); err != nil {
			return err
		}
	}
}

func (c *cloud) Tag(_ context.Context, id string, tags map[string]string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := &c.machines[c.find(id)]
	if c.flaw != "retags the whole launch" {
		m.Tags = maps.Clone(m.Tags)
	}
	maps.Copy(m.Tags, tags)
	return nil
}

func (c *cloud) Drain(_ context.Context, _ struct{}, ids []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flaw == "cannot drain the absent" && c.machines[c.find(ids[0])].State == instance.Gone {
		panic("no such machine")
	}
	return nil
}

func (c *cloud) living() (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if m.State != instance.Gone {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func tick(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(100 * time.Millisecond):
	}
	return ctx.Err()
}

// verdict is the check that must fail, and what it must say. The zero verdict wants no failure.
type verdict struct{ check, says string }

func (v verdict) expect(t *testing.T, suite conformance.Suite) {
	results := map[string]conformance.Result{}
	err := suite.Run(t.Context(), func(result conformance.Result) { results[result.Check] = result })
	if v.check == "" {
		require.NoError(t, err)
		return
	}
	require.Error(t, err)
	assert.ErrorContains(t, results[v.check].Err, v.says)
	assert.ErrorContains(t, results[v.check].Err, "The rule: "+results[v.check].Rule)
}

func TestInstanceFlawsAreExplained(t *testing.T) {
	for flaw, verdict := range map[string]verdict{
		"none":                           {},
		"cannot watch":                   {},
		"fresher by ID":                  {},
		"fresher by ID, and late by tag": {"lag", "the list lag of 2s that Info declares had passed"},
		"ignores the tag filter":         {"filter", "but should have returned"},
		"loses replies":                  {"lag", "connection reset"},
		"duplicates":                     {"tokens", "when it was repeated at once"},
		"forgets tokens":                 {"tokens", "after they were destroyed"},
		"understates its lag":            {"lag", "the list lag of 1s that Info declares had passed"},
		"lowercases tags":                {"tags", "but it was given"},
		"refuses absent IDs":             {"destroy", "no such machine"},
		"destroys a neighbour":           {"destroy", "also removed"},
		"hangs when cancelled":           {"cancel", "did not return after its context ended"},
		"never emits Gone":               {"watch", "the instance as gone"},
		"retags the whole launch":        {"retag", "changed the tags of"},
		"cannot drain the absent":        {"finish", "panic: no such machine"},
	} {
		t.Run(flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCloud(flaw, 2*time.Second)
				verdict.expect(t, conformance.InstanceSuite(c, struct{}{}))
				assert.Equal(t, []string{bystander}, c.living(), "it cleans up its own, and only its own")
				time.Sleep(24 * time.Hour) // lets the hung calls end
			})
		})
	}
}

func TestInterruptedRunCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCloud("none", time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		require.ErrorIs(t, conformance.InstanceSuite(c, struct{}{}).Run(ctx, nil), context.DeadlineExceeded)
		assert.Greater(t, len(c.machines), 1)
		assert.Equal(t, []string{bystander}, c.living())
	})
}
