package observe_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestMetricsAgreeWithTheProvidersRecord(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "max_batch = 2", mockGroup("web", "size = 5"))
	core.AwaitSteady("web")
	require.NoError(t, syscall.Kill(core.PluginPID("mock.lab"), syscall.SIGKILL))
	harness.Eventually(t, "the restart to be counted", func() bool {
		return strings.Contains(get(t, core, "/metrics"), `remuda_plugin_restarts_total{kind="instance",plugin="mock.lab"} 1`)
	})
	core.AwaitSteady("web")

	creates := lab.Cloud("cloud").Judge("demo").Calls["Create"]
	assert.Subset(t, strings.Split(get(t, core, "/metrics"), "\n"), []string{
		`remuda_leader 1`,
		`remuda_group_desired{group="web"} 5`,
		`remuda_group_running{group="web"} 5`,
		`remuda_group_healthy{group="web"} 5`,
		`remuda_group_oldest_intent_age_seconds{group="web"} 0`,
		fmt.Sprint(`remuda_provider_calls_total{method="Create",provider="mock.lab"} `, creates),
		fmt.Sprint(`remuda_provider_call_duration_seconds_count{method="Create",provider="mock.lab"} `, creates),
	})
}

func TestPromtoolAcceptsTheExamplesAndTheMetrics(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "promtool")
	lab, core := startMock(t, "", mockGroup("web", "size = 1"))
	core.AwaitSteady("web")
	scraped := get(t, core, "/metrics")
	for _, name := range []string{"prometheus.yml", "alerts.yml", "alerts_test.yml"} {
		lab.Write(name, example(t, "prometheus/"+name))
	}
	lab.Write("remuda.token", core.Endpoint.Token)

	for _, args := range []string{"check config prometheus.yml", "test rules alerts_test.yml", "check metrics"} {
		lab.Spawn(harness.Command{Program: "promtool", Args: strings.Fields(args), Stdin: scraped}).Must()
	}
	for _, name := range regexp.MustCompile(`remuda_\w+`).FindAllString(lab.Read("alerts.yml"), -1) {
		assert.Contains(t, scraped, "# TYPE "+name+" ", "an alert rests on a metric that does not exist")
	}
}

func TestEventsOutliveARestart(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "", mockGroup("web", "size = 2"))
	core.AwaitSteady("web")
	core.Must("scale", "web", "1")
	core.AwaitSteady("web")
	before := core.Events("web")
	require.GreaterOrEqual(t, len(before), 4, "an apply, a launch, a scale and a removal")

	core.Restart()
	core.AwaitSteady("web")
	assert.Equal(t, before, core.Events("web"))
}

func TestLogsCanBeJSON(t *testing.T) {
	t.Parallel()
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, "")+mockGroup("web", "size = 1"))
	core := lab.Start("a", "--log-format", "json")
	core.AwaitSteady("web")

	var events []string
	for line := range strings.Lines(core.Stop().Output()) {
		var entry struct{ Event, Group string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		events = append(events, entry.Event+" "+entry.Group)
	}
	assert.Contains(t, events, "launch web")
}
