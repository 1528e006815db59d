package mutate

// pool breaks what is promised of a warm pool.
var pool = []mutant{
	{
		"pool: fill it one beyond its size", "425:upkeep", "fleet/pool.go",
		`return g.Policy.WarmPool.Size.RoundedUp(g.Size)`, `return g.Policy.WarmPool.Size.RoundedUp(g.Size) + 1`,
	},
	{
		"pool: forget the launches that no list shows", "425:upkeep", "plan/index/select.go",
		`func (x *Index) Unlisted(intent *record.Intent) (count int) {`, "func (x *Index) Unlisted(intent *record.Intent) (count int) {\nif intent.Pool {\nreturn 0\n}",
	},
	{
		"pool: stop an instance that was never healthy", "450:upkeep", "plan/intent/pool.go",
		`if it.Condition != index.Healthy {`, `if !it.Running {`,
	},
	{
		"pool: run after_healthy while warming", "431:upkeep", "plan/intent/start.go",
		`	case intent.Pool:`, "	case intent.Pool:\nif done, _ := d.runHooks(intent, fleet.AfterHealthy, it.Subject()); !done {\nreturn false\n}",
	},
	{
		"pool: put it in discovery", "425:upkeep", "plan/instances.go",
		`return c.Condition != index.Gone && c.Section != index.Pool }`, `return c.Condition != index.Gone }`,
	},
	{
		"pool: fill it from an unproven revision", "408:upkeep", "plan/index/origin.go",
		`	if r.Unproven {`, `	if false {`,
	},
	{
		"pool: keep an outdated instance", "437:upkeep", "plan/index/origin.go",
		`r.tagsOf(r.Proven(), slot) == (tags{scope: t.scope, revision: t.revision})`, `r.tagsOf(r.Proven(), slot).scope == t.scope`,
	},
	{
		"pool: launch for a vacancy that it has filled", "412:upkeep", "plan/scaler/launches.go",
		`count -= s.takeWarm(`, `s.takeWarm(`,
	},
	{
		"pool: forget across a failover what it holds", "425:upkeep", "fleet/intent.go",
		`json:"pool,omitempty"`, `json:"-"`,
	},
	{
		"pool: leave it behind at a destroy", "1463:upkeep", "fleet/pool.go",
		` || g.Life != Active {`, ` {`,
	},
	{
		"pool: return an instance undrained", "431:upkeep", "plan/intent/drain.go",
		`	if !skip {`, `	if !skip && intent.To != fleet.ToPool {`,
	},
}

// upkeep breaks what is promised of notices, reboots, standby and consoles.
var upkeep = []mutant{
	{
		"notice: remove before the substitute serves", "3530:upkeep", "plan/budget/removal.go",
		` || r.Cause.Code == cause.Ending && r.Instance.Phase != index.Draining {`, ` {`,
	},
	{
		"notice: wait for the substitute beyond its time", "2529:upkeep", "plan/budget/removal.go",
		`case r.Member == nil && it.Urgency == index.Imminent:`, `case false:`,
	},
	{
		"notice: overrule the majority", "563:upkeep", "plan/budget/removal.go",
		`case r.Member == nil && it.Urgency == index.Imminent:`, `case it.Urgency == index.Imminent:`,
	},
	{
		"notice: hold it against a rollout", "751:upkeep", "plan/intent/removal.go",
		`	if !it.Ends() {`, `	if true {`,
	},
	{
		"notice: follow advice at any age", "451:upkeep", "plan/index/notice.go",
		`notice.At.Sub(it.LaunchedAt) < newborn:`, `notice.At.Sub(it.LaunchedAt) < 0:`,
	},
	{
		"notice: ignore the maintenance window", "509:upkeep", "plan/budget/proposal.go",
		`c.Urgency == index.Distant && maintenance:`, `c.Urgency == index.Distant:`,
	},
	{
		"reboot: go beyond the budget", "772:upkeep", "plan/budget/removal.go",
		`|| b.Section == index.Pool:`, `|| b.Section == index.Pool || r.To == fleet.ToReboot:`,
	},
	{
		"reboot: ignore the breaker", "1794:upkeep", "plan/budget/removal.go",
		`case r.Cause.Code != cause.Unhealthy:`, `case r.Cause.Code != cause.Unhealthy || r.To == fleet.ToReboot:`,
	},
	{
		"reboot: forget the count at a failover", "1201:upkeep", "fleet/records.go",
		`json:"reboots,omitempty"`, `json:"-"`,
	},
	{
		"standby: enter it beyond the budget", "830:upkeep", "plan/budget/removal.go",
		`|| b.Section == index.Pool:`, `|| b.Section == index.Pool || r.To == fleet.ToStandby:`,
	},
	{
		"standby: forget it at a failover", "421:releases+upkeep", "fleet/records.go",
		`json:"standby,omitempty"`, `json:"-"`,
	},
	{
		"standby: give a member a substitute", "421:releases+upkeep", "plan/index/member.go",
		`	for _, it := range instances {
		if claims(it) {`, `	for _, it := range instances {
		if it.Section == Standby {
			continue
		}
		if claims(it) {`,
	},
	{
		"console: destroy without reading it", "431:upkeep", "plan/intent/removal.go",
		`intent.Console = it.ID`, `intent.Console = ""`,
	},
}
