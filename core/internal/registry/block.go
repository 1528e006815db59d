package registry

import (
	"cmp"
	"regexp"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Block is a registry block, which picks machines that Remuda does not manage out of a provider's list.
type Block struct {
	Name     string
	Provider string
	// Match is tried on each instance's name. Nil matches all.
	Match *regexp.Regexp
	// CPUs and MemoryMB stand in where the provider reports none.
	CPUs, MemoryMB int
}

// Nodes returns the block's nodes. Instances of the cluster's groups are left to those groups.
func (b Block) Nodes(cluster string, instances []instance.Instance) []fleet.Node {
	var nodes []fleet.Node
	for _, i := range instances {
		managed := i.Tags[instance.TagCluster] == cluster && i.Tags[instance.TagGroup] != ""
		if managed || departed(i.State) || b.Match != nil && !b.Match.MatchString(i.Name) {
			continue
		}
		health := fleet.Healthy
		if i.Impaired {
			health = fleet.Unhealthy
		} else if i.State != instance.Running {
			health = fleet.Starting
		}
		nodes = append(nodes, fleet.Node{
			ID: i.ID, Name: i.Name, Group: b.Name, Address: i.Address, Port: i.Port, Provider: b.Provider,
			CPUs: cmp.Or(i.CPUs, b.CPUs), MemoryMB: cmp.Or(i.MemoryMB, b.MemoryMB),
			Health: health, InService: health == fleet.Healthy,
		})
	}
	return nodes
}
