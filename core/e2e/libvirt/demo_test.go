package libvirt

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestTheDemoServesAndEndsWithAnInterrupt(t *testing.T) {
	r := newRig(t)
	r.Need("/usr/bin/curl", "curl")
	demo := r.lab.Spawn(harness.Command{
		Program: "setsid", Args: []string{filepath.Join(testbin.Root(t), "scripts/demo-vm.sh")},
		Env: []string{"DEMO_BIN=" + filepath.Dir(testbin.Build(t, plugin))},
	})
	r.Await("the demo to say what to try", func() bool {
		require.False(t, demo.Exited(), demo.Stdout()+demo.Stderr())
		return strings.Contains(demo.Stdout(), "Ctrl-C")
	})
	join := strings.Fields(regexp.MustCompile(`nsenter .*`).FindString(demo.Stdout()))
	try := func(command string) string { return r.Run(join[0], append(join[1:], "-c", command)...) }
	require.Equal(t, "db-0, release 1, boot 1", try("curl -s 192.168.122.10"))
	require.Len(t, strings.Fields(try("virsh list --name")), 5)
	require.Contains(t, try("remuda logs db db-0"), "db-0 is up")
	network := try("readlink /proc/self/ns/net")

	require.NoError(t, syscall.Kill(demo.PID(), syscall.SIGINT))
	require.Zero(t, demo.Wait().Code)
	namespaces, err := filepath.Glob("/proc/[0-9]*/ns/net")
	require.NoError(t, err)
	for _, link := range namespaces {
		target, _ := os.Readlink(link)
		require.NotEqual(t, network, target, "a process of the demo's is left")
	}
}

func TestTheDemoNamesThePackagesThatItLacks(t *testing.T) {
	r := newRig(t)
	bare := t.TempDir()
	for _, program := range []string{"bash", "dirname", "uname"} {
		require.NoError(t, os.Symlink("/bin/"+program, filepath.Join(bare, program)))
	}
	result := r.lab.Spawn(harness.Command{Program: filepath.Join(testbin.Root(t), "scripts/demo-vm.sh"), Env: []string{"PATH=" + bare}}).Wait()
	require.Equal(t, 1, result.Code)
	require.Regexp(t, "apt-get install .*libvirt-clients qemu-system-x86 qemu-utils busybox-static", result.Stderr)
}
