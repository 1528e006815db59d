// Package reference keeps the field tables of the plugins' manuals in step with the plugins.
package reference

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/manual"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestManualHasThePluginsFields(t *testing.T) {
	plugins, err := filepath.Glob(filepath.Join(testbin.Root(t), "plugins", "*-*"))
	require.NoError(t, err)
	require.NotEmpty(t, plugins)
	for _, dir := range plugins {
		name := filepath.Base(dir)
		t.Run(name, func(t *testing.T) {
			binary := testbin.Build(t, fmt.Sprintf("plugins/%[1]s/cmd/remuda-%[1]s", name))
			printed := harness.New(t).Spawn(harness.Command{Args: []string{"plugin", "schema", binary, "--format", "markdown"}}).Must()
			manual.Check(t, "plugins/"+name+".md", "the plugin's struct tags", printed)
		})
	}
}
