package fleet

import (
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// Instance is a provider's last word on one of the cluster's machines. It is never changed once shared.
type Instance struct {
	Ref
	Name    string
	Address string
	Port    int
	State   instance.State
	// Absence is set once lists have stopped showing the instance, though the provider has not called it gone.
	Absence    *Absence
	Impaired   bool
	Detail     string
	LaunchedAt time.Time
	CPUs       int
	MemoryMB   int

	// The rest are its tags.
	Group, Member, Placement, Revision, Launch string
}

// Absence is the first list that lacked an instance.
type Absence struct {
	Since time.Time
	// List is its place among the successful lists, as View.Lists counts them.
	List int
}

// InstanceFrom converts what a provider reported in the given scope.
func InstanceFrom(scope string, i instance.Instance) Instance {
	return Instance{
		Ref:  Ref{Scope: scope, ID: i.ID},
		Name: i.Name, Address: i.Address, Port: i.Port,
		State: i.State, Impaired: i.Impaired, Detail: i.Detail,
		LaunchedAt: i.LaunchedAt, CPUs: i.CPUs, MemoryMB: i.MemoryMB,
		Group:     i.Tags[instance.TagGroup],
		Member:    i.Tags[instance.TagMember],
		Placement: i.Tags[instance.TagPlacement],
		Revision:  i.Tags[instance.TagRevision],
		Launch:    i.Tags[instance.TagLaunch],
	}
}

// Dead reports whether the instance will never serve again.
func (i *Instance) Dead() bool { return i.State != instance.Pending && i.State != instance.Running }
