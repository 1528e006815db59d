package registry

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func TestBlockPicksUnmanagedMachinesByName(t *testing.T) {
	of := func(cluster string) map[string]string {
		return map[string]string{instance.TagCluster: cluster, instance.TagGroup: "web"}
	}
	block := Block{Name: "legacy", Provider: "lab", Match: regexp.MustCompile("^old-"), CPUs: 2, MemoryMB: 4096}
	nodes := block.Nodes("demo", []instance.Instance{
		{ID: "1", Name: "old-1", State: instance.Running, Address: "10.0.0.1", CPUs: 8},
		{ID: "2", Name: "old-2", State: instance.Running, Impaired: true, Tags: of("another")},
		{ID: "3", Name: "old-3", State: instance.Pending},
		{ID: "4", Name: "old-ours", State: instance.Running, Tags: of("demo")},
		{ID: "5", Name: "old-stopped", State: instance.Stopped},
		{ID: "6", Name: "new-old-1", State: instance.Running},
	})
	assert.Equal(t, []fleet.Node{
		{ID: "1", Name: "old-1", Group: "legacy", Provider: "lab", CPUs: 8, MemoryMB: 4096, Health: fleet.Healthy, Address: "10.0.0.1", InService: true},
		{ID: "2", Name: "old-2", Group: "legacy", Provider: "lab", CPUs: 2, MemoryMB: 4096, Health: fleet.Unhealthy},
		{ID: "3", Name: "old-3", Group: "legacy", Provider: "lab", CPUs: 2, MemoryMB: 4096, Health: fleet.Starting},
	}, nodes)
}
