package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

// statePatience is how long a new leader waits to learn whether the state knows more than the ledger.
const statePatience = 2 * time.Second

// lostReason explains a group that the state knows and the ledger does not.
var lostReason = describe.Cause(&fleet.Group{}, cause.Cause{Code: cause.LedgerLost})

// takeOver weighs the ledger against the state and the core's files, before any supervisor acts on it.
func (l *leader) takeOver(ctx context.Context) error {
	loading, cancel := context.WithTimeout(ctx, statePatience)
	defer cancel()
	_ = l.registry.WaitLoaded(loading) // a state that is down must not stop the leader
	if err := l.holdRewound(); err != nil {
		return err
	}
	return l.seed(ctx, l.accountFor(l.asCore(ctx)))
}

// holdRewound stops each group that the state has seen at a later generation than the ledger's. Going
// back to that ledger would destroy whatever has been added since.
func (l *leader) holdRewound() error {
	return l.ledger.Update(func(*fleet.Notes) (held []*fleet.Group, _ error) {
		ahead := map[string]int64{}
		for _, seen := range l.registry.Groups() {
			// The ledger may be from before a rename, or the state may be.
			for _, group := range []*fleet.Group{l.ledger.Group(seen.Name), l.ledger.Tagged(seen.GroupTag())} {
				if exists(group) && seen.Generation > max(group.Generation, ahead[group.Name]) {
					ahead[group.Name] = seen.Generation
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(ahead)) {
			held = append(held, edit.Hold(l.ledger.Group(name), ahead[name], cause.Cause{Code: cause.LedgerRewound}))
		}
		return held, nil
	})
}

// seed commits the file's groups that the ledger has never known. It changes no other, so that a core
// restarted with an old file undoes nothing.
func (l *leader) seed(ctx context.Context, account *account) error {
	former, err := fleet.FormerNames(l.parts.Groups, l.parts.Moves)
	if err != nil {
		return err
	}
	names := naming{leader: l, moves: moves{former: former}}
	specs, unresolved := l.resolveNew(ctx, names.moves)
	// If the state knows a group that the ledger does not, the ledger is not the one that these files
	// were last applied to, and it may have forgotten a destroy as well.
	hold := sync.OnceValue(func() *cause.Cause {
		remembered := slices.ContainsFunc(l.parts.Groups, func(spec fleet.Spec) bool {
			return l.ledger.Group(spec.Name) == nil && l.registry.HasGroup(spec.Name)
		})
		if remembered || len(l.unsupervised()) > 0 {
			return &cause.Cause{Code: cause.LedgerLost}
		}
		return nil
	})
	err = l.ledger.Update(func(notes *fleet.Notes) (seeded []*fleet.Group, _ error) {
		for _, spec := range specs {
			if known := l.ledger.Group(spec.Name); known != nil {
				l.compareWithFile(known, spec)
				continue
			}
			if old, found := names.awaitsMove(spec.Name); found {
				l.log.Warn("the file renames a group, which takes `remuda apply`", "group", old, "to", spec.Name)
				continue
			}
			group, err := edit.Seed(names.unused(spec.Name), spec, cmp.Or(hold(), unresolved[spec.Name]), time.Now())
			if err != nil {
				return nil, err
			}
			seeded = append(seeded, group)
			account.noteGroup(notes, "apply", "create "+spec.Name+", from the file of core "+l.parts.Name, nil, group)
		}
		return l.orderSeeded(seeded), nil
	})
	if err == nil {
		account.announce()
	}
	return err
}

// resolveNew returns the file's groups, with the aliases pinned in those that the ledger has never known.
// It says why for each of those that must be held instead, since a provider must not stop the leader.
func (l *leader) resolveNew(ctx context.Context, moved moves) (_ []fleet.Spec, unresolved map[string]*cause.Cause) {
	r := l.resolveEach(ctx, l.parts.Groups, moved, func(name string) bool { return l.ledger.Group(name) == nil }, false)
	unresolved = map[string]*cause.Cause{}
	for i, spec := range l.parts.Groups {
		if err := r.errs[spec.Name]; err != nil {
			r.groups[i], unresolved[spec.Name] = spec, &cause.Cause{Code: cause.Unresolved, Detail: err.Error()}
		}
	}
	return r.groups, unresolved
}

func (l *leader) compareWithFile(known *fleet.Group, spec fleet.Spec) {
	if known.MovedTo != "" {
		l.log.Warn("the file has a group under a name that it has left, and is out of date", "group", spec.Name, "to", known.MovedTo)
	} else if known.Life != fleet.Active {
		l.log.Warn("the file has a group that was destroyed or released; `remuda apply` brings it back", "group", spec.Name)
	} else if !edit.Matches(known, l.asPinned(known, spec)) {
		l.log.Warn("the file differs from the ledger, which stands; `remuda plan` shows how, and `remuda apply` commits it", "group", spec.Name)
	}
}
