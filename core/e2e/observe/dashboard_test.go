package observe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func openDashboard(t *testing.T, core *harness.Core) *browser {
	t.Helper()
	page := startBrowser(t)
	page.open(strings.TrimSpace(core.Must("ui")))
	page.awaitText("#connection", "Live")
	return page
}

// firstSquare is the colour in the middle of the first card's first square.
const firstSquare = `(() => {
	const copy = new OffscreenCanvas(20, 20).getContext("2d");
	copy.drawImage(document.querySelector(".card canvas"), 0, 0);
	return copy.getImageData(9, 9, 1, 1).data;
})()`

func TestTheDashboardShowsARollout(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", mockGroup("web", `
		size = 6
		update {
		  canary       = 2
		  auto_promote = false
		}`))
	core.AwaitSteady("web")
	page := openDashboard(t, core)
	page.awaitText(".verdict", "web is steady")
	page.awaitText(".legend .healthy", "6")
	assert.Equal(t, core.Endpoint.Address+"/", page.eval("location.href"), "the token must leave the address bar")
	page.awaitText(".x-axis", "now")
	current := page.eval(firstSquare)

	lab.Edit("main.hcl", `"v1"`, `"v2"`)
	core.Must("apply", "--yes")
	page.awaitText(".verdict", "web is awaiting promotion")
	page.awaitText(".card .rollout", "Revision 1 → 2")
	page.awaitText(".card .rollout", "2 of 6")
	page.awaitText(".card .reason", "remuda rollout promote web")
	page.awaitText(".legend .outdated", "4")
	assert.NotEqual(t, current, page.eval(firstSquare), "the oldest instance is outdated")

	core.Must("rollout", "promote", "web")
	page.awaitText(".verdict", "web is steady")
	page.awaitText("#events", "rollout-complete")
	harness.Eventually(t, "the grid to be current", func() bool { return page.eval(firstSquare) == current })
	assert.Empty(t, page.text(".card .rollout"))
	page.awaitText("#cores", "mock.lab")

	page.press("t")
	assert.NotEqual(t, current, page.eval(firstSquare), "the grid follows the theme")
	assert.Empty(t, page.complaints)
}

func TestTheDashboardShowsMarkupAsText(t *testing.T) {
	t.Parallel()
	markup := func(where string) string { return `<img src=x id=injected><b>` + where }
	lab, core := startMock(t, "", mockGroup("web", "size = 2"))
	core.AwaitSteady("web")
	core.Must("pause", "web")
	page := openDashboard(t, core)

	cloud := lab.Cloud("cloud")
	stray := cloud.Hand("add", "--name", markup("name"), "--tag", "remuda-cluster=demo", "--tag", "remuda-group=web", "--tag", "remuda-member="+markup("tag"))
	page.press("j", "Enter")
	page.awaitText(".title", "web")
	page.press("/")
	page.paste("<b>")
	page.awaitText(".details", markup("tag"))
	cloud.Hand("kill", stray)
	cloud.Hand("add", "--name", markup("name"), "--tag", "remuda-cluster=demo", "--tag", "remuda-group=web")
	page.awaitText(".details", markup("name"))

	lab.Write(markup("error"), "#!/bin/sh\necho '"+markup("output")+"'\nexit 1\n")
	lab.Edit("main.hcl", "size = 2", fmt.Sprintf("size = 5\nhook \"before_create\" { command = [%q] }", "./"+markup("error")))
	core.Must("apply", "--yes")
	core.Must("resume", "web")
	page.awaitText(".title", "Blocked")
	page.awaitText(".notes", markup("error"))
	page.awaitText("#events", markup("error"))
	assert.Contains(t, page.eval(`document.querySelector("#events pre").textContent`), markup("output"))
	assert.Equal(t, "null", page.eval(`document.querySelector("#injected")`))
	assert.Empty(t, page.complaints)
}

func TestTheKeyboardExploresTenThousandInstances(t *testing.T) {
	t.Parallel()
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, "")+mockGroup("api", "size = 0"))
	lab.Edit("main.hcl", "200ms", "10s")
	core := lab.Start("a")
	page := openDashboard(t, core)
	core.Must("scale", "api", "10000")
	instances := core.AwaitSteady("api").Instances
	page.awaitText(".legend .healthy", "10,000")

	page.press("j", "Enter")
	page.awaitText(".instances .legend .healthy", "10,000")
	page.press("/", "Enter", "End", "ArrowLeft")
	page.awaitText(".details", instances[9998].ID)
	page.press("/")
	page.paste(instances[1234].ID)
	page.awaitText(".details", instances[1234].Address)

	requests := func(path string) int {
		return strings.Count(page.eval(`performance.getEntriesByType("resource").map((entry) => entry.name)`), path)
	}
	page.eval("performance.clearResourceTimings()")
	harness.Eventually(t, "more polls", func() bool { return requests("/dashboard/overview") >= 7 })
	assert.LessOrEqual(t, requests("/v1/groups/api"), 1, "instances that do not change are not fetched again")

	page.press("Escape", "Escape")
	page.awaitText(".card:focus", "api")
	assert.Empty(t, page.complaints)
}

func TestTheDashboardAsksForATokenAndOutlivesItsCore(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "")
	page := startBrowser(t)
	page.open(core.Endpoint.Address)
	page.awaitText("#gate", "needs its token")
	require.Empty(t, page.complaints)
	page.paste("wrong")
	page.press("Enter")
	page.awaitText("#gate", "refused")
	page.paste(" " + core.Endpoint.Token + " ")
	page.press("Enter")
	page.awaitText(".empty", "Nothing to look after yet")

	core.Args = []string{"--listen", strings.TrimPrefix(core.Endpoint.Address, "http://")}
	core.Stop()
	page.awaitText("#banner", "The core does not answer")
	core.Start()
	page.awaitText("#connection", "Live")
	assert.Empty(t, page.text("#banner"))
}

func TestTheDashboardIsStaleWithoutALeader(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "chromium")
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	etcd := etcdtest.Start(t)
	_, core := startMock(t, "", mockGroup("web", "size = 2"), fmt.Sprintf(`
		elector "etcd" {
		  endpoints = [%q]
		  ttl       = "5s"
		}`, etcd.Endpoint))
	core.AwaitSteady("web")
	page := openDashboard(t, core)

	etcd.Kill()
	page.awaitText("#connection", "Stale")
	page.awaitText("#banner", "No core leads")
	page.awaitText(".card", "Unknown")
	assert.Empty(t, page.complaints)
}
