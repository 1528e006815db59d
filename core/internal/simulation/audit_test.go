package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	// caretaker moves the ledger, changes its keys and has leaders step down.
	caretaker = fleet.Author{Actor: "caretaker"}
	// These have the manual's names.
	reverting = act{fleet.Author{Actor: "auto-revert"}, "revert"}
	resizing  = act{fleet.Author{Actor: "autoscaler"}, "autoscale"}
	// relaying leaves no entry, but spoils a saved plan.
	relaying = act{action: "relay"}
)

type act struct {
	fleet.Author
	action string
}

// deed is a request, or a change that status has shown Remuda to make by itself.
type deed struct {
	act
	group  *group
	window span
	// done and undecided are both false for a request that changed nothing.
	done, undecided bool
}

func (d *deed) String() string {
	return fmt.Sprintf("%s's %s in %s at %.3f (%s)", d.Actor, d.action, d.group.name, d.window.from.Seconds(), d.Message)
}

// sign gives the next request an author, and a message that no other has. It returns a deed for each group.
func (u *user) sign(what string, groups ...*group) (deeds []*deed) {
	n := len(u.team.deeds)
	action, _, _ := strings.Cut(what, " ")
	author := fleet.Author{Actor: []string{"ci", "on-call", "root"}[n%3], Message: fmt.Sprint("ticket ", n)}
	for _, g := range groups {
		deeds = append(deeds, &deed{act: act{author, action}, group: g, window: span{u.now(), never}})
	}
	u.team.deeds, u.ctx = append(u.team.deeds, deeds...), fleet.WithAuthor(u.world.ctx, author)
	return deeds
}

func (u *user) signOff(d *deed) {
	d.window.to, u.ctx = u.now(), fleet.WithAuthor(u.world.ctx, caretaker)
}

// learn is for a request that was carried out. A group that was on its way out may have gone without it.
func (d *deed) learn(before *wish, status fleet.GroupStatus, changes int64) {
	if gone := status.Name == ""; d != nil {
		d.done = changes > 0 || gone == (before.presence == active) && before.presence != leaving
		d.undecided = gone && !d.done
		// A group that only passes a wait on has a new generation too, and needs no entry.
		if g := d.group; d.done && d.action == "apply" && g.needs != nil && status.Name == g.status.Name && status.Change == g.status.Change {
			d.done, d.undecided = false, true
		}
	}
}

func (g *group) witnessRevert(window span) {
	g.team.deeds = append(g.team.deeds, &deed{act: reverting, group: g, window: window, done: true})
}

// witnessResize allows for a new group, which takes the size that it is found at without asking the autoscaler.
func (g *group) witnessResize(window span, size int) {
	w := g.wish()
	found := w.size == g.minSize && size <= count(g.machines, func(m *machine) bool { return m.launch == nil || m.launch.life != w.life })
	g.team.deeds = append(g.team.deeds, &deed{act: resizing, group: g, window: window, done: !found, undecided: found})
}

// readTrail returns the trail as of now, when status has told of all that is in it.
func (u *user) readTrail() (trail []fleet.AuditEntry, read bool) {
	u.pass(time.Microsecond)
	for _, p := range u.awake() {
		u.look(false)
		entries, err := p.engine.Audit("", time.Time{})
		u.locked(func() {
			if err == nil && u.election.holder == p && u.groups[0].lookedAt == u.now() {
				trail, read = entries, true
			}
		})
	}
	return trail, read
}

func (t *team) tellsOf(e fleet.AuditEntry, d *deed) bool {
	at := e.Time.Sub(t.epoch)
	return act{e.Author, e.Action} == d.act && t.labelled(e.Group) == d.group && d.window.from <= at && at <= d.window.to
}

// checkTrail holds the audit trail to the deeds, both ways.
func (t *team) checkTrail(trail []fleet.AuditEntry) {
	for _, d := range t.deeds {
		n := count(trail, func(e fleet.AuditEntry) bool { return t.tellsOf(e, d) })
		switch {
		case n == 0 && d.done:
			t.violate("audit", "the trail lacks %s", d)
		case n > 0 && !d.done && !d.undecided:
			t.violate("audit", "the trail has %s, which changed nothing", d)
		case n > 1 && d.act != resizing: // status may show two resizes as one
			t.violate("audit", "the trail has %s %d times", d, n)
		}
	}
	seen := map[string]bool{}
	for _, e := range trail {
		e.Time = e.Time.UTC()
		text, _ := json.Marshal(e) // it is plain data
		switch {
		case anyPassword.Match(text):
			t.violate("secrets", "the trail has %s", text)
		case seen[string(text)] && e.Action != "step-down":
			t.violate("audit", "the trail repeats %s", text)
		case !t.explains(e):
			t.violate("audit", "the trail has %s, which nobody did", text)
		}
		seen[string(text)] = true
	}
	if n := count(trail, func(e fleet.AuditEntry) bool { return e.Author == caretaker && e.Action == "rekey" }); n != t.keyChanges {
		t.violate("audit", "the trail has %d changes of key, and there were %d", n, t.keyChanges)
	}
}

func (t *team) explains(e fleet.AuditEntry) bool {
	switch at := e.Time.Sub(t.epoch); {
	case slices.ContainsFunc(t.deeds, func(d *deed) bool { return t.tellsOf(e, d) }):
		return true
	case e.Author == caretaker:
		return slices.Contains([]string{"handoff", "import", "step-down", "rekey"}, e.Action)
	case strings.HasPrefix(e.Actor, "core:core-"):
		return e.Action == "apply" || e.Action == "rekey" && t.encrypts
	case act{e.Author, e.Action} == resizing:
		// Status misses a resize if the next leader takes it back at once, or if a request hides it.
		soon := span{at, at + 2*longestFault + lease}
		hidden := slices.ContainsFunc(t.deeds, func(d *deed) bool { return d.done && spans{soon}.touch(d.window) })
		return t.labelled(e.Group).metric != noMetric && (t.takeovers.touch(soon) || hidden)
	}
	return false
}
