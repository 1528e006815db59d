package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func skipWithoutSystemd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the service is for Linux")
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	skipWithoutSystemd(t)
	testbin.Need(t, "systemd-analyze")
	// It only warns of a misspelt key or a bad value, and also of other units on this host.
	printed := run(t, testbin.Root(t), "systemd-analyze", "verify", "./packaging/remuda.service")
	require.NotContains(t, printed, "remuda.service")
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "nothing matches %s", pattern)
	return match[1]
}

var (
	systemPath = regexp.MustCompile(`/(etc|var/lib|usr/local)\b`)
	// hostSteps would change this host's users or services.
	hostSteps = regexp.MustCompile(`(?m)^(useradd|userdel|systemctl) .*$`)
)

// followServiceSteps installs and removes an unpacked archive as its manual says, with a lab in place of the
// system's folders. It stands in for systemd by running the unit's command in the unit's environment.
func followServiceSteps(t *testing.T, archive string) {
	skipWithoutSystemd(t)
	lab := harness.New(t)
	inLab := func(text string) string { return systemPath.ReplaceAllString(text, lab.Dir+"/$1") }
	page, unit := read(t, archive, "docs/guide/install.md"), inLab(read(t, archive, "packaging/remuda.service"))
	path := inLab("PATH=/usr/local/bin:/usr/bin:/bin")
	follow := func(steps string) {
		t.Helper()
		steps = strings.ReplaceAll(hostSteps.ReplaceAllString(steps, ""), "-g remuda", fmt.Sprint("-g ", os.Getgid()))
		shell := exec.Command("sh", "-euc", inLab(steps))
		shell.Dir, shell.Env = archive, []string{path}
		printed, err := shell.CombinedOutput()
		require.NoError(t, err, "%s\n%s", steps, printed)
	}
	follow("mkdir -p /usr/local/bin /etc/systemd/system /var/lib/" + find(t, unit, `StateDirectory=(.*)`))

	follow(find(t, page, "An archive, unpacked \\| `(.*?)`"))
	before, after, _ := strings.Cut(find(t, page, "(?s)## As a service.*?```sh\n(.*?)```"), "systemctl enable --now remuda")
	follow(before)
	configured := run(t, lab.Path("etc"), "find", ".")
	core := lab.Spawn(harness.Command{
		Program: "sh", Args: []string{"-c", "cd " + find(t, unit, `WorkingDirectory=(.*)`) + " && exec " + find(t, unit, `ExecStart=(.*)`)},
		Env: []string{path, find(t, unit, `Environment=(.*)`), "REMUDA_FLAGS=--listen 127.0.0.1:0"},
	})
	patiently := " --data-dir /var/lib/remuda/data --timeout " + harness.Patience.String()
	follow("remuda wait web" + patiently)
	follow(after)
	assert.Len(t, lab.InstancePIDs(), 3)
	assert.Equal(t, configured, run(t, lab.Path("etc"), "find", "."), "the service's user could not have written there")

	follow("remuda destroy web --yes" + patiently)
	require.Zero(t, core.Stop().Code)
	follow(find(t, page, "(?s)### Removing the service.*?```sh\n(.*?)```"))
	follow(find(t, page, "An archive, unpacked \\|.*?\\| `(.*?)`"))
	assert.Empty(t, run(t, lab.Dir, "find", ".", "-name", "*remuda*"))
}
