package mutate

// templates breaks what is promised of aliases, and of fields that change in place.
var templates = []mutant{
	{
		"note former load balancers under a new placement on another provider", "15533:upkeep+balancers+renames", "plan/edit/former.go",
		`cmp.Or(known, possible)`, `cmp.Or(possible, known)`,
	},
	{
		"alias: apply what the plan did not show", "669:releases+upkeep+balancers", "engine/resolve.go",
		`(ofLedger == "" || proposal.Basis != ofLedger+r.basis)`, `ofLedger == ""`,
	},
	{
		"alias: launch from it unresolved", "608:balancers", "engine/pins.go",
		`slot.Template = values.Over(slot.Template)`, ``,
	},
	{
		"in place: replace the instances", "636:upkeep+balancers", "engine/pins.go",
		`if field.InPlace {`, `if field.Path {`,
	},
	{
		"in place: be steady meanwhile", "650:releases+upkeep+balancers", "plan/status.go",
		`r.idle() && r.held.Code != cause.Deciding && !r.rollout().UnderWay() && r.budget.Pending == 0 && !r.store.Reconfiguring()`,
		`(r.idle() || r.store.Reconfiguring()) && r.held.Code != cause.Deciding && !r.rollout().UnderWay() && r.budget.Pending == 0`,
	},
	{
		"in place: forget a change that is overtaken", "652:balancers", "plan/edit/former.go",
		`append(slices.Clip(left.Former[old.Name]), `, `append(left.Former[old.Name][:0:0], `,
	},
	{
		"in place: drain by the latest values alone", "652:balancers", "supervisor/calls.go",
		`slices.Concat([]fleet.Fields{nil}, e.Former)`, `[]fleet.Fields{nil}`,
	},
	{
		"in place: drain while a call is on its way", "796:balancers", "plan/intent/drain.go",
		`case it.Reconfiguring:`, `case false:`,
	},
	{
		"in place: drain while a finish is on its way", "1400:balancers", "plan/intent/drain.go",
		`it.Start.Attempt(effect.Finishing, "").Running &&`, `false &&`,
	},
	{
		"in place: attach one that is out of service", "636:upkeep+balancers", "plan/index/class.go",
		`return c.Phase == Active && c.Running && !c.Drained && c.Task == NoTask`, `return c.Phase <= Active && c.Running`,
	},
}
