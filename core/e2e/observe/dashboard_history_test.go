package observe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

// restart brings a core back at the same address, so that an open page finds it.
func restart(core *harness.Core) {
	core.Args = []string{"--listen", strings.TrimPrefix(core.Endpoint.Address, "http://")}
	core.Stop()
	core.Start()
}

// awaitChart waits until the chart's text for screen readers, which lists the healthy counts, ends in a pattern.
func (b *browser) awaitChart(pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`/%s$/.test(document.querySelector(".plot")?.ariaLabel)`, pattern))
}

func TestTheChartKeepsThePastAndItsGaps(t *testing.T) {
	t.Parallel()
	lab, core := startMock(t, "", mockGroup("web", "size = 2"))
	lab.Write("batch.hcl", mockGroup("batch", "size = 5"))
	core.Must("apply", "--yes")
	page := openDashboard(t, core)
	page.awaitChart("7")
	core.Must("destroy", "batch", "--yes")
	require.NoError(t, os.Remove(lab.Path("batch.hcl")))
	page.awaitChart(`7, (\d, )?2`)

	lab.Edit("main.hcl", `group "web"`, "moved {\nfrom = group.web\nto = group.shop\n}\ngroup \"shop\"")
	lab.Edit("main.hcl", "size = 2", "size = 3")
	page.visit("groups/web")
	core.Must("apply", "--yes")
	page.awaitText(".title", "shop")
	page.awaitChart("2, 3")

	restart(core)
	page.awaitChart("2, 3, no data, 3")
	page.newTab()
	page.open(strings.TrimSpace(core.Must("ui")))
	page.awaitChart(`7, (\d, )?2, 3, no data, 3`)
	assert.Equal(t, "2,1", page.eval(`["healthy", "gap"].map((path) => document.querySelector(".plot ." + path).getAttribute("d").split("M").length - 1)`),
		"the line is broken where the gap is shaded")
}

func TestADamagedHistoryStopsNothing(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "", mockGroup("web", "size = 2"))
	core.AwaitSteady("web")
	core.Stop()
	require.NoError(t, os.Truncate(filepath.Join(core.DataDir, "history.json"), 20))
	core.Start()
	page := openDashboard(t, core)
	page.awaitText(".chart", "history.json cannot be read")
	page.awaitChart(": 2")
}
