package plan

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/pool"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// keepPool plans the warm pool, once the working instances have had their turn. Its troubles are only warnings.
func (g *Group) keepPool(working *budget.Budget) {
	if !g.hasPool() {
		return
	}
	trouble := g.step.Aside(func() {
		b, driver := budget.New(g.input(index.Pool), &g.pool.budget), g.driver(index.Pool)
		// The group's own launches come first, and a rollout would soon make the pool's outdated.
		pool.Propose(b.Input, len(working.Launches) == 0 && !g.index.Any(poweringOn) && !g.rollout().Replaces(), b)
		driver.Launch(b.Launches)
		g.rival.note(g.store.Intents(), driver.Remove(b))
		driver.StopPool()
	})
	if !trouble.None() && trouble.Code != cause.Confirming {
		g.step.Warn(cause.Cause{Code: cause.PoolTrouble}.For(trouble))
	}
}

func poweringOn(c index.Class) bool { return c.PoweringOn() && c.Staying() }

func (g *Group) hasPool() bool {
	return g.store.PoolSize() > 0 || g.index.In(index.Pool).Any(anyClass) || len(g.intentsOf(index.Pool)) > 0
}

func (g *Group) intentsOf(section index.Section) (intents []*record.Intent) {
	for _, intent := range g.store.Intents() {
		if index.SectionOf(&intent.Intent) == section {
			intents = append(intents, intent)
		}
	}
	return intents
}

func anyClass(index.Class) bool { return true }

func (r report) describePool(status *fleet.GroupStatus) {
	if !r.hasPool() {
		return
	}
	instances := r.index.In(index.Pool)
	status.Warm = instances.Count(index.Class.Warm)
	intents, gravest := r.intents(index.Pool)
	status.Pool = &fleet.PoolStatus{
		Size: r.store.PoolSize(), Intents: intents,
		Warming: instances.Count(func(c index.Class) bool { return c.Staying() && c.Poolable() && !c.Warm() }),
	}
	queue := instances.Queue(func(c index.Class) bool { return c.Condition != index.Gone }, index.OlderFirst, false)
	for it := queue.Pop(); it != nil && len(status.Pool.Instances) < fleet.MaxPoolShown; it = queue.Pop() {
		status.Pool.Instances = append(status.Pool.Instances, r.describe(it))
	}
	if gravest.Severity() > cause.Waiting {
		r.step.Warn(cause.Cause{Code: cause.PoolTrouble}.For(gravest))
	}
}
