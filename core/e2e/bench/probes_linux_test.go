package bench_test

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// The defaults of a health block.
const probeInterval, probeTimeout, probeFailures = 10 * time.Second, 5 * time.Second, 3

// endpoints answers the probes of all the mock's instances, each of which has a loopback address.
type endpoints struct {
	port int

	mu sync.Mutex
	// longestGap is between two probes of one address.
	probes     int
	last       map[string]time.Time
	longestGap time.Duration
	hanging    map[string]bool
}

func serveEndpoints(b *testing.B) *endpoints {
	onLoopback := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) (err error) {
		require.NoError(b, conn.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), "lo") }))
		return err
	}}
	listener, err := onLoopback.Listen(b.Context(), "tcp4", ":0")
	require.NoError(b, err)
	e := &endpoints{port: listener.Addr().(*net.TCPAddr).Port, last: map[string]time.Time{}, hanging: map[string]bool{}}
	server := &http.Server{Handler: e, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(func() { _ = server.Close() })
	return e
}

func (e *endpoints) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	address, _, _ := strings.Cut(r.Host, ":")
	e.mu.Lock()
	if last, seen := e.last[address]; seen {
		e.longestGap = max(e.longestGap, time.Since(last))
	}
	e.last[address] = time.Now()
	e.probes++
	hangs := e.hanging[address]
	e.mu.Unlock()
	if hangs {
		<-r.Context().Done()
	}
}

// take returns what has been seen since it was last called.
func (e *endpoints) take() (probes int, longestGap time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	probes, longestGap, e.probes, e.longestGap = e.probes, e.longestGap, 0, 0
	return probes, longestGap
}

func (e *endpoints) group(shape string, interval time.Duration) string {
	return fmt.Sprintf(`
group "web" {
  provider = instance.mock.lab
  %s
  template { image = "v1" }
  health {
    http     = "/healthz"
    port     = %d
    interval = %q
  }
}
`, shape, e.port, interval)
}

// BenchmarkProbesHang has 30% of 5,000 instances stop answering. x-window compares the time until the last is
// out of service with failures × interval + timeout, and x-interval is the longest that any went unprobed.
func BenchmarkProbesHang(b *testing.B) {
	const size, hung = 5000, 1500
	results := figures{}
	for b.Loop() {
		e := serveEndpoints(b)
		// The breaker opens, so that they stay to be counted.
		r := start(b, 0, e.group(fmt.Sprintf("size = %d\nrepair { max_unhealthy = 1 }", size), probeInterval))
		time.Sleep(probeInterval)
		instances := r.core.Group("web").Instances
		e.take()
		e.mu.Lock()
		for _, it := range instances[:hung] {
			e.hanging[it.Address] = true
		}
		e.mu.Unlock()
		took := timed(func() {
			harness.Eventually(b, "the verdicts", func() bool { return r.core.Status().Groups[0].Healthy == size-hung })
			harness.Eventually(b, "the nodes", func() bool {
				nodes, err := r.core.API.Nodes(b.Context())
				require.NoError(b, err)
				return lo.CountBy(nodes, func(node fleet.Node) bool { return node.InService }) == size-hung
			})
		})
		_, gap := e.take()
		results.add("s", took.Seconds())
		results.add("x-window", float64(took)/float64(probeFailures*probeInterval+probeTimeout))
		results.add("x-interval", float64(gap)/float64(probeInterval))
		results.addMemory(r)
		r.core.Stop()
	}
	results.report(b)
}

// BenchmarkProbes gives the core's whole CPU time for each of so many HTTP probes every 10 s. The floor is
// net/http's for the same requests, made back to back. x-interval is the longest that any instance went unprobed.
func BenchmarkProbes(b *testing.B) {
	for _, size := range []int{10_000, 50_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { measureProbes(b, size) })
	}
}

func measureProbes(b *testing.B, size int) {
	const rounds = 3
	results := figures{}
	for b.Loop() {
		e := serveEndpoints(b)
		floor := floorOfProbes(b, e.port, 10_000)
		r := start(b, 0, e.group(fmt.Sprint("size = ", size), probeInterval))
		time.Sleep(probeInterval)
		e.take()
		before, _ := usageOf(b, r.core.PID())
		time.Sleep(rounds * probeInterval)
		after, _ := usageOf(b, r.core.PID())
		probes, gap := e.take()
		each := (after.cpu - before.cpu) / time.Duration(probes)
		results.add("cpu-µs/probe", float64(each.Microseconds()))
		results.add("floor-µs/probe", float64(floor.Microseconds()))
		results.add("x-floor", float64(each)/float64(floor))
		results.add("%made", 100*float64(probes)/float64(size*rounds))
		results.add("x-interval", float64(gap)/float64(probeInterval))
		results.addMemory(r)
		status := r.core.Status().Groups[0]
		require.Equal(b, size, status.Healthy, status.Reason)
		r.core.Stop()
	}
	results.report(b)
}

// floorOfProbes has the requests made by init in a process of its own, to keep its CPU time apart from the server's.
func floorOfProbes(b *testing.B, port, count int) time.Duration {
	self, err := os.Executable()
	require.NoError(b, err)
	client := exec.CommandContext(b.Context(), self)
	client.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d", floorVariable, port, count))
	output, err := client.CombinedOutput()
	require.NoError(b, err, string(output))
	return (client.ProcessState.UserTime() + client.ProcessState.SystemTime()) / time.Duration(count)
}

const floorVariable = "BENCH_PROBE_FLOOR"

func init() {
	var port, count int
	if _, err := fmt.Sscan(os.Getenv(floorVariable), &port, &count); err != nil {
		return
	}
	client := &http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	var requests errgroup.Group
	requests.SetLimit(64)
	for i := range count {
		requests.Go(func() error {
			response, err := client.Get(fmt.Sprintf("http://127.1.%d.%d:%d/healthz", i>>8, i&255, port))
			if err == nil {
				err = response.Body.Close()
			}
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// BenchmarkProbesForRemoval counts the probes that it takes to replace one instance, where no routine ones fall due.
// The quorum's member is healthy, and the scaler's instance is impaired.
func BenchmarkProbesForRemoval(b *testing.B) {
	const never = 10_000 * time.Hour
	for _, group := range []struct{ name, shape string }{
		{"quorum=500", `members = [for i in range(500) : "m${i}"]`}, {"scaler=100000", "size = 100000"},
	} {
		b.Run(group.name, func(b *testing.B) {
			results := figures{}
			for b.Loop() {
				e := serveEndpoints(b)
				r := start(b, 0, e.group(group.shape, never))
				status := r.core.Group("web")
				began := time.Now()
				e.take()
				if id := status.Instances[0].ID; status.Kind == fleet.Quorum {
					r.core.Must("replace", "--yes", "web", id)
				} else {
					r.cloud.Hand("impair", id)
				}
				harness.Eventually(b, "the replacement", func() bool {
					time.Sleep(time.Second)
					return r.cloud.Journal().Judge("demo", began).Group("web").Creates == 1 && r.steady(0)
				})
				probes, _ := e.take()
				results.add("probes", float64(probes))
				r.core.Stop()
			}
			results.report(b)
		})
	}
}
