package pgtest

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// home is a folder, and the account that runs programs in it. PostgreSQL and PgBouncer refuse to run as root.
type home struct {
	t       testing.TB
	dir     string
	account *syscall.Credential // nil unless the test runs as root
}

// newHome does not use t.TempDir, which another account cannot reach.
func newHome(t testing.TB) home {
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	h := home{t: t, dir: dir}
	if os.Geteuid() == 0 {
		account, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		h.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(t, os.Chown(dir, uid, gid))
	}
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

func (h home) write(name, text string) (path string) {
	path = h.path(name)
	require.NoError(h.t, os.WriteFile(path, []byte(text), 0o600))
	if h.account != nil {
		require.NoError(h.t, os.Chown(path, int(h.account.Uid), int(h.account.Gid)))
	}
	return path
}

func (h home) read(path string) string {
	text, err := os.ReadFile(path)
	require.NoError(h.t, err)
	return string(text)
}

// command leaves out the developer's PG* variables.
func (h home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, []string{}, &syscall.SysProcAttr{Credential: h.account}
	return cmd
}

func (h home) run(program string, args ...string) {
	h.t.Helper()
	out, err := h.command(program, args...).CombinedOutput()
	require.NoError(h.t, err, "%s: %s", program, out)
}

// daemon is a program that runs until it is told to stop.
type daemon struct {
	process *os.Process
	exited  chan struct{}
	log     string
}

func (h home) spawn(program string, args ...string) *daemon {
	d := &daemon{exited: make(chan struct{}), log: h.path("log")}
	log, err := os.Create(d.log)
	require.NoError(h.t, err)
	defer log.Close()
	cmd := h.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(h.t, cmd.Start())
	d.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	return d
}

// await tries until it succeeds, and fails the test if the daemon ends first.
func (h home) await(d *daemon, try func() error) {
	h.t.Helper()
	deadline := time.After(patience)
	for err := try(); err != nil; err = try() {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-d.exited:
		case <-deadline:
		}
		h.t.Fatalf("%v; the server's log says:\n%s", err, h.read(d.log))
	}
}

func (d *daemon) stop(signal syscall.Signal) {
	if d != nil {
		_ = d.process.Signal(signal) // It may be dead already.
		<-d.exited
	}
}

// freeAddress returns a loopback address with a port that was free a moment ago.
func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
