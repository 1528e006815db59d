package hetzner

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk/instance"
)

const balanced = `
	networks       = ["shop"]
	load_balancers = ["web"]
	drain_timeout  = "500ms"`

func scaler(size int, template, blocks string) string {
	return fmt.Sprintf(`
		group "web" {
			provider = instance.hetzner.main
			size     = %d
			template {
				server_type = "cx23"
				image       = "debian-12"
				location    = "fsn1"
				%s
			}
			update {
				max_surge        = 1
				min_healthy_time = "0s"
			}
			%s
		}`, size, template, blocks)
}

func TestARolloutKeepsTheLoadBalancerFull(t *testing.T) {
	lab := newLab(t)
	lab.start(scaler(3, balanced, ""))
	lab.settle("web", 3, anyServer)

	began := time.Now()
	lab.apply("cx23", "cx33")
	servers := lab.settle("web", 3, larger)
	assert.Equal(t, lo.SliceToMap(servers, func(s hetznerfake.Server) (int64, bool) { return s.ID, true }), lab.cloud.Targets("web"))
	least, _ := level(lab.cloud.Events(), began, hetznerfake.Healthy, hetznerfake.Left, hetznerfake.Deleted)
	assert.Equal(t, 3, least, "healthy targets")
	assert.Equal(t, 4, peak(lab.cloud.Events()))

	lab.core.Must("destroy", "web", "--yes", "--wait")
	assert.Empty(t, lab.cloud.Servers())
	left := lo.KeyBy(lab.cloud.Events(hetznerfake.Left), func(e hetznerfake.Event) int64 { return e.Server.ID })
	require.Len(t, left, 6)
	for _, deleted := range lab.cloud.Events(hetznerfake.Deleted) {
		assert.GreaterOrEqual(t, deleted.Time.Sub(left[deleted.Server.ID].Time), 500*time.Millisecond, "the time that %s drained", deleted.Server.Name)
	}
	assert.NotContains(t, lab.core.Log(), hetznerfake.Token)
}

func TestScaleToZeroAndBack(t *testing.T) {
	lab := newLab(t)
	stranger := lab.cloud.AddServer(hetznerfake.Server{Name: "mail", Labels: map[string]string{instance.TagCluster: "other", instance.TagGroup: "web"}})
	lab.start(scaler(12, balanced, ""))
	lab.settle("web", 13, anyServer)

	lab.core.Must("scale", "web", "0")
	assert.Equal(t, []hetznerfake.Server{stranger}, lab.settle("web", 1, anyServer))
	assert.Empty(t, lab.cloud.Targets("web"))
	assert.Empty(t, lab.cloud.Names(hetznerfake.PrimaryIP))

	lab.core.Must("scale", "web", "2")
	lab.settle("web", 3, anyServer)
	assert.Len(t, lab.cloud.Targets("web"), 2)
	assert.Equal(t, 14, lab.count(hetznerfake.Created))
}

func TestRepairsAndReboots(t *testing.T) {
	lab := newLab(t)
	lab.start(scaler(5, balanced, ""))
	servers := lab.settle("web", 5, anyServer)

	lab.core.Must("reboot", "web", fmt.Sprint(servers[2].ID))
	harness.Eventually(t, "the reset", func() bool { return lab.count(hetznerfake.Reset) == 1 })
	lab.settle("web", 5, func(s hetznerfake.Server) bool { return s.ID <= servers[4].ID }) // the surge has gone again
	assert.Contains(t, lab.cloud.Targets("web"), servers[2].ID)
	made := lab.count(hetznerfake.Created)

	lab.cloud.Remove(servers[0].ID)
	lab.cloud.Change(servers[1].ID, func(s *hetznerfake.Server) { s.Status = "off" })
	lab.settle("web", 5, func(s hetznerfake.Server) bool { return s.ID > servers[1].ID })
	assert.Equal(t, made+2, lab.count(hetznerfake.Created))
	assert.Len(t, lab.cloud.Targets("web"), 5)
}

func TestAWarmPool(t *testing.T) {
	lab := newLab(t)
	lab.start(scaler(1, balanced, "warm_pool { size = 2 }"))
	awaitPool := func(running int) []hetznerfake.Server {
		var by map[string][]hetznerfake.Server
		lab.core.Await("web", "a full pool", func(s fleet.GroupStatus) bool {
			by = lo.GroupBy(lab.cloud.Servers(), func(s hetznerfake.Server) string { return s.Status })
			return s.Phase == fleet.Steady && s.Warm == 2 && len(by["off"]) == 2 && len(by["running"]) == running && len(lab.cloud.Targets("web")) == running
		})
		return by["off"]
	}
	pool := awaitPool(1)
	assert.Equal(t, 2, lab.count(hetznerfake.ShutDown))

	lab.core.Must("scale", "web", "3")
	awaitPool(3)
	assert.Subset(t, lo.Keys(lab.cloud.Targets("web")), []int64{pool[0].ID, pool[1].ID})
	for _, s := range pool {
		assert.True(t, strings.HasSuffix(s.Name, "-warming"), s.Name)
	}
	for _, joined := range lab.cloud.Events(hetznerfake.Joined) {
		assert.NotContains(t, joined.Server.Name, "warming")
		assert.NotContains(t, joined.Server.Labels, instance.TagWarming)
	}
	assert.Equal(t, 5, lab.count(hetznerfake.Created))
	assert.Zero(t, lab.count(hetznerfake.Deleted))

	lab.core.Must("destroy", "web", "--yes", "--wait")
	assert.Empty(t, lab.cloud.Servers())
}

func TestUnknownOutcomesMakeNoSurplus(t *testing.T) {
	const create = "POST /servers"
	lab := newLab(t)
	lab.cloud.Inject(hetznerfake.Fault{Route: create, Skip: 1, LoseReply: true})
	lab.cloud.Inject(hetznerfake.Fault{Route: create, Status: http.StatusGatewayTimeout, Code: "timeout", Done: true})
	lab.start(scaler(3, balanced, ""))
	lab.settle("web", 3, anyServer)

	lab.killDuring(create, 2, func() { lab.core.Must("scale", "web", "8") })
	lab.settle("web", 8, anyServer)
	assert.Len(t, lab.cloud.Requests(create), 8)
	assert.Len(t, lab.cloud.Targets("web"), 8)
	assert.Zero(t, lab.count(hetznerfake.Deleted))
}

func TestAFullLocationOverflows(t *testing.T) {
	lab := newLab(t)
	lab.cloud.SetCapacity("fsn1", 1)
	lab.cloud.Inject(hetznerfake.Fault{Route: "POST /servers", Late: true, Code: "resource_unavailable"})
	lab.start(scaler(4, "", `
		placement "a" {}
		placement "b" {
			priority = 1
			template { location = "nbg1" }
		}`))
	servers := lab.settle("web", 4, anyServer)
	assert.GreaterOrEqual(t, lo.CountBy(servers, func(s hetznerfake.Server) bool { return s.Location == "nbg1" }), 3)
	assert.Equal(t, 4, peak(lab.cloud.Events()))
	assert.NotContains(t, lab.core.Log(), "event=lost", "a server that never had stock did not die")
}

func TestANewTokenChangesNothingAndAnotherProjectBlocks(t *testing.T) {
	lab := newLab(t)
	lab.start(scaler(2, "", ""))
	servers := lab.settle("web", 2, anyServer)
	lab.core.Env = []string{"HCLOUD_TOKEN=" + hetznerfake.OtherToken}
	lab.core.Restart()
	lab.core.AwaitSteady("web")

	other := hetznerfake.New(t, hetznerfake.Options{FirstID: 5000})
	lab.Edit("main.hcl", lab.cloud.URL, other.URL)
	lab.core.Restart()
	lab.core.AwaitPhase("web", fleet.Blocked, "hetzner:5001")
	lab.core.Stop()
	assert.Empty(t, other.Events())
	assert.Equal(t, servers, lab.cloud.Servers())
}

func TestAServerThatItsLoadBalancerDoesNotTakeBackIsReplaced(t *testing.T) {
	lab := newLab(t)
	lab.start(strings.Replace(scaler(2, balanced, ""), "max_surge", "max_unavailable = 1\nmax_surge", 1))
	servers := lab.settle("web", 2, anyServer)
	lab.apply("max_surge", "deadline = \"6s\"\nmax_surge")
	lab.core.Must("reboot", "web", fmt.Sprint(servers[0].ID))
	harness.Eventually(t, "the reset", func() bool { return lab.count(hetznerfake.Reset) == 1 })
	lab.cloud.Change(servers[0].ID, func(s *hetznerfake.Server) { s.Sick = true })
	lab.settle("web", 2, func(s hetznerfake.Server) bool { return s.ID != servers[0].ID })
	assert.Contains(t, lab.cloud.Targets("web"), servers[1].ID)
	assert.NotContains(t, lab.core.Log(), "removal-called-off")
}
