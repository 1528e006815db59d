package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// line is one line of the history. It is formatted only if someone is to read it.
type line struct {
	at     moment
	format string
	args   []any
}

func (l line) text() string { return fmt.Sprintf(l.format, l.args...) }

func (w *world) note(format string, args ...any) {
	if w.ctx.Err() == nil {
		w.history = append(w.history, line{w.now(), format, args})
	}
}

// violate reports a promise that is broken just now, which ends the run.
func (w *world) violate(promise, format string, args ...any) {
	if w.ctx.Err() == nil {
		w.violateAt(w.now(), promise, format, args...)
		w.cancel()
	}
}

// violateAt keeps the earliest violation, since the later ones may only follow from it.
func (w *world) violateAt(at moment, promise, format string, args ...any) {
	if w.violation == nil || at < w.violation.at {
		w.violation = &line{at, promise + ": " + format, args}
	}
}

// tell returns the history up to the violation, if there is one, and the fleet as it was then.
func (w *world) tell() string {
	lines := slices.Clone(w.history)
	if v := w.violation; v != nil {
		lines = slices.DeleteFunc(lines, func(l line) bool { return l.at > v.at+time.Microsecond })
		for _, g := range w.groups {
			lines = append(lines, line{v.at, "then: %s is wanted %s", []any{g.name, g.wishAt(v.at)}})
			for _, m := range filter(g.everyMachine(), func(m *machine) bool { return m.createdAt <= v.at && v.at < m.goneAt }) {
				lines = append(lines, line{v.at, "then: %s", []any{m.describe(v.at)}})
			}
		}
		lines = append(lines, *v)
	}
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%9.3f  %s\n", l.at.Seconds(), l.text())
	}
	return text.String()
}

func (m *machine) describe(t moment) string {
	text := fmt.Sprint(m, " ", m.template, " is ", m.stateAt(t))
	for _, fact := range []struct {
		name  string
		holds bool
	}{
		{"sick", m.sick.cover(t)}, {"unready", m.unready.cover(t)}, {"busy", m.busy.cover(t)},
		{"impaired", m.impairedAt <= t}, {"unfinished", m.unfinished.cover(t)},
		{"unregistered", m.unregistered.cover(t)}, {"draining", m.draining.cover(t)}, {"unseen", m.unseen.cover(t)},
		{"protected", m.protected.cover(t)}, {"to be replaced", m.unwanted.cover(t)}, {"established", m.establishedAt <= t},
		{"waived", m.waivedAt <= t}, {"stray", m.stray}, {"hand-made", m.launch == nil},
		{"in the pool", m.inPool}, {"on standby", m.standby.cover(t)}, {"warned", m.warnedAt <= t},
	} {
		if fact.holds {
			text += ", " + fact.name
		}
	}
	return text
}

func brief(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
