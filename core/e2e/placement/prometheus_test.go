package placement_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// prometheus is a real server that reads a lab's prometheus.yml.
type prometheus struct{ program, address string }

func findPrometheus(t *testing.T) prometheus {
	t.Helper()
	program, err := exec.LookPath("prometheus")
	testbin.SkipIfLacking(t, "prometheus", err)
	return prometheus{program: program, address: harness.FreeAddress(t)}
}

func (p prometheus) start(lab *harness.Lab) *harness.Process {
	return lab.Spawn(harness.Command{Program: p.program, Args: []string{
		"--config.file=prometheus.yml", "--storage.tsdb.path=run/prometheus", "--web.listen-address=" + p.address,
	}})
}

const scaleInAfter = time.Second

const queueWorkers = `
cluster "demo" {}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  template { command = ["sleep", "600"] }

  autoscale {
    min            = 1
    max            = 6
    interval       = "200ms"
    scale_in_after = "%s"

    metric "queue" {
      prometheus   = "http://%s"
      query        = "sum(jobs_waiting)"
      per_instance = 10
    }
  }
}
`

const scrapeQueue = `
scrape_configs:
  - job_name: queue
    scrape_interval: 250ms
    static_configs: [{targets: [%q]}]
`

func TestPrometheusSizesAGroupAndItsAbsenceHoldsIt(t *testing.T) {
	t.Parallel()
	prometheus := findPrometheus(t)
	var jobs atomic.Int64
	jobs.Store(40)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, "jobs_waiting", jobs.Load())
	}))
	t.Cleanup(exporter.Close)
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(queueWorkers, scaleInAfter, prometheus.address))
	// A scrape that times out on a busy machine only holds the size.
	lab.Write("prometheus.yml", fmt.Sprintf(scrapeQueue, exporter.Listener.Addr()))
	server, core := prometheus.start(lab), lab.Start("a")
	peak := awaitProcesses(lab, core, 4)
	unchanged := func() { require.Equal(t, peak, lab.InstancePIDs()) }

	server.Kill()
	jobs.Store(20)
	awaitWarning(core, "metric queue")
	throughout(t, scaleInAfter+2*time.Second, unchanged)

	prometheus.start(lab)
	require.Subset(t, peak, awaitProcesses(lab, core, 2))
}

func TestTheAutoscaleExampleFollowsRealRequests(t *testing.T) {
	t.Parallel()
	prometheus := findPrometheus(t)
	lab := example(t, "autoscale", "prometheus.yml")
	lab.Edit("main.hcl", `scale_in_after = "10s"`, `scale_in_after = "2s"`)
	lab.Edit("main.hcl", "[10s]", "[5s]")
	core := lab.Start("a", "--var", "prometheus=http://"+prometheus.address)
	awaitProcesses(lab, core, 1)
	lab.Edit("prometheus.yml", "http://127.0.0.1:7460", core.Endpoint.Address)
	lab.Write("run/token", core.Endpoint.Token+"\n")
	prometheus.start(lab)

	// Each look at the group is a request to it, which makes up to twenty a second.
	first := core.Group("web").Instances[0]
	core.Await("web", "to grow", func(status fleet.GroupStatus) bool {
		response, err := http.Get(fmt.Sprintf("http://%s:%d/", first.Address, first.Port))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return status.Healthy > 1
	})
	require.Contains(t, core.Must("events", "web"), "metric requests is")
	awaitProcesses(lab, core, 1)
}
