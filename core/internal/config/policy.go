package config

import (
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// The defaults of the blocks that fleet.DefaultPolicy leaves out.
var (
	defaultGate      = fleet.Gate{Interval: fleet.Duration(30 * time.Second), Failures: 1, OnNoData: fleet.NoDataWaits}
	defaultAutoscale = fleet.Autoscale{Interval: fleet.Duration(15 * time.Second), ScaleInAfter: fleet.Duration(5 * time.Minute)}
)

var (
	updateSchema = bodySchema("max_surge", "max_unavailable", "canary", "auto_promote", "min_healthy_time",
		"deadline", "auto_revert", "ignore_changes", "waves", "bake_time", "gate{name}")
	gateSchema        = bodySchema("prometheus", "query", "command", "min", "max", "interval", "failures", "on_no_data")
	repairSchema      = bodySchema("max_unhealthy", "reboots")
	warmPoolSchema    = bodySchema("size", "state", "reuse")
	maintenanceSchema = bodySchema("cron", "duration", "timezone")
	autoscaleSchema   = bodySchema("min", "max", "interval", "scale_in_after", "metric{name}", "schedule{name}")
	metricSchema      = bodySchema("prometheus", "query", "command", "per_instance", "target")
	scheduleSchema    = bodySchema("cron", "duration", "timezone", "min")
)

// policy reads the rest of what a group's slots share.
func (b block) policy(policy *fleet.Policy, slots []fleet.Slot) {
	if update, ok := b.single("update", updateSchema); ok {
		update.amount("max_surge", &policy.Update.MaxSurge)
		update.amount("max_unavailable", &policy.Update.MaxUnavailable)
		update.integer("canary", &policy.Update.Canary)
		update.flag("auto_promote", &policy.Update.AutoPromote)
		update.duration("min_healthy_time", &policy.Update.MinHealthyTime)
		update.duration("deadline", &policy.Update.Deadline)
		update.flag("auto_revert", &policy.Update.AutoRevert)
		update.amounts("waves", &policy.Update.Waves)
		update.duration("bake_time", &policy.Update.BakeTime)
		policy.Update.Gates = update.gates()
		policy.Update.IgnoreChanges = update.ignoredPaths(slots)
	}
	if repair, ok := b.single("repair", repairSchema); ok {
		repair.amount("max_unhealthy", &policy.MaxUnhealthy)
		repair.integer("reboots", &policy.Reboots)
	}
	if pool, ok := b.single("warm_pool", warmPoolSchema); ok {
		policy.WarmPool = &fleet.WarmPool{State: fleet.PoolStopped}
		pool.required("size", func() bool { return pool.amount("size", &policy.WarmPool.Size) })
		pool.text("state", (*string)(&policy.WarmPool.State))
		pool.flag("reuse", &policy.WarmPool.Reuse)
	}
	b.duration("max_age", &policy.MaxAge)
	b.duration("drain_time", &policy.DrainTime)
	if maintenance, ok := b.single("maintenance", maintenanceSchema); ok {
		policy.Maintenance = new(maintenance.window())
	}
	// Rebalancing needs surge. Only a user who asked for it is told so.
	if !b.duration("rebalance_after", &policy.RebalanceAfter) && policy.Update.MaxSurge.Value == 0 {
		policy.RebalanceAfter = 0
	}
}

func (b block) gates() (gates []fleet.Gate) {
	for i, source := range byLabel(b.content.Blocks.OfType("gate")) {
		b, gate := b.nth(i, source, gateSchema), defaultGate
		gate.Name, gate.Source, gate.Min, gate.Max = source.Labels[0], b.source(), b.bound("min"), b.bound("max")
		b.duration("interval", &gate.Interval)
		b.integer("failures", &gate.Failures)
		b.text("on_no_data", (*string)(&gate.OnNoData))
		gates = append(gates, gate)
	}
	return gates
}

func (b block) bound(name string) *float64 {
	if bound := new(float64); b.number(name, bound) {
		return bound
	}
	return nil
}

func (b block) source() (source fleet.Source) {
	b.secretText("prometheus", &source.Prometheus)
	b.keepPassword(source.Prometheus)
	b.secretText("query", &source.Query)
	b.command(&source.Command)
	return source
}

func (b block) window() (window fleet.Window) {
	b.required("cron", func() bool { return b.text("cron", &window.Cron) })
	b.required("duration", func() bool { return b.duration("duration", &window.Duration) })
	b.text("timezone", &window.Timezone)
	return window
}

func (b block) autoscale() *fleet.Autoscale {
	b, ok := b.single("autoscale", autoscaleSchema)
	if !ok {
		return nil
	}
	policy := defaultAutoscale
	b.required("min", func() bool { return b.integer("min", &policy.Min) })
	b.required("max", func() bool { return b.integer("max", &policy.Max) })
	b.duration("interval", &policy.Interval)
	b.duration("scale_in_after", &policy.ScaleInAfter)
	for i, source := range byLabel(b.content.Blocks.OfType("metric")) {
		b, metric := b.nth(i, source, metricSchema), fleet.Metric{Name: source.Labels[0]}
		metric.Source = b.source()
		b.number("per_instance", &metric.PerInstance)
		b.number("target", &metric.Target)
		policy.Metrics = append(policy.Metrics, metric)
	}
	for i, source := range byLabel(b.content.Blocks.OfType("schedule")) {
		b := b.nth(i, source, scheduleSchema)
		schedule := fleet.Schedule{Name: source.Labels[0], Window: b.window()}
		b.required("min", func() bool { return b.integer("min", &schedule.Min) })
		policy.Schedules = append(policy.Schedules, schedule)
	}
	return &policy
}

// keepPassword treats an address with credentials as a secret, however it was written.
func (b block) keepPassword(address string) {
	if strings.Contains(address, "@") {
		b.origins.secrets[address] = true
		b.sources.secretRanges[b.at("prometheus")] = true
	}
}
