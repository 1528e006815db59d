// Package plan makes every decision about a group. A Group is a state machine that is told the time and
// what has changed, and returns what to do. It does no I/O, reads no clock and starts no goroutine.
//
// In each step, a policy (scaler or quorum) compares the index with the group's definition and makes
// proposals, the budget admits or refuses each, and intent carries out what was admitted. The rollout says
// which revision a launch gets. The warm pool is then planned in the same way, by itself.
// Package edit, which needs no Group, says what a user's request does.
package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/intent"
	"github.com/remuda/remuda/core/internal/plan/order"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/quorum"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/rollout"
	"github.com/remuda/remuda/core/internal/plan/scaler"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// section is what the planner remembers of the working instances, or of the pool, from step to step.
type section struct {
	backoff *backoff.Slots
	budget  budget.Memory
}

// Config is what does not change in a Group's life.
type Config struct {
	Cluster string
	// Self is the ID of the instance that this core runs on, if any.
	Self string
	// Seed is random. Intent IDs are drawn from it.
	Seed [32]byte
}

// Changes is what has happened since the last step.
type Changes struct {
	// Stored is the group in the ledger, if this is the first step or a command has changed it.
	Stored *fleet.Snapshot
	// Reports has an entry for each of the group's providers that this core has, by name.
	Reports map[string]fleet.Report
	Probes  map[fleet.Role]map[fleet.Ref]fleet.Probe
	// ProbeDelay says why probes are behind their schedule, for as long as they are.
	ProbeDelay cause.Cause
	Progress   []effect.Progress
	Results    []effect.Result
	// Readings are those of gates.
	Readings []effect.Reading
	// Demand is the autoscaler's latest word, if it has spoken.
	Demand *Demand
	// Lookalike is for a group that is new: a tag that no group has, under which instances of its templates run.
	Lookalike string
	// Others has each group that this one waits for, by name.
	Others map[string]order.Other
}

// Ready is what a step decided.
type Ready struct {
	// Writes must be in the ledger before any of Effects starts. If they cannot be, the Group is of no more use.
	Writes  fleet.Mutation
	Effects []effect.Effect
	Events  []fleet.Event
	Status  fleet.GroupStatus
	// Standing is for the groups that wait for this one, once Writes are in the ledger.
	Standing order.Standing
	// Surveyed reports that the instances are known, so that they may be described.
	Surveyed bool
	// WakeAt, unless zero, is when to step again even if nothing happens.
	WakeAt time.Time
}

// Group plans one group for one term. It is not safe for concurrent use.
type Group struct {
	config        Config
	random        *rand.ChaCha8
	step          step.Step
	store         record.Store
	providers     provider.Set
	index         *index.Index
	working, pool section
	gates         rollout.Pending

	takeover takeover
	rival    rival
	demand   Demand
	// generation and change are the last that were seen, and changedAt is when the first of them was.
	generation, change int64
	changedAt          time.Time
	// doubted holds the instances that lists lack and that are taken to be there all the same.
	doubted  map[fleet.Ref]bool
	reported reported
	// waitingSince is when a group that is neither steady nor paused last got any further.
	waitingSince time.Time
	// blocked reports that being blocked has been announced.
	blocked bool
}

// New returns a planner that knows nothing until its first step.
func New(config Config) *Group {
	g := &Group{config: config, random: rand.NewChaCha8(config.Seed), gates: rollout.Pending{}}
	g.working.backoff, g.pool.backoff = backoff.New(&g.step), backoff.New(&g.step)
	return g
}

// Step decides what to do next.
func (g *Group) Step(now time.Time, changes Changes) Ready {
	surveyed := g.observe(now, changes)
	status := report{Group: g, generation: g.store.Generation, probeDelay: changes.ProbeDelay, verdict: order.Judge(g.store.Group, changes.Others)}
	for _, reading := range changes.Readings {
		g.rollout().TakeReading(reading, g.gates)
	}
	if surveyed {
		g.driver(index.Working).Advance()
		g.driver(index.Pool).Advance()
		g.takeDemand(changes.Demand)
		status.budget, status.held = g.decide(changes.Lookalike, status.verdict)
		g.keepRecords(status.held.None())
		if status.held.None() && g.store.Life == fleet.Active && g.store.Hold == nil {
			g.rollout().ReadGates(g.gates)
		}
	}
	ready := Ready{Status: status.summarise(), Surveyed: surveyed}
	ready.Standing = status.standing(ready.Status)
	if surveyed && status.held.None() && g.store.Life == fleet.Leaving {
		g.finishTeardown()
	}
	g.keepPolling(ready.Status.Phase)
	if g.store.Changed() {
		g.step.Wake(now) // one step often makes way for the next
	}
	for _, event := range g.step.Events {
		ready.Events = append(ready.Events, fleet.Event{
			Time: now, Level: event.Level, Type: event.Type, Group: g.store.Name, Tag: g.store.OtherTag,
			Instance: event.Cause.Instance(), Message: describe.Cause(g.store.Group, event.Cause), Mentions: event.Cause.Mentions(),
		})
	}
	ready.Writes, ready.Effects, ready.WakeAt = g.store.Flush(), g.step.Effects, g.step.WakeAt
	return ready
}

// keepPolling ends the spacing of lists while the group waits for anything, since that may be an event which
// the watch has lost. Work that moves on within a poll costs no list.
func (g *Group) keepPolling(phase fleet.Phase) {
	if phase == fleet.Steady || phase == fleet.Paused || g.store.Changed() {
		g.waitingSince = time.Time{}
		return
	}
	g.waitingSince = cmp.Or(g.waitingSince, g.step.Now)
	for _, p := range g.providers.Listed {
		p.Poll(g.waitingSince)
	}
}

// decide opens the intents that bring the group closer to what it wants, or says why none may be opened yet.
func (g *Group) decide(lookalike string, verdict order.Verdict) (b *budget.Budget, held cause.Cause) {
	if held = g.takeover.obstacle(g.input(index.Working)); held.None() && g.store.Provisional {
		g.vetProvisional(lookalike)
		held = cause.Cause{Code: cause.Deciding}
	}
	if held.None() {
		held = g.await(verdict)
	}
	if g.step.Frozen || !held.None() {
		return g.newBudget(), held
	}
	if g.store.Life == fleet.Active {
		g.rollout().Steer(g.providers.AllSound())
		g.catchUp(false)
		g.driver(index.Working).TakeIn()
	}
	b = g.newBudget()
	g.propose(b, g.rollout(), b)
	driver := g.driver(index.Working)
	driver.Launch(b.Launches)
	g.rival.note(g.store.Intents(), driver.Remove(b))
	driver.Reconfigure()
	g.keepPool(b)
	// A start that is overdue is not waited for: it may be that of this core's own instance.
	if b.SelfIsNext && (g.stalled(b) || g.index.Any(func(c index.Class) bool { return c.Self && c.Ends() })) && g.providers.AllSound() {
		g.step.Do(effect.StepDown{})
		g.step.Note(cause.Cause{Code: cause.SelfIsNext, ID: g.config.Self})
	}
	return b, held
}

// stalled reports that nothing is under way but launches that are past their deadline.
func (g *Group) stalled(b *budget.Budget) bool {
	return !b.Removing() && !slices.ContainsFunc(g.intentsOf(index.Working), func(intent *record.Intent) bool { return !intent.Overdue })
}

// propose is the one diff between the group and its definition, for a step and for a preview.
func (g *Group) propose(b *budget.Budget, r *rollout.Rollout, review budget.Reviewer) {
	switch {
	case g.store.Life == fleet.Leaving:
		g.proposeTeardown(b.Members, review)
	case g.store.Policy.Kind == fleet.Quorum:
		quorum.Propose(b.Input, b.Members, r, g.inMaintenance(), review)
	default:
		scaler.Propose(b.Input, r, g.inMaintenance(), review)
	}
}

// inMaintenance reports whether a replacement that can wait may start now.
func (g *Group) inMaintenance() bool {
	window := g.store.Policy.Maintenance
	if window == nil {
		return true
	}
	open, next := window.At(g.step.Now)
	if !next.IsZero() {
		g.step.Wake(next)
	}
	return open
}

func (g *Group) input(section index.Section) budget.Input {
	in := budget.Input{Step: &g.step, Store: &g.store, Providers: &g.providers, Index: g.index, Section: index.Working, Backoff: g.working.backoff}
	if section == index.Pool {
		in.Section, in.Backoff = index.Pool, g.pool.backoff
	}
	return in
}

func (g *Group) newBudget() *budget.Budget {
	return budget.New(g.input(index.Working), &g.working.budget)
}

func (g *Group) rollout() *rollout.Rollout {
	return &rollout.Rollout{Step: &g.step, Store: &g.store, Index: g.index, Backoff: g.working.backoff}
}

func (g *Group) driver(section index.Section) *intent.Driver {
	return &intent.Driver{
		Input: g.input(section), Rollout: g.rollout(), Cluster: g.config.Cluster, TermAt: g.takeover.at, ChangedAt: g.changedAt,
		NewID: func() string { return edit.NewIntentID(g.random) },
	}
}

// Audit checks the state that the steps have kept up against one that is built afresh, from the group as
// the ledger has it. A difference is a fault in Remuda.
func (g *Group) Audit(stored *fleet.Snapshot) error {
	if behind := stored.Until(g.store.Snapshot()); !behind.Empty() {
		return fmt.Errorf("the planner's records differ from the ledger's by %+v", behind)
	}
	if g.store.Life == fleet.Removed {
		return nil
	}
	return g.index.Differs(g.index.Copy(&step.Step{Now: g.step.Now}, &g.store, &g.providers, func(*index.Instance) bool { return true }))
}
