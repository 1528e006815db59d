package intent

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// consoleAge is the age below which an instance that fails in service is still taken for a new one.
const consoleAge = time.Minute

// hasConsoleToSave reports a new instance that has failed. What it printed is often the only word on why.
func (d *Driver) hasConsoleToSave(it *index.Instance) bool {
	failed := it.Dead() || it.Failing() || it.MissedDeadline() || it.Vetoed
	young := it.New || it.Trial && it.Section == index.Working || d.Step.Now.Sub(it.LaunchedAt) < consoleAge
	return failed && young && !it.Ends() && d.Providers.Of(it.Scope).Abilities.Logs
}

// consoleSaved makes one try at saving the console that a removal names, and reports whether that is over.
func (d *Driver) consoleSaved(intent *record.Intent) bool {
	if !slices.Contains(intent.Instances, intent.Console) || !intent.Attempt(effect.ReadingLogs, "").EndedAt.IsZero() {
		return true
	}
	d.call(intent, effect.ReadingLogs, func(call effect.Call) effect.Effect {
		return effect.SaveConsole{Call: call, Subject: d.Store.Subject(intent, intent.Console)}
	})
	return false
}

// SaveLastWords asks for the console of a new instance that has gone by itself, which some providers keep for a
// while. One in a step is enough, since those that fail together tend to fail alike.
func (d *Driver) SaveLastWords(it *index.Instance) {
	if d.hasConsoleToSave(it) && !slices.ContainsFunc(d.Step.Effects, func(e effect.Effect) bool { _, is := e.(effect.SaveConsole); return is }) {
		call := effect.Call{Key: effect.Key{Action: effect.ReadingLogs, Instance: it.ID}, Provider: d.Providers.Of(it.Scope).Name}
		d.Step.Do(effect.SaveConsole{Call: call, Subject: it.Subject()})
	}
}
