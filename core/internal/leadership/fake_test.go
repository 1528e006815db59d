package leadership_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/sdk/elector"
)

const ttl = 12 * time.Second

// election is an elector's store, on the test's clock.
type election struct {
	mu      sync.Mutex
	leader  elector.Leader
	terms   elector.Term
	expires time.Time
}

// with runs use on the election as it is now.
func (s *election) with(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.expires) {
		s.leader = elector.Leader{}
	}
	use()
}

func (s *election) holder() (leader elector.Leader) {
	s.with(func() { leader = s.leader })
	return leader
}

func (s *election) vacate() { s.with(func() { s.leader = elector.Leader{} }) }

const tick = 10 * time.Millisecond

func nextTick(ctx context.Context) error {
	select {
	case <-time.After(tick):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// core is an election with a scripted elector and service.
type core struct {
	*leadership.Election
	elector.Provider // for the ledger's methods, which leadership must never call
	election         *election
	stop             func()

	mu     sync.Mutex
	faults map[string]func() error
	calls  map[string]int
	served []string
	term   leadership.Term
}

func newCore(s *election, name string) *core {
	c := &core{election: s, faults: map[string]func() error{}, calls: map[string]int{}}
	c.Election = leadership.New(c, elector.Candidate{Name: name}, c, hclog.NewNullLogger())
	return c
}

func (c *core) run(t *testing.T) *core {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	c.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(c.stop)
	pass(5 * tick)
	return c
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// on makes fault run within each call of a method.
func (c *core) on(method string, fault func() error) *core {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[method] = fault
	return c
}

func (c *core) fail(method string, err error) *core { return c.on(method, func() error { return err }) }

// hang makes a method ignore its context and block until released.
func (c *core) hang(t *testing.T, method string) (release func()) {
	ctx, release := context.WithCancel(t.Context())
	c.on(method, func() error {
		<-ctx.Done()
		return nil
	})
	return release
}

func (c *core) enter(method string) error {
	c.mu.Lock()
	c.calls[method]++
	fault := c.faults[method]
	c.mu.Unlock()
	if fault == nil {
		return nil
	}
	return fault()
}

func (c *core) count(method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[method]
}

func (c *core) history() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.served)
}

func (c *core) latestTerm() leadership.Term {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term
}

func (c *core) serve(method string, term leadership.Term) error {
	c.mu.Lock()
	c.served, c.term = append(c.served, method), term
	c.mu.Unlock()
	return c.enter(method)
}

func (c *core) Validate(_ context.Context, term leadership.Term) error {
	return c.serve("Validate", term)
}
func (c *core) Start(_ context.Context, term leadership.Term) error { return c.serve("Start", term) }
func (c *core) Stop()                                               { _ = c.serve("Stop", c.latestTerm()) }

func (c *core) Campaign(ctx context.Context, candidate elector.Candidate) (won elector.Term, err error) {
	for err = c.enter("Campaign"); err == nil; err = nextTick(ctx) {
		c.election.with(func() {
			if c.election.leader.Term == 0 {
				c.election.terms++
				won = c.election.terms
				c.election.leader, c.election.expires = elector.Leader{Candidate: candidate, Term: won}, time.Now().Add(ttl)
			}
		})
		if won != 0 {
			break
		}
	}
	return won, err
}

func (c *core) Renew(_ context.Context, term elector.Term) (time.Duration, error) {
	err := c.enter("Renew")
	c.election.with(func() {
		if err == nil && c.election.leader.Term != term {
			err = elector.ErrDeposed
		} else if err == nil {
			c.election.expires = time.Now().Add(ttl)
		}
	})
	return ttl, err
}

func (c *core) Resign(ctx context.Context, term elector.Term) error {
	if err := c.enter("Resign"); err != nil {
		return err
	}
	if ctx.Err() == nil && c.election.holder().Term == term {
		c.election.vacate()
	}
	return ctx.Err()
}

func (c *core) Observe(ctx context.Context, emit func(elector.Leader)) (err error) {
	for last := (elector.Leader{Term: 1 << 60}); err == nil; err = nextTick(ctx) {
		leader := c.election.holder()
		if err := c.enter("Observe"); err != nil {
			return err
		}
		if leader != last {
			last = leader
			emit(leader)
		}
	}
	return err
}
