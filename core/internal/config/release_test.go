package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestReleaseSettingsAndTheirDefaults(t *testing.T) {
	spec := mustGroups(t, group(`
		members    = ["a"]
		drain_time = "10s"
		health {
			http    = "/"
			headers = { Host = "${each.key}.example.com", Authorization = sensitive("hunter2") }
		}
		check "ready" { tcp = true }
		check "leader" { tcp = true }
		check "busy" { tcp = true }
		hook "handover" {
			name       = "step down"
			command    = ["x"]
			on_failure = "revert"
		}
		update {
			waves     = [1, " 25 %"]
			bake_time = "5m"
			gate "errors" {
				command = ["x", "$(REMUDA_REVISION)"]
				max     = 0
			}
		}`))[0]

	seconds := func(n time.Duration) fleet.Duration { return fleet.Duration(n * time.Second) }
	update, slot := spec.Policy.Update, spec.Slots[0]
	assert.Equal(t, seconds(10), spec.Policy.DrainTime)
	assert.Equal(t, []fleet.Amount{{Value: 1}, {Value: 25, Percent: true}}, update.Waves)
	assert.Equal(t, seconds(300), update.BakeTime)
	assert.Equal(t, []fleet.Gate{{
		Name: "errors", Source: fleet.Source{Command: []string{"x", "$(REMUDA_REVISION)"}}, Max: new(0.0), Interval: seconds(30), Failures: 1, OnNoData: "wait",
	}}, update.Gates)
	assert.Equal(t, map[string]string{"Host": "a.example.com", "Authorization": "hunter2"}, slot.Health.Headers)
	assert.Equal(t, []string{"hunter2"}, spec.Secrets)
	assert.Equal(t, map[fleet.Role]*fleet.Check{
		"ready":  {HealthCheck: fleet.HealthCheck{TCP: true, Interval: seconds(10), Timeout: seconds(5), Failures: 1}},
		"leader": {HealthCheck: fleet.HealthCheck{TCP: true, Interval: seconds(10), Timeout: seconds(5)}},
		"busy":   {HealthCheck: fleet.HealthCheck{TCP: true, Interval: seconds(10), Timeout: seconds(5)}, MaxWait: seconds(3600)},
	}, slot.Checks)
	assert.Equal(t, []fleet.Hook{{Point: "handover", Name: "step down", Command: []string{"x"}, Timeout: seconds(300), Revert: true}}, slot.Hooks)
}
