// Package placement_test holds the built binaries to what they promise of placement, autoscaling and maximum age.
package placement_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestMain(m *testing.M) { harness.Main(m) }

// example returns a lab with an example's main.hcl, and any other files of it that are named.
func example(t *testing.T, name string, others ...string) *harness.Lab {
	t.Helper()
	lab := harness.New(t)
	for _, file := range append(others, "main.hcl") {
		text, err := os.ReadFile(filepath.Join(testbin.Root(t), "examples", "hcl", name, file))
		require.NoError(t, err)
		lab.Write(file, string(text))
	}
	return lab
}

// throughout repeats a check for as long as a timer of the core's would need to run out.
func throughout(t *testing.T, span time.Duration, check func()) {
	t.Helper()
	end := time.Now().Add(span)
	harness.Eventually(t, "time to pass", func() bool {
		check()
		return time.Now().After(end)
	})
}
