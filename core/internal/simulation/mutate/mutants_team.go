package mutate

// teams breaks the audit trail, encryption, notifications, saved plans and pruning.
var teams = []mutant{
	{
		"team: number the trail afresh in each term", "2:plain", "ledger/audit.go",
		`t.next = max(t.next, number+1)`, `t.next = min(t.next, number+1)`,
	},
	{
		"team: repeat the trail at an import", "17:plain", "ledger/audit.go",
		`c.changes.Delete = append(c.changes.Delete, old.key)
		}
	}
	c.addAudit(fresh, slices.Concat(merged, latest))`, `c.changes.Delete = append(c.changes.Delete, old.key)
		}
	}
	c.addAudit(fresh, slices.Concat(merged, imported, latest))`,
	},
	{
		"team: put a revert down to the autoscaler", "6:plain", "supervisor/notes.go",
		`= fleet.ActorRevert, "revert",`, `= fleet.ActorAutoscaler, "revert",`,
	},
	{
		"team: commit the trail before its change", "39:plain", "ledger/commit.go",
		`	c := l.newCommit(nil, notes)`, "if err := l.newCommit(nil, notes).send(); err != nil {\nreturn nil, err\n}\nc := l.newCommit(nil, fleet.Notes{})",
	},
	{
		"team: encrypt only from the next rekey on", "610:releases+teams", "engine/encryption.go",
		`	if l.ledger.Key() == "" {`, `	if false {`,
	},
	{
		"team: leave the trail under the old key", "610:releases+teams", "ledger/encryption.go",
		`if !written[e.Key] {`, `if !written[e.Key] && (old == nil || e.Key[0] != 'a') {`,
	},
	{
		"team: forget the outbox at a failover", "604:releases+teams", "ledger/format.go",
		`l.outbox[e.Key] = n`, `_ = n`,
	},
	{
		"team: notify of a revert only after its commit", "630:teams", "supervisor/notes.go",
		`notes.Notifications = s.manager.Reporter.Address(ready.Events)`, ``,
	},
	{
		"team: leave the oldest event out of a summary", "624:teams", "notify/courier.go",
		`{fold(waiting)}`, `{fold(waiting[1:])}`,
	},
	{
		"team: let autoscaling spoil a plan", "1075:teams", "engine/review.go",
		`c.old.Name, c.old.Generation,`, `c.old.Name, c.old.Size, c.old.Generation,`,
	},
	{
		"team: apply a plan over a later command", "724:teams", "engine/review.go",
		`c.old.Name, c.old.Generation,`, `c.old.Name,`,
	},
	{
		"team: prune the stable revision", "636:upkeep+teams", "plan/records.go",
		` && r.Number != g.store.Stable`, ``,
	},
	{
		"team: prune nothing", "607:teams", "plan/records.go",
		`lo.CountBy(g.store.Revisions, g.store.Prunes))`, `lo.CountBy(g.store.Revisions[:0], g.store.Prunes))`,
	},
}
