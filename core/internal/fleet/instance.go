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
	LaunchedAt time.Time
	*Traits
}

// Traits are what the instances of one launch tend to have in common. They share one copy, which is never changed.
type Traits struct {
	Impaired bool
	Detail   string
	CPUs     int
	MemoryMB int
	Notice   instance.Notice

	// The rest are tags.
	Group, Member, Placement, Revision, Launch string
	Warming                                    bool
}

// Absence is the first list that lacked an instance.
type Absence struct {
	Since time.Time
	// List is its place among the successful lists, as View.Lists counts them.
	List int
}

// TraitsOf converts part of what a provider reported.
func TraitsOf(i instance.Instance) Traits {
	return Traits{
		Impaired: i.Impaired, Detail: i.Detail, CPUs: i.CPUs, MemoryMB: i.MemoryMB, Notice: i.Notice,
		Warming:   i.Tags[instance.TagWarming] == "true",
		Group:     i.Tags[instance.TagGroup],
		Member:    i.Tags[instance.TagMember],
		Placement: i.Tags[instance.TagPlacement],
		Revision:  i.Tags[instance.TagRevision],
		Launch:    i.Tags[instance.TagLaunch],
	}
}

// InstanceFrom converts the rest, which the provider reported in the given scope.
func InstanceFrom(scope string, i instance.Instance, traits *Traits) Instance {
	return Instance{
		Ref:  Ref{Scope: scope, ID: i.ID},
		Name: i.Name, Address: i.Address, Port: i.Port, State: i.State, LaunchedAt: i.LaunchedAt, Traits: traits,
	}
}

// Dead reports an instance that has stopped, or is stopping.
func (i *Instance) Dead() bool { return i.State != instance.Pending && i.State != instance.Running }
