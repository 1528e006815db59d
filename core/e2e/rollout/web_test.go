package rollout_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

// client connects anew for each request, as a stream of different callers would.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", url, body)
	return string(body)
}

// requestDuring sends requests to the servers in service until a command ends, and counts the answers by version.
// Like a real balancer it learns of changes late, so only the drain keeps it from a server that has gone.
func requestDuring(t *testing.T, core *harness.Core, command *harness.Process) map[string]int {
	t.Helper()
	const staleness = 500 * time.Millisecond
	var servers []string
	var listedAt time.Time
	answers, turn := map[string]int{}, 0
	harness.Eventually(t, "the command to end", func() bool {
		if time.Since(listedAt) > staleness {
			servers, listedAt = nil, time.Now()
			for _, server := range core.Group("web").Instances {
				if server.InService {
					servers = append(servers, fmt.Sprintf("http://%s:%d/", server.Address, server.Port))
				}
			}
			require.GreaterOrEqual(t, len(servers), 3)
		}
		turn++
		_, version, _ := strings.Cut(get(t, servers[turn%len(servers)]), "version=")
		answers[strings.TrimSpace(version)]++
		return command.Exited()
	})
	return answers
}

func TestTheWebExampleRollsAndRevertsWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	lab := example(t, "rolling-web")
	core := lab.Start("a")
	core.AwaitSteady("web")

	apply := core.Spawn("apply", "--yes", "--wait", "--var", "version=2")
	answers := requestDuring(t, core, apply)
	apply.Must()
	assert.Positive(t, answers["1"])
	assert.Positive(t, answers["2"])

	good := lab.InstancePIDs()
	lab.Edit("main.hcl", `"15s"`, `"4s"`)
	apply = core.Spawn("apply", "--yes", "--wait", "--var", "version=3", "--var", "broken=true")
	answers = requestDuring(t, core, apply)
	exits(t, apply, 1, "reverted", "connection refused")
	assert.Len(t, answers, 1)
	core.Must("wait", "web")
	assert.Equal(t, good, lab.InstancePIDs())

	pool, err := os.ReadDir(lab.Path("run/pool"))
	require.NoError(t, err)
	require.Len(t, pool, 3)
	for _, entry := range pool {
		assert.Contains(t, get(t, strings.TrimSpace(lab.Read("run/pool/"+entry.Name()))), "version=2")
	}
}
