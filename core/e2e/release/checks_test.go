package release_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// virtualHost has one instance, for whose port a test's own server answers.
const virtualHost = `
cluster "demo" {}

instance "process" "local" {
  dir = "run"
}

group "web" {
  provider = instance.process.local
  size     = 1
  template { command = ["sleep", "600"] }

  health {
    http     = "/healthz"
    port     = %d
    interval = "200ms"
    # headers = { Host = "shop.example.com" }
  }
}
`

func TestAServerThatAnswersOnlyToItsHostBecomesHealthyWithHeaders(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("shop.example.com/healthz", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(virtualHost, server.Listener.Addr().(*net.TCPAddr).Port))
	core := lab.Start("a")
	status := core.Await("web", "a probe to be turned away", func(status fleet.GroupStatus) bool {
		return len(status.Instances) == 1 && strings.Contains(status.Instances[0].Detail, "404")
	})
	require.Zero(t, status.Healthy)
	before := lab.InstancePIDs()

	lab.Edit("main.hcl", "# headers", "headers")
	core.Must("apply", "--yes", "--wait")
	assert.Equal(t, 1, core.Group("web").Healthy)
	assert.Equal(t, before, lab.InstancePIDs())
}

func TestScalingInTakesTheIdleAndWaitsForTheBusy(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 3, `
check "busy" {
  command  = ["sh", "-c", "test -e job-$REMUDA_INSTANCE_ID"]
  interval = "300ms"
  timeout  = "1m"
}`)
	ids := s.verdict().IDs()
	s.flag("job-" + ids[0])
	finish := s.flag("job-" + ids[2])

	scale := s.Spawn("scale", "web", "1", "--wait")
	harness.Eventually(t, "a removal", func() bool { return s.verdict().Destroys > 0 })
	s.awaitStatus(`Reason +` + ids[2] + ` is busy`)
	s.idle()
	require.Equal(t, []string{ids[0], ids[2]}, s.verdict().IDs())
	assert.ElementsMatch(t, s.addresses(), s.resolve(), "the busy stay in service")

	finish()
	scale.Must()
	assert.Equal(t, ids[:1], s.verdict().IDs())
}

func TestAnUnreadyInstanceLeavesDNSAndIsNotRepaired(t *testing.T) {
	t.Parallel()
	s := steadyScaler(t, 3, `
check "ready" {
  command  = ["sh", "-c", "test ! -e behind-$REMUDA_INSTANCE_ID"]
  interval = "300ms"
  timeout  = "1m"
}`)
	ids, addresses := s.verdict().IDs(), s.addresses()
	s.awaitDNS(addresses)

	catchUp := s.flag("behind-" + ids[0])
	s.awaitDNS(addresses[1:])
	s.awaitStatus(`Reason +` + ids[0] + ` is not ready`)
	s.idle()

	catchUp()
	s.awaitDNS(addresses)
	s.AwaitSteady("web")
	assert.Equal(t, ids, s.verdict().IDs())
}

// addresses are those of the live instances, oldest first.
func (s *mockSite) addresses() (addresses []string) {
	s.t.Helper()
	for _, machine := range s.verdict().Live {
		addresses = append(addresses, machine.Address)
	}
	return addresses
}

// resolve returns the sorted addresses that the core's DNS gives for the group.
func (s *mockSite) resolve() (addresses []string) {
	s.t.Helper()
	server := regexp.MustCompile(`serving DNS: address=(\S+)`).FindStringSubmatch(s.Log())
	require.NotNil(s.t, server)
	client := dns.Client{Net: "tcp", Timeout: harness.Patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion("web.demo.remuda.", dns.TypeA), server[1])
	require.NoError(s.t, err)
	for _, record := range reply.Answer {
		addresses = append(addresses, record.(*dns.A).A.String())
	}
	slices.Sort(addresses)
	return addresses
}

func (s *mockSite) awaitDNS(addresses []string) {
	s.t.Helper()
	want := slices.Sorted(slices.Values(addresses))
	harness.Eventually(s.t, fmt.Sprint("DNS to give ", want), func() bool { return slices.Equal(want, s.resolve()) })
}
