package fleet

import "slices"

// Limits on dependencies: those of one group, and those of all the groups in a proposal.
const (
	MaxDependencies    = 1000
	MaxAllDependencies = 100_000
)

// Prerequisite is another group that a group waits for, as it was when the wait began.
type Prerequisite struct {
	Group    string `json:"group"`
	Change   int64  `json:"change"`
	Revision int    `json:"revision"`
}

// AsPrerequisite returns the group as it is now, for another to wait for.
func (g *Group) AsPrerequisite() Prerequisite {
	return Prerequisite{Group: g.Name, Change: g.Change, Revision: g.Target}
}

// Withdrew reports that a revert or an undo has since taken back what a prerequisite waits for.
func (g *Group) Withdrew(p Prerequisite) bool {
	return g.TakenBack > p.Change && g.Target != p.Revision
}

// Waits reports a group that something is held up in: its first launch, its rollout or its destroy.
func (g *Group) Waits() bool {
	return g.Unstarted || g.Rollout.Held || g.Life == Leaving && len(g.Awaits) > 0
}

// Withheld reports a rollout that may give its templates to no further instance.
func (r Rollout) Withheld() bool { return r.Held || r.Halted != nil }

// EndWait lets the group go on, whatever has become of those that it waits for.
func (g *Group) EndWait() { g.Awaits, g.Unstarted, g.Rollout.Held = nil, false, false }

// Awaited returns the names of the groups that it waits for.
func (g *Group) Awaited() (names []string) {
	for _, p := range g.Awaits {
		names = append(names, p.Group)
	}
	return names
}

// WaitStatus describes a wait for other groups.
type WaitStatus struct {
	Groups []string `json:"groups"`
	// Canary names a group, among those or before them, whose canary awaits promotion.
	Canary string `json:"canary,omitempty"`
}

// MentionError is a refusal that names other groups than the one that it is about.
type MentionError struct {
	Err      error
	Mentions []string
}

func (e MentionError) Error() string { return e.Err.Error() }
func (e MentionError) Unwrap() error { return e.Err }

// Depths returns, for the named groups and all that come before them, the length of the longest chain of
// groups before each. If there is a cycle it returns that instead, with its first group again at the end.
func Depths(names []string, before func(name string) []string) (depths map[string]int, cycle []string) {
	const visiting = -1
	depths = map[string]int{}
	var path []string
	var visit func(name string) bool
	visit = func(name string) bool {
		if depth, seen := depths[name]; seen {
			if depth == visiting {
				cycle = slices.Concat(path[slices.Index(path, name):], []string{name})
			}
			return cycle == nil
		}
		depths[name], path = visiting, append(path, name)
		depth := 0
		for _, other := range before(name) {
			if !visit(other) {
				return false
			}
			depth = max(depth, depths[other]+1)
		}
		depths[name], path = depth, path[:len(path)-1]
		return true
	}
	for _, name := range names {
		if !visit(name) {
			return nil, cycle
		}
	}
	return depths, nil
}

func (c checker) dependencies(names []string) {
	c.atMost("depends_on", len(names), MaxDependencies)
	for i, name := range names {
		c.noError("depends_on", CheckName(name))
		c.require(i == 0 || names[i-1] < name, "depends_on", "must be in name order, with no name twice")
	}
}
