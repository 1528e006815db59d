// Package observe_test looks at a running core through the programs that its users look with.
package observe_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestMain(m *testing.M) { harness.Main(m) }

func example(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testbin.Root(t), "examples", name))
	require.NoError(t, err)
	return string(text)
}

// logged waits for a program to log a match of the pattern, and returns its first group.
func logged(t *testing.T, program *harness.Process, pattern string) string {
	t.Helper()
	var match []string
	harness.Eventually(t, "a log line with "+pattern, func() bool {
		require.False(t, program.Exited(), program.Stderr())
		match = regexp.MustCompile(pattern).FindStringSubmatch(program.Stderr())
		return match != nil
	})
	return match[1]
}

// request returns the status and the body of an answer.
func request(t *testing.T, method, address, token string) (int, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return answer.StatusCode, string(body)
}

func get(t *testing.T, core *harness.Core, path string) string {
	t.Helper()
	status, body := request(t, http.MethodGet, core.Endpoint.Address+path, core.Endpoint.Token)
	require.Equal(t, http.StatusOK, status, body)
	return body
}

func dnsPort(t *testing.T, core *harness.Core) string {
	t.Helper()
	return logged(t, core.Process, `serving DNS: address=127\.0\.0\.1:(\d+)`)
}

// dig returns the sorted lines that dig prints for a question to the core.
func dig(t *testing.T, lab *harness.Lab, core *harness.Core, question ...string) []string {
	t.Helper()
	args := slices.Concat([]string{"-r", "@127.0.0.1", "-p", dnsPort(t, core), "+short", "+timeout=20"}, question)
	printed := lab.Spawn(harness.Command{Program: "dig", Args: args}).Must()
	return slices.Sorted(strings.FieldsFuncSeq(printed, func(r rune) bool { return r == '\n' }))
}

// inventory returns the hosts of each group, as Ansible reads them.
func inventory(t *testing.T, lab *harness.Lab, core *harness.Core) map[string][]string {
	t.Helper()
	lab.Write("inventory.ini", core.Must("nodes", "--format", "ansible"))
	var groups map[string]struct{ Hosts []string }
	lab.Spawn(harness.Command{
		Program: "ansible-inventory", Args: []string{"--inventory", "inventory.ini", "--list"},
		Env: []string{"LC_ALL=C.UTF-8", "ANSIBLE_HOME=" + lab.Path("ansible"), "ANSIBLE_INVENTORY_UNPARSED_FAILED=true"},
	}).Decode(&groups)
	hosts := map[string][]string{}
	for name, group := range groups {
		if len(group.Hosts) > 0 {
			hosts[name] = slices.Sorted(slices.Values(group.Hosts))
		}
	}
	return hosts
}

// prometheus is a real server that runs the example configuration, at a quicker pace.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, lab *harness.Lab, core *harness.Core) prometheus {
	t.Helper()
	lab.Write("remuda.token", core.Endpoint.Token+"\n")
	lab.Write("alerts.yml", example(t, "prometheus/alerts.yml"))
	lab.Write("prometheus.yml", example(t, "prometheus/prometheus.yml"))
	lab.Edit("prometheus.yml", "127.0.0.1:7460", strings.TrimPrefix(core.Endpoint.Address, "http://"))
	lab.Edit("prometheus.yml", "15s", "1s")
	address := harness.FreeAddress(t)
	server := lab.Spawn(harness.Command{Program: "prometheus", Args: []string{
		"--config.file=prometheus.yml", "--storage.tsdb.path=" + lab.Path("tsdb"), "--web.listen-address=" + address,
	}})
	logged(t, server, "(ready) to receive web requests")
	return prometheus{t, "http://" + address}
}

// await waits until a query gives exactly the series that have these values of a label.
func (p prometheus) await(query, label string, values ...string) {
	p.t.Helper()
	slices.Sort(values)
	harness.Eventually(p.t, query+" to give "+strings.Join(values, ", "), func() bool {
		status, body := request(p.t, http.MethodGet, p.address+"/api/v1/query?query="+url.QueryEscape(query), "")
		require.Equal(p.t, http.StatusOK, status, body)
		var answer struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		require.NoError(p.t, json.Unmarshal([]byte(body), &answer))
		var found []string
		for _, series := range answer.Data.Result {
			found = append(found, series.Metric[label])
		}
		slices.Sort(found)
		return slices.Equal(found, values)
	})
}
