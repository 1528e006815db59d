package mutate

// order breaks what is promised of groups that depend on each other.
var order = []mutant{
	{
		"order: launch a new group at once", "1008:stacks", "plan/wait.go",
		`if g.store.Unstarted || g.store.Life == fleet.Leaving {`, `if g.store.Life == fleet.Leaving {`,
	},
	{
		"order: destroy a group before its dependents", "1048:upkeep+stacks", "plan/edit/order.go",
		`e.Awaits = append(e.Awaits, other.AsPrerequisite())`, `_ = other`,
	},
	{
		"order: destroy a group that is needed", "1023:stacks", "plan/edit/order.go",
		`if len(why.Groups) > 0 {`, `if false {`,
	},
	{
		"order: roll a scaler that is held", "1023:stacks", "plan/rollout/spread.go",
		`case r.Store.Rollout.Held:`, `case false:`,
	},
	{
		"order: roll a quorum that is held", "1085:upkeep+stacks", "fleet/order.go",
		`return r.Held || r.Halted != nil`, `return r.Halted != nil`,
	},
	{
		"order: trust a standing from before the apply", "1083:stacks", "plan/order/order.go",
		`case other.Standing.Generation != o.Generation:`, `case other.Standing.Generation == 0:`,
	},
	{
		"order: take a silent dependency for done after a failover", "1188:releases+stacks", "plan/order/order.go",
		`		return false, cause.Cause{}`, `		return other.Standing.Generation == 0, cause.Cause{}`,
	},
	{
		"order: go on after a revert or an undo", "1085:upkeep+stacks", "plan/edit/revisions.go",
		`g.TakenBack = g.Change`, ``,
	},
	{
		"order: let a restart end the wait", "1441:stacks", "plan/edit/command.go",
		"	e.Rollout.Held = held\n", "	_ = held\n",
	},
	{
		"order: let a change in place end the wait", "38:teams+balancers+stacks+renames", "plan/edit/revisions.go",
		`Held: r.Held, `, ``,
	},
	{
		"order: look no further than a group that does not change", "1209:upkeep+stacks", "plan/wait.go",
		`s.Settled = len(r.store.Awaits) == 0`, `s.Settled = true`,
	},
	{
		"order: hold a rollout for ever", "1008:stacks", "plan/wait.go",
		`case len(verdict.Pending) == 0:`, `case len(verdict.Pending) == 0 && !g.store.Rollout.Held:`,
	},
}
