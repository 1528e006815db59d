package engine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/config"
)

func TestASaveThatBeginsAfterTheFilesSettledIsNotApplied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "main.hcl")
	const head = "cluster \"demo\" {}\n"
	require.NoError(t, os.WriteFile(path, []byte(head+"locals { size = 3 }\n"), 0o600))
	files, err := config.Load([]string{path}, config.Options{})
	require.NoError(t, err)
	w := &watcher{engine: &Engine{parts: Parts{Wiring: config.Wiring{Cluster: "demo"}}}, source: Source{Paths: []string{path}}, files: files}
	settled := w.digest(files)

	require.NoError(t, os.WriteFile(path, []byte(head), 0o600))
	require.False(t, w.reload(t.Context(), nil, settled))
}
