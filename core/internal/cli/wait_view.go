package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// showProgress redraws a table on a terminal. Elsewhere it prints a line whenever a group's story changes.
func showProgress(p *display.Printer, began time.Time) func(await.Report) {
	if p.Terminal() {
		live := p.Live()
		return func(report await.Report) { live.Show(func(p *display.Printer) { drawProgress(p, report) }) }
	}
	said := map[string]string{}
	say := func(subject string, line func(now time.Time) string) {
		story := line(began.Add(fleet.MaxDuration.Std())) // the passing of time is no news
		if said[subject] != story && story != "" {
			p.Paragraph(display.Plain.Of(fmt.Sprintf("%7s  ", elapsed(began))), line(time.Now()))
		}
		said[subject] = story
	}
	return func(report await.Report) {
		for _, progress := range report.Groups {
			say(progress.Group, func(now time.Time) string { return describeProgress(progress, now) })
		}
		say("", func(time.Time) string { return describeTrouble(report) })
	}
}

func drawProgress(p *display.Printer, report await.Report) {
	p.Paragraph(display.Plain.Of(""), describeTrouble(report))
	groups := report.Groups
	if len(groups) > 20 { // the screen may not hold them all, so those with news go first
		done := report.With(await.Steady, await.Gone)
		groups = slices.Concat(report.With(await.Reverted, await.Superseded, await.Blocked, await.AwaitingPromotion), report.With(await.Waiting), done)
	}
	table := display.NewTable()
	for _, progress := range groups {
		table.Row(display.Bold.Of(progress.Group), progressBar(progress), progressWord(progress), describeCounts(progress), display.Faint.Of(progress.Detail))
	}
	p.Table(table)
	for _, progress := range groups {
		p.Paragraph(display.Bold.Of(progress.Group+": "), describeRelease(progress.Status, time.Now()))
	}
}

// progressBar is full only for a steady group, since the counts can all be met while the last
// replacement is still starting.
func progressBar(progress await.Progress) display.Text {
	status := progress.Status
	if status == nil || status.Phase == fleet.Destroying || progress.Outcome == await.Reverted {
		return display.Text{}
	}
	done, total := min(status.Healthy, status.UpToDate), status.Desired
	if status.Phase != fleet.Steady {
		total = max(total, done+1)
	}
	return phaseStyles[status.Phase].Of(display.Bar(done, total))
}

func progressWord(progress await.Progress) display.Text {
	switch outcome := progress.Outcome; {
	case outcome.Failed():
		return display.Red.Of(outcome)
	case outcome == await.Steady && progress.Status != nil && progress.Status.AwaitingStandby:
		return phaseText(progress.Status.Phase)
	case outcome == await.Steady || outcome == await.Gone:
		return display.Green.Of(outcome)
	case outcome == await.AwaitingPromotion:
		return display.Yellow.Of("awaiting promotion")
	case progress.Status == nil || progress.Status.Phase == fleet.Steady: // but not yet at the goal
		return display.Cyan.Of("checking")
	default:
		return phaseText(progress.Status.Phase)
	}
}

func describeCounts(progress await.Progress) string {
	status := progress.Status
	// Just after a revert, the counts may still be those of the revision that failed.
	if status == nil || progress.Outcome == await.Gone || progress.Outcome == await.Reverted {
		return ""
	}
	if !status.Counted() {
		return notObserved
	}
	if status.Phase == fleet.Destroying {
		return fmt.Sprintf("%d running", status.Running)
	}
	counts := outOf(status.Healthy, status.Desired, "healthy") + besidesUnprobed(*status)
	if status.Rollout != nil || status.UpToDate < min(status.Running, status.Desired) {
		counts += ", " + outOf(status.UpToDate, status.Desired, "up to date")
	}
	return counts
}

// outOf is a fraction only where that reads as one: a surge or a scale-in has more than it needs.
func outOf(have, want int, quality string) string {
	if have > want {
		return fmt.Sprintf("%d %s (%d desired)", have, quality, want)
	}
	return fraction(have, want) + " " + quality
}

func describeProgress(progress await.Progress, now time.Time) string {
	line := progress.Group + ": " + progressWord(progress).String()
	if counts := describeCounts(progress); counts != "" {
		line += ", " + counts
	}
	if progress.Detail != "" {
		line += ": " + progress.Detail
	}
	if release := describeRelease(progress.Status, now); release != "" {
		line += " [" + release + "]"
	}
	return line
}

func describeTrouble(report await.Report) string {
	if report.Trouble == "" {
		return ""
	}
	cause, _, _ := strings.Cut(report.Trouble, "\n")
	return "still trying: " + cause
}

func elapsed(since time.Time) string {
	return time.Since(since).Round(100 * time.Millisecond).String()
}
