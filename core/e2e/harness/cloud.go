package harness

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

const mockPackage = "plugins/instance-mock/cmd/remuda-instance-mock"

// Cloud is the folder of a mock provider.
type Cloud struct {
	lab *Lab
	dir string
}

// Cloud returns the mock whose dir is this folder of the lab.
func (l *Lab) Cloud(dir string) Cloud { return Cloud{lab: l, dir: dir} }

// Hand runs one of the mock's fault commands, such as kill or add, and returns what it printed, trimmed.
func (c Cloud) Hand(args ...string) string {
	c.lab.t.Helper()
	return strings.TrimSpace(c.SpawnHand(args...).Must())
}

// SpawnHand starts one of the mock's fault commands, and does not wait for it.
func (c Cloud) SpawnHand(args ...string) *Process {
	c.lab.t.Helper()
	return c.lab.Spawn(Command{Program: testbin.Build(c.lab.t, mockPackage), Args: append([]string{"--dir", c.lab.Path(c.dir)}, args...)})
}

// Add starts an instance by hand, with tags given as key=value, and returns its ID.
func (c Cloud) Add(tags ...string) string {
	c.lab.t.Helper()
	args := []string{"add"}
	for _, tag := range tags {
		args = append(args, "--tag", tag)
	}
	return c.Hand(args...)
}

// Journal returns all that has happened so far.
func (c Cloud) Journal() Journal {
	c.lab.t.Helper()
	journal, err := ParseJournal(c.lab.Read(filepath.Join(c.dir, "journal.jsonl")))
	require.NoError(c.lab.t, err)
	return journal
}

// Judge judges all that has happened so far.
func (c Cloud) Judge(cluster string) Verdict {
	c.lab.t.Helper()
	return c.Journal().Judge(cluster, time.Time{})
}

// AwaitLists waits for n more List calls. It gives a core that must do nothing its chances to do something.
func (c Cloud) AwaitLists(n int) {
	c.lab.t.Helper()
	target := c.Judge("").Calls["List"] + n
	Eventually(c.lab.t, "more lists", func() bool { return c.Judge("").Calls["List"] >= target })
}
