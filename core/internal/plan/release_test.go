package plan_test

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk/instance"
)

// application is what runs on a world's machines, as gates and checks see it.
type application struct {
	// metric is a gate's value, "none" or "error".
	metric string
	// catchUp is how long a machine runs before it is ready.
	catchUp       time.Duration
	unready, busy map[string]bool
	// swamped is the machine whose busy probes time out.
	swamped string
	leader  string
	// deaf ignores a handover.
	deaf bool
}

type checkKey struct {
	role fleet.Role
	id   string
}

func (w *world) passes(role fleet.Role, m *machine) bool {
	switch role {
	case fleet.Ready:
		return m.healthyAt(w.now.Add(-w.catchUp)) && !w.unready[m.id] && m.image != "unready"
	case fleet.Leader:
		return m.healthyAt(w.now) && w.leader == m.id
	case fleet.Busy:
		return m.healthyAt(w.now) && w.busy[m.id]
	default:
		m.failedProbe = !m.healthyAt(w.now) || w.probesFail
		return !m.failedProbe
	}
}

func (w *world) read(e effect.Read) {
	value, err := strconv.ParseFloat(w.metric, 64)
	reading := effect.Reading{Read: e, At: w.now, Value: value}
	if err != nil {
		reading.Value, reading.Failed, reading.Detail = math.NaN(), w.metric == "error", w.metric
	}
	w.readings = append(w.readings, reading)
}

func (w *world) handOver(successor string) {
	for _, m := range w.machines {
		if m.tags[instance.TagMember] == successor && m.healthyAt(w.now) && !w.deaf {
			w.leader = m.id
		}
	}
}

// release adds the file's waves, gate, checks and drain_time to a spec.
func (s *script) release(spec *fleet.Spec) {
	second, update := fleet.Duration(time.Second), &spec.Policy.Update
	for text := range strings.FieldsFuncSeq(s.file["waves"], isComma) {
		var wave fleet.Amount
		require.NoError(s.t, wave.UnmarshalText([]byte(text)))
		update.Waves = append(update.Waves, wave)
	}
	update.BakeTime, spec.Policy.DrainTime = fleet.Duration(s.duration("0"+s.file["bake"])), fleet.Duration(s.duration("0"+s.file["drain_time"]))
	if policy := s.file["gate"]; policy != "" {
		update.Gates = []fleet.Gate{{
			Name: "errors", Source: fleet.Source{Command: []string{"errors"}}, Max: new(0.1), Interval: 2 * second,
			Failures: max(s.number("0"+s.file["failures"]), 1), OnNoData: fleet.NoDataPolicy(policy),
		}}
	}
	checks := map[fleet.Role]*fleet.Check{}
	for role := range strings.FieldsFuncSeq(s.file["checks"], isComma) {
		checks[fleet.Role(role)] = &fleet.Check{HealthCheck: fleet.HealthCheck{TCP: true, Interval: second, Timeout: second}}
	}
	if ready := checks[fleet.Ready]; ready != nil {
		ready.Failures = 1
	}
	if busy := checks[fleet.Busy]; busy != nil {
		busy.MaxWait = 20 * second
	}
	for i := range spec.Slots {
		spec.Slots[i].Checks = checks
		for j := range spec.Slots[i].Hooks {
			hook := &spec.Slots[i].Hooks[j]
			hook.Name, hook.Revert = s.file["hook_name"], s.file["on_failure"] == "revert"
			hook.Command = append(hook.Command, s.file["hook_argument"])
		}
	}
}
