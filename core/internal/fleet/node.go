package fleet

import "iter"

// Node is a machine in the registry: a group's instance, or one that a registry block matched.
type Node struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Group is the name of the group or of the registry block.
	Group    string `json:"group"`
	Member   string `json:"member"`
	Address  string `json:"address"`
	Port     int    `json:"port"`
	Health   Health `json:"health"`
	CPUs     int    `json:"cpus"`
	MemoryMB int    `json:"memory_mb"`
	Provider string `json:"provider"`
	// Revision is zero for one that is unmanaged, or that the ledger does not know.
	Revision int `json:"revision,omitempty"`
	// InService is as in InstanceStatus. An unmanaged node is in service while it runs unimpaired.
	InService bool `json:"in_service"`
	Managed   bool `json:"managed"`
}

// InstanceChanges brings a reader's copy of a group's instances up to date.
type InstanceChanges struct {
	// Whole reports that the group has no instances but these.
	Whole bool
	// Instances yields those that may have changed, and whether each still exists. The last word on one counts.
	Instances iter.Seq2[InstanceStatus, bool]
}

// StateHealth is how the state provider is serving one core.
type StateHealth struct {
	// Problem is empty unless the provider is failing now.
	Problem string
	// Failures counts the attempts that have failed since the core started.
	Failures int
}
