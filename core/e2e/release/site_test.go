package release_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

const mockWiring = `
cluster "demo" {}

discovery { dns = "127.0.0.1:0" }

instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "200ms"
}

variable "password" {
  default   = "correct-horse"
  sensitive = true
}
`

// mockSite is a running core with one scaler, "web", of mock instances.
type mockSite struct {
	*harness.Core
	t     *testing.T
	lab   *harness.Lab
	cloud harness.Cloud
}

// steadyScaler returns a group of the image v1, with further blocks. They are written in group.hcl.
func steadyScaler(t *testing.T, size int, blocks string) *mockSite {
	t.Helper()
	lab := harness.New(t)
	lab.Write("wiring.hcl", mockWiring)
	lab.Write("group.hcl", fmt.Sprintf(`group "web" {
  provider = instance.mock.lab
  size     = %d
  template { image = "v1" }
  %s
}`, size, blocks))
	s := &mockSite{Core: lab.Start("a"), t: t, lab: lab, cloud: lab.Cloud("cloud")}
	s.AwaitSteady("web")
	return s
}

// change edits the group and starts an apply that waits for the outcome.
func (s *mockSite) change(old, replacement string) *harness.Process {
	s.t.Helper()
	s.lab.Edit("group.hcl", old, replacement)
	return s.Spawn("apply", "--yes", "--wait")
}

func (s *mockSite) verdict() harness.GroupVerdict {
	s.t.Helper()
	return s.cloud.Judge("demo").Group("web")
}

// images counts the live instances by image.
func (s *mockSite) images() map[string]int {
	s.t.Helper()
	counts := map[string]int{}
	for _, machine := range s.verdict().Live {
		counts[machine.Template.Image]++
	}
	return counts
}

// idle gives the core ten more looks at the cloud, in which it must create and destroy nothing.
func (s *mockSite) idle() {
	s.t.Helper()
	before := s.verdict()
	s.cloud.AwaitLists(10)
	require.Equal(s.t, before, s.verdict(), "the core should have done nothing")
}

// flag makes a file, and returns a function that removes it.
func (s *mockSite) flag(name string) (lower func()) {
	s.lab.Write(name, "")
	return func() { require.NoError(s.t, os.Remove(s.lab.Path(name))) }
}

// awaitOutput waits until what some function prints matches a pattern, and returns it.
func awaitOutput(t *testing.T, pattern string, output func() string) (text string) {
	t.Helper()
	matched := false
	defer func() {
		if !matched {
			t.Logf("the last output:\n%s", text)
		}
	}()
	harness.Eventually(t, "output that matches "+pattern, func() bool {
		text = output()
		matched = regexp.MustCompile(pattern).MatchString(text)
		return matched
	})
	return text
}

// awaitStatus waits until `remuda status web` matches a pattern, and returns what it printed.
func (s *mockSite) awaitStatus(pattern string) string {
	s.t.Helper()
	return awaitOutput(s.t, pattern, func() string { return s.Must("status", "web") })
}
