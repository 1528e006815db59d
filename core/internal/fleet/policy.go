package fleet

import "time"

// Policy is all that a group block says apart from its slots. Changing it makes no new revision.
type Policy struct {
	Kind Kind `json:"kind"`
	// Size is a scaler's size in the file. It is zero in a quorum and with Autoscale.
	Size   int    `json:"size,omitempty"`
	Update Update `json:"update"`
	// MaxUnhealthy is the repair breaker: above it, and above one instance, repair stops.
	MaxUnhealthy Amount `json:"max_unhealthy"`
	// Reboots is how many are tried before an unhealthy instance is replaced.
	Reboots   int        `json:"reboots,omitempty"`
	Autoscale *Autoscale `json:"autoscale,omitempty"`
	WarmPool  *WarmPool  `json:"warm_pool,omitempty"`
	// MaxAge is zero for instances that never expire.
	MaxAge Duration `json:"max_age,omitempty"`
	// Maintenance, when set, is when a replacement may start that is for age, or for a notice days ahead.
	Maintenance    *Window  `json:"maintenance,omitempty"`
	RebalanceAfter Duration `json:"rebalance_after,omitempty"`
	// DrainTime is how long an instance serves on after it has left discovery.
	DrainTime Duration `json:"drain_time,omitempty"`
	// DependsOn names the groups that come before this one, in name order.
	DependsOn []string `json:"depends_on,omitempty"`
}

// Update bounds how instances are replaced.
type Update struct {
	MaxSurge       Amount   `json:"max_surge"`
	MaxUnavailable Amount   `json:"max_unavailable"`
	Canary         int      `json:"canary,omitempty"`
	AutoPromote    bool     `json:"auto_promote,omitempty"`
	MinHealthyTime Duration `json:"min_healthy_time,omitempty"`
	Deadline       Duration `json:"deadline"`
	AutoRevert     bool     `json:"auto_revert,omitempty"`
	// Waves are cumulative. Each bakes for BakeTime, and must then pass the Gates, which are in name order.
	Waves    []Amount `json:"waves,omitempty"`
	BakeTime Duration `json:"bake_time,omitempty"`
	Gates    []Gate   `json:"gates,omitempty"`
	// IgnoreChanges lists template paths, such as ["env", "VERSION"], that replace no instance.
	IgnoreChanges [][]string `json:"ignore_changes,omitempty"`
}

// Autoscale sizes a scaler from metrics and schedules.
type Autoscale struct {
	Min      int      `json:"min"`
	Max      int      `json:"max"`
	Interval Duration `json:"interval"`
	// ScaleInAfter is the stabilisation window: demand must stay lower for this long.
	ScaleInAfter Duration   `json:"scale_in_after"`
	Metrics      []Metric   `json:"metrics,omitempty"`
	Schedules    []Schedule `json:"schedules,omitempty"`
}

// Source is where a number comes from: Prometheus with Query, or Command.
type Source struct {
	Prometheus string   `json:"prometheus,omitempty"`
	Query      string   `json:"query,omitempty"`
	Command    []string `json:"command,omitempty"`
}

// Metric is one measure of demand. It has either PerInstance or Target.
type Metric struct {
	Name string `json:"name"`
	Source
	PerInstance float64 `json:"per_instance,omitempty"`
	Target      float64 `json:"target,omitempty"`
}

// Schedule raises the minimum size during a window.
type Schedule struct {
	Name   string `json:"name"`
	Window Window `json:"window"`
	Min    int    `json:"min"`
}

// Window is a recurring stretch of time.
type Window struct {
	Cron     string   `json:"cron"`
	Duration Duration `json:"duration"`
	// Timezone is an IANA name. Empty means UTC.
	Timezone string `json:"timezone,omitempty"`
}

// DefaultPolicy returns the policy of a group block that sets nothing.
func DefaultPolicy(kind Kind) Policy {
	policy := Policy{
		Kind:         kind,
		Update:       Update{Deadline: Duration(10 * time.Minute), AutoRevert: true},
		MaxUnhealthy: Amount{Value: 50, Percent: true},
	}
	if kind == Quorum {
		policy.Update.MaxUnavailable = Amount{Value: 1}
	} else {
		policy.Update.MaxSurge = Amount{Value: 25, Percent: true}
		policy.RebalanceAfter = Duration(30 * time.Minute)
	}
	return policy
}

// Budget returns how far above and below its size a group may go while instances are replaced.
// Percentages that round to nothing still let one instance be unavailable, or nothing could move.
func (u Update) Budget(size int) (surge, unavailable int) {
	surge, unavailable = u.MaxSurge.RoundedUp(size), u.MaxUnavailable.RoundedDown(size)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}
