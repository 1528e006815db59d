package mutate

// waves takes a revision further than its waves and gates allow, or fails it for nothing.
var waves = []mutant{
	{
		"wave: launch beyond it", "215:releases", "plan/rollout/spread.go",
		`	case !r.wave().last():`, `	case false:`,
	},
	{
		"wave: give a quorum one turn too many", "512:releases", "plan/rollout/spread.go",
		`len(t.taken) >= t.most:`, `len(t.taken) >= t.most && (t.atCanary() || len(t.taken) > t.most):`,
	},
	{
		"wave: bake for half the time", "215:releases", "plan/rollout/waves.go",
		`bake.Since.Add(r.Store.Policy.Update.BakeTime.Std())`, `bake.Since.Add(r.Store.Policy.Update.BakeTime.Std() / 2)`,
	},
	{
		"gate: trust a reading from before the bake's end", "215:releases", "plan/rollout/waves.go",
		` || reading.At.Before(r.endOf(bake)) {`, ` {`,
	},
	{
		"gate: allow one failure too many", "319:releases", "plan/rollout/gates.go",
		`reading.Failures >= gate.Failures {`, `reading.Failures > gate.Failures {`,
	},
	{
		"gate: fail at the first bad reading", "317:releases", "plan/rollout/gates.go",
		`reading.Failures >= gate.Failures {`, `reading.Failures > 0 {`,
	},
	{
		"gate: take no data for a pass", "564:releases", "plan/rollout/gates.go",
		`gate.OnNoData == fleet.NoDataPasses`, `gate.OnNoData != fleet.NoDataFails`,
	},
	{
		"gate: take an error for no data", "252:releases", "plan/rollout/gates.go",
		`reading.Outcome = fleet.Unreadable`, `reading.Outcome = fleet.NoData`,
	},
	{
		"gate: wait for data for ever", "388:releases", "plan/rollout/proof.go",
		`!silence.None() {`, `!silence.None() && false {`,
	},
	{
		"hook: retry one that should revert", "521:releases", "plan/intent/hooks.go",
		`if attempt.FailedHook.Revert && `, `if false && `,
	},
}

// consent removes an instance against the word of a check, or before its drain time.
var consent = []mutant{
	{
		"ready: count an unready instance as available", "235:releases", "plan/index/checks.go",
		`case ready.Check == nil || ready.Passes():`, `case ready.Check == nil || ready.Passed:`,
	},
	{
		"ready: let a new instance serve unready", "540:releases", "plan/intent/start.go",
		`	case it.Condition == index.Unready:`, `	case false:`,
	},
	{
		"leader: remove it without a handover", "1343:releases", "plan/budget/consent.go",
		`!b.planned(r) || !it.Leads ||`, `!b.planned(r) || !it.Leads || r.Reason == fleet.Retire ||`,
	},
	{
		"leader: take it in its turn by name", "903:releases", "plan/quorum/quorum.go",
		`index.TrueFirst(y.Leads, x.Leads), `, ``,
	},
	{
		"handover: await no new leader", "226:releases", "plan/intent/handover.go",
		`	if fresh && !it.Leads && next != nil {`, "	if next = cmp.Or(next, it); fresh && !it.Leads {",
	},
	{
		"handover: never try again", "582:releases", "plan/intent/handover.go",
		`d.Step.Reached(due.Add(handoverRetry))`, `false`,
	},
	{
		"busy: wait for half of max_wait", "358:releases", "plan/index/checks.go",
		`since.Add(busy.MaxWait.Std())`, `since.Add(busy.MaxWait.Std() / 2)`,
	},
	{
		"busy: wait for ever", "227:releases", "plan/index/checks.go",
		`since.Add(busy.MaxWait.Std())`, `since.Add(busy.MaxWait.Std() * 1000)`,
	},
	{
		"leader: trust an old probe", "653:releases", "plan/budget/evidence.go",
		`&& read && !stale {`, `&& (read || true) && !stale {`,
	},
	{
		"busy: do not ask again after the drain", "205:releases", "plan/budget/consent.go",
		`case !b.readSince(since, cleared) || !observed`, `case !observed`,
	},
	{
		"drain time: count on through a failover", "481:releases", "plan/intent/drain.go",
		`step.Latest(intent.StageAt, d.TermAt).Add(`, `intent.StageAt.Add(`,
	},
	{
		"drain time: cut it short", "215:releases", "plan/intent/drain.go",
		`.Add(d.Store.Policy.DrainTime.Std())`, `.Add(d.Store.Policy.DrainTime.Std() / 2)`,
	},
}
