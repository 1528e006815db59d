package simulation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// user edits the file and gives commands, one at a time, to any core that claims to lead.
type user struct {
	*world
	choice    dice
	file      []*block
	firstFile []fleet.Spec
	// asking is the process that has a request in hand.
	asking *process
}

func newUser(w *world) *user {
	d := w.dice("user")
	u := &user{world: w, choice: d}
	scaler, quorum := newBlock(w, d, scalerName, fleet.Scaler), newBlock(w, d, quorumName, fleet.Quorum)
	u.file = pick(d, []*block{scaler}, []*block{quorum}, []*block{scaler}, []*block{quorum}, []*block{scaler, quorum})
	for _, b := range u.file {
		w.note("file: %s", b)
		u.firstFile = append(u.firstFile, b.spec(false))
	}
	return u
}

// act makes one request, whether or not it makes sense just now.
func (u *user) act() {
	d := u.choice
	b := pick(d, u.file...)
	switch roll := d.IntN(100); {
	case roll < 20:
		b.version, b.flaw = b.version+1, ""
		u.apply(b, false)
	case roll < 30:
		b.version, b.flaw = b.version+1, pick(d, impaired, crashes, refused, failsProbes)
		u.apply(b, false)
	case roll < 36:
		u.apply(b, true)
	case roll < 40:
		b.drawPolicy(d)
		u.apply(b, false)
	case roll < 62 && b.policy.Kind == fleet.Quorum:
		for range pick(d, 1, 1, 2, 3) {
			b.toggleMember(u.world, d)
		}
		u.apply(b, false)
	case roll < 48:
		b.drawPlacements(u.world, d)
		u.apply(b, false)
	case roll < 52:
		b.policy.Size = d.IntN(maxSize + 1)
		u.apply(b, false)
	case roll < 62:
		u.command(b.name, fleet.Command{Verb: fleet.VerbScale, Size: new(d.IntN(maxSize + 1))})
	case roll < 78:
		verb := pick(d, fleet.VerbReplace, fleet.VerbReplace, fleet.VerbProtect, fleet.VerbUnprotect)
		u.command(b.name, fleet.Command{Verb: verb, Instance: u.anyInstance(b.name), Force: d.chance(0.2)})
	default:
		u.command(b.name, fleet.Command{Verb: pick(d,
			fleet.VerbPause, fleet.VerbResume, fleet.VerbResume, fleet.VerbPromote,
			fleet.VerbUndo, fleet.VerbUndo, fleet.VerbRestart, fleet.VerbRestart, fleet.VerbDestroy,
		)})
	}
}

func (u *user) anyInstance(group string) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	roll, machines := u.choice.IntN(1000), u.machinesOf(group, u.now())
	if len(machines) == 0 {
		return "nothing"
	}
	return machines[roll%len(machines)].id
}

func (u *user) apply(b *block, reformatted bool) {
	spec := b.spec(reformatted)
	u.request(b.name, "apply "+b.String(), func(p *process) (fleet.Receipt, error) {
		receipts, err := p.engine.Apply(u.ctx, fleet.Proposal{Groups: []fleet.Spec{spec}})
		if err != nil {
			return fleet.Receipt{}, err
		}
		return receipts[0], nil
	}, func(old, g *fleet.Group) bool {
		if old != nil && old.Life == fleet.Active && u.sameSlots(old.Revision(old.Target).Slots, spec.Slots) && old.Target != g.Target {
			u.violate("G7", "applying the same templates to %s took it from revision %d to %d", g.Name, old.Target, g.Target)
		}
		return g.Life == fleet.Active && u.sameSlots(g.Revision(g.Target).Slots, spec.Slots) && (g.Scaled || g.Size == spec.Policy.Size)
	})
}

func (u *user) sameSlots(a, b []fleet.Slot) bool {
	return slices.EqualFunc(a, b, func(a, b fleet.Slot) bool {
		return a.Name == b.Name && a.Provider == b.Provider && u.templateOf(a.Template) == u.templateOf(b.Template)
	})
}

func (u *user) command(group string, c fleet.Command) {
	what := fmt.Sprintf("%s %s %s", c.Verb, group, c.Instance)
	u.request(group, what, func(p *process) (fleet.Receipt, error) {
		return p.engine.Command(u.ctx, group, c)
	}, func(old, g *fleet.Group) bool {
		switch mark := markOn(g, c.Instance); c.Verb {
		case fleet.VerbScale:
			return g.Size == *c.Size
		case fleet.VerbPause, fleet.VerbResume:
			return g.Paused == (c.Verb == fleet.VerbPause)
		case fleet.VerbProtect, fleet.VerbUnprotect:
			return mark.Protected == (c.Verb == fleet.VerbProtect)
		case fleet.VerbReplace:
			return mark.Replace && (mark.Force || !c.Force)
		case fleet.VerbPromote:
			return g.Rollout.Promoted
		case fleet.VerbDestroy:
			return g.Life == fleet.Leaving
		default:
			return g.Target != old.Target
		}
	})
}

// request sends a request and, if it is acknowledged, checks that the elector's store has it by then.
// holds is given the group before and after the generation that the receipt names.
func (u *user) request(group, what string, send func(*process) (fleet.Receipt, error), holds func(old, g *fleet.Group) bool) {
	roll, leaders := u.choice.IntN(2), slices.DeleteFunc(u.awake(), func(p *process) bool { return !p.leading() })
	if len(leaders) == 0 {
		return
	}
	p := leaders[roll%len(leaders)]
	var known int64
	u.locked(func() {
		u.note("user: asks %s to %s", p.name, what)
		u.asking, known = p, u.books.generation(group)
	})
	receipt, err := send(p)

	u.mu.Lock()
	defer u.mu.Unlock()
	u.asking = nil
	switch {
	case errors.Is(err, fleet.ErrInvalid):
		u.violate("simulation", "the user's request makes no sense: %v", err)
	case err != nil:
		u.note("user: is told %v", err)
	case receipt.Generation > known:
		if v := u.books.version(group, receipt.Generation); v == nil || v.requested && !holds(v.before, v.group) {
			u.violate("G6", "the ledger lacks generation %d, which was acknowledged: %s", receipt.Generation, receipt.Message)
		}
	case u.election.holder == p && !p.crashed && receipt.Generation == known:
		if g := u.books.groups[group]; !holds(g, g) {
			u.violate("G6", "a request was acknowledged, but changed nothing: %s", receipt.Message)
		}
	}
}
