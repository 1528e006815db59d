package bench_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkStalledReaders gives what 100 clients add to a core's peak memory by asking for 50,000 nodes and
// reading none of them, and that peak.
func BenchmarkStalledReaders(b *testing.B) {
	const size, readers = 50_000, 100
	for name, path := range map[string]string{"nodes": "/v1/nodes", "instances": "/v1/groups/web", "prometheus": "/v1/discovery/prometheus"} {
		b.Run(name, func(b *testing.B) {
			results := figures{}
			for b.Loop() {
				r := start(b, 0, scaler("web", size))
				time.Sleep(settling)
				results.add("added-MB", r.addedMemory(func() {
					for range readers {
						response := r.send(http.MethodGet, path, "")
						defer response.Body.Close()
						require.Equal(b, http.StatusOK, response.StatusCode)
					}
					time.Sleep(settling)
				}))
				results.addMemory(r)
				nodes, err := r.core.API.Nodes(b.Context())
				require.NoError(b, err)
				require.Equal(b, size, len(nodes))
				r.core.Stop()
			}
			results.report(b)
		})
	}
}

// BenchmarkRefusedBody gives what it takes to refuse 16 MB of empty groups.
func BenchmarkRefusedBody(b *testing.B) {
	groups := `"groups":[` + strings.Repeat("{},", 16_000_000/3) + "{}]"
	for _, route := range []string{"apply", "ledger/import"} {
		b.Run(route, func(b *testing.B) {
			body := "{" + groups + "}"
			if route != "apply" {
				body = `{"version":2,"cluster":"demo",` + groups + "}"
			}
			results := figures{}
			for b.Loop() {
				r := start(b, 0, scaler("web", 0))
				before, _ := usageOf(b, r.core.PID())
				results.add("added-MB", r.addedMemory(func() {
					response := r.send(http.MethodPost, "/v1/"+route, body)
					defer response.Body.Close()
					require.Equal(b, http.StatusBadRequest, response.StatusCode)
					refusal, err := io.ReadAll(response.Body)
					require.NoError(b, err)
					require.Contains(b, string(refusal), "over a limit")
				}))
				after, _ := usageOf(b, r.core.PID())
				results.add("cpu-ms", (after.cpu-before.cpu).Seconds()*1000)
				r.core.Stop()
			}
			results.report(b)
		})
	}
}

// send returns once the answer's header has come.
func (r *rig) send(method, path, body string) *http.Response {
	endpoint := r.core.Endpoint
	request, err := http.NewRequestWithContext(r.b.Context(), method, endpoint.Address+path, strings.NewReader(body))
	require.NoError(r.b, err)
	request.Header.Set("Authorization", "Bearer "+endpoint.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.b, err)
	return response
}

// addedMemory returns how many megabytes the work adds to the core's peak.
func (r *rig) addedMemory(work func()) float64 {
	before, known := usageOf(r.b, r.core.PID())
	if !known {
		r.b.Skip("this system does not tell a process's memory")
	}
	work()
	after, _ := usageOf(r.b, r.core.PID())
	return float64(after.peakBytes-before.peakBytes) / 1e6
}
