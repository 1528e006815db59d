package plan

import (
	"cmp"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// item is one instance with all that the pass knows about it.
type item struct {
	*fleet.Instance
	*lineage
	source *source
	mark   *fleet.Mark

	// starting is the launch, restore or adoption that has not yet seen the instance into service.
	starting *fleet.Intent
	removal  *fleet.Intent
	// accepted reports that the provider has accepted its destroy.
	accepted bool
	// enrolled reports that it is on the roster.
	enrolled bool

	health   fleet.Health
	standing standing
	// failing reports that its latest probe failed, or that the provider calls it impaired.
	failing bool
	// undecided reports that it may well be healthy, but that this term has yet to find out.
	undecided bool
	// condemned reports that this pass wants it removed.
	condemned bool
}

var unmarked fleet.Mark

func (it *item) gone() bool { return it.State == instance.Gone }

// doomed reports a removal that can no longer be called off.
func (it *item) doomed() bool { return it.removal != nil && it.removal.Stage != fleet.StageDrain }

func (it *item) draining() bool { return it.removal != nil && it.removal.Stage == fleet.StageDrain }

// drainedAway reports an instance that was healthy until its drain, and so is weighed as if it still were.
func (it *item) drainedAway() bool { return it.draining() && !it.removal.Ailing }

// worthless reports an instance whose removal takes nothing from the group.
func (it *item) worthless() bool { return it.standing == spare && !it.drainedAway() }

// pinned reports an instance of a launch that has no answer yet. It is left until the launch is finished.
func (it *item) pinned() bool { return it.starting != nil && it.starting.Stage == fleet.StageCreate }

// unproven reports an instance that has never been in service.
func (it *item) unproven() bool { return it.starting != nil && it.starting.Kind == fleet.Launch }

// novel reports an instance of the revision that a rollout is trying out.
func (it *item) novel() bool { return it.current && !it.onStable }

func (it *item) known() fleet.Known {
	return fleet.Known{Provider: it.source.name, ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port}
}

// label names the instance in a message.
func (it *item) label() string {
	if it.Member != "" {
		return it.Member + " (" + it.ID + ")"
	}
	return it.ID
}

// withdrawn reports an instance that a drain has taken out of service, and that so covers for no other.
func (p *pass) withdrawn(it *item) bool {
	return it.draining() || it.starting != nil && it.starting.Kind == fleet.Restore && !p.finished(it)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func olderFirst(a, b *item) int {
	if order := a.LaunchedAt.Compare(b.LaunchedAt); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Scope, b.Scope))
}
