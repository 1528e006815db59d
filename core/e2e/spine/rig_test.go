// Package spine_test holds one core, with its built-in elector and state, to the guarantees.
package spine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	file = "main.hcl"
	// neverPoll shows that something was done on an event, since no test lasts until the next poll.
	neverPoll = `poll_interval = "1h"`
	// ourCluster and ourGroup, with a group's name appended, are the tags that make an instance Remuda's.
	ourCluster, ourGroup = "remuda-cluster=demo", "remuda-group="
)

// mock returns the wiring of cluster demo with one mock provider.
func mock(settings ...string) string {
	if !strings.Contains(strings.Join(settings, ""), "poll_interval") {
		settings = append(settings, `poll_interval = "200ms"`)
	}
	return fmt.Sprintf(`cluster "demo" {}

instance "mock" "lab" {
  dir = "cloud"
  %s
}
`, strings.Join(settings, "\n  "))
}

func group(name string, body ...string) string {
	return fmt.Sprintf(`
group %q {
  provider = instance.mock.lab
  %s
  template { image = "v1" }
}
`, name, strings.Join(body, "\n  "))
}

// web is a scaler.
func web(size int, body ...string) string {
	return group("web", append([]string{fmt.Sprintf("size = %d", size)}, body...)...)
}

// db is a quorum of three.
var (
	db       = group("db", `members = ["db-0", "db-1", "db-2"]`)
	dbLimits = harness.Limits{MaxLive: 3, MinHealthy: 2}
)

// rig is a lab with one file, one mock cloud and one core.
type rig struct {
	*harness.Lab
	t     *testing.T
	cloud harness.Cloud
	core  *harness.Core
}

// prepare makes the test parallel, and a rig whose core is not running yet.
func prepare(t *testing.T, blocks ...string) *rig {
	t.Helper()
	t.Parallel()
	lab := harness.New(t)
	lab.Write(file, strings.Join(blocks, ""))
	return &rig{Lab: lab, t: t, cloud: lab.Cloud("cloud"), core: lab.Core("a")}
}

func start(t *testing.T, blocks ...string) *rig {
	t.Helper()
	r := prepare(t, blocks...)
	r.core.Start()
	return r
}

// startSteady is start that waits for every group.
func startSteady(t *testing.T, blocks ...string) *rig {
	t.Helper()
	r := start(t, blocks...)
	r.awaitSteady()
	return r
}

func (r *rig) awaitSteady() {
	r.t.Helper()
	harness.Eventually(r.t, "the core to lead", func() bool { return len(r.core.Status().Groups) > 0 })
	for _, g := range r.core.Status().Groups {
		r.core.AwaitSteady(g.Name)
	}
}

func (r *rig) judge() harness.Verdict {
	r.t.Helper()
	return r.cloud.Judge("demo")
}

// live returns the IDs of a group's instances by the journal, oldest first.
func (r *rig) live(group string) []string {
	r.t.Helper()
	return r.judge().Group(group).IDs()
}

func (r *rig) awaitCreates(group string, n int) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("%d creates in %s", n, group), func() bool { return r.judge().Group(group).Creates >= n })
}

// expect checks the guarantees, and how many instances Remuda has ever created and destroyed in a group.
func (r *rig) expect(group string, limits harness.Limits, creates, destroys int) {
	r.t.Helper()
	g := r.judge().Check(r.t, group, limits)
	assert.Equal(r.t, creates, g.Creates, "creates in %s", group)
	assert.Equal(r.t, destroys, g.Destroys, "destroys in %s", group)
}

// expectOnly checks that a group was launched once, and left alone since.
func (r *rig) expectOnly(group string, size int) {
	r.t.Helper()
	r.expect(group, harness.Limits{MaxLive: size}, size, 0)
}

// idle gives the core a few polls in which to do something that it should not.
func (r *rig) idle() {
	r.t.Helper()
	r.cloud.AwaitLists(4)
}

func (r *rig) apply(flags ...string) string {
	r.t.Helper()
	return r.core.Must(append([]string{"apply", "--yes", "--wait"}, flags...)...)
}

func (r *rig) awaitEvent(text string) {
	r.t.Helper()
	harness.Eventually(r.t, "an event with "+text, func() bool {
		return slices.ContainsFunc(r.core.Events(""), func(e fleet.Event) bool { return strings.Contains(e.Message, text) })
	})
}

// refused checks that a command failed, and said each of these things.
func refused(t *testing.T, result harness.Result, says ...string) {
	t.Helper()
	require.Equal(t, 1, result.Code, "%s", result)
	for _, text := range says {
		assert.Contains(t, result.Output(), text)
	}
}

func images(g harness.GroupVerdict) map[string]int {
	counts := map[string]int{}
	for _, m := range g.Live {
		counts[m.Template.Image]++
	}
	return counts
}
