//go:build chaos && linux

package chaos_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

const mebibyte = 1 << 20

// gauge is something that must not grow. slack allows for idle connections, garbage and the kept events.
type gauge struct {
	name  string
	slack int
}

// gauges holds each gauge's readings, oldest first.
type gauges map[gauge][]int

func (g gauges) add(name string, slack, reading int) {
	g[gauge{name, slack}] = append(g[gauge{name, slack}], reading)
}

// ends returns the medians of the first and the last third of some readings.
func ends(readings []int) (first, last int) {
	median := func(part []int) int { return slices.Sorted(slices.Values(part))[len(part)/2] }
	third := max(len(readings)/3, 1)
	return median(readings[:third]), median(readings[len(readings)-third:])
}

func (g gauges) check(t *testing.T) {
	for _, gauge := range slices.SortedFunc(maps.Keys(g), func(a, b gauge) int { return strings.Compare(a.name, b.name) }) {
		first, last := ends(g[gauge])
		t.Logf("%-32s %6d -> %6d", gauge.name, first, last)
		assert.LessOrEqual(t, last, first+gauge.slack, "growth in %s: %v", gauge.name, g[gauge])
	}
}

// measure reads every gauge of a quiet site. A leader holds more than a follower, so each core is read as a follower.
func (s *site) measure(into gauges) {
	for _, c := range s.cores {
		harness.Eventually(s.t, c.Name+" to follow", func() bool {
			leads := s.awaitLeader() == c
			if leads {
				_ = c.API.StepDown(s.t.Context()) // the next look shows whether it did
			}
			return !leads
		})
		metrics := s.scrape(c)
		into.add(c.Name+" goroutines", 10, metrics("go_goroutines"))
		into.add(c.Name+" heap goal, KiB", 8<<10, metrics("go_memstats_next_gc_bytes")>>10)
		for name, pid := range map[string]int{"": c.PID(), " elector": c.PluginPID(s.elector), " state": c.PluginPID("gossip")} {
			descriptors, resident := s.usage(pid)
			into.add(c.Name+name+" descriptors", 8, descriptors)
			into.add(c.Name+name+" memory, MiB", 20, resident/mebibyte)
		}
	}
	keys, size := s.store.ledgerSize()
	// Each group's log of changes grows until it is rewritten, and a reading may fall anywhere in that cycle.
	into.add("ledger keys", 60, keys)
	into.add("ledger bytes", 24<<10, size)
	into.add("processes", 1, s.countProcesses())
}

// scrape returns a look-up of a core's metrics as they are now.
func (s *site) scrape(c *core) func(name string) int {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.lab.Read("cores.pem")))
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, c.Endpoint.Address+"/metrics", nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+c.Endpoint.Token)
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	values := map[string]string{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		values[name] = value
	}
	return func(name string) int {
		value, err := strconv.ParseFloat(values[name], 64)
		require.NoError(s.t, err, "the metric %s of %s", name, c.Name)
		return int(value)
	}
}

func (s *site) usage(pid int) (descriptors, residentBytes int) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	require.NoError(s.t, err)
	pages, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	require.NoError(s.t, err)
	var total, resident int
	_, err = fmt.Sscan(string(pages), &total, &resident)
	require.NoError(s.t, err)
	return len(open), resident * os.Getpagesize()
}

// countProcesses shows plugins that outlive their core.
func (s *site) countProcesses() (count int) {
	entries, err := os.ReadDir("/proc")
	require.NoError(s.t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && s.lab.Alive(pid) {
			count++
		}
	}
	return count
}
