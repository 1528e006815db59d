package engine

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/config"
)

func TestListsAreSpacedOnlyWithoutAPollInterval(t *testing.T) {
	for setting, rest := range map[string]time.Duration{"": time.Millisecond, `poll_interval = "10s"`: 0} {
		path := filepath.Join(t.TempDir(), "main.hcl")
		require.NoError(t, os.WriteFile(path, []byte("cluster \"demo\" {}\ninstance \"mock\" \"lab\" { "+setting+" }\n"), 0o600))
		files, err := config.Load([]string{path}, config.Options{})
		require.NoError(t, err)
		wiring, err := files.Wiring()
		require.NoError(t, err)
		source := sourceOf(wiring.Instances[0])
		require.Equal(t, 10*time.Second, source.PollInterval)
		require.Equal(t, rest, source.RestPerInstance)
	}
}
