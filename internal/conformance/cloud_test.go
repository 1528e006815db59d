package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// platform is what outlives a plugin's process.
type platform struct {
	flaw string
	lag  time.Duration
	turn chan struct{} // held throughout a launch

	mu       sync.Mutex
	machines []instance.Instance
	tokens   tokens
	dataDirs map[string]tokens // by core
	retired  map[string]bool
	freed    string // the ID of the machine that was destroyed last
	// destroyedAt is kept only where lists are late to show a Destroy.
	destroyedAt map[string]time.Time
	calls       int
	processes   int
	peak        int // of the suite's machines
}

// tokens holds the IDs of each launch.
type tokens map[string][]string

// cloud is one process of a provider that is right, but for its flaw.
type cloud struct {
	*platform
	pid    int
	killed atomic.Bool
	listed atomic.Bool
	// These are guarded by mu.
	known   tokens
	made    int
	request map[string]string
}

const pageSize = 6

func newCloud(flaw string, lag time.Duration) *cloud {
	p := &platform{
		flaw: flaw, lag: lag, turn: make(chan struct{}, 1), tokens: tokens{}, dataDirs: map[string]tokens{"core-1": {}, "core-2": {}}, retired: map[string]bool{},
		destroyedAt: map[string]time.Time{},
		machines:    []instance.Instance{{ID: bystander, State: instance.Running, Tags: map[string]string{instance.TagCluster: "production", instance.TagGroup: "web"}}},
	}
	return p.start("core-1")
}

func (p *platform) start(core string) *cloud {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.processes++
	c := &cloud{platform: p, pid: p.processes, known: p.tokens}
	switch p.flaw {
	case "keeps tokens in memory":
		c.known = tokens{}
	case "saves tokens only when it is stopped":
		c.known = maps.Clone(p.tokens)
	case "keeps tokens in its data folder":
		c.known = p.dataDirs[core]
	}
	return c
}

func (p *platform) suite(t *testing.T) conformance.Suite {
	suite := conformance.InstanceSuiteOn(startCores(t, 1, func(_ context.Context, seat conformance.Seat) (conformance.Process[instance.Provider[struct{}]], error) {
		c := p.start(seat.Core)
		return conformance.Process[instance.Provider[struct{}]]{Provider: c, Stop: c.stop, Kill: func() error { c.killed.Store(true); return nil }}, nil
	}), struct{}{})
	suite.MaxInstances = pageSize + 2
	return suite
}

func (c *cloud) stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.flaw {
	case "does not stop":
		return errors.New("still running")
	case "saves tokens only when it is stopped":
		maps.Copy(c.tokens, c.known)
	case "destroys its machines when it stops":
		for i, m := range c.machines {
			if m.ID != bystander {
				c.machines[i].State = instance.Gone
			}
		}
	}
	return nil
}

func (c *cloud) Info() instance.Info {
	info := instance.Info{Scope: "memory", ListLag: c.lag, MaxBatch: 2, Tokens: !strings.HasPrefix(c.flaw, "has no tokens")}
	switch c.flaw {
	case "has no scope":
		info.Scope = ""
	case "has a scope for each process":
		info.Scope = fmt.Sprint("process ", c.pid)
	case "learns its batch late":
		if !c.listed.Load() {
			info.MaxBatch = 1
		}
	case "understates its lag":
		info.ListLag /= 2
	case "overstates its batch":
		info.MaxBatch = 100
	}
	return info
}

func (c *cloud) List(ctx context.Context, filter instance.Filter) (found []instance.Instance, _ error) {
	c.listed.Store(true)
	lag := c.lag
	switch byID := len(filter.IDs) > 0; {
	case c.flaw == "has wrong credentials":
		return nil, sdk.Errorf(sdk.Denied, "bad key")
	case c.flaw == "hangs when cancelled" && ctx.Err() != nil:
		time.Sleep(time.Hour)
	case c.flaw == "lists a part when cancelled" && ctx.Err() != nil:
		return nil, nil
	case c.flaw == "refuses malformed IDs" && strings.Contains(strings.Join(filter.IDs, ""), " "):
		return nil, errors.New("malformed ID")
	case byID && strings.Contains(c.flaw, "fresher by ID"):
		lag = 0
	case c.flaw == "fresher by ID, and late by tag":
		lag *= 2
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range slices.Backward(c.machines) {
		if at, ok := c.destroyedAt[m.ID]; ok && time.Since(at) < lag {
			m.State = instance.Running
		}
		if c.matches(filter, m) && time.Since(m.LaunchedAt) >= lag {
			found = append(found, m)
		}
	}
	switch {
	case len(found) <= pageSize:
	case c.flaw == "lists only its first page":
		found = found[:pageSize]
	case c.flaw == "lists the end of a page twice":
		found = append(found, found[pageSize-1])
	}
	return found, nil
}

func (c *cloud) matches(filter instance.Filter, m instance.Instance) bool {
	switch c.flaw {
	case "ignores the tag filter":
		filter.Tags = nil
	case "takes a star for a wildcard":
		if stem, ok := strings.CutSuffix(filter.Tags[instance.TagGroup], "*"); ok {
			return strings.HasPrefix(m.Tags[instance.TagGroup], stem)
		}
	}
	return filter.Matches(m)
}

func (c *cloud) Create(ctx context.Context, launch instance.Launch[struct{}]) ([]instance.Instance, error) {
	switch {
	case c.flaw == "starts nothing when cancelled" && ctx.Err() != nil:
		return nil, nil
	case c.flaw == "overstates its batch" && launch.Count > 4:
		return nil, sdk.Errorf(sdk.Invalid, "too many")
	case c.flaw == "refuses overlong tags" && len(launch.Tags[instance.TagRevision]) > 63:
		return nil, sdk.Errorf(sdk.Invalid, "too long")
	case c.flaw == "shares a request among calls":
		c.locked(func() { c.request = launch.Tags })
		time.Sleep(time.Millisecond)
		c.locked(func() { launch.Tags = c.request })
	}
	if c.flaw != "takes no lock on a token" {
		c.turn <- struct{}{}
		defer func() { <-c.turn }()
	}
	var throttled bool
	var created []instance.Instance
	c.locked(func() {
		c.calls++
		throttled, created = c.lag > 0 && c.calls%3 == 1, c.earlier(launch.Token)
	})
	switch {
	case c.flaw == "has no tokens, and is throttled halfway" && launch.Count > 1:
		launch.Count = 1
		return c.launch(launch), sdk.Errorf(sdk.Throttled, "slow down")
	case c.flaw == "has no tokens, and hides the half that it started":
		launch.Count = 1
		c.launch(launch)
		return nil, sdk.Errorf(sdk.Throttled, "slow down")
	case throttled && c.flaw != "has no tokens, and launches when throttled":
		return nil, sdk.Errorf(sdk.Throttled, "slow down")
	}
	if len(created) == 0 {
		created = c.launch(launch)
	}
	switch {
	case throttled:
		return nil, sdk.Errorf(sdk.Throttled, "slow down")
	case c.flaw == "loses replies" || c.killed.Load():
		return nil, errors.New("connection reset")
	}
	return created[:launch.Count], nil
}

func (p *platform) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (c *cloud) earlier(token string) (created []instance.Instance) {
	for _, id := range c.known[token] {
		m := c.machines[c.find(id)]
		if forgotten := !c.Info().Tokens || c.flaw == "duplicates" || c.flaw == "forgets tokens" && m.State == instance.Gone; !forgotten {
			created = append(created, m)
		}
	}
	return created
}

// launch takes a while before the platform acts, and another before its reply comes.
func (c *cloud) launch(launch instance.Launch[struct{}]) (created []instance.Instance) {
	if c.flaw == "starts one too many" {
		launch.Count++
	}
	tags, ids := c.stored(launch.Tags), []string{}
	time.Sleep(time.Millisecond)
	c.locked(func() {
		for range launch.Count {
			m := instance.Instance{ID: c.nextID(tags[instance.TagCluster]), State: instance.Running, Tags: tags, LaunchedAt: time.Now()}
			created, ids = append(created, m), append(ids, m.ID)
			if c.flaw == "tags afterwards" {
				m.Tags = nil
			}
			c.machines = append(slices.DeleteFunc(c.machines, func(old instance.Instance) bool { return old.ID == m.ID }), m)
		}
		c.peak = max(c.peak, len(c.ids(instance.Running))-1)
		if c.flaw != "records tokens afterwards" {
			c.known[launch.Token] = ids
		}
	})
	time.Sleep(time.Millisecond)
	switch c.flaw {
	case "invents a state":
		created[0].State = "booting"
	case "returns no ID":
		created[0].ID = ""
	case "records tokens afterwards":
		if !c.killed.Load() {
			c.locked(func() { c.known[launch.Token] = ids })
		}
	case "tags afterwards":
		time.Sleep(3 * c.lag)
		c.locked(func() {
			for _, id := range ids {
				c.machines[c.find(id)].Tags = tags
			}
		})
	}
	return created
}

func (c *cloud) nextID(cluster string) string {
	c.made++
	reuses := c.flaw == "reuses IDs" || c.flaw == "reuses an ID after a restart" && c.made == 1
	if reuses && c.freed != "" && len(c.ids(instance.Running)) > 1 && c.machines[c.find(c.freed)].Tags[instance.TagCluster] == cluster {
		defer func() { c.freed = "" }()
		return c.freed
	}
	return fmt.Sprintf("i-%02d-%02d", c.pid, c.made)
}

func (c *cloud) stored(given map[string]string) map[string]string {
	tags := map[string]string{}
	for key, value := range given {
		switch c.flaw {
		case "lowercases tags":
			value = strings.ToLower(value)
		case "cuts tags at 63 characters":
			value = value[:min(len(value), 63)]
		case "cuts the longest names":
			value = value[:min(len(value), 60)]
		case "replaces dots":
			value = strings.ReplaceAll(value, "N.", "N-")
		}
		tags[key] = value
	}
	return tags
}

func (c *cloud) Destroy(_ context.Context, ids []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n, id := range ids {
		switch at := c.find(id); {
		case n > 0 && c.flaw == "is throttled after one ID":
			return sdk.Errorf(sdk.Throttled, "slow down")
		case at < 0 && c.flaw == "refuses absent IDs":
			return errors.New("no such machine")
		case at < 0 && c.flaw == "stops at an absent ID":
			return nil
		case at < 0, c.flaw == "takes the new for absent" && time.Since(c.machines[at].LaunchedAt) < c.lag:
		case c.machines[at].State == instance.Gone && c.flaw == "destroys a neighbour":
			c.machines[len(c.machines)-1].State = instance.Gone
		case c.machines[at].State == instance.Gone && c.flaw == "cannot destroy twice":
			return errors.New("already deleted")
		default:
			c.machines[at].State, c.freed = instance.Gone, id
			if c.flaw == "cannot destroy twice" {
				c.destroyedAt[id] = time.Now()
			}
		}
	}
	return nil
}

func (p *platform) find(id string) int {
	return slices.IndexFunc(p.machines, func(m instance.Instance) bool { return m.ID == id })
}

func (p *platform) ids(state instance.State) (ids []string) {
	for _, m := range p.machines {
		if m.State == state {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (p *platform) living() (ids []string) {
	p.locked(func() { ids = p.ids(instance.Running) })
	return ids
}

func (c *cloud) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	switch c.flaw {
	case "cannot watch":
		return errors.ErrUnsupported
	case "watches the whole cluster":
		filter = instance.Filter{Tags: map[string]string{instance.TagCluster: filter.Tags[instance.TagCluster]}}
	case "emits from two goroutines":
		go emit(nil)
	case "begins a watch with a list":
		emit([]instance.Instance{{ID: bystander, State: instance.Running}})
	}
	emit(nil)
	for {
		listed, _ := c.List(context.Background(), filter)
		emit(slices.DeleteFunc(listed, func(m instance.Instance) bool {
			return c.flaw == "never emits Gone" && m.State == instance.Gone || !filter.Matches(m)
		}))
		if err := tick(ctx); err != nil {
			return err
		}
	}
}

func (c *cloud) Tag(_ context.Context, id string, tags map[string]string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.find(id)
	merged, token := maps.Clone(c.machines[at].Tags), c.machines[at].Tags[instance.TagLaunch]
	if c.flaw == "drops the other tags" {
		delete(merged, instance.TagLaunch)
	}
	maps.Copy(merged, tags)
	for i, m := range c.machines {
		if i == at || c.flaw == "retags the whole launch" && m.Tags[instance.TagLaunch] == token {
			c.machines[i].Tags = merged
		}
	}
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

func (c *cloud) Retire(_ context.Context, cluster, _, member string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flaw == "cannot retire" || c.flaw == "cannot retire twice" && c.retired[cluster+member] {
		return errors.New("no such folder")
	}
	c.retired[cluster+member] = true
	for i, m := range c.machines {
		if c.flaw == "retires by prefix" && m.Tags[instance.TagCluster] == cluster && strings.HasPrefix(m.Tags[instance.TagMember], member) {
			c.machines[i].State = instance.Gone
		}
	}
	return nil
}
