package ui

import (
	"iter"
	"net/http"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// A cell is an instance as one letter: a capital on its group's revision, and lowercase on another.
// static/cells.js reads them.
const (
	healthy   = 'H'
	starting  = 'S'
	unhealthy = 'U'
	leaving   = 'L'
	unknown   = 'N'
	noticed   = 'W'
	standby   = 'B'
	pooled    = 'P'
	// vacant is the cell of an instance that the group lacks.
	vacant = '-'

	lowercase = 'a' - 'A'
)

// owner is what instances belong to: a group or, with Registry, a registry block.
type owner struct {
	Name     string `json:"group"`
	Registry bool   `json:"registry,omitempty"`
}

// ownerOf returns the one that a request names. Its Name is empty if there is none.
func ownerOf(r *http.Request) owner {
	return owner{Name: r.URL.Query().Get("group"), Registry: r.URL.Query().Get("registry") == "true"}
}

func owners(core Core) (all []owner) {
	for _, group := range core.Status().Groups {
		all = append(all, owner{Name: group.Name})
	}
	for _, name := range core.BlockNames() {
		all = append(all, owner{Name: name, Registry: true})
	}
	return all
}

// cells yields instances with their letters. An instance is valid only until the next.
type cells = iter.Seq2[*fleet.InstanceStatus, byte]

// read yields the owner's instances, or with an ID those that have it. A group's pool comes last.
func (o owner) read(core Core, id string) (fleet.GroupStatus, cells, error) {
	if o.Registry {
		return fleet.GroupStatus{}, cellsOfNodes(core.SelectNodes(fleet.Query{Group: o.Name, ID: id})), nil
	}
	group, instances, err := core.SelectInstances(o.Name, fleet.Query{ID: id})
	return group, func(yield func(*fleet.InstanceStatus, byte) bool) {
		var i fleet.InstanceStatus
		for i = range instances {
			if !yield(&i, cellOf(&i)+lo.Ternary[byte](i.Revision == group.Revision, 0, lowercase)) {
				return
			}
		}
		for _, i = range lo.FromPtr(group.Pool).Instances {
			if (id == "" || id == i.ID) && !yield(&i, pooled) {
				return
			}
		}
	}, err
}

func cellsOfNodes(nodes iter.Seq[fleet.Node]) cells {
	return func(yield func(*fleet.InstanceStatus, byte) bool) {
		var i fleet.InstanceStatus
		for n := range nodes {
			i = fleet.InstanceStatus{
				ID: n.ID, Name: n.Name, Address: n.Address, Port: n.Port, Health: n.Health, Provider: n.Provider,
				CPUs: n.CPUs, MemoryMB: n.MemoryMB, InService: n.InService,
			}
			if !n.Managed && !yield(&i, cellOfHealth(n.Health)) {
				return
			}
		}
	}
}

func cellOf(i *fleet.InstanceStatus) byte {
	switch state := instance.State(i.State); {
	case state == "standby":
		return standby
	case state == "rebooting":
		return starting
	case state != instance.Running && state != instance.Pending:
		return leaving
	case i.Health == fleet.Healthy && i.Notice != "":
		return noticed
	default:
		return cellOfHealth(i.Health)
	}
}

func cellOfHealth(health fleet.Health) byte {
	switch health {
	case fleet.Healthy:
		return healthy
	case fleet.Unhealthy:
		return unhealthy
	case fleet.Starting:
		return starting
	default:
		return unknown
	}
}
