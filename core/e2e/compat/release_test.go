//go:build compat

// Package compat_test holds today's programs to working with the released ones, and with all that those stored.
// It builds the release from git, so it needs the repository's history. Run it with `make compat`.
package compat_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const (
	releasedCommit = "91986c52145abe0b0820dedc388a94257a47f658"
	// releasedVersion is what the released programs call themselves.
	releasedVersion = "91986c5"
)

func TestMain(m *testing.M) { harness.Main(m) }

// build is a folder that holds remuda and, beside it, the plugins of the same version.
type build string

func (b build) remuda() string { return filepath.Join(string(b), "remuda") }

// today returns the checkout's build. A lab adds the instance plugins to it.
func today(t *testing.T) build {
	t.Helper()
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(t, "plugins/state-gossip/cmd/remuda-state-gossip")
	return build(filepath.Dir(testbin.Build(t, "core/cmd/remuda")))
}

var release struct {
	once sync.Once
	err  error
}

// released returns the release's build, which is kept in bin/ from one run to the next.
func released(t *testing.T) build {
	t.Helper()
	root := testbin.Root(t)
	dir := filepath.Join(root, "bin", "released-"+releasedVersion)
	release.once.Do(func() {
		if _, err := os.Stat(dir); err != nil {
			release.err = buildRelease(root, dir)
		}
	})
	require.NoError(t, release.err)
	return build(dir)
}

func buildRelease(root, dir string) error {
	if err := run(root, "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		return fmt.Errorf("the released commit %s is not in this checkout; use a git clone, and if it is shallow, run `git fetch --unshallow`: %w",
			releasedVersion, err)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	source, err := os.MkdirTemp(filepath.Dir(dir), ".source-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	for _, step := range [][]string{
		{"git", "-C", root, "archive", "--output", filepath.Join(source, "source.tar"), releasedCommit},
		{"tar", "-xf", "source.tar"},
		{
			"go", "build", "-buildvcs=false", "-o", "built/",
			"-ldflags", "-X github.com/remuda/remuda/core/internal/version.release=" + releasedVersion,
			"./core/cmd/remuda", "./plugins/instance-mock/cmd/...", "./plugins/instance-process/cmd/...",
			"./plugins/elector-etcd/cmd/...", "./plugins/state-gossip/cmd/...",
		},
	} {
		if err := run(source, step[0], step[1:]...); err != nil {
			return fmt.Errorf("building the release: %w", err)
		}
	}
	// The folder appears whole, so that an interrupted build is not taken for a finished one.
	return os.Rename(filepath.Join(source, "built"), dir)
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
