package pluginhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// The example's messages were generated from the first protocol, so it also stands for an old plugin.
func TestPythonExample(t *testing.T) {
	t.Parallel()
	testbin.SkipIfLacking(t, "python3-grpcio and python3-protobuf", exec.Command("/usr/bin/python3", "-c", "import grpc, google.protobuf").Run())
	b := newBench(t)
	b.Dirs = []string{filepath.Join(testbin.Root(t), "examples", "plugins", "python")}
	inFile := func(file string) Config {
		return Config{Plugin: Plugin{Type: "sqlite"}, Settings: json.RawMessage(fmt.Sprintf(`{"file": %q}`, b.path(file)))}
	}
	_, err := b.StartInstance(t.Context(), inFile("absent/machines.db"))
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	assert.ErrorContains(t, err, "file: cannot be used")

	p := start(t, b.StartInstance, inFile("machines.db"))
	template := json.RawMessage(`{"image": "v1"}`)
	problems, err := p.ValidateTemplate(t.Context(), template, instance.Use{})
	require.NoError(t, err, "a plugin need not validate")
	assert.Empty(t, problems)
	conformance.InstanceSuite(p, template).Test(t)
	assert.Zero(t, p.Declared())
	assert.ErrorIs(t, p.PowerOff(t.Context(), nil), errors.ErrUnsupported)

	now, _ := p.condition()
	require.NoError(t, p.Close())
	assert.True(t, now.link.child.cmd.ProcessState.Success(), "it exits by itself when its stdin closes")
}

// TestTutorial builds the Go files of docs/plugins/writing.md as a module outside the checkout.
func TestTutorial(t *testing.T) {
	t.Parallel()
	testbin.SkipIfShort(t)
	const remuda = "github.com/remuda/remuda"
	b, root := newBench(t), testbin.Root(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		return string(text)
	}
	files := regexp.MustCompile("(?s)```go\n// (\\w+\\.go)\n\n(.*?)```").FindAllStringSubmatch(read("docs/plugins/writing.md"), -1)
	require.Len(t, files, strings.Count(read("docs/plugins/writing.md"), "```go"), "every Go block starts with its file's name")
	for _, file := range files {
		b.write(file[1], file[2], 0o600)
	}
	// The checkout's own requirements keep the build off the network.
	module := strings.Replace(read("go.mod"), remuda, "example.com/remuda-instance-file", 1)
	b.write("go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", module, remuda, root), 0o600)
	b.write("go.sum", read("go.sum"), 0o600)
	goTool := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir = b.dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}

	assert.Contains(t, goTool("test", "-v"), "--- PASS: TestConformance/tokens")
	assert.NotRegexp(t, `aws|cloud\.google|hcl/|cty|etcd|remuda/core`, goTool("list", "-deps"))
	goTool("build", testbin.NoDebugInfo)
	config := Config{Plugin: Plugin{Type: "file"}, Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, t.TempDir()))}
	conformance.InstanceSuite(start(t, b.StartInstance, config), json.RawMessage(`{"image": "v1"}`)).Test(t)
}
