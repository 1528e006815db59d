package mock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

const consoleTime = "2006-01-02T15:04:05.000Z"

// console tells a machine's history until now. A later one starts with the same text.
func (m *machine) console(now time.Time) []byte {
	var history []*condition
	for c := m.condition; c != nil; c = c.prior {
		history = append(history, c)
	}
	slices.Reverse(history)

	var text []byte
	say := func(at time.Time, words string) {
		if words != "" {
			text = fmt.Appendf(text, "%s %s\n", at.Format(consoleTime), strings.TrimSuffix(words, "\n"))
		}
	}
	for i, c := range history {
		say(c.since, c.remark)
		if c.booted {
			say(c.since, m.model.Value().console)
			if c.impaired {
				say(c.since, failingCheck)
			}
		}
		until := now
		if i+1 < len(history) {
			until = history[i+1].since
		}
		for _, event := range c.outlook() {
			// What is due at the very moment of a change was told before it, unless the change brought it on.
			told := !event.at.After(c.since) && c.prior != nil && slices.Contains(c.prior.outlook(), event)
			if !told && !event.at.After(until) {
				say(event.at, event.words)
			}
		}
	}
	return text
}

type happening struct {
	at    time.Time
	words string
}

// outlook returns, in order, what happens to a machine in this condition as time passes.
func (c *condition) outlook() (events []happening) {
	switch {
	case c.killed:
		return nil
	case c.destroyed():
		events = append(events, happening{c.goneAt, "destroyed"})
	case c.power == poweredOn:
		events = append(events, happening{c.settledAt, "running"})
	case c.power != preempted:
		events = append(events, happening{c.settledAt, stopDetails[c.power]})
	}
	if c.notice != nil && c.notice.Kind == instance.Termination {
		events = append(events, happening{c.notice.At, reclaimed})
	} else if c.notice != nil && c.notice.Kind == instance.Maintenance {
		events = append(events, happening{c.notice.At, "maintained by the cloud"})
	}
	slices.SortStableFunc(events, func(a, b happening) int { return a.at.Compare(b.at) })
	return slices.DeleteFunc(events, func(e happening) bool {
		return e.at.Before(c.since) || c.goneBy(e.at.Add(-time.Nanosecond))
	})
}
