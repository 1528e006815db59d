package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// user edits the file and gives commands, one at a time, to any core that claims to lead.
type user struct {
	*world
	// ctx names the author of whatever is being asked.
	ctx       context.Context
	choice    dice
	firstFile []fleet.Spec
}

func newUser(w *world) *user {
	d := w.dice("user")
	u := &user{world: w, ctx: fleet.WithAuthor(w.ctx, caretaker), choice: d}
	names := pick(d, []string{scalerName}, []string{quorumName})
	if w.large() {
		names = []string{scalerName}
	} else if d.chance(0.08) {
		names = []string{scalerName, quorumName}
	}
	if w.stacked {
		names = drawChain(w.dice("chain"))
	}
	for i, name := range names {
		g := &group{
			world: w, traits: newTraits(w, d, name), naming: naming{label: name}, demand: d.IntN(smallSize + 1),
			abandoned: map[string]moment{}, launches: map[string]*launch{}, prepared: map[string]int{},
			balancing: balancing{attached: map[string]map[string]bool{}}, aliasing: aliasing{w.balanced && w.dice("alias "+name).chance(0.3), 1},
		}
		if w.releases {
			g.drawRelease(w.dice("release " + name))
		}
		if w.upkept {
			g.drawUpkeep(w.dice("upkeep " + name))
		}
		if w.stacked && i > 0 {
			g.needs = w.groups[i-1]
		}
		g.drawBlock(d)
		first := &wish{lasted: span{0, never}, presence: absent}
		g.applied(g.file)(first, fleet.GroupStatus{})
		first.life.revisions = []*revision{first.revision}
		g.wishes, g.generation = []*wish{first}, 1
		w.note("file: %+v, %s", g.traits, first)
		w.groups, u.firstFile = append(w.groups, g), append(u.firstFile, g.spec(false))
	}
	return u
}

// applied returns what applying a block does to a wish.
func (g *group) applied(b block) func(*wish, fleet.GroupStatus) {
	slots := b.slots()
	return func(next *wish, status fleet.GroupStatus) {
		r := &revision{quorum: g.quorum, slots: slots}
		if next.presence == absent {
			next.life = &life{
				began: next.lasted.from, firstImage: b.image,
				numbered: map[int]*revision{}, tags: map[string]tagged{}, promotedAt: map[int]moment{}, passed: map[int][]moment{},
				balancers: map[int]string{},
			}
			next.presence, next.paused, next.size, g.stable = active, false, b.size, r
			if g.metric != noMetric {
				next.size = g.minSize
			}
		} else {
			r.restartedAt, r.vague = next.restartedAt, next.vague && next.life.restarted()
		}
		if b.size != next.fileSize && g.metric == noMetric {
			next.size = b.size
		}
		if g.balanced && next.balancers != b.balancers {
			g.rebalanced++
			next.balancers, next.triedSince = b.balancers, g.now()
		}
		next.fileSize, next.limits, next.revision, next.wentBack = b.size, b.limits, r, false
		if status.Change != g.status.Change { // a block that is as it was, or only renamed, leaves a rollout halted
			g.retry(next)
		}
	}
}

// retry notes a request that has a failed rollout tried again.
func (g *group) retry(next *wish) {
	if g.halts.cover(g.now()) || next.paused {
		next.triedSince = g.now()
	}
	g.halts.end(next.lasted.from)
}

func (u *user) apply(g *group, reformatted bool) {
	spec, alone, asked := g.spec(reformatted), false, u.now()
	if u.locked(func() { alone = !g.lacksDependency() }); !alone {
		u.applyStack()
		return
	}
	defer u.locked(func() { u.applies = append(u.applies, span{asked, u.now()}) })
	u.locked(func() {
		u.note("user: edits %s to size %d, %v in %q, %+v", g.name, g.file.size, g.file.slots(), g.file.balancers, g.file.limits)
	})
	u.propose(g, fleet.Proposal{Groups: []fleet.Spec{spec}, Moves: g.moved}, g.applied(g.file))
}

func (u *user) propose(g *group, proposal fleet.Proposal, effect func(*wish, fleet.GroupStatus)) {
	u.request(g, "apply", &request{effect: effect}, func(p *process) (fleet.Receipt, error) {
		receipts, err := u.submit(p, proposal)
		if err != nil {
			return fleet.Receipt{}, err
		}
		return receipts[0], nil
	})
}

func (u *user) command(g *group, c fleet.Command, effect func(*wish, fleet.GroupStatus)) {
	r := &request{effect: effect, ends: c.Verb == fleet.VerbDestroy || c.Verb == fleet.VerbRelease}
	u.request(g, string(c.Verb)+" "+c.Instance+c.Intent, r, func(p *process) (fleet.Receipt, error) {
		return p.engine.Command(u.ctx, g.label, c)
	})
}

// leader returns a process that claims to lead, or nil.
func (u *user) leader() *process {
	roll, leaders := u.choice.IntN(2), slices.DeleteFunc(u.awake(), func(p *process) bool { return !p.leading() })
	if len(leaders) == 0 {
		return nil
	}
	return leaders[roll%len(leaders)]
}

// request sends a request. If the answer is lost, the user waits until status shows what became of it.
func (u *user) request(g *group, what string, r *request, send func(*process) (fleet.Receipt, error)) {
	p := u.leader()
	if p == nil {
		return
	}
	u.look(false)
	u.locked(func() {
		u.note("user: asks %s to %s in %s", p.name, what, g.name)
		r.term, r.answeredAt, g.pending = p.term, never, r
		r.deed = u.sign(what, g)[0]
	})
	receipt, err := send(p)
	u.locked(func() {
		r.answeredAt = u.now()
		u.signOff(r.deed)
		switch {
		case err == nil && (receipt.Generation > g.generation || p.term == u.election.term):
			r.receipt = &receipt
		case errors.Is(err, fleet.ErrInvalid) && what == "apply":
			u.violate("simulation", "the user's file makes no sense: %v", err)
		case err == nil || isRefusal(err): // a deposed leader may find nothing to change in its old ledger
			g.pending = nil
		}
		u.note("user: is told %q, %v", receipt.Message, err)
	})
	u.awaitOutcome(g)
}

func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{fleet.ErrInvalid, fleet.ErrNotFound, fleet.ErrConflict, fleet.ErrUnavailable}, func(sort error) bool { return errors.Is(err, sort) })
}

func (u *user) awaitOutcome(g *group) {
	u.look(false)
	if !u.await(patience, func() bool { return g.pending == nil }) {
		u.locked(func() { u.violate("liveness", "no leader tells what became of a request") })
	}
}

// await reports whether a condition, which is tested with the lock, comes about in time.
func (u *user) await(limit time.Duration, condition func() bool) (met bool) {
	for until := u.now() + limit; ; {
		if u.locked(func() { met = condition() }); met || u.now() >= until || !u.pass(time.Second) {
			return met
		}
	}
}

// moveLedger hands the ledger off and imports it again, either where it was or in a new cluster.
func (u *user) moveLedger(afresh bool) {
	var export []byte
	began := u.now()
	u.insist("hand the ledger off", func(p *process) (err error) {
		export, err = p.engine.Export(u.ctx, true)
		return err
	})
	u.look(false)
	u.locked(func() {
		u.moves.begin(u.now())
		for _, g := range u.groups {
			g.change(instant(u.now()), func(next *wish) { next.paused = true })
		}
		if afresh {
			u.firstFile = nil
			u.election.endTerm()
			clear(u.election.entries)
			for _, c := range u.cores {
				c.restart()
			}
		}
	})
	u.pass(u.choice.upTo(5 * time.Second))
	unanswered := false
	u.insist("import the ledger", func(p *process) error {
		_, err := p.engine.Import(u.ctx, export)
		if unanswered && errors.Is(err, fleet.ErrConflict) {
			return nil // the earlier try worked, and its intents have moved on
		}
		unanswered = unanswered || !isRefusal(err)
		return err
	})
	u.locked(func() {
		u.moves.end(u.now())
		u.stalls = append(u.stalls, span{began, u.now()})
		for _, g := range u.groups {
			g.pending = &request{answeredAt: u.now(), receipt: &fleet.Receipt{}, effect: func(*wish, fleet.GroupStatus) {}}
		}
	})
	for _, g := range u.groups {
		u.awaitOutcome(g)
	}
}

// insist repeats a request until it is acknowledged.
func (u *user) insist(what string, send func(*process) error) {
	for until := u.now() + patience; u.pass(time.Second); {
		err := errNoElector
		if p := u.leader(); p != nil {
			err = send(p)
			u.locked(func() { u.note("user: asks %s to %s, and is told %v", p.name, what, err) })
		}
		if err == nil {
			return
		}
		if u.now() > until {
			u.locked(func() { u.violate("liveness", "the user cannot %s: %v", what, err) })
		}
	}
}
