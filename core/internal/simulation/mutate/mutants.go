package mutate

import "slices"

var mutants = slices.Concat(ownership, size, availability, doubt, proof, liveness, waves, consent, pool, upkeep, renames, teams, order, templates)

// ownership breaks G1, G5, G6 and G7.
var ownership = []mutant{
	{
		"take in a member with no name", "4:plain", "plan/index/classify.go",
		`case known.Abandoned || x.quorum && it.Member == "":`, `case known.Abandoned:`,
	},
	{
		"trust a provider whose list has failed", "12:plain", "plan/provider/provider.go",
		`Sound: doubt.None()`, `Sound: true`,
	},
	{
		"ignore a protection", "19:plain", "plan/index/classify.go",
		`Protected: known.Protected,`, `Protected: false,`,
	},
	{
		"forget a pause at the next apply", "5:plain", "plan/edit/apply.go",
		`g.Policy, g.Provisional, g.Hold = spec.Policy, false, nil`, `g.Policy, g.Provisional, g.Hold, g.Paused = spec.Policy, false, nil, false`,
	},
	{
		"forget a scale at the next apply", "11:plain", "plan/edit/apply.go",
		`} else if !g.Scaled {`, `} else {`,
	},
	{
		"hash a template's text", "3:plain", "fleet/revision.go",
		`sha256.Sum256(canonical)`, `sha256.Sum256(append(canonical, template...))`,
	},
	{
		"drop a revision that instances run", "48:plain", "plan/records.go",
		` && !g.index.InUse(r)`, ``,
	},
	{
		"expire instances at half their age", "61:plain", "plan/index/classify.go",
		`it.LaunchedAt.Add(limit - step.Jitter(`, `it.LaunchedAt.Add(limit/2 - step.Jitter(`,
	},
}

// size breaks G2 and G3.
var size = []mutant{
	{
		"forget a token", "7:plain", "supervisor/calls.go",
		`Token: e.Intent,`, `Token: e.Intent + fmt.Sprint(e.Failures),`,
	},
	{
		"repeat a launch at a provider without tokens", "13:plain", "plan/intent/launch.go",
		`replay := p.Info.Tokens && `, `replay := `,
	},
	{
		"look a lost launch up before lists must show it", "64:plain", "plan/intent/launch.go",
		`case p.Sound && p.Shows(doubted):`, `case p.Sound:`,
	},
	{
		"surge by one too many", "5:plain", "plan/budget/launch.go",
		`return size + extra + `, `return size + extra + 1 + `,
	},
	{
		"stop counting an instance before its destroy is accepted", "5:plain", "plan/budget/launch.go",
		`c.Exists() && c.Phase != index.Terminating`, `c.Exists() && c.Phase < index.Destroying`,
	},
	{
		"launch a member while its last instance is stopping", "4:plain", "plan/budget/launch.go",
		`len(m.Instances) > 0 || m.Removal != nil || `, ``,
	},
	{
		"take over before lists show the last change", "170:plain", "plan/takeover.go",
		`if !p.Shows(t.lastChange) {`, `if !p.Shows(time.Time{}) {`,
	},
	{
		"count the surge in an average's load", "291:plain", "autoscale/decide.go",
		`load = averageLoad(value/metric.Target, size, healthy)`, `load = value / metric.Target * float64(max(healthy, 1))`,
	},
}

// availability breaks G4 and G8, and what hooks are promised.
var availability = []mutant{
	{
		"drop the majority rule", "8:plain", "plan/budget/removal.go",
		`return others > voters/2 ||`, `return others >= 0 ||`,
	},
	{
		"ignore a quorum's max_unavailable", "1092:plain", "plan/budget/removal.go",
		`(v.down+one(m.Up()) <= tolerated ||`, `(v.down+one(m.Up()) <= tolerated+1 ||`,
	},
	{
		"go one below a scaler's floor", "29:plain", "plan/budget/removal.go",
		`return b.Store.Size - unavailable`, `return b.Store.Size - unavailable - 1`,
	},
	{
		"spend the same budget twice in a step", "28:plain", "plan/budget/removal.go",
		`b.staying[b.Worth(it.Class)] -= one(covers(it.Class))`, ``,
	},
	{
		"remove without looking again", "5519:plain", "plan/budget/evidence.go",
		`if b.observedSince(m.wantedAt, probes) && read && !stale {`, `if b.observedSince(time.Time{}, probes) && read {`,
	},
	{
		"remove the core's own instance", "80:plain", "plan/budget/removal.go",
		`if it.Self && !it.Dead() &&`, `if false &&`,
	},
	{
		"destroy without draining", "9:plain", "plan/intent/drain.go",
		`if !d.Providers.Named(intent.Provider).Abilities.Drain || d.Store.Slot(intent) == nil {`, `if true {`,
	},
	{
		"serve without hooks after a drain is called off", "58:plain", "plan/intent/start.go",
		`	done, _ := d.runHooks(intent, fleet.AfterHealthy, it.Subject())`,
		`	if !it.New {
		return true
	}
	done, _ := d.runHooks(intent, fleet.AfterHealthy, it.Subject())`,
	},
	{
		"serve without hooks after being taken for gone", "58:plain", "plan/index/classify.go",
		`case known.Drained && c.Condition != Unhealthy:`, `case false:`,
	},
	{
		"call an unhealthy group steady", "18:plain", "plan/status.go",
		`return c.Serving() && c.Current && !c.Replace`, `return c.Staying() && c.Current && !c.Replace`,
	},
}
