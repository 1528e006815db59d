package access

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Seen returns the items whose groups the grant reaches.
func Seen[T any](g Grant, items []T, groupOf func(T) string) []T {
	if !g.Limited() {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !g.Sees(groupOf(item)) })
}

// SeesAll reports whether the grant reaches every one of some groups.
func (g Grant) SeesAll(groups []string) bool { return lo.EveryBy(groups, g.Sees) }

// Among returns the names that the grant reaches.
func (g Grant) Among(names []string) []string {
	return Seen(g, names, func(name string) string { return name })
}

// betrays reports a text that names a group which the grant does not reach.
func (g Grant) betrays(text string, mentions []string) bool {
	return slices.ContainsFunc(mentions, func(name string) bool { return !g.Sees(name) && strings.Contains(text, name) })
}

// Status returns a status without the groups that the grant does not reach.
func (g Grant) Status(status fleet.ClusterStatus) fleet.ClusterStatus {
	if g.Limited() {
		status.Groups = Seen(g, status.Groups, func(group fleet.GroupStatus) string { return group.Name })
		for i, group := range status.Groups {
			status.Groups[i] = g.Group(group)
		}
	}
	return status
}

// Group returns a group's status with nothing in it about the groups that the grant does not reach.
func (g Grant) Group(status fleet.GroupStatus) fleet.GroupStatus {
	if g.betrays(status.Reason, status.Mentions) {
		status.Reason, status.ReasonCode = "it waits for a group that your token does not reach", ""
	}
	status.Mentions, status.DependsOn = g.Among(status.Mentions), g.Among(status.DependsOn)
	if waits := status.WaitsFor; waits != nil {
		status.WaitsFor = &fleet.WaitStatus{Groups: g.Among(waits.Groups), Canary: lo.Ternary(g.Sees(waits.Canary), waits.Canary, "")}
	}
	return status
}

// Events returns the events of the groups that the grant reaches, whatever those were called at the time.
func (g Grant) Events(events []fleet.Event, names fleet.Names) []fleet.Event {
	if !g.Limited() {
		return events
	}
	events = Seen(g, events, func(event fleet.Event) string { return names.Now(event.Group, event.Tag) })
	for i, event := range events {
		if g.betrays(event.Message, event.Mentions) {
			events[i].Message = event.Type + ": this concerns a group that your token does not reach"
		}
		events[i].Mentions = g.Among(event.Mentions)
	}
	return events
}

// Audit is like Events, for the audit trail.
func (g Grant) Audit(entries []fleet.AuditEntry, names fleet.Names) []fleet.AuditEntry {
	if !g.Limited() {
		return entries
	}
	entries = Seen(g, entries, func(entry fleet.AuditEntry) string { return names.Now(entry.Group, entry.Tag) })
	for i, entry := range entries {
		entries[i].Diff = g.diff(entry.Diff)
	}
	return entries
}

// Preview returns a plan with nothing in it about the groups that the grant does not reach.
func (g Grant) Preview(preview fleet.Preview) fleet.Preview {
	if !g.Limited() {
		return preview
	}
	preview.Basis, preview.Kept = "", g.Among(preview.Kept) // the basis covers every group, and only an apply needs it
	preview.Stages = lo.FilterMap(preview.Stages, func(stage []string, _ int) ([]string, bool) {
		stage = g.Among(stage)
		return stage, len(stage) > 0
	})
	preview.Groups = lo.Map(preview.Groups, func(group fleet.GroupPreview, _ int) fleet.GroupPreview {
		group.WaitsFor, group.Diff = g.Among(group.WaitsFor), g.diff(group.Diff)
		return group
	})
	return preview
}

// listedName matches a name in a list that may have been cut short.
var listedName = regexp.MustCompile(`[^][",.… ]+`)

func (g Grant) diff(diff []fleet.Difference) []fleet.Difference {
	hide := func(name string) string { return lo.Ternary(g.Sees(name), name, "(hidden)") }
	return lo.Map(diff, func(d fleet.Difference, _ int) fleet.Difference {
		if d.Path == "depends_on" {
			d.Old, d.New = listedName.ReplaceAllStringFunc(d.Old, hide), listedName.ReplaceAllStringFunc(d.New, hide)
		}
		return d
	})
}
