// Package virttest gives tests a libvirt daemon of their own, and looks at it through virsh and the file system.
package virttest

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

// errLacking says why this process has no daemon. While it is set, no test may connect to one: it would be the machine's.
var errLacking = errors.New("TestMain must call virttest.Enter")

const sandboxVariable = "VIRTTEST_SANDBOXED"

// Enter is for TestMain. If this machine can, it starts the test binary over inside scripts/vm/sandbox.sh.
// The sandbox has no network, so Enter first fetches the modules of the programs that the tests will build.
func Enter(programs ...string) {
	if flag.Parse(); testing.Short() {
		return
	}
	if os.Getenv(sandboxVariable) != "" && os.Getppid() == 1 {
		errLacking = nil
		return
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		log.Fatal(err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	if said, err := exec.Command(filepath.Join(root, "scripts/vm/check.sh")).CombinedOutput(); err != nil {
		errLacking = fmt.Errorf("%s (%w)", strings.TrimSpace(string(said)), err)
		return
	}
	if os.Geteuid() != 0 {
		errLacking = errors.New("only root can make its namespaces")
		return
	}
	for _, program := range programs {
		if said, err := exec.Command("go", "list", "-C", root, "-deps", "./"+program).CombinedOutput(); err != nil {
			log.Fatalf("%v: %s", err, said)
		}
	}
	sandbox := filepath.Join(root, "scripts/vm/sandbox.sh")
	log.Fatal(syscall.Exec(sandbox, append([]string{sandbox, "--retry"}, os.Args...), append(os.Environ(), sandboxVariable+"=1")))
}

// Need skips a test unless Enter has given it a daemon. Under CI=true the test fails instead.
func Need(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test starts virtual machines")
	}
	testbin.SkipIfLacking(t, "a libvirt daemon of its own", errLacking)
}
