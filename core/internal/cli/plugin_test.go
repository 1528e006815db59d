package cli

import (
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk/schema"
)

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", args...).CombinedOutput()
	require.NoError(t, err, "go %s:\n%s", args, out)
	return string(out)
}

// scaffolded writes and builds a plugin outside the checkout, and moves into its folder.
func scaffolded(t *testing.T, kind string) (binary string) {
	t.Helper()
	testbin.SkipIfShort(t)
	checkout := testbin.Root(t)
	t.Chdir(t.TempDir())
	got := remuda(t, "plugin", "new", kind, "my-own", "--sdk", checkout)
	require.Zero(t, got.code)
	require.Empty(t, got.stderr)
	t.Chdir("remuda-" + kind + "-my-own")
	goTool(t, "build", testbin.NoDebugInfo)
	return "./remuda-" + kind + "-my-own"
}

func TestANewPluginOfEachKindWorks(t *testing.T) {
	for _, kind := range []string{"instance", "elector", "state"} {
		t.Run(kind, func(t *testing.T) {
			binary := scaffolded(t, kind)
			assert.NotRegexp(t, `aws|cloud\.google|hashicorp/hcl|go-cty|etcd`, goTool(t, "list", "-deps", "-test"))
			// Its own test and `plugin test` both wait out leases, so they run side by side.
			var ownTest sync.WaitGroup
			defer ownTest.Wait()
			ownTest.Go(func() {
				out, err := exec.Command("go", "test").CombinedOutput()
				assert.NoError(t, err, "go test:\n%s", out)
			})
			assert.Equal(t, result{}, remuda(t, "fmt", "--check"))
			sources, _ := filepath.Glob("*.go")
			for _, source := range sources {
				formatted, err := format.Source([]byte(readFile(t, source)))
				require.NoError(t, err)
				assert.Equal(t, string(formatted), readFile(t, source))
			}
			if kind == "instance" {
				assert.Equal(t, []string{"main.go", "main_test.go"}, sources)
				assert.LessOrEqual(t, strings.Count(readFile(t, "main.go"), "\n"), 120)
			}

			tested := remuda(t, "plugin", "test", binary, "--peer", "--json")
			assert.Zero(t, tested.code, tested.stderr)
			assert.Contains(t, tested.stderr, "example.hcl")
			assert.NotEmpty(t, decode[suiteResult](t, tested).Checks)
			ownTest.Wait()

			if kind == "instance" { // these share the plugin, since building one takes seconds
				t.Run("it keeps a group alive", keepsAGroupAlive)
				t.Run("plugin test explains a broken rule", func(t *testing.T) { explainsABrokenRule(t, binary) })
			}
		})
	}
}

func keepsAGroupAlive(t *testing.T) {
	inBackground(t, "run", "example.hcl", "--plugin-dir", ".", "--listen", "127.0.0.1:0")
	machines := func() []string {
		files, _ := filepath.Glob("machines/*.json")
		return files
	}
	require.Zero(t, remuda(t, "wait", "web", "--timeout", "1m").code)
	require.Len(t, machines(), 3)

	lost := machines()[0]
	require.NoError(t, os.Remove(lost))
	require.Eventually(t, func() bool { return len(machines()) == 3 }, time.Minute, 10*time.Millisecond)
	assert.NotContains(t, machines(), lost)
}

func explainsABrokenRule(t *testing.T, binary string) {
	careless := strings.Replace(readFile(t, "main.go"), " && filter.Matches(machine)", "", 1)
	require.NoError(t, os.WriteFile("main.go", []byte(careless), 0o644))
	goTool(t, "build", testbin.NoDebugInfo)

	got := remuda(t, "plugin", "test", binary)
	assert.Equal(t, 1, got.code)
	assert.Regexp(t, `(?s)FAIL  filter.*The rule: `, got.stdout)
}

func TestPluginTestSaysWhatIsMissing(t *testing.T) {
	process := testbin.Build(t, "plugins/instance-process/cmd/remuda-instance-process")
	assert.Contains(t, remuda(t, "plugin", "test", process).stderr, "--template command=VALUE")
	assert.Contains(t, remuda(t, "plugin", "test", process, "--template", "command=sleep").stderr, "must be JSON")
	assert.Contains(t, remuda(t, "plugin", "test", process, "--setting", "folder=x").stderr, `"folder" is not a name`)
}

func TestScaffoldsOverwriteNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	require.Zero(t, remuda(t, "init").code)
	require.Zero(t, remuda(t, "plugin", "new", "state", "x").code)
	for _, file := range []string{"remuda.hcl", "remuda-state-x/main.go"} {
		require.NoError(t, os.WriteFile(file, []byte("mine"), 0o644))
		assert.Contains(t, remuda(t, "init").stderr, "left as it is")
		assert.Contains(t, remuda(t, "plugin", "new", "state", "x").stderr, "left as it is")
		assert.Equal(t, "mine", readFile(t, file))
	}
	for _, args := range [][]string{{"cloud", "y"}, {"state", "../y"}, {"state", "Y"}, {"state", "y", "--sdk", "."}} {
		assert.Equal(t, 1, remuda(t, append([]string{"plugin", "new"}, args...)...).code, args)
	}
	left, _ := filepath.Glob("*")
	assert.Equal(t, []string{"remuda-state-x", "remuda.hcl"}, left)
}

func TestPluginSchemaFindsAPluginByAnyOfItsNames(t *testing.T) {
	mock := testbin.Build(t, "plugins/instance-mock/cmd/remuda-instance-mock")
	for _, name := range [][]string{{"mock"}, {"instance", "mock"}, {"instance-mock"}, {"instance.mock"}, {"remuda-instance-mock"}, {mock}} {
		got := remuda(t, append([]string{"plugin", "schema", "--json", "--plugin-dir", filepath.Dir(mock)}, name...)...)
		assert.Equal(t, "dir", decode[schema.Plugin](t, got).Settings[0].Name)
	}
	assert.Contains(t, remuda(t, "plugin", "schema", "mokc", "--plugin-dir", filepath.Dir(mock)).stderr, "instance-mock")
}

func TestSchemaAsMarkdown(t *testing.T) {
	disk := schema.Type{Kind: schema.Block, Fields: []schema.Field{{Name: "id", Type: schema.Type{Kind: schema.String}, Required: true}}}
	var out strings.Builder
	drawFieldMarkdown(display.New(&out), "Template", flattenFields("", []schema.Field{
		{Name: "disks", Type: schema.Type{Kind: schema.List, Elem: &disk}, Doc: "Either a|b,\nor <c>."},
		{Name: "key", Type: schema.Type{Kind: schema.String}, Default: "k", Sensitive: true},
	}))
	assert.Equal(t, "### Template\n\n| Name | Type | Default | Description |\n|---|---|---|---|\n"+
		"| `disks` | blocks |  | Either a\\|b, or \\<c>. |\n"+
		"| `disks.id` | string | required |  |\n"+
		"| `key` | string | `k` | Sensitive. |\n", out.String())
}
