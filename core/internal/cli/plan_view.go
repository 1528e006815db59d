package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// namesShown is how many IDs or names a line of a plan lists. JSON has them all.
const namesShown = 8

var actionSymbols = map[fleet.Action]display.Text{
	fleet.ActionCreate:  display.Green.Of("+"),
	fleet.ActionAdopt:   display.Cyan.Of("<"),
	fleet.ActionUpdate:  display.Yellow.Of("~"),
	fleet.ActionReplace: display.Yellow.Of("±"),
	fleet.ActionDestroy: display.Red.Of("-"),
	fleet.ActionStart:   display.Green.Of(">"),
	fleet.ActionStop:    display.Yellow.Of("<"),
	fleet.ActionReboot:  display.Yellow.Of("~"),
	fleet.ActionStandby: display.Yellow.Of("~"),
	fleet.ActionNone:    display.Faint.Of("="),
}

func drawPreview(p *display.Printer, preview fleet.Preview) {
	for _, group := range preview.Groups {
		if worthShowing(group) {
			p.Line("%s %s (%s): %s", actionSymbols[group.Action], display.Bold.Of(group.Name), group.Kind, actionOf(group))
			drawGroupDetails(p, group)
		}
	}
	if len(preview.Kept) > 0 {
		p.Line("Not in these files, and kept (--prune would destroy them): %s\n", someOf(preview.Kept))
	}
	if !preview.Changed {
		p.Line("%s The ledger already holds what the files ask for.", display.Green.Of("No changes."))
		return
	}
	groups, instances := tallies(preview)
	p.Paragraph(display.Bold.Of("Order:     "), describeStages(preview.Stages))
	p.Line("%s %s", display.Bold.Of("Groups:   "), groups)
	p.Line("%s %s", display.Bold.Of("Instances:"), instances)
}

func describeStages(stages [][]string) string {
	if len(stages) < 2 {
		return ""
	}
	return strings.Join(lo.Map(stages, func(stage []string, _ int) string { return someOf(stage) }), "; then ")
}

func worthShowing(group fleet.GroupPreview) bool {
	return group.Action != fleet.ActionNone || len(group.Instances) > 0 || len(group.Warnings) > 0 || group.SizeReason != ""
}

func actionOf(group fleet.GroupPreview) string {
	if group.Action == fleet.ActionNone {
		return "unchanged"
	}
	if group.MovedFrom != "" {
		return "rename from " + group.MovedFrom + lo.Ternary(len(group.Diff) > 0, ", and "+string(group.Action), "")
	}
	return string(group.Action)
}

// tallies sums up what happens to the groups, and to their instances.
func tallies(preview fleet.Preview) (string, string) {
	groups, instances := map[fleet.Action]int{}, map[fleet.Action]int{}
	for _, group := range preview.Groups {
		groups[group.Action]++
		for _, change := range group.Instances {
			instances[change.Action] += change.Count
		}
		if pool := group.Pool; pool != nil {
			instances[fleet.ActionCreate] += max(pool.Size-pool.Holds, 0)
			instances[fleet.ActionDestroy] += max(pool.Holds-pool.Size, 0)
			instances[fleet.ActionReplace] += min(pool.Outdated, pool.Size)
		}
	}
	return tally(groups), tally(instances)
}

func drawGroupDetails(p *display.Printer, group fleet.GroupPreview) {
	if group.Tag != "" && (group.MovedFrom != "" || group.Action == fleet.ActionCreate) {
		p.Paragraph(display.Faint.Of("    Tag: "), describeTag(group.Tag))
	}
	if group.SizeReason != "" {
		p.Line("    size %s: %s", group.Size, group.SizeReason)
	}
	drawDiff(p, group.Diff)
	if len(group.Diff) > 0 && len(group.Instances) > 0 {
		p.Line("")
	}
	for _, change := range group.Instances {
		p.Line("    %s %s", actionSymbols[change.Action], describeChange(change, group.Kind))
	}
	for _, data := range lo.Uniq(lo.Map(group.Instances, func(change fleet.InstanceChange, _ int) string { return change.Data })) {
		p.Paragraph(display.Yellow.Of("    Data: "), data)
	}
	p.Paragraph(display.Faint.Of("    Waits for: "), someOf(group.WaitsFor))
	p.Paragraph(display.Faint.Of("    Warm pool: "), describePoolChange(group.Pool))
	if len(group.Order) > 1 {
		order := slices.Clone(group.Order)
		if i := slices.Index(order, group.Leader); i >= 0 {
			order[i] += " (leader)"
		}
		p.Paragraph(display.Faint.Of("    Order: "), strings.Join(order, ", "))
	}
	if rollout := group.Rollout; rollout != nil {
		p.Paragraph(display.Faint.Of("    Waves: "), describeWaves(rollout.WaveStatus))
		if rollout.Wave > 1 || !rollout.BakeEndsAt.IsZero() {
			p.Paragraph(display.Faint.Of("    Now at: "), describeWave(rollout.WaveStatus, time.Now()))
		}
		for _, gate := range rollout.Gates {
			p.Paragraph(display.Faint.Of("    Gate: "), strings.TrimSuffix(describeGate(gate), ": "+unread))
		}
	}
	for _, warning := range group.Warnings {
		p.Paragraph(display.Yellow.Of("    Warning: "), warning)
	}
	p.Line("")
}

func describeTag(tag string) string { return "its providers know it as " + tag }

func describeChange(change fleet.InstanceChange, kind fleet.Kind) string {
	subject := display.Count(change.Count, "instance")
	if change.Slot != "" && kind == fleet.Quorum {
		subject = "member " + change.Slot
	} else if change.Slot != "" {
		subject += " in " + change.Slot
	}
	if len(change.IDs) > 0 {
		subject += " (" + someOf(change.IDs) + ")"
	} else if change.Count == 0 {
		subject += ", which has no instance"
	}
	// The planner words a reason for one instance, and then gathers those that share it.
	why := change.Why
	if rest, ok := strings.CutPrefix(why, "it "); ok && change.Count > 1 {
		why = "each " + rest
	}
	return fmt.Sprintf("%s %s: %s", change.Action, subject, why)
}

func describePoolChange(pool *fleet.PoolPreview) string {
	if pool == nil {
		return ""
	}
	var parts []string
	if pool.Holds != pool.Size {
		parts = append(parts, fmt.Sprintf("goes from %d to %s", pool.Holds, display.Count(pool.Size, "instance")))
	}
	if replaced := min(pool.Outdated, pool.Size); replaced > 0 {
		parts = append(parts, display.Count(replaced, "instance")+" to replace once the revision is proven")
	}
	return strings.Join(parts, "; ")
}

func drawDiff(p *display.Printer, diff []fleet.Difference) {
	for _, difference := range diff {
		drawDifference(p, difference)
	}
}

func drawDifference(p *display.Printer, difference fleet.Difference) {
	scope := display.Faint.Of("")
	if len(difference.Slots) > 0 {
		scope = display.Faint.Of("  (" + someOf(difference.Slots) + ")")
	}
	before, after := display.Red.Of(difference.Old), display.Green.Of(difference.New)
	switch {
	case difference.Old == "":
		p.Line("    %s %s = %s%s", actionSymbols[fleet.ActionCreate], difference.Path, after, scope)
	case difference.New == "":
		p.Line("    %s %s = %s%s", actionSymbols[fleet.ActionDestroy], difference.Path, before, scope)
	default:
		p.Line("    %s %s = %s -> %s%s", actionSymbols[fleet.ActionUpdate], difference.Path, before, after, scope)
	}
}

func tally(counts map[fleet.Action]int) string {
	var parts []string
	for _, action := range []fleet.Action{
		fleet.ActionCreate, fleet.ActionStart, fleet.ActionAdopt, fleet.ActionUpdate, fleet.ActionReboot, fleet.ActionStandby,
		fleet.ActionReplace, fleet.ActionStop, fleet.ActionDestroy,
	} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if counts[fleet.ActionNone] > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", counts[fleet.ActionNone]))
	}
	if len(parts) == 0 {
		return "none affected"
	}
	return strings.Join(parts, ", ")
}

func someOf(names []string) string {
	if len(names) <= namesShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}
