// Package testbin builds the programs that tests run, into bin/test/ of the checkout.
// Under -short it builds nothing, and skips the test that asked.
package testbin

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var (
	root = sync.OnceValues(func() (string, error) {
		out, err := exec.Command("go", "env", "GOMOD").Output()
		return filepath.Dir(strings.TrimSpace(string(out))), err
	})
	builds sync.Map // binary's path -> func() error
)

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("finding the checkout: %v", err)
	}
	return dir
}

// NoDebugInfo is a flag for go build that shortens a link. Stack traces keep their names and lines.
const NoDebugInfo = "-ldflags=-s -w"

// SkipIfShort is for a test that runs the compiler itself.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test builds a program")
	}
}

// Build builds a main package, such as "core/cmd/remuda", and returns the binary's path.
// All binaries share one folder, so a core finds the plugins that have been built.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, Root(t), "./"+pkg, path.Base(pkg))
}

// Etcd builds the pinned etcd server and returns the binary's path.
func Etcd(t testing.TB) string {
	t.Helper()
	return build(t, filepath.Join(Root(t), "tools", "etcd"), "go.etcd.io/etcd/server/v3", "etcd")
}

func build(t testing.TB, module, pkg, name string) string {
	t.Helper()
	SkipIfShort(t)
	binary := filepath.Join(Root(t), "bin", "test", name)
	once, _ := builds.LoadOrStore(binary, sync.OnceValue(func() error { return link(module, pkg, binary) }))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return binary
}

// runVariable names one run of the suite, during which the source does not change. Without it, the tests of
// each package have Go check each binary again, which takes seconds in all.
const runVariable = "TESTBIN_RUN"

// link holds a lock because the tests of several packages run at once and want the same binaries.
// The lock's file says in which run the binary was last built.
func link(module, pkg, binary string) error {
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(binary), "."+filepath.Base(binary)+".lock"), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	run := os.Getenv(runVariable)
	if last, err := io.ReadAll(lock); err != nil || run != "" && string(last) == run {
		return err
	}
	if out, err := exec.Command("go", "build", "-C", module, NoDebugInfo, "-o", binary, pkg).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return os.WriteFile(lock.Name(), []byte(run), 0o644)
}
