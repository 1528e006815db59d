package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk/instance"
)

var errNotLeading = fleet.Refuse(fleet.ErrUnavailable, "this core does not lead; nothing was changed, so try again")

func (e *Engine) mustLead() (*leader, error) {
	if l := e.leading(); l != nil {
		return l, nil
	}
	return nil, errNotLeading
}

// Command carries out a user's order to one group.
func (e *Engine) Command(ctx context.Context, name string, command fleet.Command) (fleet.Receipt, error) {
	l, err := e.mustLead()
	if err != nil {
		return fleet.Receipt{}, err
	}
	if l.ledger.Group(name) == nil && l.registry.HasGroup(name) {
		return l.releaseLost(ctx, name, command)
	}
	group, err := l.group(name)
	if err != nil {
		return fleet.Receipt{}, err
	}
	// What names or counts instances should rest on what is there now, and not a poll ago.
	if command.Instance != "" || command.DryRun || command.Verb == fleet.VerbRestart {
		l.awaitLists(ctx, group)
	}
	in := edit.Input{Cluster: e.parts.Wiring.Cluster}
	if command.Verb == fleet.VerbAdopt {
		if in.Found, in.FoundBy, err = l.lookUp(ctx, group, command.Instance); err != nil {
			return fleet.Receipt{}, err
		}
	}
	rand.Read(in.Seed[:])
	var receipt fleet.Receipt
	account := l.accountFor(ctx)
	err = l.ledger.Edit(name, func(old *fleet.Snapshot, notes *fleet.Notes) (*fleet.Snapshot, error) {
		if old.Life == fleet.Removed {
			return nil, noSuchGroup(name)
		}
		if in.Now = time.Now(); edit.NeedsReports(command) {
			in.Reports = l.supervisors.Reports(old.Group)
		}
		in.FoundIn = l.ownerOf(in.Found)
		in.Dependents = l.dependents(name, command)
		next, message, err := edit.Command(old, command, in)
		if err != nil {
			return nil, err
		}
		committed := lo.Ternary(command.DryRun, old, next)
		if receipt = committed.Receipt(message); command.Verb == fleet.VerbUndo {
			receipt.Diff, receipt.Warnings = describe.Diff(old.Group, next.Group), describe.OlderSecrets(old.Group, next.Group)
		}
		if committed != old {
			account.noteGroup(notes, string(command.Verb), message, old.Group, next.Group)
		}
		return committed, nil
	})
	if err != nil {
		return fleet.Receipt{}, err
	}
	account.announce()
	return receipt, nil
}

// releaseLost lets a person dismiss a group that only the state remembers.
func (l *leader) releaseLost(ctx context.Context, name string, command fleet.Command) (fleet.Receipt, error) {
	if command.Verb != fleet.VerbRelease {
		return fleet.Receipt{}, fleet.Refuse(fleet.ErrConflict, "group %q: %s", name, lostReason)
	}
	forgotten := edit.Tombstone(&fleet.Group{Definition: fleet.Definition{Name: name, OtherTag: l.lastKnown(name).OtherTag, Generation: 1, Change: 1}}, time.Now())
	receipt := forgotten.Receipt("forget " + name + ", and leave its instances as they are")
	if !command.DryRun {
		account := l.accountFor(ctx)
		err := l.ledger.Update(func(notes *fleet.Notes) ([]*fleet.Group, error) {
			if l.ledger.Group(name) != nil {
				return nil, fleet.Refuse(fleet.ErrConflict, "group %q has just been applied or imported; nothing was changed", name)
			}
			account.noteGroup(notes, string(command.Verb), receipt.Message, nil, forgotten)
			return []*fleet.Group{forgotten}, nil
		})
		if err != nil {
			return fleet.Receipt{}, err
		}
		l.RemoveGroup(name)
		account.announce()
	}
	return receipt, nil
}

// lookUp asks the group's providers for an instance, whatever its tags. It returns nil if none has it.
func (l *leader) lookUp(ctx context.Context, group *fleet.Group, id string) (_ *instance.Instance, provider string, _ error) {
	for _, source := range l.parts.Sources {
		if id == "" || !slices.Contains(group.Providers(), source.Name) {
			continue
		}
		listed, err := source.List(ctx, instance.Filter{IDs: []string{id}})
		if err != nil {
			return nil, "", fleet.Refuse(fleet.ErrUnavailable, "instance.%s could not look %q up: %s", source.Name, id, fleet.NewScrubber(source.Secrets).Scrub(err.Error()))
		}
		if i := slices.IndexFunc(listed, func(i instance.Instance) bool { return i.ID == id }); i >= 0 {
			return &listed[i], source.Name, nil
		}
	}
	return nil, "", nil
}

// ownerOf returns the group that has an instance's group tag, or else the tombstone of one that had it, or nil.
func (l *leader) ownerOf(found *instance.Instance) *fleet.Group {
	if found == nil {
		return nil
	}
	tag := found.Tags[instance.TagGroup]
	if g := l.ledger.Tagged(tag); g != nil {
		return g
	}
	g, _ := lo.Find(l.ledger.Groups(), func(g *fleet.Group) bool { return g.Tag() == tag && g.MovedTo == "" })
	return g
}

// Observe has one group, or with no name all of them, listed and probed afresh.
func (e *Engine) Observe(_ context.Context, name string) (time.Time, []fleet.Receipt, error) {
	l, err := e.mustLead()
	if err != nil {
		return time.Time{}, nil, err
	}
	groups := l.groups()
	if name != "" {
		group, err := l.group(name)
		if err != nil {
			return time.Time{}, nil, err
		}
		groups = []*fleet.Group{group}
	}
	receipts := make([]fleet.Receipt, len(groups))
	for i, group := range groups {
		receipts[i] = group.Receipt("")
	}
	return l.supervisors.Observe(groups), receipts, nil
}

// History lists a group's revisions.
func (e *Engine) History(name string) ([]fleet.RevisionSummary, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	group, err := l.group(name)
	if err != nil {
		return nil, err
	}
	_, instances, err := e.SelectInstances(name, fleet.Query{})
	if err != nil {
		return nil, err
	}
	return describe.History(group, instances), nil
}

// StepDown ends this core's term.
func (e *Engine) StepDown(ctx context.Context) error {
	if l := e.leading(); l != nil {
		var notes fleet.Notes
		account := l.accountFor(ctx)
		account.note(&notes, fleet.Event{Type: "step-down", Message: e.parts.Name + " steps down"})
		if l.ledger.Note(notes) == nil { // a core that cannot write has all the more reason to
			account.announce()
		}
	}
	err := e.election.StepDown(ctx)
	if errors.Is(err, leadership.ErrNotLeader) {
		return errNotLeading
	}
	return err
}
