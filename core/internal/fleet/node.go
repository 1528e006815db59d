package fleet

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
	// InService is as in InstanceStatus. An unmanaged node is in service while it runs unimpaired.
	InService bool `json:"in_service"`
	Managed   bool `json:"managed"`
}
