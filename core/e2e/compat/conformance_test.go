//go:build compat

package compat_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestPluginTestRunsReleasedPlugins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	check := func(plugin string, flags ...string) string {
		args := append([]string{"plugin", "test", filepath.Join(string(s.released), plugin)}, flags...)
		return s.Spawn(harness.Command{Program: s.today.remuda(), Args: args}).Must()
	}
	assert.Regexp(t, `ok +crash`, check("remuda-instance-mock"))
	assert.Regexp(t, `ok +restart`, check("remuda-state-gossip", "--setting", "bind=127.0.0.1:0"))
}
