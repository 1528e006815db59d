package budget

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

const (
	// confirmingPolls is how many more polls must agree that much of a group has dropped out of lists.
	confirmingPolls = 2
	// minAppearance is the least time that a created instance gets to show up in a list.
	minAppearance = 10 * time.Minute
)

// Absences decides which of the instances that have dropped out of lists are gone.
// Those that it doubts are the ones that would be, but for G10. unnamed is how many more a new leader lacks.
func Absences(in Input, memory *Memory, unnamed int) (gone []*index.Instance, doubted map[fleet.Ref]bool) {
	missing := in.Index.In(index.Anywhere).All(func(c index.Class) bool { return c.Absent && c.Condition != index.Gone })
	// The doubt outlasts the numbers that raised it: replacing some of the missing must not end it for the rest.
	before := memory.missingTogether
	if memory.missingTogether = nil; len(missing) == 0 {
		return nil, nil
	}
	// The pool is weighed by itself, so that a large one hides no loss among the rest.
	count, of := lacking(in.Index.In(index.Working|index.Standby), unnamed)
	mass := tooMany(in.Store.Policy, count, of)
	poolCount, poolOf := lacking(in.Index.In(index.Pool), 0)
	poolMass := tooMany(in.Store.Policy, poolCount, poolOf)

	doubted, memory.missingTogether = map[fleet.Ref]bool{}, map[fleet.Ref]bool{}
	recheck := effect.Recheck{}
	for _, it := range missing {
		p, since := in.Providers.Of(it.Scope), it.Absence.Since
		lagged := p.Shows(since)
		switch {
		case it.Phase == index.Destroying && it.Removal.Stage == fleet.StageDestroy:
			// A short list must not spare it a destroy that the provider has yet to accept.
		case (mass || poolMass && it.Section == index.Pool || before[it.Ref]) && it.Living() && it.Urgency != index.Imminent && !pollsAgree(p, *it.Absence):
			if doubted[it.Ref], memory.missingTogether[it.Ref] = true, true; it.Section != index.Pool {
				in.Step.Note(cause.Cause{Code: cause.ManyMissing, Count: count, Of: of, Provider: p.Name})
			}
		case it.Section == index.Standby && !in.Step.Reached(since.Add(in.Index.Grace(it))):
			// It is not probed, so it is given the time of one that answers.
		case it.Check != nil && it.Probe.CheckedAt.Before(since):
			doubted[it.Ref] = it.Probe.Failures == 0
			recheck.Since, recheck.Only = step.Latest(recheck.Since, since), append(recheck.Only, it.Ref)
		case it.Check != nil && it.Probe.Failures == 0 && !in.Step.Reached(since.Add(it.Check.Grace.Std())):
			// It is only given time, since its address may have gone to another machine.
			doubted[it.Ref] = true
			doubt := it.About(cause.MissingButAnswers)
			doubt.At = since.Add(it.Check.Grace.Std())
			in.Step.Note(doubt)
		case lagged:
			gone = append(gone, it)
		}
	}
	if len(recheck.Only) > 0 {
		in.Step.Do(recheck)
	}
	return gone, doubted
}

// Shortfall says why a new leader must wait, if its lists lack much of what its predecessor last counted.
// unnamed is how many of those the ledger does not name, and first holds when each provider was first listed.
// Once doubted, it waits until none is lacking or the polls agree.
func Shortfall(in Input, unnamed int, doubted bool, first map[string]fleet.Absence) cause.Cause {
	if unnamed == 0 {
		return cause.Cause{} // Absences sees to the others
	}
	if short, of := lacking(in.Index.Set, unnamed); doubted || tooMany(in.Store.Policy, short, of) {
		for _, p := range in.Providers.Listed {
			if since, known := first[p.Name]; known && !pollsAgree(p, since) {
				return cause.Cause{Code: cause.ManyMissing, Count: short, Of: of, Provider: p.Name}
			}
		}
	}
	return cause.Cause{}
}

// lacking returns how many instances lists lack, and of how many.
func lacking(among index.Set, unnamed int) (count, of int) {
	unexplained := func(c index.Class) bool { return c.Living() && c.Absent && c.Urgency != index.Imminent }
	return unnamed + among.Count(unexplained), unnamed + among.Count(index.Class.Living)
}

// GivesUp reports whether instances that a launch created, and that no list has shown, may be destroyed by
// their IDs. They cover for no other, so that takes only time: until the given deadline.
func GivesUp(in Input, launch *record.Intent) (_ bool, deadline time.Time) {
	p := in.Providers.Named(launch.Provider)
	deadline = launch.StageAt.Add(max(minAppearance, 2*p.Info.ListLag))
	return !in.Step.Frozen && in.Providers.AllSound() && (in.Store.Life == fleet.Leaving || p.ListedSince(deadline)), deadline
}

// pollsAgree goes by time too, since lists that are asked for may follow each other within milliseconds.
func pollsAgree(p *provider.Provider, absence fleet.Absence) bool {
	return p.ListedSince(absence.Since.Add(time.Duration(confirmingPolls)*p.PollInterval)) && p.Lists >= absence.List+confirmingPolls
}
