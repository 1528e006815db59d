package fleet

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func validSpec(kind Kind) Spec {
	const second = Duration(time.Second)
	spec := Spec{Name: "web_1", Policy: DefaultPolicy(kind), Slots: []Slot{{
		Name: "a", Provider: "mock.lab", Template: []byte(`{}`),
		Health: &HealthCheck{HTTP: "/healthz?deep=1", Interval: second, Timeout: second, Failures: 1},
		Hooks:  []Hook{{Point: AfterHealthy, Command: []string{"true"}, Timeout: second}},
	}}}
	if kind == Scaler {
		spec.Policy.Autoscale = &Autoscale{
			Max: 5, Interval: second,
			Metrics:   []Metric{{Name: "queue", Source: Source{Prometheus: "http://127.0.0.1:9090", Query: "up"}, PerInstance: 1}},
			Schedules: []Schedule{{Name: "day", Min: 2, Window: Window{Cron: "0 0 29 2 *", Duration: second}}},
		}
	}
	return spec
}

// The configuration's tests cover the rules that a file can break. JSON can break these too.
func TestValidate(t *testing.T) {
	require.NoError(t, validSpec(Scaler).Validate())
	require.NoError(t, validSpec(Quorum).Validate())
	window := func(s *Spec) *Window { return &s.Policy.Autoscale.Schedules[0].Window }
	for _, test := range []struct {
		kind   Kind
		path   string
		damage func(*Spec)
	}{
		{Scaler, "", func(s *Spec) { s.Name = "a.b" }},
		{Scaler, "", func(s *Spec) { s.Policy.Kind = "" }},
		{Scaler, "", func(s *Spec) { s.Slots = nil }},
		{Scaler, "", func(s *Spec) { s.Slots = append([]Slot{{Provider: "p", Template: []byte(`{}`)}}, s.Slots...) }},
		{Quorum, "", func(s *Spec) { s.Slots = append(s.Slots, Slot{Name: "0", Provider: "p", Template: []byte(`{}`)}) }},
		{Scaler, "size", func(s *Spec) { s.Policy.Size = 1 }},
		{Quorum, "size", func(s *Spec) { s.Policy.Size = 1 }},
		{Quorum, "priority", func(s *Spec) { s.Slots[0].Priority = 1 }},
		{Quorum, "provider", func(s *Spec) { s.Slots[0].Provider = "" }},
		{Quorum, "template", func(s *Spec) { s.Slots[0].Template = nil }},
		{Quorum, "template", func(s *Spec) { s.Slots[0].Template = []byte(`null`) }},
		{Quorum, "update.deadline", func(s *Spec) { s.Policy.Update.Deadline = 0 }},
		{Quorum, "update.ignore_changes", func(s *Spec) { s.Policy.Update.IgnoreChanges = [][]string{{}} }},
		{Quorum, "repair.max_unhealthy", func(s *Spec) { s.Policy.MaxUnhealthy.Value = -1 }},
		{Quorum, "max_age", func(s *Spec) { s.Policy.MaxAge = math.MaxInt64 }},
		{Quorum, "health", func(s *Spec) { s.Slots[0].Health.TCP = true }},
		{Quorum, "health.interval", func(s *Spec) { s.Slots[0].Health.Interval = 0 }},
		{Quorum, "health.port", func(s *Spec) { s.Slots[0].Health.Port = 65536 }},
		{Quorum, "hook.0", func(s *Spec) { s.Slots[0].Hooks[0].Point = "soon" }},
		{Scaler, "autoscale.max", func(s *Spec) { s.Policy.Autoscale.Min = 6 }},
		{Scaler, "autoscale.metric.0.per_instance", func(s *Spec) { s.Policy.Autoscale.Metrics[0].PerInstance = math.NaN() }},
		{Scaler, "autoscale.metric.0.prometheus", func(s *Spec) { s.Policy.Autoscale.Metrics[0].Prometheus = "localhost:9090" }},
		{Scaler, "autoscale.schedule.0.cron", func(s *Spec) { window(s).Cron = "0 0 30 2 *" }},
		{Scaler, "autoscale.schedule.0.cron", func(s *Spec) { window(s).Cron = "@every 1h" }},
		{Scaler, "autoscale.schedule.0.cron", func(s *Spec) { window(s).Cron = "TZ=UTC" }},
		{Scaler, "autoscale.schedule.0.timezone", func(s *Spec) { window(s).Timezone = "Local" }},
	} {
		spec := validSpec(test.kind)
		test.damage(&spec)
		err := spec.Validate()
		require.ErrorIs(t, err, ErrInvalid, test.path)
		violations, _ := errors.AsType[Violations](err)
		require.Len(t, violations, 1, "%v", err)
		assert.Equal(t, test.path, violations[0].Path, "%v", err)
	}
}

func TestNames(t *testing.T) {
	for _, name := range []string{"a", "0", "Web_1-a", strings.Repeat("a", 63)} {
		assert.NoError(t, CheckName(name))
		assert.NoError(t, CheckMemberName(name))
	}
	for _, name := range []string{"", ".", "..", ".a", "a.", "a..b", "-a", "a/b", "a b", "a\n", "né", strings.Repeat("a", 64)} {
		assert.Error(t, CheckName(name), name)
		assert.Error(t, CheckMemberName(name), name)
	}
	assert.Error(t, CheckName("10.0.0.5"))
	assert.NoError(t, CheckMemberName("10.0.0.5"))
}
