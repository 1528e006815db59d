package observe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestAFailedRevisionIsShownUntilTheNextApply(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, `broken_images = ["bad"]`, mockGroup("web", "size = 2\nupdate { deadline = \"2s\" }"))
	core.AwaitSteady("web")
	page := openDashboard(t, core)
	lab.Edit("main.hcl", `"v1"`, `"bad"`)
	core.Must("apply", "--yes")
	page.awaitText(card("web"), "Reverted")

	core.Must("scale", "web", "3")
	restart(core)
	page.awaitText(card("web"), "3 / 3 healthy")
	page.awaitText(".verdict", "Revision 2 of web failed")
	for _, place := range []string{".headline", card("web")} {
		assert.Regexp(t, "revision 2 failed.* not healthy within 2s: it is impaired.*remuda apply", page.text(place))
	}

	// With the earlier template back in the file, the apply has nothing else to do.
	lab.Edit("main.hcl", `"bad"`, `"v1"`)
	core.Must("plan", "--detailed-exitcode")
	core.Must("apply", "--yes")
	page.awaitText(".verdict", "web is steady")

	lab.Edit("main.hcl", `"v1"`, `"bad"`)
	core.Must("apply", "--yes")
	page.awaitText(".verdict", "Revision 2 of web failed")
	lab.Edit("main.hcl", `"bad"`, `"v3"`)
	core.Must("apply", "--yes")
	page.awaitText(".verdict", "web is steady")
}

func TestInstancesThatNeverBecomeHealthyAreAWarning(t *testing.T) {
	t.Parallel()
	const onlyTheFirstPasses = `
		size = 1
		health {
		  command  = ["sh", "-c", "echo its certificate has expired, and so it refuses every connection; test $REMUDA_ADDRESS = 127.64.0.1"]
		  interval = "200ms"
		  grace    = "500ms"
		}`
	lab, core := startMock(t, "", mockGroup("web", onlyTheFirstPasses))
	core.AwaitSteady("web")
	page := openDashboard(t, core)
	page.click("#warnings-tab")
	core.Must("scale", "web", "2")
	page.awaitText(".verdict", "web is in trouble")
	page.awaitText(card("web")+"[data-tone=warn]", "refuses every connection; remuda events web has the others")

	lab.Write("new.hcl", mockGroup("new", onlyTheFirstPasses))
	core.Must("apply", "--yes")
	for _, place := range []string{".headline", card("new"), "#events li"} {
		page.awaitText(place, "refuses every connection; check the template and the health check")
	}
	assert.Empty(t, page.eval(cutText))
}

func TestAChosenInstanceThatGoesIsShownAsGone(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", mockGroup("web", "size = 8"))
	killed := core.AwaitSteady("web").Instances[0].ID
	page := openDashboard(t, core)
	page.visit("groups/web")
	page.click(".instances canvas")
	page.awaitText(".details", killed)
	lab.Cloud("cloud").Hand("kill", killed)
	page.awaitText(".details", "lost, and not removed by Remuda")
	assert.Regexp(t, "(?s)Gone.*ID\n"+killed, page.text(".details"))

	// No event names the last of many that go together.
	removed := core.Await("web", "a substitute", func(g fleet.GroupStatus) bool {
		return g.Phase == fleet.Steady && g.Instances[0].ID != killed
	}).Instances[4].ID
	page.search(removed)
	page.awaitText(".details", removed)
	core.Must("scale", "web", "0")
	page.awaitText(".details", "Remuda removed it, since the size is 0")
	assert.Contains(t, page.text(".details"), removed)
	assert.Empty(t, page.complaints)
}
