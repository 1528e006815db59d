package simulation

import (
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// naming is what the user calls a group. Its name, which is its first label, stays what the cloud knows it by.
type naming struct {
	label string
	// moved is the block of the last rename, until the user deletes it.
	moved []fleet.Move
}

// labels are all that the group may be called.
func (g *group) labels() []string {
	if !g.renames {
		return []string{g.name}
	}
	return []string{g.name, g.name + "-b", g.name + "-c"}
}

// labelled returns the group that may be called so, or nil.
func (w *world) labelled(label string) *group {
	name, _, _ := strings.Cut(label, "-")
	return w.group(name)
}

// mayRename at times renames a group while the last episode's work is still under way. The cores keep the first file.
func (u *user) mayRename(g *group) {
	if !u.renames {
		return
	}
	var from, to string
	var wait time.Duration
	u.locked(func() {
		d := u.dice("renames " + g.name)
		if d.chance(0.3) {
			g.moved = nil
		}
		if from, wait = g.label, d.upTo(3*time.Second); d.chance(0.6) && g.wish().presence == active {
			to = pick(d, filter(g.labels(), func(label string) bool { return label != from })...)
		}
	})
	if to == "" || !u.pass(wait) {
		return
	}
	if u.stacked {
		u.applyStack(fleet.Move{From: from, To: to})
		return
	}
	spec, moved, applied := g.spec(false), []fleet.Move{{From: from, To: to}}, g.applied(g.file)
	spec.Name = to
	u.propose(g, fleet.Proposal{Groups: []fleet.Spec{spec}, Moves: moved}, func(next *wish, status fleet.GroupStatus) {
		u.note("user: finds %s renamed to %s", from, to)
		g.label, g.moved = to, moved
		applied(next, status)
	})
}

// statusIn returns the group's status, which has no name if there is none. The state may lag, so only a leader is
// held to giving one.
func (g *group) statusIn(statuses []fleet.GroupStatus, leading bool) (status fleet.GroupStatus) {
	for _, s := range statuses {
		if g.labelled(s.Name) != g {
			continue
		}
		if leading && status.Name != "" {
			g.violate("G6", "%s is both %s and %s", g.name, status.Name, s.Name)
		}
		status = s
	}
	return status
}

func (g *group) checkLabel(status fleet.GroupStatus) {
	if status.Name != "" && status.Name != g.label {
		g.violate("G6", "%s is called %s, and was asked to be %s", g.name, status.Name, g.label)
	}
}
