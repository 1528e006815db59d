package cli

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// staleAfter is the age from which an observation's age is worth showing beside a phase that is known.
const staleAfter = time.Minute

const notObserved = "not observed yet"

var (
	phaseStyles = map[fleet.Phase]display.Style{
		fleet.Steady: display.Green, fleet.Converging: display.Cyan, fleet.Updating: display.Cyan,
		fleet.Paused: display.Yellow, fleet.Destroying: display.Yellow, fleet.Unknown: display.Yellow,
		fleet.Blocked: display.Red,
	}
	healthStyles = map[fleet.Health]display.Style{
		fleet.Healthy: display.Green, fleet.Starting: display.Cyan, fleet.Unhealthy: display.Red,
		fleet.HealthUnknown: display.Yellow,
	}
)

func phaseText(phase fleet.Phase) display.Text    { return phaseStyles[phase].Of(phase) }
func healthText(health fleet.Health) display.Text { return healthStyles[health].Of(health) }

func drawHeadline(p *display.Printer, status fleet.ClusterStatus) {
	switch status.Leader {
	case "":
		p.Line("Cluster %s has %s (answered by %s)", display.Bold.Of(status.Cluster), display.Red.Of("no known leader"), status.Core)
	case status.Core:
		p.Line("Cluster %s, led by %s", display.Bold.Of(status.Cluster), status.Leader)
	default:
		p.Line("Cluster %s, led by %s (answered by %s)", display.Bold.Of(status.Cluster), status.Leader, status.Core)
	}
	p.Paragraph(display.Red.Of("Problem: "), status.Problem)
	for _, warning := range status.Warnings {
		p.Paragraph(display.Yellow.Of("Warning: "), warning)
	}
	p.Line("")
}

func drawCluster(p *display.Printer, status fleet.ClusterStatus, now time.Time) {
	drawHeadline(p, status)
	if len(status.Groups) == 0 && status.Problem != "" {
		p.Line("This core knows of no groups.")
		return
	}
	if len(status.Groups) == 0 {
		p.Line("No groups. Add a group block to your file, then run `remuda apply`.")
		return
	}
	table := display.NewTable("GROUP", "KIND", "PHASE", "HEALTHY", "UP-TO-DATE", "REVISION", "OBSERVED", "REASON")
	for _, group := range status.Groups {
		observed := ""
		if isStale(group, now) {
			observed = ago(group.ObservedAt, now)
		}
		table.Row(group.Name, group.Kind, phaseText(group.Phase), countCell(group.Healthy, group),
			countCell(group.UpToDate, group), group.Revision, display.Yellow.Of(observed), reasonCell(group))
	}
	p.Table(table)
	for _, group := range status.Groups {
		if group.Failure != nil {
			p.Paragraph(display.Red.Of("Failure: "), group.Name+": "+group.Failure.Message)
		}
		for _, warning := range group.Warnings {
			p.Paragraph(display.Yellow.Of("Warning: "), group.Name+": "+warning)
		}
	}
}

// reasonCell keeps a group that is steady again after a revert from looking like any other.
func reasonCell(group fleet.GroupStatus) display.Text {
	if group.Reason == "" && group.Failure != nil {
		return display.Red.Of(fmt.Sprintf("revision %d failed", group.Failure.Revision))
	}
	return display.Plain.Of(group.Reason)
}

func drawGroup(p *display.Printer, group fleet.GroupStatus, now time.Time) {
	drawSummary(p, group, now)
	drawPlacements(p, group.Placements, now)
	drawIntents(p, group, now)
	drawInstances(p, group.Instances, now)
}

// drawLargeGroup is given only the exceptions among the instances, and perhaps not all of those.
func drawLargeGroup(p *display.Printer, group fleet.GroupStatus, now time.Time) {
	exceptions := len(group.Instances)
	group.Instances = group.Instances[:min(exceptions, maxListed)]
	drawGroup(p, group, now)
	note := "The instances that are not listed are healthy and in service."
	switch {
	case exceptions == 0:
		note = fmt.Sprintf("All %d instances are healthy and in service.", group.Running)
	case exceptions > maxListed:
		note = fmt.Sprintf("These are the first %d instances that are not healthy, out of service or protected.", maxListed)
	}
	p.Line("")
	p.Paragraph(display.Plain.Of(""), fmt.Sprintf("%s `remuda status %s --all` lists every one.", note, group.Name))
}

func drawSummary(p *display.Printer, group fleet.GroupStatus, now time.Time) {
	p.Line("%s is %s: %s at revision %s", display.Bold.Of(group.Name), phaseText(group.Phase), group.Kind, group.Revision)
	fact := func(style display.Style, label, text string) {
		p.Paragraph(style.Of(fmt.Sprintf("  %-13s", label)), text)
	}
	fact(display.Faint, "Reason", withCode(group.Reason, group.ReasonCode))
	fact(display.Faint, "Instances", describeInstances(group))
	if pool := group.Pool; pool != nil {
		fact(display.Faint, "Warm pool", fmt.Sprintf("%d desired, %d ready to start, %d warming", pool.Size, group.Warm, pool.Warming))
	}
	fact(display.Faint, "Formerly", strings.Join(group.FormerNames, ", "))
	if group.Tag != "" {
		fact(display.Faint, "Tag", describeTag(group.Tag))
	}
	fact(display.Faint, "Size", group.SizeReason)
	if rollout := group.Rollout; rollout != nil {
		fact(display.Faint, "Rollout", describeRollout(*rollout))
		fact(display.Faint, "Waves", describeWaves(rollout.WaveStatus))
		fact(display.Faint, "Now at", describeWave(rollout.WaveStatus, now))
		for _, gate := range rollout.Gates {
			text := describeGate(gate)
			if reading := gate.Reading; reading != nil {
				text = strings.Join(lo.Compact([]string{text + ", " + ago(reading.At, now), reading.Detail}), ": ")
			}
			fact(display.Faint, "Gate", text)
		}
	}
	if group.Failure != nil {
		fact(display.Red, "Failure", group.Failure.Message)
	}
	if isStale(group, now) {
		fact(display.Yellow, "Observed", ago(group.ObservedAt, now))
	}
	for i, warning := range group.Warnings {
		fact(display.Yellow, "Warning", withCode(warning, lo.NthOrEmpty(group.WarningCodes, i)))
	}
}

func describeInstances(group fleet.GroupStatus) string {
	if !group.Counted() {
		return fmt.Sprintf("%d desired, %s", group.Desired, notObserved)
	}
	return fmt.Sprintf("%d desired, %d running, %d healthy%s, %d up to date",
		group.Desired, group.Running, group.Healthy, besidesUnprobed(group), group.UpToDate)
}

func besidesUnprobed(group fleet.GroupStatus) string {
	if group.Unprobed == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", group.Unprobed, notObserved)
}

// withCode adds the code by which the manual lists a cause. An older core sends none.
func withCode(text string, code cause.Code) string {
	if code == "" {
		return text
	}
	return text + " [" + string(code) + "]"
}

func drawPlacements(p *display.Printer, placements []fleet.PlacementStatus, now time.Time) {
	table := display.NewTable("PLACEMENT", "PROVIDER", "PRIORITY", "INSTANCES", "RETRY-IN", "PROBLEM")
	for _, placement := range placements {
		retry := ""
		if placement.RestsUntil.After(now) {
			retry = display.Age(placement.RestsUntil.Sub(now))
		}
		table.Row(placement.Name, placement.Provider, placement.Priority, placement.Instances, retry, display.Yellow.Of(placement.Problem))
	}
	p.Section(table)
}

func drawIntents(p *display.Printer, group fleet.GroupStatus, now time.Time) {
	table := display.NewTable("INTENT", "KIND", "STAGE", "FOR", "COUNT", "AGE", "WAITING")
	for i, intent := range group.AllIntents() {
		if i >= len(group.Intents) {
			intent.Slot = strings.TrimSpace("pool " + intent.Slot)
		}
		table.Row(intent.ID, intent.Kind, intent.Stage, intent.Slot, intent.Count, age(intent.CreatedAt, now), intent.Waiting)
	}
	p.Section(table)
}

func drawInstances(p *display.Printer, instances []fleet.InstanceStatus, now time.Time) {
	table := display.NewTable("ID", "MEMBER", "PLACEMENT", "ADDRESS", "STATE", "HEALTH", "REVISION", "AGE", "NOTE")
	for _, instance := range instances {
		note := strings.Join(lo.Compact([]string{
			lo.Ternary(instance.Leader, "leader", ""), lo.Ternary(instance.Busy, "busy", ""), lo.Ternary(instance.Protected, "protected", ""), instance.Detail,
		}), "; ")
		table.Row(instance.ID, instance.Member, instance.Placement, hostPort(instance.Address, instance.Port), instance.State,
			healthText(instance.Health), cmp.Or(unlessZero(instance.Revision), "?"), age(instance.LaunchedAt, now), note)
	}
	p.Section(table)
}

func isStale(group fleet.GroupStatus, now time.Time) bool {
	return group.Phase == fleet.Unknown || now.Sub(group.ObservedAt) > staleAfter
}

func fraction(part, whole int) string { return fmt.Sprintf("%d/%d", part, whole) }

// countCell is a fraction of the desired size only where that reads as one.
func countCell(count int, group fleet.GroupStatus) string {
	switch {
	case !group.Counted():
		return fmt.Sprintf("?/%d", group.Desired)
	case group.Phase == fleet.Destroying:
		return strconv.Itoa(count)
	case count > group.Desired:
		return fmt.Sprintf("%d (%d desired)", count, group.Desired)
	default:
		return fraction(count, group.Desired)
	}
}

func unlessZero[N int | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func hostPort(address string, port int) string {
	if address == "" || port == 0 {
		return address
	}
	return net.JoinHostPort(address, strconv.Itoa(port))
}

func age(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	return display.Age(now.Sub(then))
}

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return age(then, now) + " ago"
}
