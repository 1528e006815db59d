package mutate

// doubt breaks G10.
var doubt = []mutant{
	{
		"ignore the breaker", "34:plain", "plan/budget/breaker.go",
		`b.breakerOpen = tripped || !b.Step.Reached(m.closedAt.Add(b.Index.ProbeWindow))`, `b.breakerOpen = false`,
	},
	{
		"divide the breaker by the desired size", "682:plain", "plan/budget/breaker.go",
		`tooMany(b.Store.Policy, count, count+healthy) || m.tripped && count > 0 && healthy == 0`, `tooMany(b.Store.Policy, count, b.Store.Desired())`,
	},
	{
		"repair a quorum that has no majority", "700:plain", "plan/budget/removal.go",
		`func (v *votes) majority() bool { return v.serving > v.voters/2 }`, `func (v *votes) majority() bool { return true }`,
	},
	{
		"believe a list that omits most of a group", "35:plain", "plan/budget/absence.go",
		`case (mass || `, `case (mass && before[it.Ref] || `,
	},
	{
		"believe a new leader's first list", "97:plain", "plan/takeover.go",
		`return max(t.expected-t.found-t.named, 0)`, `return 0`,
	},
	{
		"give no grace to a missing instance that answers", "116:plain", "plan/budget/absence.go",
		`!in.Step.Reached(since.Add(it.Check.Grace.Std())):`, `!in.Step.Reached(since):`,
	},
	{
		"keep the younger twin", "7:plain", "plan/index/member.go",
		`		OlderFirst(a, b),`, `		OlderFirst(b, a),`,
	},
}

// proof breaks G9.
var proof = []mutant{
	{
		"prove a revision at size 0", "165:plain", "plan/rollout/proof.go",
		`return r.alone() && whole && seenHealthy && !inDoubt`, `return r.alone() && (r.Store.Desired() == 0 || whole && seenHealthy && !inDoubt)`,
	},
	{
		"let a dip in size promote a canary", "106:plain", "plan/rollout/proof.go",
		`return w.last() && vouched`, `return w.last() && vouched || w.canary && r.everywhere() && r.Store.Rollout.Halted == nil`,
	},
	{
		"fill vacancies from an untried revision", "6:plain", "plan/rollout/spread.go",
		`case !r.Store.Rollout.Served || !r.Index.Any(served):`, `case false:`,
	},
	{
		"launch one canary too many", "20:plain", "plan/rollout/spread.go",
		`limit = r.reach()`, `limit = r.reach() + 1`,
	},
	{
		"go on launching after a halt", "31:plain", "plan/rollout/spread.go",
		`		return Halted`, `		return Trial`,
	},
	{
		"promote without being asked", "12:plain", "plan/rollout/proof.go",
		` && (!w.canary || r.Store.Policy.Update.AutoPromote):`, `:`,
	},
	{
		"revive a member on the untried revision", "12:plain", "plan/rollout/spread.go",
		`		return t.Index.Stable`, `		return t.Index.Target`,
	},
	{
		"skip the canary of an undo that was never proven", "107:plain", "plan/edit/command.go",
		`e.Rolling() && earlier.Proven && earlier.Failure == ""`, `e.Rolling()`,
	},
}

// liveness has a sound rollout fail, a broken one go on, or a group stay short.
var liveness = []mutant{
	{
		"leave a failed hook to a revert, in a group that is being destroyed", "14382:releases+teams+stacks", "plan/rollout/hooks.go",
		` && r.Store.Life == fleet.Active`, ``,
	},
	{
		"fail a rollout for three deaths among many", "1139:plain", "plan/rollout/failure.go",
		` && record.Failures*servedPerFailure > others:`, `:`,
	},
	{
		"restart the deadline at each command", "105:plain", "plan/intent/start.go",
		`step.Latest(intent.StageAt, d.Store.ResumedAt)`, `step.Latest(intent.StageAt, d.ChangedAt)`,
	},
	{
		"keep launching in a placement that never works", "42:plain", "plan/backoff/backoff.go",
		`return sl.faults > 0 && `, `return false && `,
	},
}
