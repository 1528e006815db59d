// Package reference keeps the field tables of the plugins' manuals in step with the plugins.
package reference

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

var update = flag.Bool("update", false, "rewrite the field tables in docs/")

const (
	rewrite = "go test ./core/e2e/reference -update"
	begin   = "<!-- Generated from the plugin's struct tags by: " + rewrite + " -->\n"
	end     = "<!-- End of the generated tables. -->\n"
)

func TestFieldTablesAreCurrent(t *testing.T) {
	plugins, err := filepath.Glob(filepath.Join(testbin.Root(t), "plugins", "*-*"))
	require.NoError(t, err)
	require.NotEmpty(t, plugins)
	for _, dir := range plugins {
		name := filepath.Base(dir)
		t.Run(name, func(t *testing.T) {
			binary := testbin.Build(t, fmt.Sprintf("plugins/%[1]s/cmd/remuda-%[1]s", name))
			printed := harness.New(t).Spawn(harness.Command{Args: []string{"plugin", "schema", binary, "--format", "markdown"}}).Must()
			tables := "\n" + printed + "\n"

			path := filepath.Join(testbin.Root(t), "docs", "plugins", name+".md")
			page, err := os.ReadFile(path)
			require.NoError(t, err)
			before, rest, _ := strings.Cut(string(page), begin)
			present, after, found := strings.Cut(rest, end)
			require.True(t, found, "%s needs these lines around its tables:\n%s%s", path, begin, end)
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(before+begin+tables+end+after), 0o644))
				return
			}
			require.Equal(t, tables, present, "%s is out of date; run: %s", path, rewrite)
		})
	}
}
