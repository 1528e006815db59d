package plan

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Apply returns what a group becomes when a spec is applied to it, or old itself if nothing changes.
// old is nil for a group that the ledger has never known.
func Apply(old *fleet.Group, spec fleet.Spec, resetScale bool, now time.Time) (*fleet.Group, error) {
	slots, err := hashed(spec)
	if err != nil {
		return nil, err
	}
	g := fleet.Group{Name: spec.Name, Life: fleet.Active, Policy: fleet.Policy{Kind: spec.Policy.Kind}}
	next := fleet.Revision{Slots: slots, Secrets: spec.Secrets, Cause: "created"}
	switch {
	case old == nil:
	case old.Life == fleet.Removed:
		g.Generation, g.LastClosed = old.Generation, old.LastClosed
	case old.Life == fleet.Leaving:
		return nil, fleet.Refuse(fleet.ErrConflict, "group %q is being destroyed; apply it again once that is done", spec.Name)
	case old.Policy.Kind != spec.Policy.Kind:
		return nil, fleet.Refuse(fleet.ErrConflict, "group %q is a %s and cannot become a %s; destroy it first, or use another name",
			spec.Name, old.Policy.Kind, spec.Policy.Kind)
	default:
		target := old.Revision(old.Target)
		if matches(old, spec.Policy, slots) && lo.Every(target.Secrets, spec.Secrets) && !old.Provisional && old.Hold == "" && (!old.Scaled || !resetScale) {
			return old, nil
		}
		g, next.Restart, next.Cause = *old, target.Restart, summarise(target, &next, g.Policy.Kind)
	}

	g.Scaled = g.Scaled && !resetScale && spec.Policy.Size == g.Policy.Size && spec.Policy.Autoscale == nil
	if scale := spec.Policy.Autoscale; scale != nil {
		g.Size = min(max(g.Size, scale.Min), scale.Max)
	} else if !g.Scaled {
		g.Size = spec.Policy.Size
	}
	g.Policy, g.Provisional, g.Hold = spec.Policy, false, ""
	supersede(&g)
	retarget(&g, next, now)
	return &g, nil
}

// Matches reports whether an active group is as a spec describes it.
func Matches(g *fleet.Group, spec fleet.Spec) bool {
	slots, err := hashed(spec)
	return err == nil && matches(g, spec.Policy, slots)
}

func matches(g *fleet.Group, policy fleet.Policy, slots []fleet.Slot) bool {
	return sameJSON(g.Policy, policy) && sameJSON(g.Revision(g.Target).Slots, slots)
}

// Seed returns the group that a starting core commits for a spec that the ledger has never known.
// A hold, unless empty, keeps it from acting until a person applies it.
func Seed(spec fleet.Spec, hold string, now time.Time) (*fleet.Group, error) {
	g, err := Apply(nil, spec, false, now)
	if err != nil {
		return nil, err
	}
	g.Provisional, g.Hold = hold == "", hold
	return g, nil
}

// Hold returns a group that may not act until a person applies it. Its generation goes on from the given
// one, so that the same evidence does not hold it twice.
func Hold(old *fleet.Group, generation int64, reason string) *fleet.Group {
	g := *old
	g.Generation, g.Provisional, g.Hold = generation+1, false, reason
	return &g
}

// Resize returns an autoscaled group at another size. That is no person's change, so its generation stays.
func Resize(old *fleet.Group, size int) *fleet.Group {
	scale := old.Policy.Autoscale
	if scale == nil || old.Life != fleet.Active || old.Paused || old.Provisional || old.Hold != "" {
		return old
	}
	if size = min(max(size, scale.Min), scale.Max); size == old.Size {
		return old
	}
	g := *old
	g.Size = size
	return &g
}

func hashed(spec fleet.Spec) ([]fleet.Slot, error) {
	if err := spec.Validate(); err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "group %q: %v", spec.Name, err)
	}
	slots := slices.Clone(spec.Slots)
	for i := range slots {
		hash, err := fleet.HashTemplate(slots[i].Template)
		if err != nil {
			return nil, fleet.Refuse(fleet.ErrInvalid, "group %q: %v", spec.Name, err)
		}
		slots[i].Hash = hash
	}
	return slots, nil
}

// sameJSON compares values as the ledger stores them, where an empty list and no list are the same.
func sameJSON[T any](a, b T) bool { return bytes.Equal(asJSON(a), asJSON(b)) }

func asJSON[T any](v T) json.RawMessage {
	text, _ := json.Marshal(v) // fleet's types always encode
	return text
}

// Admit returns what an imported group becomes in a ledger that has present under its name, or nil to
// keep that. It arrives paused, since the export may be old.
func Admit(present, imported *fleet.Group) (*fleet.Group, error) {
	g := *imported
	if present != nil {
		if g.Life == fleet.Removed && present.Life != fleet.Removed {
			return nil, nil
		}
		if len(present.Intents) > 0 && !sameJSON(present.Intents, g.Intents) {
			return nil, fleet.Refuse(fleet.ErrConflict, "group %q has open intents that an import would lose; wait for them, or abandon them", g.Name)
		}
		g.Generation, g.LastClosed = max(g.Generation, present.Generation), latest(g.LastClosed, present.LastClosed)
	}
	supersede(&g)
	g.Paused = g.Life != fleet.Removed
	return &g, nil
}

// Forget returns what the ledger keeps of a group that it has lost and that a person has released.
func Forget(name string) *fleet.Group {
	return new(tombstone(&fleet.Group{Name: name, Generation: 1, Change: 1}))
}
