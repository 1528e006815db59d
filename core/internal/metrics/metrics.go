// Package metrics describes a core, its groups and its calls to providers in Prometheus's terms.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Core is what metrics are read from, at each scrape.
type Core interface {
	Status() fleet.ClusterStatus
	Cores() []fleet.CoreStatus
	StateHealth() fleet.StateHealth
}

// Handler serves a core's metrics. A caller who is limited to some groups gets theirs, and no count of calls,
// since those are made for all groups.
func Handler(core Core, calls *Calls) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(ownCollectors(core, calls)...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen := registry
		if caller := access.CallerOf(r.Context()); caller.Limited() {
			seen = prometheus.NewRegistry()
			seen.MustRegister(statusCollector{core, caller.Grant})
		}
		promhttp.HandlerFor(seen, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

func ownCollectors(core Core, calls *Calls) []prometheus.Collector {
	return []prometheus.Collector{statusCollector{core: core}, calls.total, calls.errors, calls.duration}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("remuda_"+name, help, labels, nil)
}

var (
	coreInfo    = describe("core_info", "Always 1; the labels describe this core.", "cluster", "core", "version")
	leader      = describe("leader", "Whether this core leads.")
	leaderKnown = describe("leader_known", "Whether this core knows of a leader.")
	warnings    = describe("warnings", "The warnings about the cluster that status shows, such as a notify block that fails.")
	leaderTerm  = describe("leader_term", "A number that rises with each change of leader, or 0 without one.")

	pluginUp       = describe("plugin_up", "Whether the plugin is running.", "kind", "plugin")
	pluginRestarts = describe("plugin_restarts_total", "Restarts of the plugin since this core started.", "kind", "plugin")

	stateUp       = describe("state_up", "Whether this core can write and follow the state.")
	stateFailures = describe("state_failures_total", "Failed attempts to write or follow the state since this core started.")

	groupDesired  = describe("group_desired", "Instances that the group should have.", "group")
	groupRunning  = describe("group_running", "The group's running instances.", "group")
	groupHealthy  = describe("group_healthy", "The group's healthy instances.", "group")
	groupWarm     = describe("group_warm", "The instances of the group's warm pool that are ready to start.", "group")
	groupStandby  = describe("group_standby", "The group's instances that are on standby.", "group")
	groupUpToDate = describe("group_up_to_date", "The group's instances that match its revision.", "group")
	groupRevision = describe("group_revision", "The revision that the group should run.", "group")
	groupInfo     = describe("group_info", "Always 1; the labels describe the group.", "group", "kind")
	groupPhase    = describe("group_phase", "Whether the group is in the phase.", "group", "phase")
	groupIntent   = describe("group_oldest_intent_age_seconds", "The age of the group's oldest open intent, or 0.", "group")

	phases = []fleet.Phase{fleet.Steady, fleet.Converging, fleet.Updating, fleet.Paused, fleet.Blocked, fleet.Destroying, fleet.Unknown}
)

// statusCollector keeps nothing, so a group's series end when the group does.
type statusCollector struct {
	core  Core
	grant access.Grant
}

// Describe sends nothing, which tells the registry that the series come and go.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	status, cores, send := c.grant.Status(c.core.Status()), c.core.Cores(), sender(out)
	named := func(name string) fleet.CoreStatus {
		core, _ := lo.Find(cores, func(core fleet.CoreStatus) bool { return core.Name == name })
		return core
	}
	self := named(status.Core)
	send.gauge(coreInfo, 1, status.Cluster, status.Core, self.Version)
	send.flag(leader, status.Leader == status.Core)
	send.flag(leaderKnown, status.Leader != "")
	send.gauge(leaderTerm, float64(named(status.Leader).Term))
	send.gauge(warnings, float64(len(status.Warnings)))
	for _, plugin := range self.Plugins {
		send.flag(pluginUp, plugin.Running, plugin.Kind, plugin.Name)
		send.metric(pluginRestarts, prometheus.CounterValue, float64(plugin.Restarts), plugin.Kind, plugin.Name)
	}
	state := c.core.StateHealth()
	send.flag(stateUp, state.Problem == "")
	send.metric(stateFailures, prometheus.CounterValue, float64(state.Failures))
	for _, group := range status.Groups {
		send.group(group)
	}
}

type sender chan<- prometheus.Metric

func (s sender) group(g fleet.GroupStatus) {
	s.gauge(groupInfo, 1, g.Name, string(g.Kind))
	s.gauge(groupDesired, float64(g.Desired), g.Name)
	s.gauge(groupRevision, float64(g.Revision), g.Name)
	for _, phase := range phases {
		s.flag(groupPhase, g.Phase == phase, g.Name, string(phase))
	}
	s.gauge(groupIntent, oldestAge(g.Intents).Seconds(), g.Name)
	// Zeros for a group that has not been listed would read as an outage.
	if !g.ObservedAt.IsZero() {
		s.gauge(groupRunning, float64(g.Running), g.Name)
		s.gauge(groupHealthy, float64(g.Healthy), g.Name)
		s.gauge(groupUpToDate, float64(g.UpToDate), g.Name)
		s.gauge(groupWarm, float64(g.Warm), g.Name)
		s.gauge(groupStandby, float64(g.Standby), g.Name)
	}
}

func oldestAge(intents []fleet.IntentStatus) time.Duration {
	if len(intents) == 0 {
		return 0
	}
	oldest := slices.MinFunc(intents, func(a, b fleet.IntentStatus) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return max(time.Since(oldest.CreatedAt), 0)
}

func (s sender) flag(desc *prometheus.Desc, set bool, labels ...string) {
	s.gauge(desc, lo.Ternary(set, 1.0, 0.0), labels...)
}

func (s sender) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.metric(desc, prometheus.GaugeValue, value, labels...)
}

func (s sender) metric(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}
