package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

// listPatience is how long a preview or a command waits for fresh lists before it makes do with older ones.
const listPatience = 10 * time.Second

// change is a group before and after a proposal. old is nil for a new group, and next for no change.
type change struct {
	old, next *fleet.Group
	// displaced is what the ledger had under next's name, and vacated has the tombstones that a rename leaves.
	displaced *fleet.Group
	vacated   []*fleet.Group
}

// Preview says what committing a proposal would do.
func (e *Engine) Preview(ctx context.Context, proposal fleet.Proposal) (fleet.Preview, error) {
	l, err := e.mustLead()
	if err != nil {
		return fleet.Preview{}, err
	}
	if err := l.check(ctx, proposal); err != nil {
		return fleet.Preview{}, err
	}
	moved, err := l.readMoves(ctx, proposal)
	if err != nil {
		return fleet.Preview{}, err
	}
	resolved, err := l.resolve(ctx, proposal, moved, true)
	if err != nil {
		return fleet.Preview{}, err
	}
	proposal.Groups = resolved.groups
	preview := fleet.Preview{Basis: l.basis() + resolved.basis, Groups: []fleet.GroupPreview{}}
	edits, kept, err := l.edits(proposal, moved)
	if err != nil {
		return fleet.Preview{}, err
	}
	if _, preview.Stages, err = l.order(edits, moved, proposal.Review); err != nil {
		return fleet.Preview{}, err
	}
	preview.Kept, preview.Review = kept, l.review(edits)
	groups := make([]*fleet.Group, len(edits))
	for i, c := range edits {
		groups[i] = c.next
	}
	l.awaitLists(ctx, groups...)
	for _, c := range edits {
		preview.Changed = preview.Changed || c.next != c.old
		group := l.supervisors.Preview(c.old, c.next)
		if status, _ := l.status(c.next); group.SizeReason != "" && status.SizeReason != "" && c.old != nil && c.old.Size == group.Size {
			group.SizeReason += "; " + status.SizeReason
		}
		group.Warnings = append(group.Warnings, resolved.warnings[group.Name]...)
		preview.Groups = append(preview.Groups, group)
	}
	l.adviseOfMoves(access.CallerOf(ctx), edits, &preview)
	l.adviseOfWaiters(access.CallerOf(ctx), edits, &preview)
	return preview, nil
}

// Apply commits a proposal's groups, all or none.
func (e *Engine) Apply(ctx context.Context, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	return l.apply(ctx, proposal)
}

func (l *leader) apply(ctx context.Context, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	if err := l.check(ctx, proposal); err != nil {
		return nil, err
	}
	moved, err := l.readMoves(ctx, proposal)
	if err != nil {
		return nil, err
	}
	resolved, err := l.resolveAsPlanned(ctx, &proposal, moved)
	if err != nil {
		return nil, err
	}
	var edits []change
	var relays []*fleet.Group
	account := l.accountFor(ctx)
	err = l.ledger.Update(func(notes *fleet.Notes) (changed []*fleet.Group, err error) {
		if proposal.Basis != "" && proposal.Basis != l.basis() {
			return nil, fleet.Refuse(fleet.ErrConflict, "the ledger has changed since the plan was made, so nothing was applied; apply again to see the new plan")
		}
		if err := l.checkPins(resolved, moved); err != nil {
			return nil, err
		}
		if edits, _, err = l.edits(proposal, moved); err == nil {
			relays, _, err = l.order(edits, moved, proposal.Review)
			relays = append(relays, failuresSeen(edits, relays)...)
		}
		for _, c := range edits {
			if c.next != c.old {
				account.noteGroup(notes, "apply", describe.Applied(c.old, c.next), c.old, c.next)
				changed = append(append(changed, c.next), c.vacated...)
			}
		}
		return append(changed, relays...), err
	})
	if err != nil {
		return nil, err
	}
	for _, relay := range relays {
		l.supervisors.Notify(relay.Name)
	}
	receipts := make([]fleet.Receipt, len(edits))
	for i, c := range edits {
		receipts[i] = c.next.Receipt(describe.Applied(c.old, c.next))
		if c.next != c.old {
			l.followNames(c)
		}
	}
	account.announce()
	return receipts, nil
}

// failuresSeen returns, without their failures, the groups that an apply would not otherwise write. Their files
// have been put back as they were before the revision that failed.
func failuresSeen(edits []change, written []*fleet.Group) (groups []*fleet.Group) {
	for _, c := range edits {
		if c.next == c.old && c.old.Failed != 0 && !slices.ContainsFunc(written, func(g *fleet.Group) bool { return g.Name == c.old.Name }) {
			seen := *c.old
			seen.Failed = 0
			groups = append(groups, &seen)
		}
	}
	return groups
}

// check refuses a proposal that is wrong whatever the ledger holds.
func (l *leader) check(ctx context.Context, proposal fleet.Proposal) error {
	if review, cluster := proposal.Review, l.parts.Wiring.Cluster; review != nil && review.Cluster != cluster {
		return fleet.Refuse(fleet.ErrConflict, "the plan was made for cluster %.80q, and this is %q; nothing was applied", review.Cluster, cluster)
	}
	if ours := l.parts.Wiring.Cluster; proposal.Cluster != "" && proposal.Cluster != ours {
		return fleet.Refuse(fleet.ErrConflict, "the files are for cluster %.80q, and this core runs %q; check the variables, and which core you are talking to", proposal.Cluster, ours)
	}
	if proposal.Prune && len(proposal.Untargeted) > 0 {
		return fleet.Refuse(fleet.ErrInvalid, "a proposal that prunes must have all of its groups, and this one leaves out %.80q", proposal.Untargeted[0])
	}
	if len(proposal.Groups) > fleet.MaxGroups {
		return fleet.Refuse(fleet.ErrInvalid, "there are %d groups, and the limit is %d", len(proposal.Groups), fleet.MaxGroups)
	}
	seen := map[string]bool{}
	for _, spec := range proposal.Groups {
		if err := spec.Validate(); err != nil {
			return fleet.Refuse(fleet.ErrInvalid, "group %.80q: %v", spec.Name, err)
		}
		if seen[spec.Name] {
			return fleet.Refuse(fleet.ErrInvalid, "group %q is given twice", spec.Name)
		}
		seen[spec.Name] = true
	}
	return checkTemplates(ctx, l.parts.Templates, proposal.Groups)
}

// edits works a proposal out against the ledger. kept names the groups that its files do not have, and that stay.
func (l *leader) edits(proposal fleet.Proposal, moved moves) (edits []change, kept []string, err error) {
	proposed, names := map[string]bool{}, naming{leader: l, moves: moved}
	for _, spec := range proposal.Groups {
		if proposed[spec.Name] = true; !proposal.Review.Covers(spec.Name) {
			continue
		}
		c, err := names.apply(spec, proposal.ResetScale, time.Now())
		if err != nil {
			return nil, nil, err
		}
		edits = append(edits, c)
		for _, vacated := range c.vacated {
			proposed[vacated.Name] = true
		}
	}
	for name := range lo.Keyify(proposal.Untargeted) {
		proposed[name] = true
		for _, former := range moved.former[name] {
			proposed[former] = true
		}
	}
	for _, old := range l.groups() {
		switch {
		case proposed[old.Name]:
		case proposal.Prune && proposal.Review.Covers(old.Name):
			next, _, err := edit.Command(l.ledger.Snapshot(old.Name), fleet.Command{Verb: fleet.VerbDestroy}, edit.Input{Now: time.Now()})
			if err != nil {
				return nil, nil, err
			}
			edits = append(edits, change{old: old, next: next.Group})
		case old.Life == fleet.Active:
			kept = append(kept, old.Name)
		}
	}
	return edits, kept, nil
}

// basis changes whenever a person, or a revert, changes any group.
func (l *leader) basis() string {
	sum := sha256.New()
	for _, group := range l.ledger.Groups() {
		fmt.Fprintf(sum, "%s %d\n", group.Name, group.Generation)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func (l *leader) awaitLists(ctx context.Context, groups ...*fleet.Group) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	defer context.AfterFunc(l.term.Context(), cancel)()
	l.supervisors.AwaitLists(ctx, groups)
}
