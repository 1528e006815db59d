package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestRunOwnsItsFolderUntilInterrupted(t *testing.T) {
	t.Chdir(filepath.Dir(writeFile(t, "remuda.hcl", `cluster "demo" {}`)))
	core := inBackground(t, "run", "--listen", "127.0.0.1:0", "--name", "first", "--log-format", "json")
	core.awaitOutput(t, `"running"`)
	endpoint, err := api.ReadEndpoint(".remuda")
	require.NoError(t, err)

	taken := strings.TrimPrefix(endpoint.Address, "http://")
	for _, address := range []string{taken, "127.0.0.1:0"} {
		assert.Contains(t, remuda(t, "run", "--listen", address).stderr, "already in use by another core")
	}
	assert.Contains(t, remuda(t, "run", "--listen", taken, "--data-dir", "other").stderr, "choose another address with --listen")
	assert.Equal(t, "first", decode[fleet.ClusterStatus](t, remuda(t, "status", "--json")).Core)

	core.interrupt()
	assert.Zero(t, <-core.code)
	assert.NoFileExists(t, api.EndpointPath(".remuda"))
	for line := range strings.Lines(core.String()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestACoresNameAndAddress(t *testing.T) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	for _, test := range []struct {
		flags         listenFlags
		name, address string
	}{
		{listenFlags{listen: "127.0.0.1:7460"}, hostname, "http://127.0.0.1:7460"},
		{listenFlags{listen: "[::1]:7461", tlsCert: "c"}, hostname + "-7461", "https://[::1]:7461"},
		{listenFlags{listen: "0.0.0.0:7460", tlsCert: "c"}, hostname, "https://" + hostname + ":7460"},
		{listenFlags{listen: ":7460", tlsCert: "c", advertise: "a.example"}, hostname, "https://a.example"},
	} {
		host, port, _ := net.SplitHostPort(test.flags.listen)
		name, address, err := test.flags.identify("", host, port)
		require.NoError(t, err)
		assert.Equal(t, []string{test.name, test.address}, []string{name, address})
	}
}

func TestValidateChecksTheStarterFileAgainstItsPlugin(t *testing.T) {
	plugins := filepath.Dir(testbin.Build(t, "plugins/instance-process/cmd/remuda-instance-process"))
	t.Chdir(t.TempDir())
	require.Zero(t, remuda(t, "init").code)
	assert.Equal(t, result{}, remuda(t, "fmt", "--check"))
	assert.Equal(t, []string{"web"}, decode[validateResult](t, remuda(t, "validate", "--plugin-dir", plugins, "--json")).Groups)

	misspelt := writeFile(t, "bad.hcl", strings.Replace(readFile(t, "remuda.hcl"), "command =", "comand =", 1))
	got := remuda(t, "validate", misspelt, "--plugin-dir", plugins, "--json")
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "comand =")
	assert.Equal(t, misspelt, decode[validateResult](t, got).Diagnostics[0].File)
}
