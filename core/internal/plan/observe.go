package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/intent"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

// observe brings the index up to date, and reports whether every place that may hold an instance has been seen.
func (g *Group) observe(now time.Time, changes Changes) (surveyed bool) {
	g.step = step.Step{Now: now}
	before, edited, rebuild := g.store, changes.Stored != nil, false
	if edited {
		g.load(changes.Stored)
	}
	views := make(map[string]fleet.View, len(changes.Reports))
	for name, report := range changes.Reports {
		views[name], rebuild = report.View, rebuild || report.Abilities != g.providers.Views[name].Abilities
	}
	firstLook := len(g.store.Scopes) == 0
	surveyed = g.providers.Review(&g.step, &g.store, views)
	g.catchUp(rebuild || edited && (!g.index.Reads(&g.store) || !g.index.Reload(&before)))
	g.takeResults(changes.Progress, changes.Results)
	for _, p := range g.providers.Listed {
		if report := changes.Reports[p.Name]; g.providers.Of(p.Scope) == p {
			g.takeReport(p, report)
			rebuild = rebuild || report.Whole
		}
	}
	if edited || rebuild {
		g.recall()
	}
	for role, probes := range changes.Probes {
		for ref, probe := range probes {
			g.index.Probed(role, ref, probe)
		}
	}
	g.index.Tick()
	if !surveyed {
		return false
	}

	var gone []*index.Instance
	gone, g.doubted = budget.Absences(g.input(index.Working), &g.working.budget, g.takeover.unnamed())
	for _, it := range gone {
		presumed := *it.Instance
		presumed.State, presumed.Traits = instance.Gone, new(*it.Traits)
		presumed.Detail = ""
		g.rival.own(it.Launch)
		g.takeInstance(&presumed)
	}
	if firstLook {
		g.inheritSize()
	}
	g.step.Frozen = g.store.Frozen()
	if it := g.index.In(index.Anywhere).Oldest(func(c index.Class) bool { return c.Task == index.Upgrade }); it != nil {
		newer := it.About(cause.NewerTag)
		g.step.Frozen, newer.Detail = true, it.Revision
		g.step.Note(newer)
	}
	return true
}

// load takes over the group as the ledger has it.
func (g *Group) load(stored *fleet.Snapshot) {
	// An import or a release closes intents behind the planner's back, just as an earlier leader does.
	if g.store.Group == nil || !stored.LastClosed.Equal(g.store.LastClosed) {
		g.takeover = takeover{at: g.step.Now, lastChange: step.Earliest(stored.LastClosed, g.step.Now), expected: stored.Living, again: g.index != nil}
	}
	for _, closed := range g.store.Load(stored, g.store.Intents()) {
		intent.Cancel(&g.step, closed)
	}
	for _, open := range g.store.Intents() {
		if open.Stage != fleet.StagePrepare && open.InheritedAt.IsZero() && !open.Sent {
			open.InheritedAt = g.step.Now
		}
	}
}

// catchUp follows a change to the group's definition or revisions, which may have changed every instance's class.
func (g *Group) catchUp(rebuild bool) {
	if g.generation != g.store.Generation {
		g.working.backoff.Reset(g.change != g.store.Change)
		g.pool.backoff.Reset(g.change != g.store.Change)
		intent.StopChangedHooks(&g.step, &g.store)
		g.generation, g.change, g.changedAt = g.store.Generation, g.store.Change, g.step.Now
	}
	if !rebuild && !g.index.Outdated() {
		return
	}
	scopes := slices.Collect(maps.Values(g.store.Scopes))
	stays := func(it *index.Instance) bool {
		left := !slices.Contains(scopes, it.Scope) && g.providers.Of(it.Scope) == nil
		if left {
			it.StopProbes(&g.step)
		}
		return !left
	}
	switch {
	case g.index == nil:
		g.index = index.New(&g.step, &g.store, &g.providers, g.config.Self)
	case g.index.Reads(&g.store):
		g.index.Rebuild(stays)
	default: // a fork leaves the original's index as it is
		g.index = g.index.Copy(&g.step, &g.store, &g.providers, stays)
	}
	g.index.Tick()
}

func (g *Group) takeResults(progress []effect.Progress, results []effect.Result) {
	if len(progress)+len(results) == 0 {
		return
	}
	open := make(map[string]*record.Intent, len(g.store.Intents()))
	for _, intent := range g.store.Intents() {
		open[intent.ID] = intent
	}
	for _, news := range progress {
		if intent := open[news.Intent]; intent != nil {
			intent.Progressed(news)
		}
	}
	for _, result := range results {
		if intent := open[result.Intent]; intent != nil {
			intent.End(result)
			if result.Action == effect.Finishing || result.Action == effect.Destroying {
				g.index.Link(intent)
			}
		}
	}
}

func (g *Group) takeReport(p *provider.Provider, report fleet.Report) {
	g.takeover.listed(p)
	var unshown []*index.Instance
	if report.Whole {
		unshown = g.unshown(p, report)
	}
	for _, listed := range report.Instances {
		known := g.index.Find(listed.Ref)
		switch {
		case listed.Absence != nil && known != nil && known.Absence != nil:
		case listed.Absence != nil && known == nil && p.Shows(listed.Absence.Since):
		case known == nil:
			seen, it := g.store.Instance(listed.Ref).Seen.ID != "", g.takeInstance(listed)
			// What was destroyed long ago, or has only just been launched, makes up for nothing that lists lack.
			// One that the ledger last saw living has died since, and is accounted for.
			if (listed.State != instance.Gone && listed.State != instance.Stopping || seen) && !it.New && it.Removal == nil && it.Section == index.Working {
				g.takeover.found++
			}
			if !report.Whole && g.rival.strikes(it, &g.step, p.PollInterval, g.takeover.at) {
				g.store.Edit().Hold = &cause.Cause{Code: cause.Rival, ID: it.ID}
			}
		default:
			g.takeInstance(listed)
		}
	}
	for _, it := range unshown {
		absent := *it.Instance
		absent.Absence = &fleet.Absence{Since: p.ListedAt, List: p.Lists}
		g.index.Observe(&absent)
	}
}

// unshown returns the instances that a whole report is the first to lack.
func (g *Group) unshown(p *provider.Provider, report fleet.Report) []*index.Instance {
	earlier := g.index.In(index.Anywhere).All(func(c index.Class) bool { return !c.Absent && c.Condition != index.Gone })
	if len(earlier) == 0 {
		return nil
	}
	shown := make(map[string]bool, len(report.Instances))
	for _, listed := range report.Instances {
		shown[listed.ID] = true
	}
	return slices.DeleteFunc(earlier, func(it *index.Instance) bool { return it.Scope != p.Scope || shown[it.ID] })
}

// takeInstance takes in a word on an instance, and accounts for one that has gone unless Remuda removed it.
func (g *Group) takeInstance(listed *fleet.Instance) *index.Instance {
	before := g.index.Find(listed.Ref)
	existed, wasGone := before != nil && before.Exists(), before != nil && before.Condition == index.Gone
	noticed := before != nil && before.Notice == listed.Notice
	it := g.index.Observe(listed)
	if !noticed && it.Notice.Kind != "" {
		g.takeNotice(it)
	}
	if it.Condition != index.Gone || wasGone || it.Removal != nil || it.Phase == index.Ignored {
		return it
	}
	if existed {
		g.step.Announce(fleet.Warning, "lost", g.index.Ailment(it, cause.Ails))
	}
	if existed || it.Start != nil {
		g.driver(it.Section).Failed(it)
		g.driver(it.Section).SaveLastWords(it)
	}
	if g.store.Instance(it.Ref).Seen.ID != "" {
		g.input(it.Section).Backoff.Lost()
	}
	return it
}

// takeNotice has launches avoid a placement that the provider is taking instances back from.
func (g *Group) takeNotice(it *index.Instance) {
	if it.Living() {
		g.step.Announce(lo.Ternary(it.Urgency == index.Unwarned, fleet.Info, fleet.Warning), "notice", it.About(cause.Noticed).For(it.Warning()))
	}
	if it.Placement != nil && it.Urgency >= index.Advised {
		g.working.backoff.Warned(it.Placement.Name)
		g.pool.backoff.Warned(it.Placement.Name)
	}
}

// recall makes sure of the instances that the ledger knows to have been there.
func (g *Group) recall() {
	unseen := map[fleet.Ref]bool{}
	recall := func(ref fleet.Ref, last fleet.Subject) {
		if !unseen[ref] && g.index.Recall(ref, last) && counted(g.index.Find(ref).Class) {
			g.takeover.named++
		}
	}
	for _, intent := range g.store.Intents() {
		for _, id := range intent.Unseen {
			unseen[g.store.Ref(intent, id)] = true
		}
		for _, id := range intent.Instances {
			ref := g.store.Ref(intent, id)
			if intent.Stage == fleet.StageDestroy || intent.Stage == fleet.StageCleanup {
				unseen[ref] = true // its removal sees to it
			} else if intent.Stage != fleet.StageTag {
				recall(ref, cmp.Or(g.store.Instance(ref).Seen, g.store.Subject(intent, id)))
			}
		}
	}
	for ref, known := range g.store.Instances() {
		recall(ref, known.Seen)
	}
}
