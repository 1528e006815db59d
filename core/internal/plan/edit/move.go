package edit

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Rename returns a group under another name. displaced is what the ledger has under that name, or nil.
// It supersedes nothing, so a rollout goes on, or stays halted.
func Rename(old *fleet.Group, name string, displaced *fleet.Group) *fleet.Group {
	g := *old
	g.Identify(name, old.Tag())
	// The state's generation for a name must never be ahead of the ledger's.
	if displaced != nil {
		g.Generation = max(g.Generation, displaced.Generation)
	}
	g.Generation++
	return &g
}

// FollowRenames returns a group that knows the others by their new names, or old itself if it names none of them.
// Like Rename, it supersedes nothing.
func FollowRenames(old *fleet.Group, renamed map[string]string) *fleet.Group {
	if !slices.ContainsFunc(slices.Concat(old.Policy.DependsOn, old.Awaited()), func(name string) bool { return renamed[name] != "" }) {
		return old
	}
	g := *old
	g.Generation, g.Policy.DependsOn, g.Awaits = old.Generation+1, nil, slices.Clone(old.Awaits)
	for _, name := range old.Policy.DependsOn {
		g.Policy.DependsOn = append(g.Policy.DependsOn, cmp.Or(renamed[name], name))
	}
	slices.Sort(g.Policy.DependsOn)
	g.Policy.DependsOn = slices.Compact(g.Policy.DependsOn)
	for i, p := range g.Awaits {
		g.Awaits[i].Group = cmp.Or(renamed[p.Group], p.Group)
	}
	return &g
}

// Vacate returns what the ledger keeps under the name that a group has left.
func Vacate(old *fleet.Group, to string, now time.Time) *fleet.Group {
	g := Tombstone(old, now)
	g.MovedTo = to
	return g
}

// Unused returns the stand-in for a group that has yet to be, on which Apply makes one with the given tag.
// displaced is what the ledger has under its name, or nil.
func Unused(name, tag string, displaced *fleet.Group) *fleet.Group {
	g := &fleet.Group{Definition: fleet.Definition{Life: fleet.Removed}}
	if g.Identify(name, tag); displaced != nil {
		g.Generation, g.LastClosed = displaced.Generation, displaced.LastClosed
	}
	return g
}

// FreshTag returns a tag for a new group: its name, unless that is taken. The number that it adds then rises
// with the name's generation, so that it does not come back when its group has been forgotten.
func FreshTag(name string, generation int64, taken func(tag string) bool) string {
	tag := name
	for number := max(generation+1, 2); taken(tag); number++ {
		suffix := "-" + strconv.FormatInt(number, 10)
		tag = name[:min(len(name), fleet.MaxNameLength-len(suffix))] + suffix
	}
	return tag
}
