package observe_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDashboardAsksForATokenAndOutlivesItsCore(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "")
	page := startBrowser(t)
	page.open(core.Endpoint.Address)
	page.awaitText("#gate", "needs a token")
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

func TestALinkOpensTheGateAndNewTabsUntilItExpires(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "", mockGroup("web", "size = 2"))
	page := startBrowser(t)
	page.open(core.Endpoint.Address)
	page.awaitText("#gate", "needs a token")
	page.paste(strings.TrimSpace(core.Must("ui")))
	page.press("Enter")
	page.awaitText(".verdict", "web is steady")

	link := page.eval(`document.querySelector(".card").href`)
	page.newTab()
	page.open(link)
	page.awaitText(".title", "web")
	assert.Equal(t, "0", page.eval("localStorage.length + document.cookie.length"), "no token outlives the tabs")

	page.open(strings.TrimSpace(core.Must("ui", "--expires", "3s")))
	page.awaitText("#gate", "the token expired at")
	assert.NotContains(t, page.text("body"), "web")
}

func TestALimitedTokenSeesOnlyItsGroupsUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", legacyBlock, mockGroup("web", "size = 2"), mockGroup("payroll", "size = 5"))
	lab.Cloud("cloud").Hand("add", "--name", "old-mail")
	hidden := core.AwaitSteady("payroll").Instances[0]
	core.AwaitSteady("web")
	core.Must("scale", "web", "3", "--message", "for the sale")
	core.Must("pause", "payroll")
	page := openDashboard(t, core)
	page.awaitChart("8")
	page.awaitText(card("legacy"), "1 / 1")
	page.awaitText("#events", "pause payroll")

	// What the wider token has fetched must not stay in the page.
	token := strings.TrimSpace(core.Must("token", "create", "on-call", "--role", "viewer", "--group", "web"))
	page.open(core.Endpoint.Address + "/#token=" + token)
	page.awaitText(".verdict", "web is steady")
	page.awaitChart(": ([0-2], )*3")
	assert.NotRegexp(t, "payroll|legacy", page.eval("document.body.textContent"))
	page.click("#audit-tab")
	page.awaitText("#events", "by root: “for the sale”")
	page.search(hidden.Address)
	page.awaitText(".results", "No instance matches")
	page.search("healthy")
	page.awaitText(".results", "3 instances")
	assert.NotRegexp(t, "payroll|legacy|on-call", page.eval("document.body.textContent"))
	assert.Empty(t, page.complaints)

	for _, path := range []string{"history?group=payroll", "instances?group=legacy&registry=true", "instance?group=payroll&provider=mock.lab&id=" + hidden.ID} {
		status, _ := request(t, http.MethodGet, core.Endpoint.Address+"/dashboard/"+path, token)
		assert.Equal(t, http.StatusForbidden, status, path)
	}
	status, latest := request(t, http.MethodGet, core.Endpoint.Address+"/v1/audit?limit=1", token)
	assert.Equal(t, http.StatusOK, status)
	assert.Regexp(t, `^\[\s*\{[^{]*for the sale`, latest, "the limit counts only what the token sees, from the latest")

	lab.Edit("main.hcl", "size = 2", "size = 2\ndepends_on = [group.payroll]")
	core.Must("apply", "--yes")
	require.Equal(t, []string{"payroll"}, core.Group("web").DependsOn)
	for _, path := range []string{"/dashboard/overview", "/v1/groups/web"} {
		_, body := request(t, http.MethodGet, core.Endpoint.Address+path, token)
		assert.Contains(t, body, `"web"`)
		assert.NotContains(t, body, "depends_on", path)
	}

	core.Must("token", "revoke", "on-call")
	page.awaitText("#gate", "revoked")
	assert.NotContains(t, page.text("body"), "web")
}
