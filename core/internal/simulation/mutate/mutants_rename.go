package mutate

// renames breaks what is promised of a moved block.
var renames = []mutant{
	{
		"rename: take the new name as the tag", "3008:renames", "plan/edit/move.go",
		`g.Identify(name, old.Tag())`, `g.Identify(name, name)`,
	},
	{
		"rename: launch under the new name", "3008:renames", "plan/intent/launch.go",
		`d.Store.Tag(),`, `d.Store.Name,`,
	},
	{
		"rename: retire a member under the new name", "3087:renames", "supervisor/executor.go",
		`x.manager.Cluster, x.tag)`, `x.manager.Cluster, x.name())`,
	},
	{
		"rename: leave the records behind", "3026:upkeep+renames", "ledger/tags.go",
		`next.Records = l.Snapshot(owner.Name).Records`, ``,
	},
	{
		"rename: forget the tag at a release", "3013:renames", "plan/edit/apply.go",
		`Name: g.Name, OtherTag: g.OtherTag,`, `Name: g.Name,`,
	},
	{
		"rename: let an old file bring the old name back", "3008:renames", "engine/takeover.go",
		`known != nil {`, `known != nil && known.MovedTo == "" {`,
	},
}
