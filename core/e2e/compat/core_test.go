//go:build compat

package compat_test

import (
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/fleet"
)

// core is a core of either version. Its commands are of the version that it last ran.
type core struct {
	*harness.Core
	site  *site
	build build
}

// core prepares a core, which is not running yet.
func (s *site) core(name string, args ...string) *core {
	return &core{Core: s.Core(name, args...), site: s}
}

// launch runs a version of the core on its data folder, and does not wait for it.
func (c *core) launch(b build) *harness.Process {
	t := c.site.t
	t.Helper()
	require.NoError(t, os.RemoveAll(api.EndpointPath(c.DataDir)))
	args := slices.Concat([]string{"run", "--listen", "127.0.0.1:0", "--data-dir", c.DataDir, "--name", c.Name}, c.Args)
	process := c.site.Spawn(harness.Command{Program: b.remuda(), Args: args, Env: c.Env})
	c.Process, c.build = process, b
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(process.Stderr(), "\n")
			t.Logf("the log of core %s, from %s:\n%s", c.Name, b, strings.Join(lines[max(0, len(lines)-60):], "\n"))
		}
	})
	return process
}

// start runs a version of the core, and waits until its API answers.
func (c *core) start(b build) *core {
	t := c.site.t
	t.Helper()
	c.launch(b)
	harness.Eventually(t, "core "+c.Name+" to publish its address", func() bool {
		require.False(t, c.Exited(), "core %s exited: %s", c.Name, c.Stderr())
		endpoint, err := api.ReadEndpoint(c.DataDir)
		c.Endpoint = endpoint
		return err == nil
	})
	client, err := api.NewClient(c.Endpoint)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	c.API = client
	require.Equal(t, b == c.site.released, c.self().Version == releasedVersion, "core %s runs the wrong version", c.Name)
	return c
}

// lead starts a core that has no rival, and waits until it leads.
func (c *core) lead(b build) *core {
	c.site.t.Helper()
	c.start(b)
	harness.Eventually(c.site.t, "core "+c.Name+" to lead", func() bool { return c.Status().Leader == c.Name })
	return c
}

func (c *core) stop() {
	c.site.t.Helper()
	require.Zero(c.site.t, c.Stop().Code, "the exit code of core %s", c.Name)
}

// command starts a version of the remuda command against the core.
func (c *core) command(b build, args ...string) *harness.Process {
	c.site.t.Helper()
	return c.site.Spawn(harness.Command{Program: b.remuda(), Args: args, Env: []string{"REMUDA_DATA_DIR=" + c.DataDir}})
}

// must runs a command that must succeed, and returns its standard output.
func (c *core) must(args ...string) string {
	c.site.t.Helper()
	return c.command(c.build, args...).Must()
}

// apply changes a string in a group's file, such as its image, and applies the file.
func (c *core) apply(group, from, to string, flags ...string) {
	c.site.t.Helper()
	c.site.Edit(group+".hcl", `"`+from+`"`, `"`+to+`"`)
	c.must(append([]string{"apply", group + ".hcl", "--yes"}, flags...)...)
}

// peers returns what the core knows of all the cores.
func (c *core) peers() []fleet.CoreStatus {
	c.site.t.Helper()
	cores, err := c.API.Cores(c.site.t.Context())
	require.NoError(c.site.t, err)
	return cores
}

func (c *core) self() fleet.CoreStatus {
	c.site.t.Helper()
	cores := c.peers()
	i := slices.IndexFunc(cores, func(peer fleet.CoreStatus) bool { return peer.Name == c.Name })
	require.NotEqual(c.site.t, -1, i, "core %s does not list itself", c.Name)
	return cores[i]
}

func (c *core) history(group string) (revisions []fleet.RevisionSummary) {
	c.site.t.Helper()
	revisions, err := c.API.History(c.site.t.Context(), group)
	require.NoError(c.site.t, err)
	return revisions
}
