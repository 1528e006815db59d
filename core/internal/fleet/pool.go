package fleet

import (
	"slices"

	"github.com/remuda/remuda/sdk/instance"
)

// WarmPool is a scaler's stock of instances that have booted and been stopped, and so start quickly.
type WarmPool struct {
	Size  Amount    `json:"size"`
	State PoolState `json:"state"`
	// Reuse has scale-in return instances to the pool.
	Reuse bool `json:"reuse,omitempty"`
}

// PoolState is how a pool's instances wait.
type PoolState string

// The states of a pool.
const (
	PoolStopped   PoolState = "stopped"
	PoolSuspended PoolState = "suspended"
)

// PoolSize returns how many instances the group wants in its warm pool.
func (g *Group) PoolSize() int {
	if g.Policy.WarmPool == nil || g.Life != Active {
		return 0
	}
	return g.Policy.WarmPool.Size.RoundedUp(g.Size)
}

// Use says what the policy has done to instances, besides launching and destroying them.
func (p Policy) Use() instance.Use {
	pool := p.WarmPool
	return instance.Use{PowerOff: pool != nil && pool.State == PoolStopped, Suspend: pool != nil && pool.State == PoolSuspended, Reboot: p.Reboots > 0}
}

// MaxPoolShown bounds the instances in a PoolStatus, which travels whole with each change of its group's status.
const MaxPoolShown = 100

// PoolStatus describes a warm pool. GroupStatus.Warm has how many of its instances are ready.
type PoolStatus struct {
	Size int `json:"size"`
	// Warming counts the instances that are booting or being stopped.
	Warming int            `json:"warming"`
	Intents []IntentStatus `json:"intents,omitempty"`
	// Instances are the oldest, up to MaxPoolShown.
	Instances []InstanceStatus `json:"instances,omitempty"`
}

// AllIntents returns the group's open intents, and then its pool's.
func (s GroupStatus) AllIntents() []IntentStatus {
	if s.Pool == nil {
		return s.Intents
	}
	return slices.Concat(s.Intents, s.Pool.Intents)
}

// PoolPreview is what a commit would do to a warm pool.
type PoolPreview struct {
	// Size is what it would want, and Holds what it has.
	Size  int `json:"size"`
	Holds int `json:"holds"`
	// Outdated counts those that would be replaced once the revision is proven.
	Outdated int `json:"outdated"`
}
