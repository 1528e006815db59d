package observe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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

// visit goes to a place in the dashboard, such as "groups/web".
func (b *browser) visit(place string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("location.hash = %q", "#/"+place))
	b.awaitText("#crumbs", place[strings.LastIndex(place, "/")+1:])
}

func card(group string) string { return fmt.Sprintf(".card[data-group=%q]", group) }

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

func TestTheDashboardShowsWavesAndWhatTheirGatesRead(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", mockGroup("web", `
		size = 4
		update {
		  waves     = [1, "50%"]
		  bake_time = "1h"
		  gate "errors" {
		    command  = ["cat", "reading"]
		    max      = 0.01
		    interval = "300ms"
		    failures = 1000
		  }
		}`), strings.Replace(mockGroup("edge", "size = 1\ndepends_on = [group.web]"), "v1", "e1", 1))
	lab.Write("reading", "0.002")
	core.AwaitSteady("edge")
	page := openDashboard(t, core)
	lab.Edit("main.hcl", `"v1"`, `"v2"`)
	lab.Edit("main.hcl", `"e1"`, `"e2"`)
	core.Must("apply", "--yes")
	page.awaitText(card("web"), "wave 1 of 3")
	page.awaitText(card("web"), "errors 0.002")
	page.awaitText(card("edge"), "depends on web")

	page.visit("groups/web")
	page.awaitText(".waves li:nth-child(1)", "left to bake")
	page.awaitText("#view", "comes after, and is waiting for web")
	core.Must("rollout", "promote", "web")
	page.awaitText(".waves", "1 instance\npassed\n2 instances")
	lab.Write("reading", "0.25")
	page.awaitText(".release tbody", "0.25\tmax 0.01")
	page.awaitText(".release tbody", "Fails")
	page.visit("groups/edge")
	page.awaitText("#view", "comes first, and edge is waiting for it")
	assert.Empty(t, page.complaints)
}

func TestTheDashboardShowsEverySortOfInstance(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", legacyBlock, mockGroup("web", "size = 3\nwarm_pool { size = 2 }"), mockGroup("db", `
		members = ["ann", "bob", "cy"]
		check "leader" {
		  command  = ["sh", "-c", "test $REMUDA_MEMBER = \"$(cat leader)\""]
		  interval = "300ms"
		}`))
	cloud := lab.Cloud("cloud")
	lab.Write("leader", "bob")
	instances := core.AwaitSteady("web").Instances
	page := openDashboard(t, core)
	page.awaitText(card("db"), "led by bob")
	lab.Write("leader", "cy")
	page.awaitText(card("db"), "led by cy")

	page.awaitText(card("web"), "pool: 2 of 2 ready")
	page.click(".legend .pool")
	page.awaitText(".results", "2 instances")
	page.click(".results a")
	page.awaitText(".details", "Warm Pool")
	assert.Regexp(t, page.text(".details dd")+` .*stopped`, cloud.Hand("list"))

	core.Must("standby", "enter", "web", instances[0].ID)
	page.click(".legend .standby")
	page.awaitText(".details", instances[0].ID)
	core.Must("protect", "web", instances[1].ID)
	cloud.Hand("notice", instances[1].ID, "72h", "--kind", "maintenance")
	page.click(".legend .notice")
	page.awaitText(".details", "the provider will interrupt it for maintenance at")
	assert.Contains(t, page.text(".details"), instances[1].ID)

	mail := cloud.Hand("add", "--name", "old-mail", "--address", "127.1.0.1")
	page.visit("")
	page.search("127.1.0.1")
	page.awaitText(card("legacy"), "1 / 1 healthy")
	page.click(".results a")
	page.awaitText(".details", "2 CPUs, 4,096 MB")
	cloud.Hand("kill", mail)
	page.awaitText(".details", "no longer lists it")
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
	page.search("<b>")
	page.awaitText(".details", markup("tag"))
	cloud.Hand("kill", stray)
	cloud.Hand("add", "--name", markup("other"), "--tag", "remuda-cluster=demo", "--tag", "remuda-group=web")
	page.visit("")
	page.search("<b>other")
	page.awaitText(".results table", markup("other"))
	page.awaitText(".results .remark", "<b>other")
	page.click(".results a")
	page.awaitText(".details", markup("other"))

	lab.Write(markup("error"), "#!/bin/sh\necho '"+markup("output")+"'\nexit 1\n")
	lab.Edit("main.hcl", "size = 2", fmt.Sprintf("size = 5\nhook \"before_create\" { command = [%q] }", "./"+markup("error")))
	core.Must("apply", "--yes", "--message", markup("message"))
	core.Must("resume", "web")
	page.awaitText(".title", "Blocked")
	page.awaitText(".notes", markup("error"))
	page.awaitText("#events", markup("error"))
	assert.Contains(t, page.eval(`document.querySelector("#events pre").textContent`), markup("output"))
	page.click("#audit-tab")
	page.awaitText("#events", markup("message"))
	assert.Equal(t, "null", page.eval(`document.querySelector("#injected")`))
	assert.Equal(t, "no `x' here, so it`s time to remuda apply",
		page.eval("import('./words.js').then(({ prose }) => prose(\"no `x' here, so it`s time to `remuda apply`\").flat().map((part) => part.textContent ?? part).join(''))"))
	assert.Empty(t, page.complaints)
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
	page.awaitText("#banner", "No known leader")
	page.awaitText(".card", "Unknown")
	assert.Empty(t, page.complaints)
}
