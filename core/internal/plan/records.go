package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// historyLimit is how many revisions are kept, apart from older ones that are still in use.
const historyLimit = 10

// keepRecords brings the ledger's memory of instances up to date, and drops what nothing needs any more.
// trusted says that the lists show all that earlier leaders left.
func (g *Group) keepRecords(trusted bool) {
	if trusted && g.providers.AllSound() && len(g.store.Intents()) == 0 {
		g.dropRevisions()
		g.dropScopes()
	}
	if trusted && g.providers.AllSound() && g.store.Reconfiguring() {
		g.dropFormer()
	}
	g.catchUp(false)
	for _, it := range g.index.In(index.Anywhere).All(func(c index.Class) bool { return c.JustStarted }) {
		if p := g.providers.Of(it.Scope); p != nil && p.Shows(g.store.Instance(it.Ref).StartedAt) {
			g.index.Record(it, func(known *fleet.InstanceRecord) { known.StartedAt = time.Time{} })
		}
	}
	for _, it := range g.index.Touched() {
		g.keepRecord(it)
	}
	g.index.Tick()
	if living := g.index.Count(counted); g.store.Changed() && (living > g.store.Living || trusted && living < g.store.Living) {
		g.store.Edit().Living = living
	}
}

func (g *Group) keepRecord(it *index.Instance) {
	known := g.store.Instance(it.Ref)
	if it.Condition == index.Gone && it.Start == nil && it.Removal == nil && !it.Reconfiguring && !it.HooksDue && it.Phase != index.Lost {
		// What a person has said about an instance, and that its hooks ran, must hold if it comes back.
		if known.Seen = (fleet.Subject{}); !it.Presumed() || !known.LostAt.IsZero() || known.Blank() {
			g.index.Forget(it)
			return
		}
		known.LostAt = g.step.Now
	}
	if it.Condition != index.Gone {
		known.LostAt = time.Time{}
	}
	if it.Serving() && !g.step.Now.Before(known.RebootedAt.Add(index.RebootMemory)) {
		known.Reboots, known.RebootedAt = 0, time.Time{}
	}
	if it.Revision != "" {
		known.Adopted = ""
	}
	switch {
	case it.Phase > index.Draining || g.store.Policy.Kind == fleet.Scaler && !g.store.HasDestroyHooks(""):
		known.Seen = fleet.Subject{}
	case it.Condition != index.Gone && it.Absence == nil:
		known.Seen = it.Subject()
	}
	g.index.Save(it, known)
}

// dropFormer ends a change in place, once no instance that exists or is coming can have an earlier value.
func (g *Group) dropFormer() {
	if g.index.Any(func(c index.Class) bool { return c.Stale && c.Exists() && c.Phase <= index.Draining }) ||
		slices.ContainsFunc(g.intentsOf(index.Working), func(intent *record.Intent) bool {
			return intent.Kind == fleet.Reconfiguration || intent.Kind == fleet.Launch && g.index.Unlisted(intent) > 0
		}) {
		return
	}
	for _, revision := range g.store.Revisions {
		if settled := *revision; len(settled.Former) > 0 {
			settled.Former = nil
			g.store.Edit().PutRevision(settled)
		}
	}
}

func (g *Group) dropRevisions() {
	excess := max(len(g.store.Revisions)-historyLimit, lo.CountBy(g.store.Revisions, g.store.Prunes))
	if excess <= 0 || g.index.In(index.Anywhere).Any(func(c index.Class) bool { return c.Exists() && (c.Retiring || c.Condition == index.Missing) }) {
		return
	}
	// A member that has yet to retire needs the hooks of its last revision.
	for name := range g.store.Members() {
		if g.index.Target.Slot(name) == nil {
			return
		}
	}
	// An instance needs the revision that it was made from, even if ignore_changes lets it count as current:
	// only that template can show that it still does after the next apply.
	old := slices.DeleteFunc(slices.Clone(g.store.Revisions[:excess]), func(r *fleet.Revision) bool {
		return r.Number != g.store.Target && r.Number != g.store.Stable && !g.index.InUse(r)
	})
	if len(old) < excess {
		g.store.Edit().Revisions = append(old, g.store.Revisions[excess:]...)
	}
}

// dropScopes stops listing a provider that the group has left.
func (g *Group) dropScopes() {
	for _, p := range g.providers.Listed {
		if g.index.Target.Uses(p.Name) || g.rollout().UnderWay() || p.ListedAt.Before(g.store.LastClosed.Add(p.Info.ListLag)) {
			continue
		}
		there := slices.DeleteFunc(g.index.In(index.Anywhere).All(anyClass), func(it *index.Instance) bool { return it.Scope != p.Scope })
		if len(g.store.Scopes) > 1 && !slices.ContainsFunc(there, func(it *index.Instance) bool { return it.Exists() || it.NeedsRemoval() }) {
			for _, it := range there {
				g.index.Forget(it)
			}
			scopes := maps.Clone(g.store.Scopes)
			delete(scopes, p.Name)
			g.store.Edit().Scopes = scopes
		}
	}
}
