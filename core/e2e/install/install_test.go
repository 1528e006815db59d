// Package install tries Remuda as a newcomer gets it: the demo, an archive, and a clone.
package install

import (
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// localOnly saves the tests a second build of the cloud SDKs.
const localOnly = "PROGRAMS=$(LOCAL)"

// bareSystem hides the binaries that other tests have built.
const bareSystem = "PATH=/usr/bin:/bin"

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%v: %s", argv, out)
	return string(out)
}

func TestMain(m *testing.M) { harness.Main(m) }

// clonePath is the same at each run from a checkout, because Go compiles a package afresh in each new folder.
func clonePath(t *testing.T) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	clone := filepath.Join(cache, "remuda", fmt.Sprintf("clone-%08x", crc32.ChecksumIEEE([]byte(testbin.Root(t)))))
	require.NoError(t, os.RemoveAll(clone))
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(clone)) })
	return clone
}

func TestAnArchiveBringsUpServers(t *testing.T) {
	testbin.SkipIfShort(t)
	t.Parallel()
	dist := t.TempDir()
	run(t, testbin.Root(t), "make", "dist", "DIST="+dist, "VERSION=v0.0.1", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, localOnly)
	name := fmt.Sprintf("remuda_v0.0.1_%s_%s", runtime.GOOS, runtime.GOARCH)
	require.Contains(t, run(t, dist, "shasum", "-a", "256", "-c", "SHA256SUMS"), name+".tar.gz: OK")
	run(t, dist, "tar", "-xzf", name+".tar.gz")

	bin := filepath.Join(dist, name, "bin")
	require.Contains(t, run(t, dist, filepath.Join(bin, "remuda"), "version"), "v0.0.1")
	require.Contains(t, run(t, dist, "go", "version", "-m", filepath.Join(bin, "remuda")), "CGO_ENABLED=0")
	bringUpServers(t, bin)
	requireLinksResolve(t, filepath.Join(dist, name))
	t.Run("as a service", func(t *testing.T) { followServiceSteps(t, filepath.Join(dist, name)) })
}

func TestACloneInstallsAndIsNotNeededAfterwards(t *testing.T) {
	testbin.SkipIfShort(t)
	t.Parallel()
	testbin.Need(t, "git")
	_, err := os.Stat(filepath.Join(testbin.Root(t), ".git"))
	testbin.SkipIfLacking(t, "a git checkout", err)
	clone, prefix, gobin := clonePath(t), t.TempDir(), filepath.Join(t.TempDir(), "bin")
	run(t, "", "git", "clone", "--quiet", "--depth=1", "file://"+testbin.Root(t), clone)
	run(t, clone, "make", "install", "PREFIX="+prefix, localOnly)
	run(t, clone, "env", "GOBIN="+gobin, "go", "install", testbin.NoDebugInfo, "./...")
	require.NoError(t, os.RemoveAll(clone))

	require.Equal(t, []string{
		"remuda", "remuda-elector-etcd", "remuda-elector-postgres", "remuda-hello", "remuda-instance-aws", "remuda-instance-gce",
		"remuda-instance-hetzner", "remuda-instance-libvirt", "remuda-instance-mock", "remuda-instance-process", "remuda-state-gossip",
	}, strings.Fields(run(t, gobin, "env", "LC_ALL=C", "ls")))
	bringUpServers(t, filepath.Join(prefix, "bin"))
	bringUpServers(t, gobin)

	const foreign = "remuda-instance-mycloud"
	run(t, gobin, "touch", foreign)
	run(t, testbin.Root(t), "make", "uninstall", "PREFIX="+filepath.Dir(gobin))
	require.Equal(t, []string{foreign}, strings.Fields(run(t, gobin, "ls")))
}

// bringUpServers runs init and run in an empty folder.
func bringUpServers(t *testing.T, bin string) {
	lab := harness.New(t)
	remuda := func(args ...string) *harness.Process {
		return lab.Spawn(harness.Command{Program: filepath.Join(bin, "remuda"), Args: args, Env: []string{bareSystem}})
	}
	remuda("init").Must()
	remuda("run", "--listen", "127.0.0.1:0")
	remuda("wait", "--timeout", harness.Patience.String()).Must()
	var nodes []fleet.Node
	harness.Eventually(t, "nodes", func() bool { remuda("nodes", "--json").Decode(&nodes); return len(nodes) > 0 })
	for _, node := range nodes {
		require.Contains(t, greeting(t, node), node.ID)
	}
}

func greeting(t *testing.T, node fleet.Node) string {
	t.Helper()
	response, err := http.Get("http://" + net.JoinHostPort(node.Address, strconv.Itoa(node.Port)))
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
