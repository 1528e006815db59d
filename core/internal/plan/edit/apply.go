// Package edit says what an apply, an import or a command does to a group in the ledger.
// It changes nothing that it is given.
package edit

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Apply returns what a group becomes when a spec is applied to it, or old itself if nothing changes.
// old is nil for a group that the ledger has never known.
func Apply(old *fleet.Group, spec fleet.Spec, resetScale bool, now time.Time) (*fleet.Group, error) {
	old = pinSeed(old, spec)
	slots, err := hashed(old, spec)
	if err != nil {
		return nil, err
	}
	g := fleet.Group{Definition: fleet.Definition{Name: spec.Name, Life: fleet.Active, Policy: fleet.Policy{Kind: spec.Policy.Kind}}}
	next := fleet.Revision{Slots: slots, Secrets: spec.Secrets, Cause: describe.Cause(&g, cause.Cause{Code: cause.Created})}
	switch {
	case old == nil:
	case old.Life == fleet.Removed:
		g.OtherTag, g.Generation, g.LastClosed = old.OtherTag, old.Generation, old.LastClosed
	case old.Life == fleet.Leaving:
		return nil, describe.Refusal(fleet.ErrConflict, old, cause.Cause{Code: cause.ApplyLater})
	case old.Policy.Kind != spec.Policy.Kind:
		return nil, describe.Refusal(fleet.ErrConflict, old, cause.Cause{Code: cause.OtherKind, Other: string(spec.Policy.Kind)})
	default:
		target := old.Revision(old.Target)
		if matches(old, spec.Policy, slots) && lo.Every(target.Secrets, spec.Secrets) && !old.Provisional && old.Hold == nil && (!old.Scaled || !resetScale) {
			return old, nil
		}
		g, next.Restart, next.Cause = *old, target.Restart, describe.Summary(target, &next, g.Policy.Kind)
	}

	g.Scaled = g.Scaled && !resetScale && spec.Policy.Size == g.Policy.Size && spec.Policy.Autoscale == nil
	if scale := spec.Policy.Autoscale; scale != nil {
		g.Size = min(max(g.Size, scale.Min), scale.Max)
	} else if !g.Scaled {
		g.Size = spec.Policy.Size
	}
	if !fleet.SameJSON(g.Policy.Update.Gates, spec.Policy.Update.Gates) {
		g.Rollout.Readings = nil
	}
	g.Policy, g.Provisional, g.Hold = spec.Policy, false, nil
	g.TakenBack, g.Failed = 0, 0
	if len(spec.InPlace) > 0 {
		g.InPlace = lo.Assign(g.InPlace, spec.InPlace)
	}
	pinHistory(&g, next)
	supersede(&g)
	retarget(&g, next, now)
	return &g, nil
}

// Matches reports whether an active group is as a spec describes it.
func Matches(g *fleet.Group, spec fleet.Spec) bool {
	slots, err := hashed(g, spec)
	return err == nil && matches(g, spec.Policy, slots)
}

func matches(g *fleet.Group, policy fleet.Policy, slots []fleet.Slot) bool {
	return fleet.SameJSON(g.Policy, policy) && fleet.SameJSON(g.Revision(g.Target).Slots, slots)
}

// hashed gives a spec's slots their hashes, in a group that may be nil.
func hashed(g *fleet.Group, spec fleet.Spec) ([]fleet.Slot, error) {
	err := spec.Validate()
	slots := slices.Clone(spec.Slots)
	for i := 0; i < len(slots) && err == nil; i++ {
		slots[i].Hash, err = fleet.HashTemplate(slots[i].Template)
	}
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "group %q: %v", spec.Name, err)
	}
	if g != nil && g.Life != fleet.Removed {
		inheritHashes(g, slots, spec.InPlace)
	}
	return slots, nil
}

// Seed returns the group that a starting core commits for a spec that the ledger has never known.
// A hold, unless nil, keeps it from acting until a person applies it.
func Seed(unused *fleet.Group, spec fleet.Spec, hold *cause.Cause, now time.Time) (*fleet.Group, error) {
	g, err := Apply(unused, spec, false, now)
	if err != nil {
		return nil, err
	}
	g.Provisional, g.Hold = hold == nil, hold
	return g, nil
}

// Hold returns a group that may not act until a person applies it. Its generation goes on from the given
// one, so that the same evidence does not hold it twice.
func Hold(old *fleet.Group, generation int64, why cause.Cause) *fleet.Group {
	g := *old
	g.Generation, g.Provisional, g.Hold = generation+1, false, &why
	return &g
}

// Admit returns what an imported group becomes in a ledger that has present under its name, or nil to
// keep that. It arrives paused, since the export may be old.
func Admit(present, imported *fleet.Snapshot) (*fleet.Snapshot, error) {
	g := *imported.Group
	if present != nil {
		switch {
		case present.Life == fleet.Removed:
		case g.Life == fleet.Removed && (g.MovedTo == "" || g.Tag() != present.Tag()): // else it arrives under its new name
			return nil, nil
		case g.Tag() != present.Tag() && present.Living > 0:
			return nil, describe.Refusal(fleet.ErrConflict, &g, cause.Cause{Code: cause.ImportsNamesake, Other: g.Tag(), Detail: present.Tag()})
		}
		if len(present.Intents) > 0 && !fleet.SameJSON(present.Intents, imported.Intents) {
			return nil, describe.Refusal(fleet.ErrConflict, &g, cause.Cause{Code: cause.ImportLosesIntents})
		}
		if g.Generation = max(g.Generation, present.Generation); present.LastClosed.After(g.LastClosed) {
			g.LastClosed = present.LastClosed
		}
	}
	supersede(&g)
	g.Paused = g.Life != fleet.Removed
	return &fleet.Snapshot{Group: &g, Records: imported.Records}, nil
}

// Tombstone returns what the ledger keeps of a group that is destroyed or released.
func Tombstone(g *fleet.Group, now time.Time) *fleet.Group {
	return &fleet.Group{
		Definition: fleet.Definition{
			Name: g.Name, OtherTag: g.OtherTag, Life: fleet.Removed, Policy: fleet.Policy{Kind: g.Policy.Kind},
			Generation: g.Generation, Change: g.Change, RemovedAt: now,
		},
		Progress: fleet.Progress{LastClosed: g.LastClosed},
	}
}
