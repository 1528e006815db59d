//go:build chaos && linux

package chaos_test

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const sandboxVariable = "REMUDA_CHAOS_SANDBOXED"

// inSandbox reports whether this process is in the sandbox. If it is not, it calls prepare and runs the test
// again in one.
//
// The sandbox is new network, mount and PID namespaces with the test as their first process. The host's
// network is never touched, and however the test ends, even by kill -9, the kernel removes every
// process, namespace and temporary file that it made.
func inSandbox(t *testing.T, prepare func(*testing.T)) bool {
	if os.Getenv(sandboxVariable) != "" && os.Getpid() == 1 {
		require.NoError(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
		require.NoError(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, "")) // where ip keeps namespaces
		t.Setenv("TMPDIR", "/run")
		return true
	}
	require.Zero(t, os.Geteuid(), "making namespaces needs root")
	_, err := exec.LookPath("ip")
	require.NoError(t, err, "install iproute2")
	prepare(t)

	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), sandboxVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	require.NoError(t, cmd.Run(), "the run in the sandbox")
	return false
}
