package bench_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkDashboard gives the time, the core's CPU and the size of each answer that the dashboard asks for, with a
// million instances. The first overview draws the grids, and the next finds them drawn.
func BenchmarkDashboard(b *testing.B) {
	results := figures{}
	for b.Loop() {
		r := start(b, 0, scaler("web", 0))
		scale := r.core.Spawn("scale", "web", "1000000", "--wait")
		r.awaitQuiet(scale.Exited)
		scale.Must()
		for _, question := range []struct{ name, path, answer string }{
			{"first-overview", "overview", `"H":1000000`},
			{"next-overview", "overview", `"H":1000000`},
			{"history", "history", `"healthy":1000000`},
			{"first-page", "instances?group=web", `"total":1000,`},
			{"last-page", "instances?group=web&offset=999000", `"total":1000000,`},
			{"address", "instances?limit=10&q=127.64.8.2", `"total":1,`},
			{"text", "instances?limit=10&q=99999", `"partial":true`},
		} {
			var body []byte
			var took time.Duration
			cpu := r.cpu(func() {
				began := time.Now()
				response := r.send(http.MethodGet, "/dashboard/"+question.path, "")
				defer response.Body.Close()
				var err error
				body, err = io.ReadAll(response.Body)
				require.NoError(b, err)
				took = time.Since(began)
			})
			require.Contains(b, string(body), question.answer, question.name)
			results.add(question.name+"-ms", took.Seconds()*1000)
			results.add(question.name+"-cpu-ms", cpu.Seconds()*1000)
			results.add(question.name+"-kB", float64(len(body))/1000)
		}
		r.core.Stop()
	}
	results.report(b)
}
