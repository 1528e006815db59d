// Package rollout_test holds the built binaries to what they promise of rollouts, repair and hooks.
package rollout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestMain(m *testing.M) { harness.Main(m) }

const wiring = `
cluster "demo" {}

instance "mock" "lab" {
  dir           = "cloud"
  boot_time     = "200ms"
  stop_time     = "100ms"
  poll_interval = "200ms"
}

instance "process" "local" {
  dir = "run"
}
`

// site is a running core with one group, which is written in group.hcl.
type site struct {
	*harness.Core
	t     *testing.T
	lab   *harness.Lab
	cloud harness.Cloud
	group string
}

// newSite prepares a group with the given body. Its core is not running yet.
func newSite(t *testing.T, group, body string) *site {
	t.Helper()
	lab := harness.New(t)
	lab.Write("wiring.hcl", wiring)
	lab.Write("hook.sh", hookScript)
	lab.Write("group.hcl", fmt.Sprintf("group %q {\n%s\n}\n", group, body))
	return &site{Core: lab.Core("a"), t: t, lab: lab, cloud: lab.Cloud("cloud"), group: group}
}

func (s *site) settled() *site {
	s.t.Helper()
	s.Start()
	s.AwaitSteady(s.group)
	return s
}

const mockTemplate = `provider = instance.mock.lab
template { image = "v1" }
`

// scaler returns a steady group "web" of mock instances with the image v1.
func scaler(t *testing.T, size int, blocks ...string) *site {
	t.Helper()
	return newSite(t, "web", fmt.Sprintf("%ssize = %d\n%s", mockTemplate, size, strings.Join(blocks, "\n"))).settled()
}

const threeMembers = `members = ["a", "b", "c"]`

// quorum returns a steady group "db" of the mock members a, b and c, with the image v1.
func quorum(t *testing.T, blocks ...string) *site {
	t.Helper()
	return newSite(t, "db", mockTemplate+threeMembers+"\n"+strings.Join(blocks, "\n")).settled()
}

var quorumOfThree = harness.Limits{MaxLive: 3, MinHealthy: 2}

// surgeOfOne are the limits of a scaler whose new instances come first, one at a time.
func surgeOfOne(size int) harness.Limits { return harness.Limits{MaxLive: size + 1, MinHealthy: size} }

func update(settings ...string) string { return "update {\n" + strings.Join(settings, "\n") + "\n}" }

// example returns a lab with the files of an example, but none that running it in place may have left.
func example(t *testing.T, name string) *harness.Lab {
	t.Helper()
	lab := harness.New(t)
	paths, err := filepath.Glob(filepath.Join(testbin.Root(t), "examples", "hcl", name, "*.*"))
	require.NoError(t, err)
	for _, path := range paths {
		if !strings.HasPrefix(filepath.Base(path), ".") {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			lab.Write(filepath.Base(path), string(text))
		}
	}
	return lab
}

// change edits the group and starts an apply that waits for the outcome.
func (s *site) change(old, replacement string) *harness.Process {
	s.t.Helper()
	s.lab.Edit("group.hcl", old, replacement)
	return s.Spawn("apply", "--yes", "--wait")
}

func (s *site) verdict() harness.GroupVerdict {
	s.t.Helper()
	return s.cloud.Judge("demo").Group(s.group)
}

func (s *site) check(limits harness.Limits) harness.GroupVerdict {
	s.t.Helper()
	return s.cloud.Judge("demo").Check(s.t, s.group, limits)
}

// images counts the live instances by image.
func (s *site) images() map[string]int {
	s.t.Helper()
	counts := map[string]int{}
	for _, machine := range s.verdict().Live {
		counts[machine.Template.Image]++
	}
	return counts
}

// members returns the ID of each member's live instance.
func (s *site) members() map[string]string {
	s.t.Helper()
	ids := map[string]string{}
	for _, machine := range s.verdict().Live {
		ids[machine.Member()] = machine.ID
	}
	return ids
}

// entries returns the journal's entries for some operations.
func (s *site) entries(ops ...string) []harness.Entry {
	s.t.Helper()
	return slices.DeleteFunc(s.cloud.Journal(), func(entry harness.Entry) bool { return !slices.Contains(ops, entry.Op) })
}

// steps tells a quorum's story by the journal: "+a" for a create, and "-a" for a destroy.
func (s *site) steps() []string {
	s.t.Helper()
	var steps []string
	memberOf := map[string]string{}
	for _, entry := range s.entries("create", "destroy") {
		if entry.Op == "create" {
			memberOf[entry.ID] = entry.Tags["remuda-member"]
			steps = append(steps, "+"+memberOf[entry.ID])
		} else {
			steps = append(steps, "-"+memberOf[entry.ID])
		}
	}
	return steps
}

// idle gives the core ten more looks at the cloud, in which it must create and destroy nothing.
func (s *site) idle() {
	s.t.Helper()
	before := s.entries("create", "destroy")
	s.cloud.AwaitLists(10)
	require.Empty(s.t, s.entries("create", "destroy")[len(before):], "the core should have done nothing")
}

// exits waits for a command to end with a code, having printed each of the texts.
func exits(t *testing.T, command *harness.Process, code int, texts ...string) {
	t.Helper()
	result := command.Wait()
	require.Equal(t, code, result.Code, "%s", result)
	for _, text := range texts {
		require.Contains(t, result.Output(), text)
	}
}
