package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

// site is a core with its file and data folder, and the clouds that it can reach.
type site struct {
	// self is the ID of the instance that the core is told it runs on.
	self string
	t    *testing.T
	dir  string
	// patience is how much fake time a wait may take.
	patience time.Duration
	// restPerInstance, if set before the core starts, spaces the lists of a small group as those of a large one are.
	restPerInstance time.Duration
	clouds          map[string]*cloud
	// cloud is that of the provider which lab declares.
	cloud    *cloud
	commands *commands
	// witness is nil unless the test is of the lives of instances.
	witness *witness
	// core is nil while it is down.
	core *run
	log  logBuffer
}

// onFakeTime runs a test, in parallel with others, on a site that has no file and no running core yet.
func onFakeTime(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newSite(t, map[string]*cloud{})) })
}

// forEach is onFakeTime for each of some named cases.
func forEach[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, *site, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { onFakeTime(t, func(t *testing.T, s *site) { test(t, s, c) }) })
	}
}

func newSite(t *testing.T, clouds map[string]*cloud) *site {
	s := &site{t: t, dir: t.TempDir(), patience: 90 * time.Second, clouds: clouds, commands: newCommands()}
	s.cloud = s.cloudIn("cloud")
	t.Cleanup(func() {
		s.stop()
		assert.NotContains(t, s.log.String(), "panic")
		if lines := strings.SplitAfter(s.log.String(), "\n"); t.Failed() {
			t.Logf("the end of the core's log:\n%s", strings.Join(lines[max(0, len(lines)-40):], ""))
		}
	})
	return s
}

func (s *site) cloudIn(dir string) *cloud {
	if s.clouds[dir] == nil {
		s.clouds[dir] = newCloud(dir)
	}
	return s.clouds[dir]
}

func (s *site) path() string { return filepath.Join(s.dir, "main.hcl") }

func (s *site) write(blocks ...string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(s.path(), []byte(strings.Join(blocks, "\n")), 0o600))
}

// edit replaces every old in the file, which must hold at least one.
func (s *site) edit(old, replacement string) {
	s.t.Helper()
	text, err := os.ReadFile(s.path())
	require.NoError(s.t, err)
	require.Contains(s.t, string(text), old)
	s.write(strings.ReplaceAll(string(text), old, replacement))
}

// settle writes the file, starts the core and waits for every group.
func (s *site) settle(blocks ...string) {
	s.t.Helper()
	s.write(blocks...)
	s.start()
	s.awaitAllSteady()
}

func (s *site) awaitAllSteady() {
	s.t.Helper()
	groups := s.core.Status().Groups
	require.NotEmpty(s.t, groups)
	for _, status := range groups {
		s.group(status.Name).awaitSteady()
	}
}

// poll looks less often as a wait goes on, so that long ones cost little.
func (s *site) poll(holds func() bool) bool {
	began := time.Now()
	for synctest.Wait(); !holds(); synctest.Wait() {
		if time.Since(began) > s.patience {
			return false
		}
		time.Sleep(max(10*time.Millisecond, time.Since(began)/50))
	}
	return true
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	if !s.poll(holds) {
		s.t.Fatalf("waited %s for %s", s.patience, what)
	}
}

// journal is the record of all the clouds together.
func (s *site) journal() harness.Journal {
	var journals []harness.Journal
	for _, c := range s.clouds {
		journals = append(journals, c.journal())
	}
	if len(journals) == 1 {
		return journals[0]
	}
	return harness.Merge(journals...)
}

// entries returns the journal's entries for some operations.
func (s *site) entries(ops ...string) []harness.Entry {
	return slices.DeleteFunc(slices.Clone(s.journal()), func(entry harness.Entry) bool { return !slices.Contains(ops, entry.Op) })
}

// idle lets time pass, in which the core must change no instance.
func (s *site) idle(span time.Duration) {
	s.t.Helper()
	changes := []string{"create", "destroy", "power_off", "power_on", "reboot"}
	before := len(s.entries(changes...))
	time.Sleep(span)
	var done []string
	for _, entry := range s.entries(changes...)[before:] {
		done = append(done, entry.Op+" "+entry.ID)
	}
	require.Empty(s.t, done, "the core should have done nothing")
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

const (
	cluster = "demo"
	// neverPoll shows that something was done on an event, since no test that has it lasts until the next poll.
	neverPoll = `poll_interval = "1h"`
	// probed is a health check, whose command the rig stands in for.
	probed = "health {\n command = [\"probe\"]\n interval = \"1s\"\n failures = 3\n grace = \"10s\"\n}"
)

// lab returns the wiring of a cluster with one provider.
func lab(settings ...string) string {
	if !strings.Contains(strings.Join(settings, ""), "poll_interval") {
		settings = append(settings, `poll_interval = "1s"`)
	}
	return fmt.Sprintf("cluster %q {}\n", cluster) + block(`instance "mock" "lab"`, append(settings, `dir = "cloud"`)...)
}

// unhurried is a lab whose instances take a moment to boot and to stop.
var unhurried = lab(`boot_time = "200ms"`, `stop_time = "100ms"`)

func block(header string, body ...string) string {
	return header + " {\n" + strings.Join(body, "\n") + "\n}\n"
}

func update(settings ...string) string { return block("update", settings...) }

func groupBlock(name string, body ...string) string {
	return block(fmt.Sprintf("group %q", name), append(body, "provider = instance.mock.lab", `template { image = "v1" }`)...)
}

// scaler is the group "web".
func scaler(size int, body ...string) string {
	return groupBlock("web", append(body, fmt.Sprint("size = ", size))...)
}

const threeMembers = `members = ["a", "b", "c"]`

// quorum is the group "db".
func quorum(body ...string) string { return groupBlock("db", append(body, threeMembers)...) }

var quorumOfThree = harness.Limits{MaxLive: 3, MinHealthy: 2}

// surgeOfOne are the limits of a scaler whose new instances come first, one at a time.
func surgeOfOne(size int) harness.Limits { return harness.Limits{MaxLive: size + 1, MinHealthy: size} }
