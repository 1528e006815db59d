package observe_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// startLarge runs a group "api" of the given size, and returns its instances.
func startLarge(t *testing.T, size int, settings string) (*harness.Lab, *harness.Core, []fleet.InstanceStatus) {
	t.Helper()
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(mockCluster, "")+mockGroup("api", fmt.Sprint("size = ", size, "\n", settings)))
	lab.Edit("main.hcl", "200ms", "10s")
	core := lab.Start("a")
	return lab, core, core.AwaitSteady("api").Instances
}

func TestASearchFindsTheExactInstanceOrNone(t *testing.T) {
	t.Parallel()
	lab, core, instances := startLarge(t, 5000, "")
	lab.Write("db.hcl", mockGroup("db", "size = 1"))
	core.Must("apply", "--yes")
	core.Must("pause", "api")
	core.AwaitSteady("db")
	cloud := lab.Cloud("cloud")
	sought := regexp.MustCompile(`(?m)^(\S+) .* 127\.64\.8\.2 `).FindStringSubmatch(cloud.Hand("list"))[1]
	page := openDashboard(t, core)

	page.search("127.64.8.2")
	page.awaitText(".results", "1 instance\n")
	assert.Regexp(t, `api\s+127\.64\.8\.2\s`, page.text(".results tbody"))
	assert.Equal(t, "api", page.eval(`[...document.querySelectorAll(".card")].map((card) => card.dataset.group)`))
	page.press("Enter", "Enter")
	page.awaitText(".details", sought)

	page.search("127.64.8.25")
	page.awaitText(".details", "127.64.8.25\n")
	cloud.Hand("kill", sought)
	page.search("127.64.8.2")
	page.awaitText(".remark", "No instance matches")
	assert.NotContains(t, page.text(".details"), "127.64.8.25")

	sick := lo.Ternary(instances[4999].ID == sought, instances[4998], instances[4999])
	cloud.Hand("impair", sick.ID)
	page.visit("")
	page.search("unhealthy")
	page.awaitText(".results tbody", sick.Address)
	page.search("healthy")
	page.awaitText(".results .pager", "1–10 of 4,999")
	page.awaitText(card("db"), "1 / 1")
	page.search("missing")
	page.awaitText(".results", "No instance matches")
	assert.Equal(t, "api", page.eval(`[...document.querySelectorAll(".card")].map((card) => card.dataset.group)`))
	assert.Empty(t, page.complaints)
}

func TestTheKeyboardExploresALargeGroupAPageAtATime(t *testing.T) {
	t.Parallel()
	_, core, instances := startLarge(t, 10_500, "")
	page := openDashboard(t, core)
	page.awaitText(".legend .healthy", "10,500")

	page.press("j", "Enter")
	page.awaitText(".instances .hint", "Choose")
	page.press("/", "Enter", "End", "ArrowLeft")
	page.awaitText(".details", instances[998].ID)
	page.press("PageDown")
	page.awaitText(".pager", "1,001–2,000 of 10,500")
	page.await(`document.querySelector(".cursor").hidden`)
	page.press("Home")
	page.awaitText(".details", instances[1000].ID)
	page.search(instances[10_400].ID)
	page.awaitText(".details", instances[10_400].Address)
	assert.Equal(t, "true", page.eval(`performance.getEntriesByType("resource").every((entry) => entry.decodedBodySize < 500_000)`))

	requests := func(path string) int {
		return strings.Count(page.eval(`performance.getEntriesByType("resource").map((entry) => entry.name)`), path)
	}
	page.eval("performance.clearResourceTimings()")
	harness.Eventually(t, "more polls", func() bool { return requests("/dashboard/overview") >= 5 })
	assert.LessOrEqual(t, requests("/dashboard/instances"), 1, "instances that do not change are not fetched again")

	page.press("Escape", "Escape")
	page.awaitText(".card:focus", "api")
	assert.Empty(t, page.complaints)
}
