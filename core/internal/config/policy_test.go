package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestWarmPool(t *testing.T) {
	for text, want := range map[string]*fleet.WarmPool{
		"":                       nil,
		"warm_pool { size = 3 }": {Size: fleet.Amount{Value: 3}, State: fleet.PoolStopped},
		"warm_pool { size = 0 }": {State: fleet.PoolStopped},
		"warm_pool {\nsize = \"25%\"\nstate = \"suspended\"\nreuse = true\n}": {Size: fleet.Amount{Value: 25, Percent: true}, State: fleet.PoolSuspended, Reuse: true},
		"warm_pool {\nsize = 1\nstate = null\nreuse = null\n}":                {Size: fleet.Amount{Value: 1}, State: fleet.PoolStopped},
	} {
		assert.Equal(t, want, mustGroups(t, group("size = 1\n"+text))[0].Policy.WarmPool, text)
	}
}

func TestRebootsLeaveTheBreakerAsItIs(t *testing.T) {
	for text, want := range map[string]int{"": 0, "repair {}": 0, "repair { reboots = 2 }": 2} {
		policy := mustGroups(t, group("members = [\"a\"]\n"+text))[0].Policy
		assert.Equal(t, want, policy.Reboots, text)
		assert.Equal(t, "50%", policy.MaxUnhealthy.String(), text)
	}
}
