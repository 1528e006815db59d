// Package harness drives the built binaries as a user would, and judges them by the provider's record.
//
//	lab := harness.New(t)
//	lab.Write("main.hcl", configuration)
//	core := lab.Start("a")
//	core.AwaitSteady("web")
//	lab.Cloud("cloud").Judge("demo").Check(t, "web", harness.Limits{MaxLive: 3})
package harness

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

// Main runs a package's tests, by default more at once than there are CPUs, since they mostly wait.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	os.Exit(m.Run()) // parses the command line, which wins
}

// Lab is a temporary folder in which cores and commands run. When the test ends, so does every process
// that was started from it: cores, commands, plugins, hooks and the process provider's instances.
type Lab struct {
	// Dir is every command's working directory.
	Dir string
	// Env holds further NAME=value entries for each core and command that starts from now on.
	Env []string

	t      testing.TB
	remuda string

	mu        sync.Mutex
	processes []*Process
	cores     []*Core
	// strays are processes whose parent the test has killed.
	strays []int
}

// New makes an empty lab, with remuda, remuda-hello and the mock and process plugins on its PATH.
// Whatever else testbin builds is found there too.
func New(t testing.TB) *Lab {
	t.Helper()
	for _, pkg := range []string{mockPackage, "plugins/instance-process/cmd/remuda-instance-process", "examples/remuda-hello"} {
		testbin.Build(t, pkg)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	lab := &Lab{Dir: dir, t: t, remuda: testbin.Build(t, "core/cmd/remuda")}
	t.Cleanup(lab.close)
	return lab
}

// Path returns where a file of the lab is.
func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

// Write saves a file in one step, making its folder if need be. Text that starts with #! is executable.
func (l *Lab) Write(name, text string) {
	l.t.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	path := l.Path(name)
	require.NoError(l.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(l.t, os.WriteFile(path+".draft", []byte(text), mode))
	require.NoError(l.t, os.Rename(path+".draft", path))
}

// Read returns a file's text, or nothing if there is no such file yet.
func (l *Lab) Read(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(l.Path(name))
	if !os.IsNotExist(err) {
		require.NoError(l.t, err)
	}
	return string(text)
}

// Edit replaces every old in a file, which must hold at least one.
func (l *Lab) Edit(name, old, replacement string) {
	l.t.Helper()
	text := l.Read(name)
	require.Contains(l.t, text, old, "editing %s", name)
	l.Write(name, strings.ReplaceAll(text, old, replacement))
}

// environment leaves out the user's own Remuda variables, and keeps cloud SDKs off the network.
func (l *Lab) environment(extra []string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "REMUDA_") })
	path := "PATH=" + filepath.Dir(l.remuda) + string(os.PathListSeparator) + os.Getenv("PATH")
	return slices.Concat(inherited, []string{path, l.mark(), "AWS_EC2_METADATA_DISABLED=true"}, l.Env, extra)
}

// mark is in the environment of all that the lab starts, so that a recycled PID is never signalled.
func (l *Lab) mark() string { return "E2E_LAB=" + l.Dir }
