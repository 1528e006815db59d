package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	// maxWaiting is how many notifications may wait for one receiver before the later ones are folded.
	maxWaiting = 100
	// maxTallies is how many pairs of type and group a summary lists. The rest are counted by type alone.
	maxTallies   = 20
	maxLastBytes = 200

	summaryType = "summary"
)

// bounded keeps the oldest of too many notifications, and folds the rest into one.
func bounded(waiting []fleet.Notification) []fleet.Notification {
	if len(waiting) <= maxWaiting {
		return waiting
	}
	const kept = burst - 1
	return append(slices.Clip(waiting[:kept]), fold(waiting[kept:]))
}

// fold returns a summary that stands for notifications to one receiver, of which some may be summaries.
func fold(many []fleet.Notification) fleet.Notification {
	last := many[len(many)-1]
	summary := fleet.Notification{Receiver: last.Receiver, Event: fleet.Event{
		ID: strings.TrimSuffix(last.Event.ID, "-"+summaryType) + "-" + summaryType, Time: last.Event.Time, Level: fleet.Info, Type: summaryType,
	}}
	total := 0
	for _, n := range many {
		if n.Event.Level == fleet.Warning {
			summary.Event.Level = fleet.Warning
		}
		tallies := n.Folded
		if tallies == nil {
			tallies = []fleet.EventTally{{Type: n.Event.Type, Group: n.Event.Group, Count: 1, Last: fleet.Clip(n.Event.Message, maxLastBytes)}}
		}
		for _, tally := range tallies {
			summary.Folded, total = count(summary.Folded, tally), total+tally.Count
		}
	}
	lines := []string{fmt.Sprintf("this summary stands for %d of the events that `remuda events` shows", total)}
	for _, tally := range summary.Folded {
		lines = append(lines, fmt.Sprintf("%d × %s in %s; the last: %s", tally.Count, tally.Type, cmp.Or(tally.Group, "the cluster"), tally.Last))
	}
	summary.Event.Message = strings.Join(lines, "\n")
	return summary
}

func count(tallies []fleet.EventTally, more fleet.EventTally) []fleet.EventTally {
	like := func(tally fleet.EventTally) bool { return tally.Type == more.Type && tally.Group == more.Group }
	if len(tallies) >= maxTallies && !slices.ContainsFunc(tallies, like) {
		more.Group = ""
	}
	i := slices.IndexFunc(tallies, like)
	if i < 0 {
		return append(tallies, more)
	}
	tallies[i].Count, tallies[i].Last = tallies[i].Count+more.Count, more.Last
	return tallies
}
