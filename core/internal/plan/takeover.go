package plan

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
)

// takeover keeps a new leader from acting until its lists can be trusted to show what its predecessor left.
type takeover struct {
	at time.Time
	// lastChange is the last time that an earlier leader saw an intent through.
	lastChange time.Time
	// first holds each provider's first list.
	first map[string]fleet.Absence
	// Of the instances that its predecessor counted, lists have shown found, and lack named that the ledger names.
	expected, found, named int
	// again reports that lists had been trusted before, counted that they have shown enough,
	// and doubted that they have lacked too many.
	again, counted, doubted bool
}

func (t *takeover) listed(p *provider.Provider) {
	if _, known := t.first[p.Name]; !known {
		if t.first == nil {
			t.first = map[string]fleet.Absence{}
		}
		t.first[p.Name] = fleet.Absence{Since: p.ListedAt, List: p.Lists}
	}
}

// counted reports an instance that a successor should expect to find, though no intent may name it.
func counted(c index.Class) bool { return c.Section == index.Working && c.Staying() && !c.New }

// unnamed returns how many instances the lists still lack that the ledger has counted but does not name.
func (t *takeover) unnamed() int {
	if t.again || t.counted {
		return 0
	}
	return max(t.expected-t.found-t.named, 0)
}

// obstacle says why the lists cannot be trusted yet, if they cannot.
func (t *takeover) obstacle(in budget.Input) cause.Cause {
	for _, p := range in.Providers.Listed {
		if !p.Shows(t.lastChange) {
			return cause.Cause{Code: cause.Settling, Provider: p.Name}
		}
	}
	short := budget.Shortfall(in, t.unnamed(), t.doubted, t.first)
	in.Step.Note(short)
	t.counted, t.doubted = short.None(), !short.None()
	return short
}

// vetProvisional lets a group that a starting core committed go ahead, unless it would harm an instance
// that already exists, or double those of its old name. That is what a lost data folder looks like.
func (g *Group) vetProvisional(lookalike string) {
	if !g.providers.AllSound() {
		return
	}
	reports := map[string]fleet.Report{}
	for name, view := range g.providers.Views {
		reports[name] = fleet.Report{View: view}
	}
	fork := g.fork()
	fork.observe(g.step.Now, Changes{Stored: g.store.Snapshot(), Reports: reports})
	group := g.store.Edit()
	group.Provisional = false
	if group.Hold = g.doubles(lookalike); group.Hold != nil {
		return
	}
	changes, _ := fork.listChanges()
	for _, change := range changes {
		if (change.action == fleet.ActionReplace || change.action == fleet.ActionDestroy) && change.why.Code != cause.Unhealthy {
			group.Hold = new(cause.Cause{Code: cause.WouldHarm, Other: string(change.action), Count: change.count}.For(change.why))
			return
		}
	}
}

// doubles says why a group that has no instance should perhaps have those of another tag, or returns nil.
func (g *Group) doubles(lookalike string) *cause.Cause {
	if lookalike == "" || g.index.In(index.Anywhere).Count(index.Class.Exists) > 0 {
		return nil
	}
	return &cause.Cause{Code: cause.WouldDouble, Other: lookalike}
}
