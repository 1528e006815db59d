package fleet

// Action is what an apply would do to a group or an instance.
type Action string

// The actions in a preview.
const (
	ActionNone    Action = "none"
	ActionCreate  Action = "create"
	ActionUpdate  Action = "update"
	ActionReplace Action = "replace"
	ActionDestroy Action = "destroy"
	ActionAdopt   Action = "adopt"
	ActionStart   Action = "start"
	ActionStop    Action = "stop"
	ActionReboot  Action = "reboot"
	ActionStandby Action = "standby"
)

// Proposal is a set of evaluated groups to preview or commit.
type Proposal struct {
	Groups []Spec `json:"groups"`
	Moves  []Move `json:"moves,omitempty"`
	// Untargeted names the groups that the files have and Groups lacks.
	Untargeted []string `json:"untargeted,omitempty"`
	// Cluster, unless empty, is the only one that may take the proposal.
	Cluster string `json:"cluster,omitempty"`
	// Prune destroys the groups that the proposal leaves out.
	Prune bool `json:"prune,omitempty"`
	// ResetScale drops sizes that were set with the scale command.
	ResetScale bool `json:"reset_scale,omitempty"`
	// Basis is the Basis of the preview that the user agreed to. A commit fails if it no longer holds.
	Basis string `json:"basis,omitempty"`
	// Review makes the proposal a saved plan. It comes from the preview, and takes the place of Basis.
	Review *Review `json:"review,omitempty"`
}

// Review pins what a preview showed. A proposal that carries it changes those groups in that way, or nothing.
type Review struct {
	Cluster string `json:"cluster"`
	// Groups has, for each group that would change, a digest of what it is and of what it would become.
	Groups map[string]string `json:"groups"`
}

// Covers reports whether a group may be changed. Without a review, any may.
func (r *Review) Covers(group string) bool { return r == nil || r.Groups[group] != "" }

// Preview is what committing a proposal would do. It holds no secret.
type Preview struct {
	// Changed reports whether a commit would change the ledger.
	Changed bool           `json:"changed"`
	Groups  []GroupPreview `json:"groups"`
	// Stages has the groups that wait for each other, in the order that they would go.
	Stages [][]string `json:"stages,omitempty"`
	// Kept names the groups that the proposal leaves out and that stay.
	Kept  []string `json:"kept,omitempty"`
	Basis string   `json:"basis"`
	// Review is what a saved plan needs. The command does not print it.
	Review *Review `json:"review,omitempty"`
}

// GroupPreview is what a commit would do to one group.
type GroupPreview struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// MovedFrom is its present name, if it would be renamed. Tag is its instances' group tag, unless that is Name.
	MovedFrom string `json:"moved_from,omitempty"`
	Tag       string `json:"tag,omitempty"`
	// Action is none, create, update or destroy.
	Action Action `json:"action"`
	// Size is what the group would want. SizeReason says why, for one that is autoscaled.
	Size       int              `json:"size"`
	SizeReason string           `json:"size_reason,omitempty"`
	Diff       []Difference     `json:"diff,omitempty"`
	Instances  []InstanceChange `json:"instances,omitempty"`
	// Order names the members that would go, in turn, if checks have a say in that. Leader is the one that leads.
	Order  []string     `json:"order,omitempty"`
	Leader string       `json:"leader,omitempty"`
	Pool   *PoolPreview `json:"pool,omitempty"`
	// WaitsFor names the groups that would come first.
	WaitsFor []string `json:"waits_for,omitempty"`
	// Rollout is set if the instances would be replaced in waves.
	Rollout  *RolloutStatus `json:"rollout,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

// Difference is one value that changes. Old and New are JSON text, "(sensitive)", or empty for unset.
// A long list has "..." in place of the elements at its ends that do not change.
type Difference struct {
	// Slots names the members or placements that the difference is limited to, if any.
	Slots []string `json:"slots,omitempty"`
	// Path is such as "size", "update.canary" or "template.env.VERSION".
	Path string `json:"path"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

// InstanceChange is one thing that would happen to some instances, and why.
type InstanceChange struct {
	// Action is create, replace, update in place, destroy or adopt; start or stop, from or for the warm pool; reboot or standby.
	Action Action `json:"action"`
	// Slot is the member or placement, if any.
	Slot  string `json:"slot,omitempty"`
	Count int    `json:"count"`
	// IDs is empty for instances that do not exist yet. Count is zero for a member that leaves and has no instance.
	IDs []string `json:"ids,omitempty"`
	Why string   `json:"why"`
	// Data says what becomes of the data of a member that leaves.
	Data string `json:"data,omitempty"`
}

// Receipt acknowledges that a change to a group is in the ledger.
type Receipt struct {
	Group      string `json:"group"`
	Generation int64  `json:"generation"`
	// Change is the value of GroupStatus.Change to await.
	Change  int64  `json:"change"`
	Message string `json:"message"`
	// Diff and Warnings are given for an undo.
	Diff     []Difference `json:"diff,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
}

// Rekeyed gives the public halves of the key that the ledger was encrypted with, and of the one that it is now.
type Rekeyed struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Lacking names the cores that are unreachable, and that last ran without the new key.
	Lacking []string `json:"lacking,omitempty"`
}
