package release_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const haproxyExample = "examples/hcl/haproxy"

// shop is the HAProxy example, run by the lines of its README in a lab that is laid out like the repository.
type shop struct {
	t      *testing.T
	lab    *harness.Lab
	readme *harness.Readme
	curl   *harness.Process
	// read counts the answers that have been judged.
	read int
}

// answer is what curl recorded of one request. Only the status is set if no server answered.
type answer struct{ instance, version, status string }

func openShop(t *testing.T) *shop {
	t.Helper()
	testbin.Need(t, "haproxy", "prometheus", "curl")
	s := &shop{t: t, lab: harness.New(t)}
	s.lab.Env = []string{"no_proxy=127.0.0.1"}
	port := harness.FreePorts(t, 4)
	s.readme = s.lab.Readme(haproxyExample,
		"127.0.0.1:7460", harness.Loopback(port), "remuda run", "remuda run --listen "+harness.Loopback(port),
		"127.0.0.1:8600", harness.Loopback(port+1),
		"127.0.0.1:8080", harness.Loopback(port+2),
		"127.0.0.1:9190", harness.Loopback(port+3),
		`bake_time = "15s"`, `bake_time = "2s"`,
	)

	programs := []*harness.Process{s.readme.Next("remuda run"), s.readme.Next("haproxy -db"), s.readme.Next("prometheus --config")}
	s.curl = s.readme.Next("curl")
	t.Cleanup(func() {
		if t.Failed() {
			for _, program := range programs {
				t.Log(program.Stderr())
			}
		}
	})
	return s
}

var curlRecord = regexp.MustCompile(`(?:hello instance=(\S+) version=(\S+)\n)?status=(\d+)\n`)

func (s *shop) unreadAnswers() []answer {
	var answers []answer
	for _, match := range curlRecord.FindAllStringSubmatch(s.curl.Stdout(), -1)[s.read:] {
		answers = append(answers, answer{instance: match[1], version: match[2], status: match[3]})
	}
	return answers
}

// servedBy waits until the provider runs so many servers, and they alone answer, with a version.
// It returns the answers since its last call.
func (s *shop) servedBy(count int, version string) (answers []answer) {
	s.t.Helper()
	const latest = 20
	harness.Eventually(s.t, "answers from every server of version "+version, func() bool {
		require.False(s.t, s.curl.Exited(), s.curl.Stderr())
		answers = s.unreadAnswers()
		running, want, got := s.lab.InstancePIDs(), map[answer]bool{}, map[answer]bool{}
		for id := range running {
			want[answer{instance: id, version: version, status: "200"}] = true
		}
		for _, a := range answers[max(0, len(answers)-latest):] {
			got[a] = true
		}
		return len(running) == count && len(answers) >= latest && maps.Equal(want, got)
	})
	s.read += len(answers)
	return answers
}

// launches counts the servers that the provider has ever started.
func (s *shop) launches() int {
	s.t.Helper()
	logs, err := os.ReadDir(s.lab.Path(haproxyExample + "/run/logs"))
	require.NoError(s.t, err)
	return len(logs)
}

func failedAnswers(answers []answer) []answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.status == "200" })
}

func TestTheHAProxyExampleFailsNoRequestAndRevertsABadRelease(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.servedBy(4, "1")

	s.readme.Next("version=2").Must()
	assert.Regexp(t, `(?s)passed wave 1 of 3.*passed wave 2 of 3.*revision 2 is rolled out`, s.lab.Run("events", "web").Stdout)
	assert.Empty(t, failedAnswers(s.servedBy(4, "2")))
	require.Equal(t, 4+4, s.launches())
	before := s.lab.InstancePIDs()

	bad := s.readme.Next("fail_percent=30").Wait()
	require.Equal(t, 1, bad.Code, "%s", bad)
	reading := regexp.MustCompile(`reverted: gate "errors" failed: it reads (0\.\d+), above its max of 0\.05`).FindStringSubmatch(bad.Output())
	require.NotNil(t, reading, "%s", bad)
	share, err := strconv.ParseFloat(reading[1], 64)
	require.NoError(t, err)
	assert.InDelta(t, 0.3, share, 0.15)

	s.readme.Next("wait web").Must()
	answers := s.servedBy(4, "2")
	failed := slices.Compact(failedAnswers(answers))
	require.Len(t, failed, 1, "one server should have failed requests, in one way")
	assert.Equal(t, answer{instance: failed[0].instance, version: "3", status: "500"}, failed[0])
	assert.LessOrEqual(t, s.launches(), 4+4+2, "the bad server, and one in place of the server that it replaced")
	maps.DeleteFunc(before, func(_ string, pid int) bool { return !s.lab.Alive(pid) })
	assert.GreaterOrEqual(t, len(before), 3, "servers that the bad release left alone")

	s.readme.Next("scale web 2").Must()
	assert.Empty(t, failedAnswers(s.servedBy(2, "2")))
	t.Logf("curl made %d requests", s.read)

	s.readme.Next("destroy web").Must()
	assert.Empty(t, s.lab.InstancePIDs())
	s.readme.Finished()
}
