package observe_test

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// mockCluster is the wiring of most tests. Its one verb takes further settings for the provider.
const mockCluster = `
cluster "demo" {}
discovery { dns = "127.0.0.1:0" }
instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "200ms"
  %s
}
`

func mockGroup(name, body string) string {
	return fmt.Sprintf("group %q {\nprovider = instance.mock.lab\ntemplate { image = \"v1\" }\n%s\n}\n", name, body)
}

// startMock runs a core of mockCluster with further blocks.
func startMock(t *testing.T, settings string, blocks ...string) (*harness.Lab, *harness.Core) {
	t.Helper()
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, settings)+strings.Join(blocks, "\n"))
	return lab, lab.Start("a")
}

func idsOf(instances []fleet.InstanceStatus) []string {
	return slices.Sorted(slices.Values(lo.Map(instances, func(i fleet.InstanceStatus, _ int) string { return i.ID })))
}

func awaitDig(t *testing.T, lab *harness.Lab, core *harness.Core, lines int, question ...string) (answer []string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(lines, " answers to ", question), func() bool {
		answer = dig(t, lab, core, question...)
		return len(answer) == lines
	})
	return answer
}

func TestToolsFindTheExampleAndLoseAKilledInstance(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig", "prometheus", "ansible-inventory")
	lab := harness.New(t)
	lab.Write("main.hcl", example(t, "hcl/discovery/main.hcl"))
	// Only an instance can say which process it is.
	lab.Edit("main.hcl", `hello = [`, `hello = ["`+lab.Path("note-pid")+`", `)
	lab.Write("note-pid", "#!/bin/sh\necho $$ > \"${0%/*}/$REMUDA_INSTANCE_ID.pid\"\nexec \"$@\"\n")
	core := lab.Start("a", "--var", "dns=127.0.0.1:0")
	server := startPrometheus(t, lab, core)
	core.AwaitSteady("db")
	web := core.AwaitSteady("web").Instances

	allAgreeOn := func(web []fleet.InstanceStatus) {
		t.Helper()
		services := lo.Map(web, func(i fleet.InstanceStatus, _ int) string {
			return fmt.Sprintf("1 1 %d %s.web.demo.remuda.", i.Port, i.ID)
		})
		assert.ElementsMatch(t, services, awaitDig(t, lab, core, len(web), "SRV", "web.demo.remuda"))
		assert.ElementsMatch(t, services, dig(t, lab, core, "+tcp", "SRV", "_http._tcp.web.demo.remuda"))
		assert.Equal(t, map[string][]string{"web": idsOf(web), "db": {"db-0", "db-1", "db-2"}}, inventory(t, lab, core))
		server.await(`up{group="web"}`, "id", idsOf(web)...)
		server.await(`hello_requests_total{group="web"}`, "id", idsOf(web)...)
	}
	allAgreeOn(web)
	for _, name := range []string{"web.demo.remuda", "db-1.db.demo.remuda", web[0].ID + ".web.demo.remuda"} {
		assert.Equal(t, []string{"127.0.0.1"}, dig(t, lab, core, name), name)
	}
	server.await(`hello_requests_total{group="db"}`, "member", "db-0", "db-1", "db-2")
	server.await(`remuda_group_healthy == 3`, "group", "db", "web")

	core.Must("pause", "web")
	pid, err := strconv.Atoi(strings.TrimSpace(lab.Read(web[0].ID + ".pid")))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	allAgreeOn(web[1:])
	assert.Empty(t, dig(t, lab, core, web[0].ID+".web.demo.remuda"))
}

func TestAMemberResolvesBeforeItIsHealthy(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("DB", `
		members = ["db-0.eu", "db-1.eu", "db-2.us"]
		health {
		  command  = ["test", "-e", "ready"]
		  interval = "200ms"
		  grace    = "1h"
		}`))
	member := awaitDig(t, lab, core, 1, "db-0.eu.db.demo.remuda")
	assert.Equal(t, core.Group("DB").Instances[0].Address, member[0])
	assert.Empty(t, dig(t, lab, core, "db.demo.remuda"))
	lab.Write("ready", "")
	assert.Contains(t, awaitDig(t, lab, core, 3, "db.demo.remuda"), member[0])
}

func TestDigFallsBackToTCPForALargeGroup(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("web", "size = 300"))
	addresses := lo.Map(core.AwaitSteady("web").Instances, func(i fleet.InstanceStatus, _ int) string { return i.Address })
	assert.ElementsMatch(t, addresses, awaitDig(t, lab, core, 300, "web.demo.remuda"))
	assert.Subset(t, addresses, dig(t, lab, core, "+ignore", "web.demo.remuda"))
}

func TestNamesKeepTheirAnswersWhileANewLeaderProbes(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("web", `
		size = 2
		health {
		  command  = ["sh", "-c", "while [ -e slow ]; do echo yes > probing; sleep 0.1; done"]
		  interval = "1s"
		  timeout  = "5m"
		}`))
	before := awaitDig(t, lab, core, 2, "web.demo.remuda")
	core.AwaitSteady("web")
	core.Stop()
	lab.Write("slow", "")
	core.Start()
	harness.Eventually(t, "the first probe", func() bool { return lab.Read("probing") != "" })
	lab.Cloud("cloud").AwaitLists(3)
	core.Must("nodes")
	assert.Equal(t, before, dig(t, lab, core, "web.demo.remuda"))
}

func TestABusyDNSPortStopsTheStart(t *testing.T) {
	t.Parallel()
	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, "")+mockGroup("web", "size = 1"))
	lab.Edit("main.hcl", "127.0.0.1:0", taken.LocalAddr().String())

	result := lab.Run("run", "--listen", "127.0.0.1:0")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "cannot serve DNS on "+taken.LocalAddr().String())
	assert.Zero(t, lab.Cloud("cloud").Judge("demo").Calls["Create"])
}

func TestAFollowerAnswersTheSameWhileEtcdIsDown(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig", "ansible-inventory")
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(t, "plugins/state-gossip/cmd/remuda-state-gossip")
	etcd, lab := etcdtest.Start(t), harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, "")+mockGroup("web", "size = 4")+mockGroup("db", `members = ["db-0", "db-1", "db-2"]`))
	seed := harness.FreeAddress(t)
	lab.Write("cores.hcl", fmt.Sprintf(`
		variable "gossip" {}
		elector "etcd" {
		  endpoints = [%q]
		  ttl       = "5s"
		}
		state "gossip" {
		  bind = var.gossip
		  join = [%q]
		}`, etcd.Endpoint, seed))
	lab.Env = []string{"REMUDA_TOKEN=shared-by-both-cores"}
	leader := lab.Start("a", "--var", "gossip="+seed)
	leader.AwaitSteady("db")
	killed := leader.AwaitSteady("web").Instances[0]
	follower := lab.Start("b", "--var", "gossip="+harness.FreeAddress(t))
	awaitDig(t, lab, follower, 4, "web.demo.remuda")

	leader.Must("pause", "web")
	lab.Cloud("cloud").Hand("kill", killed.ID)
	for _, core := range []*harness.Core{leader, follower} {
		assert.NotContains(t, awaitDig(t, lab, core, 3, "web.demo.remuda"), killed.Address)
		awaitDig(t, lab, core, 3, "db.demo.remuda")
	}
	type answers struct {
		Group, Member, Services []string
		Targets, Hosts          string
		Inventory               map[string][]string
	}
	ask := func(core *harness.Core) answers {
		return answers{
			dig(t, lab, core, "web.demo.remuda"), dig(t, lab, core, "db-1.db.demo.remuda"), dig(t, lab, core, "SRV", "db.demo.remuda"),
			get(t, core, "/v1/discovery/prometheus"), core.Must("nodes", "--format", "hosts"), inventory(t, lab, core),
		}
	}
	want := ask(leader)
	require.Len(t, want.Member, 1)
	require.Len(t, want.Inventory["web"], 3)
	require.Equal(t, 6, strings.Count(want.Targets, `"targets"`))

	etcd.Kill()
	harness.Eventually(t, "the leader's term to end", func() bool { return leader.Status().Leader == "" })
	follower.AwaitPhase("web", fleet.Unknown, "")
	assert.Equal(t, want, ask(follower))
	assert.Equal(t, want, ask(leader))
	assert.Contains(t, get(t, leader, "/metrics"), "\nremuda_leader 0\n")

	leader.Kill()
	follower.Restart()
	assert.Equal(t, want, ask(follower), "from its own snapshot")
	assert.True(t, slices.ContainsFunc(follower.Events("web"), func(e fleet.Event) bool { return e.Type == "launch" }))
}

func TestAnOldNameResolvesUntilAnotherGroupTakesIt(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("db", `members = ["a", "b", "c"]`))
	core.AwaitSteady("db")
	addresses, member := awaitDig(t, lab, core, 3, "db.demo.remuda"), dig(t, lab, core, "a.db.demo.remuda")
	require.Len(t, member, 1)

	lab.Edit("main.hcl", `group "db"`, `group "store"`)
	lab.Write("moved.hcl", "moved {\nfrom = group.db\nto = group.store\n}\n")
	core.Must("apply", "--yes")
	for _, then := range []func(){func() {}, func() { core.AwaitSteady("store") }, func() { core.Restart(); core.AwaitSteady("store") }} {
		then()
		assert.ElementsMatch(t, addresses, dig(t, lab, core, "db.demo.remuda"))
		assert.Equal(t, member, dig(t, lab, core, "a.db.demo.remuda"))
		assert.ElementsMatch(t, addresses, awaitDig(t, lab, core, 3, "store.demo.remuda"))
	}

	lab.Write("moved.hcl", mockGroup("db", "size = 0"))
	core.Must("apply", "--yes", "--wait")
	awaitDig(t, lab, core, 0, "db.demo.remuda")
}
